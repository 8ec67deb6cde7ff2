"""The tracer: reports on a process that never stops for it."""

from __future__ import annotations

import _signal
import _thread
import os
import sys
from types import ModuleType

import casebook_reporting as reporting
import casebook_scenes as scenes
from casebook_channel import Channel, Refusal
from casebook_events import Watcher, events_for
from casebook_reporting import Observer, first_leaf, load

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Watch(Observer):
    """Keeps one watch in one process."""

    def __init__(self, descriptor: int, watch: Any) -> None:
        # Time may run out before there is anything to tell.
        _signal.signal(_signal.SIGUSR2, _signal.SIG_IGN)
        self.channel = Channel(descriptor)
        try:
            self.watcher = _watcher_for(self.channel, watch)
        except Refusal as refusal:
            self.channel.send({"refused": str(refusal)})
            os._exit(1)
        self.watcher.on_holding = self.outlive_terminate
        self.events = events_for(self.watcher)
        self.needs_trace_function = not self.watcher.is_idle and not hasattr(sys, "monitoring")
        self.can_rest = self.needs_trace_function and self.watcher.skips_runner
        self.has_shown_failure = False

    def start(self) -> None:
        _signal.signal(_signal.SIGUSR2, self.on_look)
        self.catch_thread_crashes()
        if not (self.watcher.skips_loading and reporting.reporter.is_loading):
            self.events.start()

    def test_began(self) -> None:
        if self.channel.is_open and not self.events.is_on:
            self.events.start()
        self.watcher.test_began()

    def rest(self) -> None:
        self.events.rest()

    def wake(self) -> None:
        self.events.wake()

    def catch_thread_crashes(self) -> None:
        # `threading` takes its hook from `_thread` when it is imported.
        threading = sys.modules.get("threading")
        home, name = (threading, "excepthook") if threading else (_thread, "_excepthook")
        real_hook = getattr(home, name)

        def excepthook(crash: Any) -> None:
            if crash.exc_value is not None and not isinstance(crash.exc_value, SystemExit):
                self.raised(crash.exc_value, None)
            real_hook(crash)

        setattr(home, name, excepthook)

    def outlive_terminate(self) -> None:
        """A pool ends its workers with SIGTERM, which would lose what they hold."""
        processes = sys.modules.get("multiprocessing.process")
        is_worker = getattr(processes, "_parent_process", None) is not None

        def on_terminate(number: int, _: object) -> None:
            self.flush()
            _signal.signal(number, _signal.SIG_DFL)
            _signal.raise_signal(number)

        if is_worker and _signal.getsignal(_signal.SIGTERM) == _signal.SIG_DFL:
            try:
                _signal.signal(_signal.SIGTERM, on_terminate)
            except ValueError:
                # Only the main thread may. casebook will know if something is lost.
                pass

    def send(self, message: object) -> None:
        self.channel.send(message)

    def raised(self, error: BaseException, failed_test: str | None) -> None:
        self.watcher.crash(error)
        if not (failed_test and self.has_shown_failure):
            self.has_shown_failure |= failed_test is not None
            scene = scenes.crash(first_leaf(error))
            self.channel.send({"raised": {**scene, "failed_test": failed_test}})

    def after_fork(self) -> None:
        self.channel.after_fork()
        self.watcher.start_over()

    def flush(self) -> None:
        self.events.check()
        self.report()

    def report(self) -> None:
        for module in list(sys.modules.values()):
            # Asking a lazy module for an attribute would load it.
            if issubclass(type(module), ModuleType):
                file = object.__getattribute__(module, "__dict__").get("__file__")
                if isinstance(file, str):
                    self.events.loaded(file)
        if self.events.gap:
            self.channel.send({"gap": self.events.gap})
        for place in self.watcher.unseen():
            reason = load("casebook_absence").explain(place)
            if reason:
                self.channel.send({"unseen": reason})
        self.watcher.release()

    def on_look(self, *_: object) -> None:
        self.events.check()
        scenes.in_background(self.look)

    def look(self) -> None:
        self.report()
        self.channel.send({"threads": scenes.threads()})

    def finish(self) -> None:
        self.events.check()
        self.events.stop()
        with self.channel.lock:
            self.report()
            self.channel.is_open = False


def _watcher_for(channel: Channel, watch: Any) -> Watcher:
    if watch["hits"]:
        from casebook_hits import Hits

        return Hits(channel, watch)
    if watch["calls"] and watch["calls"]["is_tree"]:
        from casebook_tree import Tree

        return Tree(channel, watch)
    if watch["calls"]:
        from casebook_calls import Calls

        return Calls(channel, watch)
    if watch["coverage"] and watch["coverage"]["stories"]:
        from casebook_stories import Stories

        return Stories(channel, watch)
    if watch["coverage"]:
        from casebook_coverage import Coverage

        return Coverage(channel, watch)
    if watch["origin"] and watch["origin"]["place"]:
        from casebook_origins import Origins

        return Origins(channel, watch)
    if watch["origin"]:
        from casebook_seeking import Seeking

        return Seeking(channel, watch)
    return Watcher(channel, is_idle=True)
