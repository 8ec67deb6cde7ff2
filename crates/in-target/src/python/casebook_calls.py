"""Watches a function: its calls, and the lines of those that the watch names."""

from __future__ import annotations

from _collections import deque
from gc import get_referents
from os import O_APPEND, O_WRONLY, SEEK_CUR, _exit, close, lseek, write
from os import open as open_file
from time import monotonic

import casebook_places as places
import casebook_reporting as reporting
import casebook_scenes as scenes
from casebook_events import Interest, Watcher
from casebook_lines import Steps, evaluated
from casebook_values import freeze, thaw

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType
    from typing import Any

    from casebook_channel import Channel
    from casebook_scenes import Message, Snapshot

# The lines of every call are recorded in case it is the one to show, up to this many in all.
SPECULATIVE_STEPS = 20_000

# How many of a generator's values its result lists.
LISTED_YIELDS = 10

_IS_GENERATOR, _IS_ASYNC_GENERATOR = 0x20, 0x200
_YIELDED = "(yielded)"


class Call:
    """One call. It holds neither its frame nor its values, which must die when they would have."""

    def __init__(self, function: str, file: str, depth: int, arguments: Snapshot) -> None:
        self.function, self.file, self.depth, self.arguments = function, file, depth, arguments
        self.test = reporting.reporter.current
        # The watch's expressions at its start.
        self.watched: Snapshot = {}
        self.number = 0
        self.is_asked_for = False
        # Its lines are to be sent, and not just kept in case it raises.
        self.is_wanted = False
        self.lines: Steps | None = None
        self.yields: list[object] = []
        self.yield_count = 0
        self.has_ended = False
        self.result: object = None
        self.error: str | None = None
        self.is_enter_sent = self.is_leave_sent = False

    def record_end(self, frame: FrameType, value: object, error: str | None) -> None:
        if self.lines:
            self.lines.advance(frame, 0)
        self.result = freeze(value)
        self.error = error

    def suspend(self, frame: FrameType, value: object) -> None:
        flags = frame.f_code.co_flags
        if flags & _IS_ASYNC_GENERATOR and type(value).__name__ == "async_generator_wrapped_value":
            value = get_referents(value)[0]
        elif not flags & _IS_GENERATOR:
            return
        self.yield_count += 1
        if self.yield_count <= LISTED_YIELDS:
            self.yields.append(freeze(value))
        if self.lines:
            self.lines.yielded = {_YIELDED: freeze(value)}

    def has_raised(self) -> bool:
        return self.error not in (None, "GeneratorExit")

    def unsent(self) -> list[object]:
        messages: list[object] = []
        if self.is_leave_sent:
            return messages
        if not self.is_enter_sent:
            self.is_enter_sent = True
            enter = {
                "call": self.number,
                "depth": self.depth,
                "function": self.function,
                "file": self.file,
                "arguments": scenes.variables(self.arguments) + scenes.variables(self.watched),
                "is_asked_for": self.is_asked_for,
                "test": self.test,
            }
            messages.append({"enter": enter})
        if self.lines and self.is_wanted:
            messages += self.lines.unsent(self.number)
        if self.has_ended:
            self.is_leave_sent = True
            leave: Message = {"call": self.number}
            if self.has_raised():
                leave["raised"] = self.error
            else:
                leave["returned"] = self.outcome()[: scenes.MAX_TEXT_CHARS]
            messages.append({"leave": leave})
        return messages

    def outcome(self) -> str:
        result = thaw(self.result)[0]
        if not self.yield_count:
            return "closed" if self.error else result
        listed = [thaw(value)[0] for value in self.yields]
        if self.yield_count > len(listed):
            listed.append(f"… {self.yield_count - len(listed)} more")
        return f"yielded {', '.join(listed)}" + ("" if result == "None" else f"; returned {result}")


class Calls(Watcher):
    """Sends the first calls at once. Of the rest it holds the latest."""

    def __init__(self, channel: Channel, watch: Any) -> None:
        calls = watch["calls"]
        self.function, self.file, self.counter = calls["function"], calls["file"], calls["counter"]
        asked = calls["lines_of"] if isinstance(calls["lines_of"], dict) else {}
        self.is_asked = bool(asked)
        self.asked_number = asked.get("number")
        self.condition = scenes.condition("if", asked.get("first_where"))
        self.expressions = [scenes.Expression(text) for text in calls["expressions"]]
        self.head, self.tail = watch["head"], watch["tail"]
        self.names: dict[int, str] = {}
        super().__init__(channel)

    def start_over(self) -> None:
        super().start_over()
        # By the id of a frame.
        self.open: dict[int, Call] = {}
        self.latest: deque[Call] = deque(maxlen=self.tail)
        self.wanted: list[Call] = []
        self.total = self.steps = 0
        # The call that was asked for, or the first that raises, is yet to come.
        self.is_searching = True
        # The outermost call that a test made last, until a test has failed.
        self.last: Call | None = None
        self.has_failed = False

    def interest(self, code: CodeType) -> Interest | None:
        if not places.is_function(code, self.function, self.file):
            return None
        self.names[id(code)] = places.qualified_name(code)
        return Interest(None, starts=True, ends=True)

    def start(self, frame: FrameType) -> bool:
        code, depth = frame.f_code, self.depth_of(frame)
        call = Call(self.names[id(code)], code.co_filename, depth, scenes.snapshot(frame))
        holds = self.condition.holds(frame) if self.condition and self.is_searching else False
        may_be_shown = holds or (self.asked_number and self.is_searching) or self.is_speculating()
        watched = evaluated(frame, self.expressions) if self.expressions and may_be_shown else {}
        with self.channel.lock:
            call.number = self.total = self.total + 1
            if type(holds) is scenes.Failure and self.channel.is_open:
                reason = f"`if` raised {holds} at call {call.number}"
                self.channel.send({"refused": f"{reason}; it is evaluated when a call starts"})
                _exit(1)
            if self.asked_number and self.is_searching:
                number = self.number_in_run()
                holds = number == self.asked_number
                self.is_searching = number < self.asked_number
            if holds:
                call.is_asked_for = True
                self.is_searching = False
            if holds or (call.number == 1 and not self.is_asked):
                self.want(call)
            if call.is_wanted or self.is_speculating():
                call.watched = watched
                values = {**call.arguments, **watched}
                call.lines = Steps(frame, values, self.head, self.tail, self.expressions)
            self.open[id(frame)] = call
            if call.number > self.head:
                self.latest.append(call)
            self.report(call)
        return call.lines is not None

    def depth_of(self, frame: FrameType) -> int:
        """By the stack, since a thread's greenlets and tasks are side by side."""
        caller = frame.f_back if self.open else None
        while caller is not None and id(caller) not in self.open:
            caller = caller.f_back
        return 0 if caller is None else self.open[id(caller)].depth + 1

    def number_in_run(self) -> int:
        if not self.counter:
            return self.total
        descriptor = open_file(self.counter, O_WRONLY | O_APPEND)
        try:
            write(descriptor, b".")
            return lseek(descriptor, 0, SEEK_CUR)
        finally:
            close(descriptor)

    def want(self, call: Call) -> None:
        if not call.is_wanted:
            call.is_wanted = True
            self.wanted.append(call)

    def is_speculating(self) -> bool:
        if self.is_asked or self.steps >= SPECULATIVE_STEPS:
            return False
        return self.is_searching or (reporting.reporter.current is not None and not self.has_failed)

    def line(self, frame: FrameType, line: int) -> None:
        call = self.open.get(id(frame))
        if call is None or call.lines is None:
            return
        if not call.is_wanted and not self.is_speculating():
            call.lines = None
            return
        self.steps += not call.is_wanted
        call.lines.advance(frame, line)
        if monotonic() > self.due:
            self.flush()

    def suspend(self, frame: FrameType, value: object) -> None:
        call = self.open.get(id(frame))
        if call:
            call.suspend(frame, value)

    def end(self, frame: FrameType, value: object, error: str | None) -> None:
        call = self.open.pop(id(frame), None)
        if call is None:
            return
        call.record_end(frame, value, error)
        with self.channel.lock:
            call.has_ended = True
            if call.has_raised() and self.is_searching and not self.is_asked:
                self.is_searching = False
                self.want(call)
            self.report(call)
            done: Call | None = call
            if call.test and not call.depth:
                done, self.last = self.last, call
            if done:
                done.lines = None

    def crash(self, error: BaseException) -> None:
        # A stack overflow stops the tracing, so the ends of these calls were missed.
        frames, trace = [], error.__traceback__
        while trace:
            frames.append(trace.tb_frame)
            trace = trace.tb_next
        for frame in reversed(frames):
            if frame.f_trace is not None:
                self.end(frame, None, scenes.describe(error))
        test, last = reporting.reporter.current, self.last
        if test and not self.has_failed and not self.is_asked:
            self.has_failed = True
            if last and last.test == test:
                with self.channel.lock:
                    self.want(last)
                    self.flush()
                    self.channel.send(*(last.lines.unsent(last.number) if last.lines else ()))

    def report(self, call: Call) -> None:
        if not self.is_holding:
            self.hold()
        if call.number <= self.head:
            self.channel.send(*call.unsent())
        elif call.is_wanted or call.is_enter_sent or monotonic() > self.due:
            self.flush()
            self.channel.send(*call.unsent())

    def unseen(self) -> list[Any]:
        return [] if self.total else [{"function": self.function}]

    def held(self) -> list[object]:
        calls = sorted({*self.latest, *self.wanted}, key=lambda call: call.number)
        messages = [message for call in calls for message in call.unsent()]
        return [*messages, {"counts": {"places": [self.total], "total": self.total}}]
