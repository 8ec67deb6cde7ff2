"""The debugger: runs pydevd in this process, connected to casebook.

The program should notice as little as possible: its arguments, import path, children, exit code
and traceback are the ones that it would have without a debugger.
"""

from __future__ import annotations

import atexit
import os
import signal
import socket
import sys
import threading
import types
from typing import Any

import casebook_copies as copies
import casebook_reporting as reporting
import casebook_scenes as scenes
import casebook_shield as shield
import casebook_stops as stops
import casebook_variables as variables
from casebook_channel import dial, identity
from casebook_children import replace
from casebook_events import DISPLACED
from casebook_reporting import FOLDER, Observer
from casebook_threads import Turns

# pydevd imports these for consoles that we never open. They are a third of its start-up time.
UNUSED_IMPORTS = {
    "xmlrpc": [],
    "xmlrpc.client": ["ServerProxy", "Marshaller", "Server"],
    "xmlrpc.server": ["SimpleXMLRPCServer"],
    "http": [],
    "http.server": ["BaseHTTPRequestHandler"],
}

# Read once, when pydevd is imported.
PYDEVD_SETTINGS = {
    "PYDEVD_DISABLE_FILE_VALIDATION": "1",
    "PYDEVD_USE_FRAME_EVAL": "NO",
    "PYDEVD_WARN_SLOW_RESOLVE_TIMEOUT": "1000",
    "PYDEVD_WARN_EVALUATION_TIMEOUT": "1000",
    "PYDEVD_UNBLOCK_THREADS_TIMEOUT": "2",
    "PYDEVD_INTERRUPT_THREAD_TIMEOUT": "8",
}

# How long a process that is ending waits for its last messages to be written.
FLUSH_SECONDS = 5


class Connection(socket.socket):
    """The program may close our descriptor, and open something of its own under the number."""

    def __init__(self, descriptor: int) -> None:
        super().__init__(fileno=descriptor)
        self.identity = identity(descriptor)
        self.header = b""

    def check(self) -> None:
        if self.fileno() >= 0 and identity(self.fileno()) != self.identity:
            self.detach()
            # casebook hangs up, having learnt that the rest of the run is not seen.
            dial(resumes=True)

    def sendall(self, data: Any, flags: int = 0, /) -> None:
        # pydevd sends a header apart from its message, which would wake casebook twice.
        if data.startswith(b"Content-Length:"):
            self.header = data
            return
        self.check()
        data, self.header = self.header + data, b""
        super().sendall(data, flags)

    def recv(self, *arguments: Any) -> bytes:
        self.check()
        return super().recv(*arguments)

    def close(self) -> None:
        self.check()
        super().close()


class Debug(Observer):
    """One process under pydevd."""

    needs_trace_function = True
    can_pause = True

    def __init__(self, descriptor: int, debugpy: str) -> None:
        self.pydevd = import_pydevd(debugpy)
        customise()
        copies.install(self.pydevd.pydevd_tracing)
        self.known_files: set[str] = set()
        self.module_count = 0
        self.debugger: Any = None
        # Requests may import modules, so they must be over before the program's path is back.
        self.connect(descriptor)
        self.spare_connection()

    def spare_connection(self) -> None:
        """A daemon closes every descriptor that it has inherited."""
        real_close = sys.modules["os"].closerange

        def closerange(low: int, high: int, /) -> None:
            own = self.connection.fileno()
            real_close(low, min(high, own))
            real_close(max(low, own + 1), high)

        replace(sys.modules["os"], "closerange", closerange)

    def connect(self, descriptor: int) -> None:
        pydevd = self.pydevd
        self.debugger = debugger = pydevd.PyDB()
        stops.install(debugger, self.send)
        self.turns = Turns(pydevd, debugger, self.before_stop)
        self.stop_at_leaves()
        self.last_test: str | None = None
        self.last_sent: threading.Event | None = None
        # pydevd spends 0.7 s on ending its threads, which end with the process anyway.
        debugger._create_check_output_thread = lambda: None
        atexit.unregister(pydevd.stoptrace)
        pydevd.PyDevdAPI().set_protocol(debugger, 0, pydevd.HTTP_JSON_PROTOCOL)
        # It also sleeps for 0.1 s while its threads start, although `Thread.start` waits for that.
        real_time, pydevd.time = pydevd.time, types.SimpleNamespace(**vars(pydevd.time))
        pydevd.time.sleep = lambda _: None
        try:
            self.connection = Connection(descriptor)
            debugger.initialize_network(self.connection)
        finally:
            pydevd.time = real_time
        debugger.wait_for_ready_to_run()

    def stop_at_leaves(self) -> None:
        real_stop = self.debugger.stop_on_unhandled_exception

        def stop(debugger: Any, thread: Any, info: Any, crash: Any) -> None:
            leaf = reporting.first_leaf(crash[1])
            if leaf is not crash[1]:
                crash = (type(leaf), leaf, leaf.__traceback__)
            real_stop(debugger, thread, info, crash)

        self.debugger.stop_on_unhandled_exception = stop

    def start(self) -> None:
        thread = threading.current_thread()
        self.debugger.prepare_to_run()
        self.debugger.notify_thread_created(self.pydevd.get_current_thread_id(thread), thread)
        self.debugger.enable_tracing()

    def send(self, message: object) -> None:
        from _pydevd_bundle.pydevd_net_command import NetCommand

        if self.debugger is not None:
            event = {"type": "event", "event": "casebook", "body": message}
            command, sent = NetCommand(0, 0, event, is_json=True), threading.Event()
            command.call_after_send(lambda *arguments: sent.set())
            self.last_sent = sent
            self.debugger.writer.add_command(command)

    def before_stop(self, is_pause: bool) -> None:
        self.report_files()
        if is_pause:
            self.send({"threads": scenes.tasks()})
        if reporting.reporter.current != self.last_test:
            self.last_test = reporting.reporter.current
            self.send({"in_test": self.last_test})

    def report_files(self) -> None:
        if self.module_count != len(sys.modules):
            modules = [one for one in list(sys.modules.values()) if type(one) is types.ModuleType]
            self.module_count = len(sys.modules)
            files = {str(vars(module).get("__file__")) for module in modules} - self.known_files
            self.known_files.update(files)
            self.send({"loaded": list(files)})

    def raised(self, error: BaseException, failed_test: str | None) -> None:
        error = reporting.first_leaf(error)
        is_shown = not failed_test and Turns.shown_crash == id(error)
        if self.debugger is None or is_shown or isinstance(error, KeyboardInterrupt):
            return
        if failed_test:
            self.send({"raised": {"failed_test": failed_test}})
        debugger, thread = self.debugger, threading.current_thread()
        crash = (type(error), error, error.__traceback__)

        def stop(*_: Any) -> None:
            sys.setprofile(profiler)
            debugger.stop_on_unhandled_exception(debugger, thread, self.turns.info(thread), crash)

        # Nothing is traced inside a profiler, so an expression can call the program's functions.
        profiler = sys.getprofile()
        sys.setprofile(stop)
        os.getpid()

    def after_fork(self) -> None:
        """The child has the old debugger's breakpoints, but none of its threads."""
        if self.debugger is None:
            return
        pydevd, old = self.pydevd, self.debugger
        pydevd.pydevd_constants.after_fork()
        self.stop_tracing()
        self.connection.close()
        connection = dial()
        if connection is None:
            return
        vars(threading.current_thread())["additional_info"] = None
        pydevd.custom_frames_container_init()
        if pydevd.PYDEVD_USE_SYS_MONITORING:
            pydevd.pydevd_sys_monitoring.reset_thread_local_info()
            # It turns its events on only when it takes the tool.
            pydevd.pydevd_sys_monitoring.stop_monitoring(all_threads=True)
        self.connect(connection[0])
        # What it knows of each function holds for as long as this number stays the same.
        self.debugger.mtime += old.mtime + 1
        self.start()
        self.debugger.set_trace_for_frame_and_parents(threading.get_ident(), sys._getframe())

    def check(self) -> None:
        self.connection.check()
        tracer = sys.gettrace()
        module = getattr(tracer, "__module__", None) or type(tracer).__module__
        if not self.pydevd.PYDEVD_USE_SYS_MONITORING and "pydevd" not in module:
            self.send({"gap": DISPLACED})

    def flush(self) -> None:
        if self.debugger is not None:
            self.check()
            self.report_files()
            if self.last_sent and self.connection.fileno() >= 0:
                self.last_sent.wait(FLUSH_SECONDS)

    def finish(self) -> None:
        if self.debugger is not None:
            self.flush()
            self.stop_tracing()

    def stop_tracing(self) -> None:
        pydevd, debugger, self.debugger = self.pydevd, self.debugger, None
        pydevd.set_global_debugger(None)
        debugger.pydb_disposed = True
        debugger.do_wait_suspend = lambda *arguments, **named: None
        debugger.set_suspend = lambda *arguments, **named: None
        if sys.version_info >= (3, 12) and sys.monitoring.get_tool(sys.monitoring.DEBUGGER_ID):
            sys.monitoring.set_events(sys.monitoring.DEBUGGER_ID, 0)
        pydevd.pydevd_tracing.restore_sys_set_trace_func()
        sys.settrace(None)
        pydevd.threading.settrace(None)


def import_pydevd(folder: str) -> Any:
    stand_ins = [name for name in UNUSED_IMPORTS if name not in sys.modules]
    for name in stand_ins:
        sys.modules[name] = types.ModuleType(name)
        vars(sys.modules[name]).update(dict.fromkeys(UNUSED_IMPORTS[name], object))
    settings = [name for name in PYDEVD_SETTINGS if name not in os.environ]
    os.environ.update({name: PYDEVD_SETTINGS[name] for name in settings})
    # To us, a greenlet is a part of its thread.
    gevent = {name: os.environ.pop(name) for name in ["GEVENT_SUPPORT"] if name in os.environ}
    sys.path.insert(0, os.path.join(folder, "debugpy", "_vendored", "pydevd"))

    import pydevd

    for name in stand_ins:
        del sys.modules[name]
    for name in settings:
        del os.environ[name]
    os.environ.update(gevent)
    shield.install()
    return pydevd


def customise() -> None:
    from _pydevd_bundle import pydevd_dont_trace_files

    for name in os.listdir(FOLDER):
        pydevd_dont_trace_files.DONT_TRACE[name] = pydevd_dont_trace_files.PYDEV_FILE

    # pydevd ends an endless expression with SIGINT, which a shell's background jobs ignore.
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    variables.install()
    tell_causes()


def tell_causes() -> None:
    from _pydevd_bundle import pydevd_comm, pydevd_net_command_factory_json

    real_build = pydevd_comm.build_exception_info_response

    def build(debugger: Any, thread_id: str, *rest: Any, **named: Any) -> Any:
        frames = debugger.suspended_frames_manager.get_frames_list(thread_id)
        error = getattr(frames, "exc_desc", None)
        if not isinstance(error, BaseException):
            return real_build(debugger, thread_id, *rest, **named)
        # pydevd would call its `__str__`, although the program may yet catch it.
        frames.exc_desc = scenes.with_causes(error, is_final=id(error) == Turns.shown_crash)
        try:
            return real_build(debugger, thread_id, *rest, **named)
        finally:
            frames.exc_desc = error

    for module in (pydevd_comm, pydevd_net_command_factory_json):
        module.build_exception_info_response = build
