"""Answers a trace: the calls of a function, and one of them line by line."""

from __future__ import annotations

from _thread import get_ident
from collections import deque
from gc import get_referents
from os import _exit
from time import monotonic

import casebook_places as places
import casebook_scenes as scenes
from casebook_events import Interest, Watcher
from casebook_values import freeze, thaw

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType
    from typing import Any

    from casebook_channel import Channel
    from casebook_scenes import Message, Snapshot

# The lines of every call are recorded in case it raises, until there have been this many.
SPECULATIVE_STEPS = 20_000

# How many of a generator's values its result lists.
LISTED_YIELDS = 10

_IS_GENERATOR, _IS_ASYNC_GENERATOR = 0x20, 0x200
_YIELDED = "(yielded)"


class Story:
    """The first and last lines of a call, each with the variables before and after it."""

    def __init__(self, values: Snapshot, head: int, tail: int) -> None:
        self.head = head
        self.first: list[Any] = []
        self.last: deque[Any] = deque(maxlen=tail)
        self.visits: dict[int, int] = {}
        self.steps = 0
        # The line that is running, or zero, and what it has yielded.
        self.line = 0
        self.yielded: Snapshot = {}
        self.values = values

    def advance(self, line: int, values: Snapshot) -> None:
        """Credits the line that was running with what has changed, and moves to `line`."""
        if self.line:
            self.steps += 1
            visit = self.visits[self.line] = self.visits.get(self.line, 0) + 1
            step = (self.steps, self.line, visit, self.values, values, self.yielded)
            (self.first if self.steps <= self.head else self.last).append(step)
        self.line, self.values, self.yielded = line, values, {}

    def lines(self) -> list[Message]:
        steps = [*self.first, *self.last]
        if self.line:
            visit = self.visits.get(self.line, 0) + 1
            steps.append((self.steps + 1, self.line, visit, {}, {}, self.yielded))
        return [
            {"step": step, "line": line, "visit": visit, "changes": _changes(old, {**new, **extra})}
            for step, line, visit, old, new, extra in steps
        ]


class Call:
    """One call. It holds neither its frame nor its values, which must die when they would have."""

    def __init__(self, function: str, file: str, depth: int, arguments: Snapshot) -> None:
        self.function, self.file, self.depth, self.arguments = function, file, depth, arguments
        self.number = 0
        self.story: Story | None = None
        self.yields: list[object] = []
        self.yield_count = 0
        self.has_ended = False
        self.result: object = None
        self.error: str | None = None
        self.is_sent = False

    def has_raised(self) -> bool:
        return self.error not in (None, "GeneratorExit")

    def message(self) -> Message:
        end: object = "unfinished"
        if self.has_raised():
            end = {"raised": self.error}
        elif self.has_ended:
            end = {"returned": self.outcome()[: scenes.MAX_TEXT_CHARS]}
        return {
            "number": self.number,
            "depth": self.depth,
            "function": self.function,
            "arguments": scenes.variables(self.arguments),
            "end": end,
        }

    def outcome(self) -> str:
        result = thaw(self.result)[0]
        if not self.yield_count:
            return "closed" if self.error else result
        listed = [thaw(value)[0] for value in self.yields]
        if self.yield_count > len(listed):
            listed.append(f"… {self.yield_count - len(listed)} more")
        return f"yielded {', '.join(listed)}" + ("" if result == "None" else f"; returned {result}")


class Trace(Watcher):
    """Sends the first calls at once. Of the rest it holds the latest."""

    def __init__(self, channel: Channel, question: Any) -> None:
        super().__init__(channel)
        trace = question["trace"]
        self.function, self.file, self.asked_call = trace["function"], trace["file"], trace["call"]
        self.condition = scenes.condition("if", trace["condition"])
        self.is_asked = bool(self.condition or self.asked_call)
        self.head, self.tail = question["head"], question["tail"]

        self.names: dict[int, str] = {}
        # By the id of a frame, and of a thread.
        self.open: dict[int, Call] = {}
        self.depths: dict[int, int] = {}
        self.latest: deque[Call] = deque(maxlen=self.tail)
        self.total = self.steps = 0
        self.shown: Call | None = None
        # Nothing can replace the call that is shown.
        self.is_decided = False
        self.told: object = None

    def interest(self, code: CodeType) -> Interest | None:
        if not places.is_function(code, self.function, self.file):
            return None
        self.names[id(code)] = places.qualified_name(code)
        return Interest(None, starts=True, ends=True)

    def start(self, frame: FrameType) -> bool:
        code, depth = frame.f_code, self.depths.get(get_ident(), 0)
        call = Call(self.names[id(code)], code.co_filename, depth, scenes.snapshot(frame))
        holds = self.condition.holds(frame) if self.condition and not self.is_decided else False
        with self.channel.lock:
            call.number = self.total = self.total + 1
            if type(holds) is scenes.Failure and self.channel.is_open:
                reason = f"`if` raised {holds} at call {call.number}"
                self.channel.send({"refused": f"{reason}; it is evaluated when a call starts"})
                _exit(1)
            if not self.is_decided and (holds or call.number == self.asked_call):
                self.shown, self.is_decided = call, True
            elif call.number == 1 and not self.is_asked:
                self.shown = call
            if call is self.shown or self.is_speculating():
                call.story = Story(call.arguments, self.head, self.tail)
            self.open[id(frame)] = call
            self.depths[get_ident()] = depth + 1
            if call.number > self.head:
                self.latest.append(call)
            self.report(call)
        return call.story is not None

    def is_speculating(self) -> bool:
        return not (self.is_asked or self.is_decided) and self.steps < SPECULATIVE_STEPS

    def line(self, frame: FrameType, line: int) -> None:
        call = self.open.get(id(frame))
        if call is None or call.story is None:
            return
        if call is not self.shown and not self.is_speculating():
            call.story = None
            return
        values = scenes.snapshot(frame)
        with self.channel.lock:
            self.steps += call is not self.shown
            call.story.advance(line, values)
            if monotonic() > self.due:
                self.flush()

    def suspend(self, frame: FrameType, value: object) -> None:
        call = self.open.get(id(frame))
        if call is None:
            return
        self.depths[get_ident()] -= 1
        flags = frame.f_code.co_flags
        if flags & _IS_ASYNC_GENERATOR and type(value).__name__ == "async_generator_wrapped_value":
            value = get_referents(value)[0]
        elif not flags & _IS_GENERATOR:
            return
        call.yield_count += 1
        if call.yield_count <= LISTED_YIELDS:
            call.yields.append(freeze(value))
        if call.story:
            call.story.yielded = {_YIELDED: freeze(value)}

    def resume(self, frame: FrameType) -> None:
        if id(frame) in self.open:
            self.depths[get_ident()] = self.depths.get(get_ident(), 0) + 1

    def end(self, frame: FrameType, value: object, error: str | None) -> None:
        call = self.open.pop(id(frame), None)
        if call is None:
            return
        self.depths[get_ident()] = self.depths.get(get_ident(), 1) - 1
        result, values = freeze(value), scenes.snapshot(frame) if call.story else {}
        with self.channel.lock:
            call.has_ended, call.result, call.error, call.is_sent = True, result, error, False
            if call.story:
                call.story.advance(0, values)
            if call.has_raised() and not (self.is_asked or self.is_decided):
                self.shown, self.is_decided = call, True
            self.report(call)
            if call is self.shown:
                self.flush()
            else:
                call.story = None

    def crash(self, error: BaseException) -> None:
        """Ends the calls whose end was missed because a stack overflow had stopped the tracing."""
        frames, trace = [], error.__traceback__
        while trace:
            frames.append(trace.tb_frame)
            trace = trace.tb_next
        for frame in reversed(frames):
            if frame.f_trace is not None:
                self.end(frame, None, scenes.describe(error))

    def report(self, call: Call) -> None:
        if call.number <= self.head:
            self.channel.send({"call": call.message()})
        elif monotonic() > self.due:
            self.flush()

    def held(self) -> list[object]:
        unsent = [call for call in self.latest if not call.is_sent]
        messages: list[object] = [{"call": call.message()} for call in unsent]
        for call in unsent:
            call.is_sent = True
        if self.shown:
            call, story = self.shown, self.shown.story
            state = (call.number, call.has_ended, story and (story.steps, story.line))
            if state != self.told:
                lines = story.lines() if story else []
                messages.append(
                    {"story": {"call": call.message(), "file": call.file, "lines": lines}}
                )
                self.told = state
        return [*messages, {"counts": {"places": [self.total], "total": self.total, "failures": 0}}]


def _changes(old: Snapshot, new: Snapshot) -> list[Message]:
    return scenes.variables(
        {
            name: value
            for name, value in new.items()
            if name not in old or (value is not old[name] and thaw(value) != thaw(old[name]))
        }
    )
