"""Calls of an `async fn`, whose body is a function of its own that is entered at every poll.

A call is known by the address of its future, which is pinned. It is followed by breakpoints and
not by steps, since other calls run between its polls and the next poll may be on another thread.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

import casebook_rust
from casebook_code import JUMP, Code, code_of, identity
from casebook_functions import unescaped
from casebook_result import Results
from casebook_view import Line, UnreadableError, Value

MAX_REMEMBERED = 100_000
BODY = "::{{closure}}"


@dataclass
class Future:
    """A call that has begun."""

    number: int
    value: Value
    line: int
    has_lines: bool = True


class Polls:
    """What each thread was doing when it last passed one of the breakpoints."""

    def __init__(self) -> None:
        self.count = 0
        # By address and function, since a future may lie at the very start of another.
        self.futures: dict[tuple[int, int], Future] = {}
        # The keys of those that are being polled, by thread and by frame.
        self.running: dict[tuple[int, int], tuple[int, int]] = {}
        self.news: dict[int, str] = {}

    def future_in(self, frame: Any) -> Future | None:
        key = self.running.get(place_of(frame))
        return self.futures.get(key) if key and key[1] == function_of(frame) else None

    def forget(self, frame: Any) -> None:
        self.futures.pop(self.running.pop(place_of(frame)), None)

    def enter(self, frame: Any) -> str:
        value = casebook_rust.peel(frame.GetVariables(True, False, False, False).GetValueAtIndex(0))
        key = (value.GetLoadAddress(), function_of(frame))
        remember(self.running, place_of(frame), key)
        if casebook_rust.view(value).variant != "Unresumed":
            return ""
        self.count += 1
        # The frame's own value would go stale with the frame.
        target = frame.GetThread().GetProcess().GetTarget()
        value = target.CreateValueFromAddress("future", value.GetAddress(), value.GetType())
        remember(self.futures, key, Future(self.count, value, frame.GetLineEntry().GetLine()))
        return f"enter {self.count} {len(self.callers(frame)) - 1}"

    def line(self, frame: Any) -> str:
        future, line = self.future_in(frame), frame.GetLineEntry().GetLine()
        if not future or not future.has_lines or future.line == line:
            return ""
        future.line = line
        return f"line {future.number}"

    def leave(self, frame: Any) -> str:
        future = self.future_in(frame)
        if not future or casebook_rust.view(future.value).variant != "Returned":
            return ""
        self.forget(frame)
        try:
            poll = Results(casebook_rust.view, is_rust=True).result(frame, frame.GetFunction())
            ready = casebook_rust.view(poll)
        except UnreadableError:
            return f"leave {future.number}"
        shown = Line(casebook_rust.view).show(ready.part(0)) if ready.variant == "Ready" else ""
        return f"leave {future.number} {shown}".rstrip()

    def callers(self, top: Any, until: str = "") -> list[Any]:
        """The frames that poll a call, as far as one whose name holds `until`."""
        frames = []
        for frame in top.GetThread():
            if until and until in (frame.GetFunctionName() or ""):
                break
            if not frame.IsInlined() and self.future_in(frame):
                frames.append(frame)
        return frames

    def tell(self, frame: Any) -> str:
        """What a stop means: `enter CALL DEPTH`, `line CALL`, `leave CALL [RESULT]` or `pass`."""
        return self.news.get(frame.GetThread().GetThreadID()) or "pass"

    def unwind(self, top: Any) -> str:
        """At a panic, `unwind` and the calls that it ends."""
        words = ["unwind"]
        for frame in self.callers(top, until="catch_unwind"):
            if future := self.future_in(frame):
                words.append(str(future.number))
                self.forget(frame)
        return " ".join(words)

    def skip_lines(self, frame: Any) -> str:
        if future := self.future_in(frame):
            future.has_lines = False
        return "pass"


polls = Polls()


def remember(known: dict[Any, Any], key: object, value: object) -> None:
    known.pop(key, None)
    if len(known) >= MAX_REMEMBERED:
        del known[next(iter(known))]
    known[key] = value


def place_of(frame: Any) -> tuple[int, int]:
    return frame.GetThread().GetThreadID(), frame.GetCFA()


def function_of(frame: Any) -> int:
    return int(frame.GetFunction().GetStartAddress().GetFileAddress())


def announce(frame: Any, news: str) -> bool:
    polls.news[frame.GetThread().GetThreadID()] = news
    return bool(news)


# lldb calls these three at breakpoints, and goes on if they return `False`.
def on_poll(frame: Any, _location: object, _: object) -> bool:
    return announce(frame, polls.enter(frame))


def on_line(frame: Any, _location: object, _: object) -> bool:
    return announce(frame, polls.line(frame))


def on_return(frame: Any, _location: object, _: object) -> bool:
    return announce(frame, polls.leave(frame))


def bodies_of(target: Any, function: Any) -> list[Any]:
    """For an `async fn`, which itself only makes a future, the generic copies of its body."""
    result = function.GetType().GetFunctionReturnType().GetName() or ""
    if "{async_fn_env#" not in casebook_rust.last_segment(result):
        return []
    name = unescaped(function.GetName() or "")
    found = closures_in(target, name.rpartition("::")[2])
    return [one for one in found if unescaped(one.GetName()) == name + BODY and polled_type(one)]


def closures_in(target: Any, owner: str) -> list[Any]:
    """The closures and async bodies of the functions with this bare name."""
    pattern = f"(^|::){re.escape(owner)}(::[^:]*closure[^:]*)+(::h[0-9a-f]{{16}})?$"
    search = target.BreakpointCreateByRegex(pattern)
    found = [location.GetAddress().GetFunction() for location in search]
    target.BreakpointDelete(search.GetID())
    return list({identity(one.GetStartAddress()): one for one in found if one.IsValid()}.values())


def polled_type(function: Any) -> str:
    """The type of the future that a body is for, or nothing for any other closure."""
    first = function.GetType().GetFunctionArgumentTypes().GetTypeAtIndex(0)
    if not (first.GetName() or "").startswith("core::pin::Pin<"):
        return ""
    return first.GetFieldAtIndex(0).GetType().GetPointeeType().GetName() or ""


def poll_start(code: Code) -> int:
    """Where every poll has stored its future, and has yet to branch on that one's state."""
    start = code.body
    for one in code.instructions(code.size):
        offset = code.offset(one.GetAddress())
        if offset > start and code.address(offset).GetLineEntry().GetLine():
            start = offset
        if offset >= code.body and JUMP.fullmatch(one.GetMnemonic(code.target) or ""):
            break
    return start


def points_of(target: Any, body: Any, *, is_traced: bool) -> list[tuple[Any, str]]:
    """Each address to break at with its callback. The first is where a call begins."""
    code = code_of(body, target)
    start = poll_start(code)
    points = {start: on_poll}
    if is_traced:
        brace = [row for row in code.rows if row.offset <= start][-1]
        for row in code.rows:
            is_inlined = code.address(row.offset).GetBlock().GetContainingInlinedBlock().IsValid()
            is_inside = row.path == brace.path and row.line > brace.line
            if row.offset > start and is_inside and not is_inlined:
                points[row.offset] = on_line
        for one in code.instructions(code.size):
            if (one.GetMnemonic(target) or "").startswith("ret"):
                points[code.offset(one.GetAddress())] = on_return
    return [(code.address(at), f"{__name__}.{call.__name__}") for at, call in points.items()]
