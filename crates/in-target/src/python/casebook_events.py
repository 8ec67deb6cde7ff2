"""Tells a watcher what the code that it cares about does, and leaves all other code alone.

Python 3.12 has `sys.monitoring`, under which other code runs at full speed. Before it there is only
`sys.settrace`, which costs a little at every call.
"""

from __future__ import annotations

import _thread
import sys
from _operator import attrgetter
from time import monotonic

import casebook_scenes as scenes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Container
    from types import CodeType, FrameType
    from typing import Any

    from casebook_channel import Channel

# How long findings may be held back, and so how much is lost if the program is killed.
HOLD_SECONDS = 0.25
# How many pieces of code without a file are remembered.
MAX_GENERATED = 2_000

OVERFLOWED = "its stack overflowed, so some of its steps were not seen"
DISPLACED = "tracing was switched off, by a stack overflow or another tracer, so steps were missed"

# These two belong to no kind of tool, so a debugger or a profiler in the program still works.
_TOOL_IDS = (4, 3)

CAN_SUSPEND = 0x20 | 0x80 | 0x200
# The same from Python 3.9 to 3.11.
_RETURN_VALUE, _YIELDS = 83, (86, 72)

_ALWAYS_WRITES_BACK = sys.version_info < (3, 11)
_COPIES_LOCALS = sys.version_info < (3, 13)

_read_locals = attrgetter("f_locals")


class Interest:
    """What a watcher wants to hear of one piece of code."""

    def __init__(self, lines: Container[int] | None, starts: bool, ends: bool) -> None:
        # `None` is every line.
        self.lines = lines
        self.starts = starts
        self.ends = ends


class Watcher:
    """Keeps one kind of watch. Events arrive in the thread where they happen."""

    wants_throws = False
    # It has no use for what runs before the first test.
    skips_loading = False
    # Nor for what a runner does around its tests.
    skips_runner = False

    def __init__(self, channel: Channel, is_idle: bool = False) -> None:
        self.channel = channel
        # By the id of some code: what gives the trace function of a call, which then has no events.
        # It is told whether the call is new, as opposed to one that `start` has had. Neither may
        # read variables. Only Python 3.11 uses them, as older ones write those back.
        self.shortcuts: dict[int, Callable[[bool], Any]] = {}
        self.is_idle = is_idle
        self.on_holding: Callable[[], None] = lambda: None
        self.start_over()

    def start_over(self) -> None:
        """Forgets all findings, since a forked child reports only its own."""
        self.due = 0.0
        self.is_holding = False

    def interest(self, code: CodeType) -> Interest | None:
        return None

    def start(self, frame: FrameType) -> bool:
        """Returns whether the lines of this call are wanted."""
        return True

    def line(self, frame: FrameType, line: int) -> None:
        """The line is about to run."""

    def suspend(self, frame: FrameType, value: object) -> None:
        """A `yield`, or an `await` that has to wait."""

    def throw(self, frame: FrameType, error: BaseException) -> None:
        """With `wants_throws`: `error` was raised in this call, or has come up into it."""

    def end(self, frame: FrameType, value: object, error: str | None) -> None:
        """The call returned `value`, or raised `error`."""

    def test_began(self) -> None:
        """A test is about to run."""

    def crash(self, error: BaseException) -> None:
        """Nothing caught `error`, or it has failed a test."""

    def unseen(self) -> list[Any]:
        """The places that have not been reached."""
        return []

    def held(self) -> list[object]:
        """The messages that were held back."""
        return []

    def flush(self) -> None:
        with self.channel.lock:
            self.channel.send(*self.held())
            self.due = monotonic() + HOLD_SECONDS

    def hold(self) -> None:
        """Warns that findings may now be lost if the process dies."""
        self.is_holding = True
        self.channel.send("holding")
        self.on_holding()

    def release(self) -> None:
        with self.channel.lock:
            self.flush()
            self.is_holding = False
            self.channel.send("flushed")


class Events:
    """The source of a watcher's events."""

    def __init__(self, watcher: Watcher) -> None:
        self.watcher = watcher
        # Why the watcher has missed something, if it has.
        self.gap: str | None = None
        self.is_on = False
        # By id, since code from different files can be equal.
        self.interests: dict[int, Any] = {}
        self.kept_alive: list[CodeType] = []
        self.generated = 0
        self.files: set[str] = set()

    def start(self) -> None:
        self.is_on = True

    def stop(self) -> None:
        self.is_on = False

    def check(self) -> None:
        """Finds out whether the current thread is still watched."""

    def rest(self) -> None:
        """Until `wake`, the current thread runs nothing of interest."""

    def wake(self) -> None:
        """It may now."""

    def loaded(self, file: str) -> None:
        if file not in self.files:
            self.files.add(file)
            if scenes.is_users(file):
                self.watcher.channel.send({"loaded": [file]})

    def learn(self, code: CodeType) -> Interest | None:
        self.loaded(code.co_filename)
        interest = None if scenes.is_ours(code.co_filename) else self.watcher.interest(code)
        # Generated code can come without end, and is quickly judged again.
        is_generated = code.co_filename[:1] == "<" and not code.co_filename.startswith("<frozen ")
        self.generated += is_generated
        if interest or not is_generated or self.generated <= MAX_GENERATED:
            self.kept_alive.append(code)
            self.interests[id(code)] = interest
        return interest

    def failed(self, error: Exception) -> None:
        """The program must not see an error of ours, but its signal handlers run inside us too."""
        if type(error) is RecursionError:
            self.gap = OVERFLOWED
            return
        trace = error.__traceback__
        while trace and trace.tb_next:
            trace = trace.tb_next
        if trace and not scenes.is_ours(trace.tb_frame.f_code.co_filename):
            raise error
        self.gap = f"the tracer failed with {scenes.describe(error)}; set `fast_path` to false"


class Monitoring(Events):
    """For Python 3.12 and later."""

    def __init__(self, watcher: Watcher, api: Any) -> None:
        super().__init__(watcher)
        self.api = api
        self.tool = next(tool for tool in _TOOL_IDS if api.get_tool(tool) is None)
        # The line that a jump repeats, or zero, by the id of its code and its offset.
        self.loops: dict[tuple[int, int], int] = {}

    def start(self) -> None:
        super().start()
        api, events, watcher = self.api, self.api.events, self.watcher
        api.use_tool_id(self.tool, "casebook")
        callbacks = {
            events.PY_START: self.on_start,
            events.LINE: self.on_line,
            events.JUMP: self.on_jump,
            events.PY_YIELD: self.relay(watcher.suspend),
            events.PY_RETURN: self.relay(lambda frame, value: watcher.end(frame, value, None)),
            events.PY_UNWIND: self.relay(
                lambda frame, error: watcher.end(frame, None, scenes.describe(error))
            ),
        }
        if watcher.wants_throws:
            callbacks[events.RAISE] = self.relay(watcher.throw)
        self.events = list(callbacks)
        for event, callback in callbacks.items():
            api.register_callback(self.tool, event, callback)
        api.set_events(self.tool, events.PY_START)

    def stop(self) -> None:
        if self.is_on:
            self.api.set_events(self.tool, 0)
            for event in self.events:
                self.api.register_callback(self.tool, event, None)
        super().stop()

    def listen(self, code: CodeType, interest: Interest) -> None:
        events = self.api.events
        # Among all the lines of a call, a comprehension is one step.
        wanted = events.LINE if interest.lines is None else events.LINE | events.JUMP
        if interest.ends:
            wanted |= events.PY_YIELD | events.PY_RETURN
            # This cannot be had for one piece of code alone.
            throws = events.RAISE if self.watcher.wants_throws else 0
            self.api.set_events(self.tool, events.PY_START | events.PY_UNWIND | throws)
        self.api.set_local_events(self.tool, code, wanted)

    def on_start(self, code: CodeType, offset: int) -> object:
        try:
            interest = self.interests.get(id(code))
            if interest is None:
                interest = self.learn(code)
                # Only then: without this event, Python 3.13 skips the line of a one-line function.
                if interest is None:
                    return self.api.DISABLE
                self.listen(code, interest)
            if interest.starts:
                self.watcher.start(sys._getframe(1))
                if _COPIES_LOCALS:
                    scenes.release(sys._getframe(1))
        except RecursionError:
            self.gap = OVERFLOWED
        except Exception as error:
            self.failed(error)
        return None

    def on_line(self, code: CodeType, line: int, depth: int = 1) -> object:
        try:
            lines = self.interests[id(code)].lines
            if lines is not None and line not in lines:
                return self.api.DISABLE
            self.watcher.line(sys._getframe(depth), line)
            if _COPIES_LOCALS:
                scenes.release(sys._getframe(depth))
        except RecursionError:
            self.gap = OVERFLOWED
        except Exception as error:
            self.failed(error)
        return None

    def on_jump(self, code: Any, source: int, target: int) -> object:
        """Each round of a loop on one line is a pass through that line."""
        if target > source:
            return self.api.DISABLE
        line = self.loops.get((id(code), source))
        if line is None:
            ends = [
                number
                for first, last, number in code.co_lines()
                for offset in (source, target)
                if first <= offset < last
            ]
            line = self.loops[id(code), source] = (ends[0] or 0) if len(set(ends)) == 1 else 0
        return self.on_line(code, line, 2) if line else self.api.DISABLE

    def relay(self, tell: Callable[..., None]) -> Callable[..., None]:
        def callback(code: CodeType, offset: int, *details: object) -> None:
            try:
                if self.interests.get(id(code)):
                    tell(sys._getframe(1), *details)
            except RecursionError:
                self.gap = OVERFLOWED
            except Exception as error:
                self.failed(error)

        return callback


class Tracing(Events):
    """For Python 3.9 to 3.11.

    After a trace function Python writes `f_locals` back to the variables. That would undo what
    other threads did to shared ones meanwhile, so each function here reads it afresh as its last
    act. It does so through `in`, after which Python 3.9 does not switch threads.
    """

    def __init__(self, watcher: Watcher) -> None:
        super().__init__(watcher)
        self.resting: set[int] = set()

    def start(self) -> None:
        super().start()
        self.on_call = on_call = self.call_tracer()
        start_thread = _thread.start_new_thread

        def start_traced(function: Any, arguments: Any, named: Any = None) -> int:
            def run() -> None:
                sys.settrace(on_call if self.is_on else None)
                try:
                    function(*arguments, **(named or {}))
                finally:
                    self.check()

            return start_thread(run, ())

        # `threading.settrace` would mean importing `threading`, and would miss bare threads.
        vars(_thread)["start_new_thread"] = start_traced
        if "threading" in sys.modules:
            vars(sys.modules["threading"])["_start_new_thread"] = start_traced
        sys.settrace(on_call)

    def stop(self) -> None:
        if self.is_on and sys.gettrace() is self.on_call:
            sys.settrace(None)
        super().stop()

    def check(self) -> None:
        is_due = self.is_on and _thread.get_ident() not in self.resting
        if is_due and sys.gettrace() is not self.on_call:
            self.gap = self.gap or DISPLACED

    def rest(self) -> None:
        if self.is_on and sys.gettrace() is self.on_call:
            sys.settrace(None)
            self.resting.add(_thread.get_ident())

    def wake(self) -> None:
        if _thread.get_ident() in self.resting:
            self.resting.remove(_thread.get_ident())
            if self.is_on and sys.gettrace() is None:
                sys.settrace(self.on_call)

    def call_tracer(self) -> Any:
        watcher, known, shortcut_for = self.watcher, self.interests.get, self.watcher.shortcuts.get

        def on_call(frame: FrameType, event: str, argument: object) -> Any:
            interest = known(id(frame.f_code), False)
            if interest is None:
                if _ALWAYS_WRITES_BACK and frame.f_code.co_freevars:
                    _ = None in map(_read_locals, (frame,))
                return None
            tracer = frame.f_trace
            shortcut = None if _ALWAYS_WRITES_BACK else shortcut_for(id(frame.f_code))
            if shortcut:
                return tracer or shortcut(True)
            try:
                interest = interest or self.learn(frame.f_code)
                if interest is None:
                    return None
                if tracer is None:
                    # A generator that is closed before it has run is "called" too.
                    waits = interest.starts and bool(frame.f_code.co_flags & CAN_SUSPEND)
                    tracer = self.frame_tracer(interest, waits)
                    if interest.starts and not waits:
                        frame.f_trace_lines = watcher.start(frame)
                        shortcut = None if _ALWAYS_WRITES_BACK else shortcut_for(id(frame.f_code))
                        if shortcut:
                            return shortcut(False)
            except RecursionError:
                self.gap = OVERFLOWED
            except Exception as error:
                self.failed(error)
            _ = None in map(_read_locals, (frame,))
            return tracer

        return on_call

    def frame_tracer(self, interest: Interest, starts_at_line: bool) -> Any:
        watcher, lines, ends = self.watcher, interest.lines, interest.ends
        raised = ""

        # Returning `None` keeps it in place.
        def on_event(frame: FrameType, event: str, argument: Any) -> None:
            nonlocal raised, starts_at_line
            try:
                if event == "line":
                    if starts_at_line:
                        starts_at_line = False
                        frame.f_trace_lines = watcher.start(frame)
                        shortcut = watcher.shortcuts.get(id(frame.f_code))
                        if shortcut and not _ALWAYS_WRITES_BACK:
                            frame.f_trace = shortcut(False)
                    if lines is None or frame.f_lineno in lines:
                        watcher.line(frame, frame.f_lineno)
                elif not ends:
                    pass
                elif event == "exception":
                    raised = scenes.describe(argument[1])
                    watcher.throw(frame, argument[1])
                    # Leaving by this exception can look just like a `yield`. Only seeing a `yield`
                    # run tells them apart, so the flag also means that none has since.
                    frame.f_trace_opcodes = bool(frame.f_code.co_flags & CAN_SUSPEND)
                elif event == "opcode":
                    frame.f_trace_opcodes = frame.f_code.co_code[frame.f_lasti] not in _YIELDS
                elif frame.f_code.co_code[frame.f_lasti] == _RETURN_VALUE:
                    watcher.end(frame, argument, None)
                elif frame.f_code.co_flags & CAN_SUSPEND and not frame.f_trace_opcodes:
                    watcher.suspend(frame, argument)
                else:
                    watcher.end(frame, None, raised)
            except RecursionError:
                self.gap = OVERFLOWED
            except Exception as error:
                self.failed(error)
            _ = None in map(_read_locals, (frame,))

        return on_event


def events_for(watcher: Watcher) -> Events:
    if watcher.is_idle:
        return Events(watcher)
    api = getattr(sys, "monitoring", None)
    return Monitoring(watcher, api) if api else Tracing(watcher)
