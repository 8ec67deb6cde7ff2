"""Watches for the statements that first make a value with some text or number in it."""

from __future__ import annotations

import _ast

import casebook_places as places
import casebook_provenance as provenance
import casebook_reporting as reporting
import casebook_scenes as scenes
import casebook_shapes as shapes
from casebook_calls import Call
from casebook_following import MAX_LINES, MAX_STATEMENTS, Following
from casebook_lines import Steps
from casebook_provenance import Write
from casebook_reading import LITERAL, Reading
from casebook_statements import quietly
from casebook_values import is_composite, is_shown_whole, message, preview, thaw

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

    from casebook_channel import Channel
    from casebook_following import Activation
    from casebook_shapes import Shape

# In each test, and before the first.
MAX_FINDS = 8
# How many objects are looked at inside one value.
MAX_LOOKS = 2_000
# The lines of every call are recorded in case it is the one, up to this many in a test.
SPECULATIVE_STEPS = 5_000
MAX_STORY_STEPS = 100_000

# What these hold can be seen, unlike what a stream or a cursor does.
_OPEN_KINDS = frozenset(map(id, (dict, frozenset, list, set, tuple)))
_PURE = (
    _ast.Constant,
    _ast.JoinedStr,
    _ast.FormattedValue,
    _ast.BinOp,
    _ast.UnaryOp,
    *shapes.PATHS,
)


class Sought:
    """Some text, which a number or a date has if it is written so."""

    def __init__(self, text: str) -> None:
        self.text, self.bytes = text, text.encode("utf-8", "replace")
        try:
            self.number: float | None = float(text) if text[-1:].isdigit() else None
        except ValueError:
            self.number = None

    def is_in(self, value: object) -> bool:
        pending: list[Any] = [value]
        seen: set[int] = set()
        while pending and len(seen) < MAX_LOOKS:
            one = pending.pop()
            if id(one) not in seen:
                seen.add(id(one))
                if self.is_in_plain(one):
                    return True
                pending += [item for _, item in provenance.members(one, MAX_LOOKS)]
                pending += dict.keys(one) if issubclass(type(one), dict) else ()
        return False

    def is_in_plain(self, value: Any) -> bool:
        kind = type(value)
        if issubclass(kind, str):
            return self.is_in_text(str.__str__(value) if kind is not str else value)
        if kind is bytes or kind is bytearray:
            return self.bytes in value and self.is_in_text(value.decode("utf-8", "replace"))
        if kind is int or kind is float:
            return bool(value == self.number) or (kind is float and repr(value) == self.text)
        if issubclass(kind, BaseException):
            return self.is_in_text(message(value))
        if not is_composite(kind):
            return preview(value) == self.text
        return is_shown_whole(value) and self.is_in_text(preview(value))

    def is_in_text(self, text: str) -> bool:
        start = text.find(self.text)
        # `12` is not in `3125` or `12.5`.
        while start >= 0 and self.number is not None:
            end = start + len(self.text)
            before, after = text[max(start - 2, 0) : start], text[end : end + 2]
            goes_on = after[:1].isdigit() or (after[:1] == "." and after[1:].strip("0").isdigit())
            has_begun = before[-1:].isdigit() or (before[-1:] == "." and before[:-1].isdigit())
            if not (goes_on or has_begun):
                break
            start = text.find(self.text, start + 1)
        return start >= 0


class Find:
    """A statement that made such a value."""

    def __init__(self, write: Write, story: Call | None, is_sure: bool, is_fresh: bool) -> None:
        self.write, self.story, self.is_fresh = write, story, is_fresh
        # Every statement before it was followed.
        self.is_sure = is_sure


class Seeking(Following):
    """Answers for the first test that fails, or else the first in which the value is made."""

    def __init__(self, channel: Channel, watch: Any) -> None:
        self.sought, self.story = Sought(watch["origin"]["value"]), watch["origin"]["story"]
        self.head, self.tail = watch["head"], watch["tail"]
        super().__init__(channel)

    def start_over(self) -> None:
        super().start_over()
        self.test: str | None = None
        self.finds: dict[str | None, list[Find]] = {None: []}
        self.calls: dict[int, Call] = {}
        # The frame whose event is being handled, or its caller, is the one that makes a value.
        self.makers: list[int] = []
        # The statement that is about to run will make one.
        self.is_found_ahead = False
        self.steps = 0
        self.has_told = False

    def start(self, frame: FrameType) -> bool:
        if reporting.reporter.current != self.test:
            self.test, self.steps = reporting.reporter.current, 0
        if self.has_told:
            return False
        code = frame.f_code
        self.calls.pop(id(frame), None)
        if code.co_flags & 1 and self.is_recorded(frame):
            arguments = scenes.snapshot(frame)
            call = self.calls[id(frame)] = Call(
                provenance.name_of(code), code.co_filename, 0, arguments
            )
            call.lines = Steps(frame, arguments, self.head, self.tail)
        self.note_frame(frame)
        return super().start(frame)

    def is_recorded(self, frame: FrameType) -> bool:
        if self.story is None:
            return self.steps < SPECULATIVE_STEPS
        code = frame.f_code
        is_own = code.co_firstlineno == self.story["first_line"] and places.is_in(
            code, self.story["file"]
        )
        return is_own and self.steps < MAX_STORY_STEPS

    def note_frame(self, frame: FrameType) -> None:
        caller = frame.f_back
        self.makers = [id(frame), id(caller), id(caller and caller.f_back)]

    def line(self, frame: FrameType, line: int) -> None:
        self.makers, self.is_found_ahead = [id(frame)], False
        activation = self.activations.get(id(frame))
        is_inside = bool(activation and activation.shape and line in activation.shape.lines)
        super().line(frame, line)
        call = self.calls.get(id(frame))
        if call and call.lines and not call.is_asked_for:
            self.steps += 1
            if call.is_wanted or self.is_recorded(frame):
                call.lines.advance(frame, line)
            else:
                del self.calls[id(frame)]
            if call.is_wanted and not is_inside and not self.is_found_ahead:
                # The story ends with the statement, so that a loop shows the round that matters.
                call.lines.running, call.is_asked_for = None, True

    def starting(self, frame: FrameType, activation: Activation, shape: Shape) -> None:
        """What is only printed or written is never stored, so it is worked out beforehand."""
        call = getattr(shape.statements[0], "value", None)
        is_followed = self.statements < MAX_STATEMENTS and shape.runs < MAX_LOOKS
        if (
            is_followed
            and isinstance(shape.statements[0], _ast.Expr)
            and isinstance(call, _ast.Call)
        ):
            for node in call.args:
                if not isinstance(node, shapes.PATHS):
                    self.work_out(frame, activation, shape, node)

    def work_out(self, frame: FrameType, activation: Activation, shape: Shape, node: Any) -> None:
        parts = list(shapes.walk(node))
        if not all(isinstance(part, _PURE) for part in parts):
            return
        reading = Reading(shape, activation.variables, self.made, self.unfollowed)
        values = reading.begin(frame, [part for part in parts if isinstance(part, shapes.PATHS)])
        read = [values.get(id(part), self) for part, _ in reading.operands(node)]
        is_known = all(id(part) in values for part in parts if isinstance(part, shapes.PATHS))
        if is_known and not any(
            is_composite(type(one)) or type(one).__base__ is not object for one in read
        ):
            code = quietly(compile, _ast.Expression(node), "<string>", "eval")
            try:
                value = eval(code, frame.f_globals, frame.f_locals)
            except Exception:
                # The program is about to raise it itself.
                return
            count = len(self.finds.get(self.test, ()))
            reading.explain(node, value)
            self.is_found_ahead |= len(self.finds.get(self.test, ())) > count

    def suspend(self, frame: FrameType, value: object) -> None:
        self.makers = [id(frame)]
        super().suspend(frame, value)
        call = self.calls.get(id(frame))
        if call:
            call.suspend(frame, value)

    def throw(self, frame: FrameType, error: BaseException) -> None:
        activation = self.activations.get(id(frame))
        running = activation and activation.running
        if running and isinstance(running.shape.statements[-1], _ast.Raise):
            self.makers = [id(frame)]
            node = running.shape.statements[-1]
            running.made(node, "raised", error, running.inputs(node))
        super().throw(frame, error)

    def end(self, frame: FrameType, value: object, error: str | None) -> None:
        self.makers = [id(frame)]
        super().end(frame, value, error)
        call = self.calls.pop(id(frame), None)
        if call and call.is_wanted:
            lines = call.lines
            call.lines = None if call.is_asked_for else lines
            call.record_end(frame, value, error)
            call.lines, call.has_ended = lines, True

    def skipped(self, frame: FrameType, shape: Shape, blur: Write) -> None:
        own = frame.f_locals
        for name in filter(own.__contains__, shape.names):
            if not is_composite(type(own[name])) and self.sought.is_in_plain(own[name]):
                write = Write(blur.code, blur.line, blur.how, own[name], None)
                write.name = name
                self.made(write, own[name], [])

    def made(self, write: Write, value: object, inputs: list[Write]) -> None:
        finds = self.finds.get(self.test, [])
        if self.has_told or len(finds) >= MAX_FINDS or not self.sought.is_in(value):
            return
        earlier = [find.write for find in (*self.finds[None], *finds)]
        is_known = any((one.code, one.line) == (write.code, write.line) for one in earlier)
        if is_known or (earlier and any(map(self.carries, inputs))):
            return
        if not self.is_holding:
            self.hold()
        calls = (self.calls.get(maker) for maker in self.makers)
        story = next(
            (one for one in calls if one and one.function == provenance.name_of(write.code)), None
        )
        if story and not story.is_wanted:
            story.is_wanted = True
        are_open = bool(inputs) and all(
            one.contents is None or one.kind in _OPEN_KINDS for one in inputs
        )
        is_fresh = self.sought.is_in_plain(value) and (are_open or write.how == LITERAL)
        self.finds[self.test] = [*finds, Find(write, story, not self.blurs, is_fresh)]

    def carries(self, write: Write) -> bool:
        """Whether an input held it already, as far as can be told without the input itself."""
        if type(write.frozen) is not tuple:
            return self.sought.is_in_plain(write.frozen)
        parts = list(write.contents.parts.values())[-MAX_LOOKS:] if write.contents else []
        texts = (thaw(one.frozen)[0] for one in (write, *parts))
        return any(map(self.sought.is_in_text, texts))

    def crash(self, error: BaseException) -> None:
        if reporting.reporter.current and not self.has_told:
            self.channel.send(*self.answer(reporting.reporter.current))
            self.has_told = True

    def held(self) -> list[object]:
        return [] if self.has_told else self.answer(next(filter(None, self.finds), None))

    def answer(self, test: str | None) -> list[object]:
        finds = [*self.finds[None], *(self.finds.get(test, ()) if test else ())]
        messages: list[object] = []
        for number, story in enumerate({find.story: 0 for find in finds if find.story}, 1):
            story.number = number
            messages += story.unsent()
        gap = None
        if self.blurs and not (finds and finds[0].is_sure):
            gap = "in statements that ran very often, only plain variables were searched"
            if self.lines > MAX_LINES:
                gap = f"only the first {MAX_LINES:,} lines were searched"
        writes = [{**find.write.message(), "is_fresh": find.is_fresh} for find in finds]
        origin = {"test": test, "writes": writes, "gap": gap}
        return [*messages, {"origin": origin}]
