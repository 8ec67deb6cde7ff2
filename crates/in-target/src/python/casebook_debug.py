"""Runs a program under pydevd, connected to casebook.

Usage: casebook_debug.py PORT DEBUGPY_FOLDER (program PATH | module NAME | test PATH NAME) [ARG...]

The program should notice as little as possible: its arguments, import path, children, exit code
and traceback are the ones that it would have without a debugger.
"""

from __future__ import annotations

import atexit
import os
import signal
import sys
import types
from typing import Any

import casebook_values as values

LAUNCHER = __file__
LOADED_AT_START = set(sys.modules)

# pydevd imports these for consoles that we never open. They are a third of its start-up time.
UNUSED_IMPORTS = {
    "xmlrpc": [],
    "xmlrpc.client": ["ServerProxy", "Marshaller", "Server"],
    "xmlrpc.server": ["SimpleXMLRPCServer"],
    "http": [],
    "http.server": ["BaseHTTPRequestHandler"],
}

WORKERS_NOTE = (
    "casebook: the program started a worker process, where breakpoints do not apply; "
    "to stop in a worker's code, call it directly or from a thread"
)

# Read once, when pydevd is imported.
PYDEVD_SETTINGS = {
    "PYDEVD_DISABLE_FILE_VALIDATION": "1",
    "PYDEVD_USE_FRAME_EVAL": "NO",
    "PYDEVD_WARN_SLOW_RESOLVE_TIMEOUT": "1000",
    "PYDEVD_WARN_EVALUATION_TIMEOUT": "1000",
    "PYDEVD_UNBLOCK_THREADS_TIMEOUT": "2",
    "PYDEVD_INTERRUPT_THREAD_TIMEOUT": "8",
}


def import_pydevd(folder: str) -> Any:
    stand_ins = [name for name in UNUSED_IMPORTS if name not in sys.modules]
    for name in stand_ins:
        sys.modules[name] = types.ModuleType(name)
        vars(sys.modules[name]).update(dict.fromkeys(UNUSED_IMPORTS[name], object))
    settings = [name for name in PYDEVD_SETTINGS if name not in os.environ]
    os.environ.update({name: PYDEVD_SETTINGS[name] for name in settings})
    root = os.path.join(folder, "debugpy", "_vendored", "pydevd")
    sys.path.insert(0, root)

    import pydevd

    if root in sys.path:
        sys.path.remove(root)
    for name in stand_ins:
        del sys.modules[name]
    for name in settings:
        del os.environ[name]
    return pydevd


def customise(pydevd: Any) -> None:
    from _pydevd_bundle import pydevd_dont_trace_files

    for module in (LAUNCHER, values.__file__, "casebook_threads.py", "casebook_tests.py"):
        name = os.path.basename(str(module))
        pydevd_dont_trace_files.DONT_TRACE[name] = pydevd_dont_trace_files.PYDEV_FILE

    # pydevd ends an endless expression with SIGINT, which a shell's background jobs ignore.
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    values.serve_pydevd()
    os.register_at_fork(after_in_child=lambda: leave_child_alone(pydevd))


def mention_workers(debugger: Any) -> None:
    """Says why a breakpoint in the code of a worker process is never hit."""
    import _posixsubprocess

    told: list[bool] = []

    def tell() -> None:
        if not told and (debugger.breakpoints or debugger.function_breakpoint_name_to_breakpoint):
            told.append(True)
            debugger.writer.add_command(debugger.cmd_factory.make_io_message(WORKERS_NOTE, 2))

    def fork_exec(command: Any, *rest: Any) -> Any:
        if "from multiprocessing." in str(command):
            tell()
        return real_fork_exec(command, *rest)

    real_fork_exec: Any = _posixsubprocess.fork_exec
    vars(_posixsubprocess)["fork_exec"] = fork_exec
    os.register_at_fork(after_in_parent=tell)


def report_files(debugger: Any) -> Any:
    """Tells which files have been loaded: at the exit, and whenever the result is called."""
    import threading

    from _pydevd_bundle.pydevd_net_command import NetCommand

    known: set[str] = set()
    count, process = [0], os.getpid()

    def report(wait: bool = False) -> None:
        if count[0] == len(sys.modules) or os.getpid() != process:
            return
        modules = [one for one in list(sys.modules.values()) if type(one) is types.ModuleType]
        count[0] = len(sys.modules)
        files = {str(vars(module).get("__file__")) for module in modules} - known
        known.update(files)
        body = {"category": "console", "output": "casebook loaded: " + "\n".join(files)}
        event = {"type": "event", "event": "output", "body": body}
        message, sent = NetCommand(0, 0, event, is_json=True), threading.Event()
        message.call_after_send(lambda *arguments: sent.set())
        debugger.writer.add_command(message)
        if wait:
            sent.wait(1)

    atexit.register(report, wait=True)
    return report


def connect_promptly(pydevd: Any, debugger: Any, port: int) -> None:
    """pydevd sleeps for 0.1 s while its threads start, although `Thread.start` waits for that."""
    real_time, pydevd.time = pydevd.time, types.SimpleNamespace(**vars(pydevd.time))
    pydevd.time.sleep = lambda _: None
    try:
        debugger.connect("127.0.0.1", port)
    finally:
        pydevd.time = real_time
    # Requests may import modules, so they must be over before the program's folder is on the path.
    debugger.wait_for_ready_to_run()


def exit_promptly(pydevd: Any, debugger: Any) -> None:
    """pydevd spends 0.7 s on ending its threads, which end with the process anyway."""
    debugger._create_check_output_thread = lambda: None
    atexit.unregister(pydevd.stoptrace)
    atexit.register(stop_tracing, pydevd, debugger)


def leave_child_alone(pydevd: Any) -> None:
    """A forked child inherits the breakpoints but not the threads that would ever resume it."""
    debugger = pydevd.get_global_debugger()
    if debugger is None:
        return
    pydevd.pydevd_constants.after_fork()
    stop_tracing(pydevd, debugger)


def stop_tracing(pydevd: Any, debugger: Any) -> None:
    pydevd.set_global_debugger(None)
    debugger.pydb_disposed = True
    debugger.do_wait_suspend = lambda *arguments, **named: None
    debugger.set_suspend = lambda *arguments, **named: None
    if sys.version_info >= (3, 12) and sys.monitoring.get_tool(sys.monitoring.DEBUGGER_ID):
        sys.monitoring.set_events(sys.monitoring.DEBUGGER_ID, 0)
    pydevd.pydevd_tracing.restore_sys_set_trace_func()
    sys.settrace(None)
    pydevd.threading.settrace(None)


def forget_shadowed_modules(folder: str, loaded_before: set[str]) -> None:
    """Lets the program import its own `queue.py`, although pydevd has imported the standard one."""
    try:
        own = {name.removesuffix(".py") for name in os.listdir(folder) if name.endswith(".py")}
    except OSError:
        return
    for name in set(sys.modules) - loaded_before:
        if name.partition(".")[0] in own and name not in sys.builtin_module_names:
            del sys.modules[name]


def is_ours(trace: types.TracebackType) -> bool:
    file = trace.tb_frame.f_code.co_filename
    if file == "<stringsource>":
        # Cython's glue code has only its name to go by.
        return "_pydevd_" in trace.tb_frame.f_code.co_name
    return os.path.dirname(file) == os.path.dirname(LAUNCHER) or any(
        part in file for part in ("_vendored/pydevd", "_pydevd_")
    )


def trim_traceback(error: BaseException) -> None:
    """Leaves the program's frames. A recursion overflows inside the debugger, below them."""
    trace = error.__traceback__
    while trace and is_ours(trace):
        trace = trace.tb_next
    error.__traceback__ = trace
    while isinstance(error, RecursionError) and trace and trace.tb_next:
        if is_ours(trace.tb_next):
            trace.tb_next, error.__context__ = None, None
        trace = trace.tb_next


def main() -> None:
    port, debugpy, kind, subject, *arguments = sys.argv[1:]
    from casebook_threads import Turns

    if kind == "test":
        import casebook_tests

    del sys.path[0]
    pydevd = import_pydevd(debugpy)
    customise(pydevd)

    debugger = pydevd.PyDB()
    turns = Turns(pydevd, debugger, report_files(debugger))
    mention_workers(debugger)
    exit_promptly(pydevd, debugger)
    pydevd.PyDevdAPI().set_protocol(debugger, 0, pydevd.HTTP_JSON_PROTOCOL)
    connect_promptly(pydevd, debugger, int(port))

    def stop_at(error: BaseException) -> None:
        thread = pydevd.threading.current_thread()
        crash = (type(error), error, error.__traceback__)

        def stop(*_: Any) -> None:
            sys.setprofile(profiler)
            debugger.stop_on_unhandled_exception(debugger, thread, turns.info(thread), crash)

        # Nothing is traced inside a profiler, so an expression can call the program's functions.
        profiler = sys.getprofile()
        sys.setprofile(stop)
        os.getpid()

    def run_tests(*_: Any) -> None:
        # pydevd has put the folder of the program there, as Python would.
        del sys.path[0]
        sys.exit(casebook_tests.run(subject, arguments[0] or None, arguments[1:], stop_at))

    if kind == "test":
        # pydevd traces only what runs below its own call of this.
        pydevd.pydevd_runpy.run_path = run_tests
    is_module = kind == "module"
    home = os.path.dirname(subject) if kind == "program" else os.getcwd()
    forget_shadowed_modules(home, LOADED_AT_START)
    if is_module:
        sys.path.insert(0, home)
    sys.argv[:] = [subject, *arguments]
    # Without this a missing module would end the program with code 0.
    if is_module and pydevd.get_fullname(subject) is None and not pydevd.get_package_dir(subject):
        sys.exit(f"{sys.executable}: No module named {subject}")
    try:
        debugger.run(subject, None, None, is_module)
    except (SystemExit, KeyboardInterrupt):
        raise
    except BaseException as error:
        trim_traceback(error)
        # Python switches off a trace function that overflows the stack, so pydevd saw nothing.
        if isinstance(error, RecursionError) and not turns.has_shown_crash:
            stop_at(error)
        sys.excepthook(type(error), error, error.__traceback__)
        sys.exit(1)


if __name__ == "__main__":
    main()
