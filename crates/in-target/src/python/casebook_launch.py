"""Runs a program as Python itself would, and reports on it however it ends."""

from __future__ import annotations

import _signal
import _thread
import atexit
import os
import sys
from types import ModuleType

import casebook_scenes as scenes
from casebook_channel import Channel, Refusal
from casebook_events import events_for
from casebook_probe import Probe
from casebook_trace import Trace

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

WORKERS_NOTE = (
    "the program started a worker process, which is not watched; "
    "to see a worker's code, call it directly or from a thread"
)
_WORKER_MODULES = ("multiprocessing.popen_spawn_posix", "multiprocessing.popen_forkserver")

# Its code is still running when the program's module has taken its name.
_LAUNCHER = sys.modules["__main__"]


class Watch:
    """Connects the moments of the program's life to casebook."""

    def __init__(self, port: int) -> None:
        self.channel = Channel(port)
        question = self.channel.question()
        try:
            self.watcher = (Probe if "probe" in question else Trace)(self.channel, question)
        except Refusal as refusal:
            self.channel.send({"refused": str(refusal)})
            sys.exit(1)
        self.events = events_for(self.watcher)
        self.pid = os.getpid()

    def begin(self) -> None:
        _signal.signal(_signal.SIGUSR2, lambda *_: scenes.in_background(self.look))
        # The first to be registered runs last, after the program's threads and exit handlers.
        atexit.register(self.finish)
        os.register_at_fork(
            after_in_parent=lambda: self.channel.note(WORKERS_NOTE), after_in_child=self.leave_child
        )
        self.catch_hard_exits()
        self.catch_thread_crashes()
        self.watcher.flush()
        self.events.start()

    def catch_hard_exits(self) -> None:
        real_exit = os._exit

        def _exit(status: int) -> NoReturn:
            try:
                self.finish()
            finally:
                real_exit(status)

        vars(os)["_exit"] = _exit

    def catch_thread_crashes(self) -> None:
        # `threading` takes its hook from `_thread` when it is imported.
        threading = sys.modules.get("threading")
        home, name = (threading, "excepthook") if threading else (_thread, "_excepthook")
        real_hook = getattr(home, name)

        def excepthook(crash: Any) -> None:
            if crash.exc_value is not None and not isinstance(crash.exc_value, SystemExit):
                self.crash(crash.exc_value)
            real_hook(crash)

        setattr(home, name, excepthook)

    def crash(self, error: BaseException) -> None:
        if self.channel.is_open:
            self.watcher.crash(error)
            self.channel.send({"crash": scenes.crash(error)})

    def report(self) -> None:
        for module in list(sys.modules.values()):
            # Asking a lazy module for an attribute would load it.
            if issubclass(type(module), ModuleType):
                file = object.__getattribute__(module, "__dict__").get("__file__")
                if isinstance(file, str):
                    self.events.loaded(file)
        if any(name in sys.modules for name in _WORKER_MODULES):
            self.channel.note(WORKERS_NOTE)
        self.watcher.flush()

    def look(self) -> None:
        self.report()
        self.channel.send({"threads": scenes.threads()})

    def finish(self) -> None:
        if os.getpid() != self.pid:
            return
        self.events.check()
        self.events.stop()
        with self.channel.lock:
            self.report()
            self.channel.send({"gap": self.events.gap} if self.events.gap else "done")
            self.channel.is_open = False

    def leave_child(self) -> None:
        self.events.stop()
        self.channel.leave_to_parent()


def main(loaded_at_start: set[str]) -> None:
    port, kind, subject, *arguments = sys.argv[1:]
    # Time may run out before there is anything to tell.
    _signal.signal(_signal.SIGUSR2, _signal.SIG_IGN)
    watch = Watch(int(port))
    tests = sys.modules.get("casebook_tests")
    is_bundle = kind == "program" and (os.path.isdir(subject) or subject.endswith((".zip", ".pyz")))
    if kind != "program":
        _set_home(os.getcwd())
    else:
        _set_home(subject if is_bundle else os.path.dirname(os.path.realpath(subject)), is_bundle)
    _forget_modules(loaded_at_start)
    namespace = _new_main()
    sys.argv[:] = ["-m" if kind == "module" else subject, *arguments]

    watch.begin()
    try:
        if tests:
            name = sys.argv.pop(1)
            sys.exit(tests.run(subject, name or None, sys.argv[1:], watch.crash))
        elif kind == "module" or is_bundle:
            # This is what the interpreter calls, so even the traceback is the same.
            run_module = __import__("runpy")._run_module_as_main
            run_module("__main__" if is_bundle else subject, not is_bundle)
        else:
            loader = type(vars(_LAUNCHER)["__loader__"])("__main__", subject)
            namespace.update(__loader__=loader, __file__=subject, __cached__=None)
            exec(compile(loader.get_data(subject), subject, "exec", dont_inherit=True), namespace)
    except SystemExit:
        raise
    except BaseException as error:
        watch.crash(error)
        _hide_from_traceback()
        raise


def _set_home(folder: str, is_needed: bool = False) -> None:
    if not getattr(sys.flags, "safe_path", False) and not sys.flags.isolated:
        sys.path[0] = folder
    elif is_needed:
        sys.path.insert(0, folder)


def _forget_modules(loaded_at_start: set[str]) -> None:
    """Hides ours, and lets the program import its own `types.py` although we have the real one."""
    folders = [sys.path[0], *filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))]
    for name in set(sys.modules) - loaded_at_start - set(sys.builtin_module_names):
        top = name.partition(".")[0]
        files = (f"{folder}/{top}{end}" for folder in folders for end in (".py", "/__init__.py"))
        is_hidden = name.startswith("casebook_") and name != "casebook_tests"
        if is_hidden or any(map(os.path.exists, files)):
            del sys.modules[name]


def _new_main() -> dict[str, Any]:
    module = sys.modules["__main__"] = ModuleType("__main__")
    for name in ("__annotations__", "__builtins__"):
        if name in vars(_LAUNCHER):
            vars(module)[name] = vars(_LAUNCHER)[name]
    return vars(module)


def _hide_from_traceback() -> None:
    """Python prints the exception and picks the exit code, but is shown none of our frames."""
    real_hook = sys.excepthook

    def excepthook(kind: type[BaseException], error: BaseException, trace: Any) -> None:
        while trace and scenes.is_ours(trace.tb_frame.f_code.co_filename):
            trace = trace.tb_next
        last = trace
        while last and last.tb_next:
            if scenes.is_ours(last.tb_next.tb_frame.f_code.co_filename):
                last.tb_next = None
            last = last.tb_next
        sys.excepthook, sys.last_traceback = real_hook, trace
        real_hook(kind, error.with_traceback(trace), trace)

    sys.excepthook = excepthook
