"""Makes threads take turns at being the one that stopped.

Left alone, pydevd announces one of several simultaneous stops and drops the rest, and never
announces the pause of a thread that is blocked outside Python.
"""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterator
from time import monotonic, sleep
from typing import Any

import casebook_copies as copies
import casebook_reporting as reporting
from casebook_scenes import loops_of
from casebook_stops import is_midway

# How long a step runs alone before the other threads may run too, in case it waits for one.
SOLO_STEP_SECONDS = 0.25

# How long a paused thread has to reach Python code before it counts as blocked.
BLOCKED_SECONDS = 0.1

# The methods that are replaced in a class. A forked child replaces them a second time.
_ORIGINALS: dict[str, Any] = {}


def _marks(error: object, entry: Any) -> Iterator[tuple[int, ...]]:
    """Names each place that an exception has passed through, the latest first."""
    while entry is not None:
        yield id(error), id(entry), id(entry.tb_frame.f_code), entry.tb_lasti
        entry = entry.tb_next


class Turns:
    """Replaces pydevd's ways of suspending, announcing and resuming threads."""

    # The id of the last uncaught exception that pydevd has shown by itself.
    shown_crash = 0

    def __init__(self, pydevd: Any, debugger: Any, before_stop: Any) -> None:
        from _pydevd_bundle import pydevd_comm_constants, pydevd_constants, pydevd_thread_lifecycle

        self.pydevd, self.debugger, self.before_stop = pydevd, debugger, before_stop
        self.commands, self.constants = pydevd_comm_constants, pydevd_constants
        self.lifecycle = pydevd_thread_lifecycle
        self.steps = {
            getattr(self.commands, f"CMD_STEP_{name}")
            for name in ("INTO", "INTO_MY_CODE", "INTO_COROUTINE", "OVER", "OVER_MY_CODE")
        }
        self.lock = threading.RLock()
        # The thread whose stop the client is looking at, and its reason until that is sent.
        self.shown: Any = None
        self.unannounced: int | None = None
        self.stepping: Any = None
        # Counts resumptions, so that a timer can tell that it is out of date.
        self.epoch = 0
        # The rest are by the id of a thread.
        self.arriving: dict[int, tuple[Any, int, int]] = {}
        self.waiting: set[int] = set()
        self.tested: set[int] = set()
        self.stand_ins: dict[int, Any] = {}
        self.last_raised: tuple[int, ...] = ()

        self.real_suspend, debugger.set_suspend = debugger.set_suspend, self.suspend
        self.real_wait, debugger.do_wait_suspend = debugger.do_wait_suspend, self.wait
        self.real_test = debugger.handle_breakpoint_condition
        debugger.handle_breakpoint_condition = self.test

        notices = pydevd.ThreadsSuspendedSingleNotification
        notices.on_thread_suspend = lambda _, name, thread, reason: self.announce(name, thread)
        notices.on_thread_resume = notices.on_pause = lambda *arguments: None
        notices.add_on_resumed_callback = lambda _, callback: callback()

        api = pydevd.PyDevdAPI
        self.real_step = _ORIGINALS.setdefault("step", api.request_step)
        api.request_step = lambda *arguments: self.step(*arguments)
        self.real_stack = _ORIGINALS.setdefault("stack", api.request_stack)
        api.request_stack = lambda *arguments, **named: self.stack(*arguments, **named)
        api.request_resume_thread = lambda _, thread_id: self.resume()

    def info(self, thread: Any) -> Any:
        return self.pydevd.set_additional_thread_info(thread)

    def suspend(
        self,
        thread: Any,
        stop_reason: int,
        suspend_other_threads: bool = False,
        is_pause: bool = False,
        original_step_cmd: int = -1,
        suspend_requested: bool = False,
    ) -> None:
        with self.lock:
            if suspend_requested:
                # `breakpoint()` asks for a stop at the next line, which only pydevd can arrange.
                self.lifecycle.mark_thread_suspended(thread, stop_reason)
                if self.constants.PYDEVD_USE_SYS_MONITORING:
                    self.pydevd.pydevd_sys_monitoring.update_monitor_events(suspend_requested=True)
            if not is_pause:
                self.arriving[id(thread)] = (thread, stop_reason, original_step_cmd)
                self.info(thread).pydev_state = self.constants.STATE_SUSPEND
            elif self.shown is None:
                self.shown, self.unannounced, self.stepping = thread, stop_reason, None
                self.real_suspend(thread, stop_reason, True, is_pause=True)
                self.later(BLOCKED_SECONDS, self.announce_blocked, thread)

    def wait(
        self, thread: Any, frame: Any, event: str, arg: Any, exception_type: Any = None
    ) -> None:
        key, can_release = id(thread), copies.can_release(event)
        with self.lock:
            _, reason, step = self.arriving.pop(key, (None, None, -1))
            is_repeat = reason and event == "exception" and self.is_repeat(arg, exception_type)
            if is_repeat or (reason in self.steps and event == "line" and is_midway(frame)):
                reason = None
                if self.shown is None:
                    self.info(thread).pydev_state = self.constants.STATE_RUN
                    return
            # A thread that is told to wait skips the breakpoint that it is at.
            may_have_missed = event == "line" and not reason and key not in self.tested
            is_at_breakpoint = bool(reason) and self.breakpoint_at(frame) is not None
            self.tested.discard(key)
            self.waiting.add(key)
            stand_in = self.stand_ins.pop(key, None)
        try:
            if stand_in is not None:
                stand_in.join()
                # It woke during the pause, so it is already where the step leads.
                if reason is None and self.stepping is thread:
                    reason = self.commands.CMD_STEP_OVER
            while True:
                has_turn = self.take_turn(thread, reason, step)
                self.real_wait(thread, frame, event, arg, exception_type)
                if has_turn or self.stepping is thread:
                    return
                point = self.breakpoint_at(frame)
                if may_have_missed and point is not None:
                    may_have_missed, is_at_breakpoint = False, True
                    if not point.has_condition or self.real_test(self.info(thread), point, frame):
                        reason = self.commands.CMD_SET_BREAK
                was_removed = is_at_breakpoint and point is None
                if reason is None or (was_removed and reason == self.commands.CMD_SET_BREAK):
                    return
        finally:
            self.waiting.discard(key)
            copies.after_stop(frame, can_release)

    def take_turn(self, thread: Any, reason: int | None, step: int) -> bool:
        with self.lock:
            if self.shown is None and reason is not None:
                self.shown, self.stepping = thread, None
                self.real_suspend(thread, reason, True, original_step_cmd=step)
                self.unannounced = thread.stop_reason
                return True
            if self.shown is not None:
                pause = self.commands.CMD_THREAD_SUSPEND
                self.lifecycle.mark_thread_suspended(thread, pause, main_suspend=False)
            return False

    def is_repeat(self, raised: Any, kind: Any) -> bool:
        """pydevd reports an exception again in each frame that it passes through."""
        if kind == self.constants.EXCEPTION_TYPE_UNHANDLED:
            Turns.shown_crash = id(raised[1])
            return False
        # What a runner catches while it starts is none of the tests' doing.
        if reporting.reporter.is_loading:
            return True
        # A reference would keep it alive, and its id alone may go to the next exception.
        marks = _marks(raised[1], raised[2])
        previous, self.last_raised = self.last_raised, next(marks, ())
        return previous in marks

    def breakpoint_at(self, frame: Any) -> Any:
        file = self.pydevd.get_abs_path_real_path_and_base_from_frame(frame)[1]
        return self.debugger.breakpoints.get(file, {}).get(frame.f_lineno)

    def test(self, info: Any, point: Any, frame: Any) -> Any:
        """A condition may count its calls, so it must not be tested twice for one pass."""
        holds = self.real_test(info, point, frame)
        copies.after_condition(frame)
        if not holds and info.pydev_state == self.constants.STATE_SUSPEND:
            self.tested.add(id(threading.current_thread()))
        return holds

    def announce(self, thread_id: str, thread: Any) -> None:
        with self.lock:
            if thread is not self.shown or self.unannounced is None:
                return
            reason, self.unannounced = self.unannounced, None
        self.before_stop(reason == self.commands.CMD_THREAD_SUSPEND)
        notices = self.debugger.threads_suspended_single_notification
        notices.send_suspend_notification(thread_id, thread, reason)

    def announce_blocked(self, thread: Any) -> None:
        if self.unannounced is None:
            return
        # A thread that was running says more about the program than one that is blocked.
        threads = self.pydevd.pydevd_utils.get_non_pydevd_threads()
        thread = self.shown = next((one for one in threads if id(one) in self.waiting), thread)
        if not self.stand_in(thread):
            self.announce(self.constants.get_thread_id(thread), thread)

    def stack(self, api: Any, debugger: Any, request: int, thread_id: str, **named: Any) -> None:
        """pydevd waits half a second for a blocked thread, then gives frames without variables."""
        thread = self.lifecycle.pydevd_find_thread_by_id(thread_id)
        with self.lock:
            is_coming = thread is not None and self.shown is not None
            if is_coming:
                self.stand_in(thread)
        deadline = monotonic() + BLOCKED_SECONDS
        frames_of = debugger.suspended_frames_manager.get_frames_list
        while is_coming and frames_of(thread_id) is None and monotonic() < deadline:
            sleep(0.0005)
        self.real_stack(api, debugger, request, thread_id, **named)

    def stand_in(self, thread: Any) -> bool:
        """Answers for a blocked thread from another, so that its variables can be read."""
        frame = sys._current_frames().get(thread.ident)
        helper = self.stand_ins.get(id(thread))
        is_served = id(thread) in self.waiting or id(thread) in self.arriving
        if frame is None or is_served or (helper and helper.is_alive()):
            return False
        helper = self.pydevd.PyDBDaemonThread(self.debugger)

        def serve() -> None:
            # An expression such as `asyncio.all_tasks()` means the blocked thread's loop.
            for loop in loops_of(frame)[:1]:
                sys.modules["asyncio"]._set_running_loop(loop)
            self.real_wait(thread, frame, "line", None)

        helper._on_run = serve
        # pydevd hands a thread the requests that are addressed to its id.
        helper.__pydevd_id__ = self.constants.get_thread_id(thread)
        self.stand_ins[id(thread)] = helper
        helper.start()
        return True

    def resume(self, except_thread: Any = None) -> None:
        with self.lock:
            self.shown, self.stepping = None, except_thread
            self.epoch += 1
            self.lifecycle.resume_threads("*", except_thread=except_thread)
            # These have a stop to report, and pydevd drops it if it finds them running.
            for thread, _, _ in self.arriving.values():
                self.info(thread).pydev_state = self.constants.STATE_SUSPEND
            # Otherwise each would notice only at its next poll, up to 0.2 s later.
            for thread in self.pydevd.pydevd_utils.get_non_pydevd_threads():
                name = self.constants.get_thread_id(thread)
                self.debugger.get_internal_queue_and_event(name)[1].set()

    def step(self, api: Any, debugger: Any, thread_id: str, command: int) -> None:
        thread = self.lifecycle.pydevd_find_thread_by_id(thread_id)
        with self.lock:
            self.shown, self.stepping = None, thread
            self.epoch += 1
            self.real_step(api, debugger, thread_id, command)
            threads = self.pydevd.pydevd_utils.get_non_pydevd_threads()
            if {*map(id, threads), *self.waiting} != {id(thread)}:
                self.later(SOLO_STEP_SECONDS, self.release_others, thread)

    def release_others(self, thread: Any) -> None:
        if self.shown is None:
            self.resume(except_thread=thread)

    def later(self, seconds: float, action: Any, thread: Any) -> None:
        epoch = self.epoch

        def act() -> None:
            with self.lock:
                if epoch == self.epoch:
                    action(thread)

        self.debugger.timeout_tracker.call_on_timeout(seconds, act)
