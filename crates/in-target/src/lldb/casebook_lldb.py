"""What lldb calls: a summary for every value, and the parts of Rust's values.

A command cannot learn which frame a request is about, but the result of an expression can. So a
query arrives as a value of a struct called `_`, whose one field is named for the query's text.
"""

from __future__ import annotations

import json
import os
import re
from typing import Any

import casebook_awaits
import casebook_c
import casebook_errors
import casebook_rust
import casebook_starts
import casebook_thrown
import lldb
from casebook_async import polls
from casebook_integers import UnsureError
from casebook_query import UNCALLED, Query, QueryError, Variant, show
from casebook_recorder import Recorder
from casebook_result import Results
from casebook_scope import is_hidden, is_lost_at_await, names_in
from casebook_view import Line, UnreadableError, Value, View, Viewer

# The policy knows these words too.
HIDDEN = "<casebook:hidden>"
FAILED = "<casebook:failed>"
THROWN = "<thrown>"
REPORT = "<report>"
RETURNED = "<returned>"
ENTERING = "<entering>"
READY = "<ready>"
POLL_QUERIES = {"<poll>": polls.tell, "<unwind>": polls.unwind, "<no lines>": polls.skip_lines}
MISTAKES = (ArithmeticError, LookupError, TypeError, ValueError, SyntaxError)

viewer: Viewer = casebook_c.view
results = Results(viewer, is_rust=False)
answers: dict[int, Any] = {}


def install(debugger: Any, language: str) -> None:
    global viewer, results
    add = "add -w casebook --recognizer-function"
    commands = [
        f"type summary {add} -F {__name__}.summary {__name__}.has_summary",
        f"type synthetic {add} -l {__name__}.Parts {__name__}.has_parts",
        "type category enable casebook",
        f"command script add -f {__name__}.place casebook-place",
        f"command script add -f {__name__}.record casebook-record",
        f"command script add -f {__name__}.awaits casebook-awaits",
        f"target stop-hook add -P {__name__}.StopHook",
    ]
    if language == "rust":
        viewer = casebook_rust.view
        # lldb finds a callback only in a module that the session has imported.
        commands.append("script import casebook_async, casebook_errors")
        results = Results(viewer, is_rust=True)
        commands.append("type format add -w casebook -f unsigned 'unsigned char'")
        commands.append("type format add -w casebook -f decimal 'signed char' char")
    # What lldb prints about the hook would otherwise pass for output of the program.
    debugger.SetOutputFile(lldb.SBFile(os.open(os.devnull, os.O_WRONLY), "w", True))
    for command in commands:
        debugger.HandleCommand(command)


class StopHook:
    """lldb's protocol for what runs at every stop."""

    def __init__(self, _target: object, _arguments: object, _: object) -> None:
        pass

    def handle_stop(self, context: Any, _: object) -> bool:
        results.on_stop(context.GetThread())
        return True


def place(debugger: Any, request: str, result: Any, _: object) -> None:
    """Moves breakpoints. The request is JSON in hex, and the answer is JSON."""
    target, asked = debugger.GetSelectedTarget(), json.loads(bytes.fromhex(request))
    result.AppendMessage(json.dumps(casebook_starts.place(target, asked, is_rust=is_rust())))


def record(debugger: Any, request: str, result: Any, _: object) -> None:
    """Takes an order for the recorder, as JSON in hex. With none, hands over the hits as JSON."""
    target = debugger.GetSelectedTarget()
    if request.strip():
        recorder.obey(target, json.loads(bytes.fromhex(request)))
    else:
        result.AppendMessage(json.dumps(recorder.take(target.GetProcess())))


def on_hit(frame: Any, _location: object, _: object) -> bool:
    """lldb calls this at a probed place, and goes on if it returns `False`."""
    try:
        return recorder.must_stop(frame)
    except (UnsureError, QueryError, UnreadableError, *MISTAKES, AttributeError, RecursionError):
        return True


def recorded_query(text: str, frame: Any) -> str:
    """Which names have a value depends only on the address, so that is checked once."""
    if (frame.GetPC(), text) not in checked:
        # A call runs the program, which lldb cannot do from a callback.
        if re.search(r"(?<![.\w])(?!str(len|cmp)\b)[a-z_]\w*\s*\(", text):
            raise UnsureError
        evaluate(text, frame)
        checked.add((frame.GetPC(), text))
    return show(text.startswith(READY) or Query(text, frame, viewer).run(), viewer)


checked: set[tuple[int, str]] = set()
recorder = Recorder(recorded_query)


def awaits(debugger: Any, _request: str, result: Any, _: object) -> None:
    process = debugger.GetSelectedTarget().GetProcess()
    result.AppendMessage(json.dumps(casebook_awaits.messages(process)))


def is_rust() -> bool:
    return viewer is casebook_rust.view


def has_summary(kind: Any, _: object) -> bool:
    return not casebook_c.is_left_to_lldb(kind.GetCanonicalType().GetName() or "")


def has_parts(kind: Any, _: object) -> bool:
    name = kind.GetName() or ""
    is_ours = kind.IsAggregateType() if is_rust() else casebook_c.UNORDERED.match(name)
    return bool(name == "_" or is_ours)


def check_names(expression: str, frame: Any) -> None:
    """Refuses what would evaluate, but to nothing true."""
    tested = re.fullmatch(r"!!\(\s*([\w:]+)\s*\)", expression)
    if tested:
        try:
            Query(tested[1], frame, viewer).run()
        except QueryError as error:
            if UNCALLED in str(error):
                raise
    for name in names_in(expression):
        value = frame.FindVariable(name)
        if value.IsValid() and is_hidden(value, is_rust=is_rust()):
            why = "its scope has ended" if is_rust() else "it has not been initialised yet"
            if is_rust() and is_lost_at_await(value):
                why = "it was not kept across an `await`"
            raise QueryError(f"`{name}` has no value here: {why}")


def evaluate(text: str, frame: Any) -> Any:
    if text in POLL_QUERIES:
        return Variant(POLL_QUERIES[text](frame), [])
    if text == THROWN and is_rust():
        return Variant(casebook_errors.describe(frame), [])
    if text == THROWN:
        return casebook_thrown.describe(frame)
    if text == REPORT:
        return casebook_thrown.undefined_behaviour(frame)
    if text == ENTERING:
        return casebook_starts.stop_in_body(frame)
    if text != RETURNED:
        check_names(text[len(READY) :] if text.startswith(READY) else text, frame)
        return text.startswith(READY) or Query(text, frame, viewer).run()
    if shown := results.take(frame.GetThread()):
        return Variant(shown, [])
    raise QueryError("no call has just returned a value")


def answer(value: Value) -> Any:
    """Evaluates a query once, although its summary and its parts both need the result."""
    value = value.GetNonSyntheticValue()
    if value.GetID() not in answers:
        text = bytes.fromhex(value.GetType().GetFieldAtIndex(0).GetName()[1:]).decode()
        frame = value.GetFrame()
        try:
            result = evaluate(text, frame)
        except QueryError as error:
            result = error
        except UnreadableError:
            result = QueryError("the value is not readable; it may be uninitialised or moved")
        except MISTAKES as error:
            result = QueryError(f"cannot evaluate it: {error}")
        except (AttributeError, RecursionError):
            result = QueryError("cannot evaluate it; try a simpler expression")
        answers.clear()
        answers[value.GetID()] = result
    return answers[value.GetID()]


def summary(value: Value, _: object) -> str:
    kind = value.GetType().GetCanonicalType()
    if kind.GetName() == "_":
        result = answer(value)
        return f"{FAILED}{result}" if isinstance(result, QueryError) else show(result, viewer)
    if is_hidden(value, is_rust=is_rust()):
        return HIDDEN
    is_indirect = kind.IsPointerType() or kind.IsReferenceType()
    if not is_indirect and not kind.IsAggregateType():
        return ""
    return Line(viewer).show(value)


class Parts:
    """lldb's protocol for the children of a value."""

    def __init__(self, value: Value, _: object) -> None:
        self.value = value
        self.known: View | None = None

    def view(self) -> View:
        if self.known is None:
            self.known = View()
            value = answer(self.value) if self.value.GetTypeName() == "_" else self.value
            try:
                if isinstance(value, lldb.SBValue):
                    self.known = viewer(value)
            except (UnreadableError, OverflowError):
                pass
        return self.known

    def update(self) -> bool:
        self.known = None
        return False

    def has_children(self) -> bool:
        return self.view().count > 0

    def num_children(self) -> int:
        return self.view().count

    def get_child_index(self, name: str) -> int:
        names = self.view().names or []
        return names.index(name) if name in names else -1

    def get_child_at_index(self, index: int) -> Value:
        view = self.view()
        if not 0 <= index < view.count:
            return None
        try:
            part = view.part(index).GetNonSyntheticValue()
            name = view.names[index] if view.names else f"[{index}]"
        except (UnreadableError, OverflowError):
            return None
        if part.GetLoadAddress() == lldb.LLDB_INVALID_ADDRESS:
            return self.value.CreateValueFromData(name, part.GetData(), part.GetType())
        return self.value.CreateValueFromAddress(name, part.GetLoadAddress(), part.GetType())
