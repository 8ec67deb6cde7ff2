"""Connects the moments of a process's life to its observer: the tracer, or the debugger."""

from __future__ import annotations

import atexit
import gc
import os
import sys

import casebook_children as children
import casebook_reporting as reporting
from casebook_channel import dial

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

    from casebook_reporting import Observer

# Python 3.12 starts with some hundred frozen objects. The user's `gc.freeze()` leaves thousands.
_FROZEN_BY_PYTHON = 1000


class Hook:
    """What every watched process has, whichever its observer."""

    def __init__(self, observer: Observer) -> None:
        self.observer = observer
        self.reporter = reporting.install(observer)
        self.has_crashed = False

    def start(self, loaded_before: set[str]) -> None:
        if "CASEBOOK_COPY" in os.environ:
            reporting.load("casebook_relocating").relocate(os.environ["CASEBOOK_COPY"])
        _forget_shadowed_modules(loaded_before)
        # The first to be registered runs last, after the program's threads and exit handlers.
        atexit.register(self.finish)
        os.register_at_fork(after_in_child=self.observer.after_fork)
        children.follow(self.observer, self.reporter)
        self.catch_hard_exits()
        self.catch_crashes()
        self.observer.start()

    def catch_hard_exits(self) -> None:
        real_exit = os._exit

        def _exit(status: int) -> NoReturn:
            try:
                self.finish()
            finally:
                real_exit(status)

        children.replace(os, "_exit", _exit)

    def catch_crashes(self) -> None:
        real_hook = sys.excepthook

        def excepthook(kind: type[BaseException], error: BaseException, trace: Any) -> None:
            if error is getattr(sys, "last_value", None):
                self.crash(error)
                trace = error.__traceback__
            real_hook(kind, error, trace)

        # Libraries compare the two, to learn whether the program has a hook of its own.
        if real_hook is sys.__excepthook__:
            vars(sys)["__excepthook__"] = excepthook
        sys.excepthook = excepthook

    def crash(self, error: BaseException) -> None:
        self.has_crashed = True
        _trim_traceback(error)
        self.reporter.crashed(error)
        self.observer.raised(error, None)

    def finish(self) -> None:
        # The program may have replaced our exception hook. pytest sets `last_value` too, but to an
        # exception that a frame further out has caught.
        error = getattr(sys, "last_value", None)
        trace = getattr(error, "__traceback__", None)
        if error and trace and trace.tb_frame.f_back is None and not self.has_crashed:
            self.crash(error)
        self.reporter.exiting()
        self.observer.finish()


def cache(spec: Any) -> None:
    """Saves the bytecode of our `sitecustomize`, where Python was told to save none."""
    if spec.cached and not os.path.exists(spec.cached):
        spec.loader.get_code(spec.name)


def connect() -> Hook | None:
    """`None` if casebook has gone, or the process was not meant to be watched."""
    connection = dial()
    if connection is None:
        return None
    descriptor, welcome = connection
    # Our imports make many objects and little garbage.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        return Hook(_observer_for(descriptor, welcome))
    finally:
        # This makes them old, or the next collection would go through them all.
        if hasattr(gc, "freeze") and gc.get_freeze_count() <= _FROZEN_BY_PYTHON:
            gc.freeze()
            gc.unfreeze()
        if was_collecting:
            gc.enable()


def _observer_for(descriptor: int, welcome: Any) -> Observer:
    if "watch" in welcome:
        from casebook_watch import Watch

        return Watch(descriptor, welcome["watch"])
    from casebook_debug import Debug

    return Debug(descriptor, welcome["debug"])


def _forget_shadowed_modules(loaded_before: set[str]) -> None:
    """Lets the program import its own `queue.py`, although we have imported the standard one."""
    main = os.path.realpath(sys.argv[0]) if sys.argv else ""
    paths = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    own: set[str] = set()
    for folder in {".", main, os.path.dirname(main), *paths}:
        try:
            names = os.listdir(folder)
        except OSError:
            continue
        own.update(name[:-3] for name in names if name.endswith(".py"))
        packages = sys.modules.keys() & names
        own.update(name for name in packages if os.path.exists(f"{folder}/{name}/__init__.py"))
    for name in set(sys.modules) - loaded_before - set(sys.builtin_module_names):
        if name.partition(".")[0] in own and not name.startswith("casebook_"):
            del sys.modules[name]


def _trim_traceback(error: BaseException) -> None:
    """A recursion overflows inside the observer, whose frames are none of the program's."""
    trace = error.__traceback__
    while isinstance(error, RecursionError) and trace and trace.tb_next:
        code = trace.tb_next.tb_frame.f_code
        # Cython's glue code has only its name to go by.
        where = code.co_filename + code.co_name
        if where.startswith(reporting.FOLDER) or "_vendored/pydevd" in where or "_pydevd_" in where:
            trace.tb_next = None
            error.__context__ = None
        trace = trace.tb_next
