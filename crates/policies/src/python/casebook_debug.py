"""Runs a program under pydevd, connected to casebook.

Usage: casebook_debug.py PORT DEBUGPY_FOLDER (program PATH | module NAME) [ARGUMENT...]

The program should notice as little as possible: its arguments, import path, children, exit code
and traceback are the ones that it would have without a debugger.
"""

from __future__ import annotations

import os
import sys
import types
from typing import Any

import casebook_values as values

LAUNCHER = __file__
LOADED_AT_START = set(sys.modules)

# How long a step runs alone before the other threads may run too, in case it waits for one.
SOLO_STEP_SECONDS = 0.25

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


class Presenter:
    """Takes over both of pydevd's extension points for values."""

    def can_provide(self, kind: type, name: str) -> bool:
        return True

    def get_str(self, value: object) -> str:
        return values.preview(value)

    def get_str_in_context(self, value: object, context: str) -> str:
        return values.full_text(value) if context == "watch" else values.preview(value)


class Resolver:
    """Lists the contents of everything but numbers and text."""

    def can_provide(self, kind: type, name: str) -> bool:
        return values.is_composite(kind)

    def get_contents_debug_adapter_protocol(
        self, value: object, fmt: object = None
    ) -> list[tuple[str, object, None]]:
        entries, total = values.children(value)
        return [(name, item, None) for name, item in [*entries, ("len()", total)]]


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
    from _pydevd_bundle import pydevd_dont_trace_files, pydevd_xml

    for module in (LAUNCHER, values.__file__):
        name = os.path.basename(str(module))
        pydevd_dont_trace_files.DONT_TRACE[name] = pydevd_dont_trace_files.PYDEV_FILE

    handler = pydevd_xml._TYPE_RESOLVE_HANDLER
    handler._default_type_map = [(object, None)]
    handler._resolve_providers = [Resolver()]
    handler._str_providers = [Presenter()]
    handler._initialized = True

    # pydevd waits this long for a thread that is blocked outside Python before it reports a pause.
    pydevd.AbstractSingleNotificationBehavior.NOTIFY_OF_PAUSE_TIMEOUT = 0.1
    release_threads_from_slow_steps(pydevd)
    os.register_at_fork(after_in_child=lambda: leave_child_alone(pydevd))


def release_threads_from_slow_steps(pydevd: Any) -> None:
    from _pydevd_bundle import pydevd_constants, pydevd_thread_lifecycle

    request_step = pydevd.PyDevdAPI.request_step
    latest: list[object] = []

    def release(step: object, thread: Any) -> None:
        if latest == [step] and thread.additional_info.pydev_state == pydevd_constants.STATE_RUN:
            pydevd_thread_lifecycle.resume_threads("*", except_thread=thread)

    def step(api: Any, debugger: Any, thread_id: str, command: int) -> None:
        request_step(api, debugger, thread_id, command)
        latest[:] = [object()]
        thread = pydevd_thread_lifecycle.pydevd_find_thread_by_id(thread_id)
        if thread is not None:
            arguments = {"step": latest[0], "thread": thread}
            debugger.timeout_tracker.call_on_timeout(SOLO_STEP_SECONDS, release, kwargs=arguments)

    pydevd.PyDevdAPI.request_step = step


def leave_child_alone(pydevd: Any) -> None:
    """A forked child inherits the breakpoints but not the threads that would ever resume it."""
    debugger = pydevd.get_global_debugger()
    if debugger is None:
        return
    pydevd.pydevd_constants.after_fork()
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


def report_crash(error: BaseException) -> None:
    """Prints the traceback from the program's first frame on."""
    trace = error.__traceback__
    while trace and (
        trace.tb_frame.f_code.co_filename == LAUNCHER
        or "_vendored/pydevd" in trace.tb_frame.f_code.co_filename
    ):
        trace = trace.tb_next
    sys.excepthook(type(error), error.with_traceback(trace), trace)


def main() -> None:
    port, debugpy, kind, subject, *arguments = sys.argv[1:]
    del sys.path[0]
    pydevd = import_pydevd(debugpy)
    customise(pydevd)

    debugger = pydevd.PyDB()
    pydevd.PyDevdAPI().set_protocol(debugger, 0, pydevd.HTTP_JSON_PROTOCOL)
    debugger.connect("127.0.0.1", int(port))

    is_module = kind == "module"
    home = os.getcwd() if is_module else os.path.dirname(subject)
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
        report_crash(error)
        sys.exit(1)


if __name__ == "__main__":
    main()
