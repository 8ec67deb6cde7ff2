"""Reports the results of whichever test runner the process turns out to use."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

FOLDER = os.path.dirname(__file__)

# Tells a child which test started it. Tests that such a child runs are part of that test.
TEST_VARIABLE = "CASEBOOK_TEST"

# Set by casebook for a runner's own process, where a crash means that the tests did not load.
RUNNER_VARIABLE = "CASEBOOK_RUNNER"

# Names a file that lists the ids of the only tests to run, as JSON.
ONLY_VARIABLE = "CASEBOOK_ONLY_TESTS"

# In a run of no more tests than this, each tells what shared state it has left changed.
FEW_TESTS = 8

LOADING = "loading the tests"

# How much of each kind of output that a runner has captured is shown at a failure.
MAX_CAPTURED_CHARS = 16_000


class Observer:
    """What the hook needs of the tracer and of the debugger."""

    # Another tool's trace function would switch it off.
    needs_trace_function = False
    can_pause = False
    # It wants to hear when a runner is at its own work.
    can_rest = False

    def start(self) -> None:
        """The program is about to run."""

    def send(self, message: object) -> None:
        """Sends a message of the protocol."""

    def raised(self, error: BaseException, failed_test: str | None) -> None:
        """`error` has ended a thread or failed a test."""

    def test_began(self) -> None:
        """A test is about to run."""

    def rest(self) -> None:
        """Until `wake`, this thread runs only the runner's own code."""

    def wake(self) -> None:
        """A test, its set-up or its teardown is about to run."""

    def after_fork(self) -> None:
        """This is a new process."""

    def flush(self) -> None:
        """The process may be about to vanish."""

    def finish(self) -> None:
        """The process is ending."""


class Reporter:
    """Knows which test is running, and passes on what a runner's plug-in hears."""

    def __init__(self, observer: Observer) -> None:
        self.observer = observer
        self.current = os.environ.pop(TEST_VARIABLE, None)
        if self.current:
            os.putenv(TEST_VARIABLE, self.current)
        self.is_loading = os.environ.pop(RUNNER_VARIABLE, None) is not None
        # The process that began the current test, as opposed to a child of the test's.
        self.runner_pid = 0
        self.last_shown: str | None = None
        self.leftovers: Any = None
        self.only: dict[str, int] | None = None
        if ONLY_VARIABLE in os.environ and not self.current:
            with open(os.environ[ONLY_VARIABLE], "rb") as file:
                tests = __import__("json").load(file)
            self.only = {test: place for place, test in enumerate(tests)}

    def event(self, kind: str, content: object) -> None:
        self.observer.send({"test": {kind: content}})

    def begin(self, test: str) -> None:
        self.current = test
        self.runner_pid = os.getpid()
        self.is_loading = False
        # `os.environ` is left as the test would find it.
        os.putenv(TEST_VARIABLE, test.encode("utf-8", "replace").replace(b"\0", b""))
        if self.only and self.only.get(test, FEW_TESTS) + 1 < len(self.only) <= FEW_TESTS:
            self.leftovers = load("casebook_leftovers").Leftovers()
        self.observer.test_began()

    def end(self) -> None:
        self.current = None
        self.runner_pid = 0
        os.unsetenv(TEST_VARIABLE)

    def finished(self, test: str, outcome: str, **details: object) -> None:
        if self.leftovers:
            leftovers, self.leftovers = self.leftovers, None
            details["left"] = leftovers.changes()
        self.event("finished", {"id": test, "outcome": outcome, **details})

    def show_captured(self, test: str, sections: list[tuple[str, str]]) -> None:
        """A runner prints what it has captured only at its end, which is too late for a stop."""
        if not self.observer.can_pause or test == self.last_shown:
            return
        parts = [(title, text.strip("\n")[-MAX_CAPTURED_CHARS:]) for title, text in sections]
        told = "".join(f"\n{title}:\n{text}" for title, text in parts if text)
        try:
            if told:
                os.write(2, f"{told}\n".encode("utf-8", "replace"))
        except OSError:
            pass

    def show_failure(self, test: str, error: BaseException) -> None:
        """Runners swallow exceptions, so each test's first is shown while its frames are alive."""
        if test != self.last_shown:
            self.last_shown = test
            # A subtest's traceback starts in a generator, whose caller is at another line by now.
            trace = error.__traceback__
            while trace and trace.tb_next and "__unittest" in trace.tb_frame.f_globals:
                trace = error.__traceback__ = trace.tb_next
            self.observer.raised(error, test)

    def failed_to_load(self, name: str, error: BaseException) -> None:
        self.finished(name, "failed", failure=describe(error))
        self.explain_load_failure(error)
        self.show_failure(name, error)

    def explain_load_failure(self, error: BaseException | None) -> None:
        if isinstance(error, ImportError):
            self.event("remark", f"an import failed, and the interpreter was {sys.executable}")

    def crashed(self, error: BaseException) -> None:
        if self.is_loading:
            self.finished(LOADING, "failed", failure=describe(error))
            self.explain_load_failure(error)

    def exiting(self) -> None:
        if self.current and self.runner_pid == os.getpid():
            self.finished(self.current, "failed", failure="the process exited during this test")
            self.end()


class _AfterImport:
    """A finder that finds nothing new, but acts on some modules once they have been run."""

    def __init__(self, actions: dict[str, Callable[[Any], None]]) -> None:
        self.actions = actions

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        action = self.actions.get(name) or (reporter.leftovers and reporter.leftovers.add)
        if action is None:
            return None
        finders: list[Any] = [one for one in sys.meta_path if one is not self]
        specs = (one.find_spec(name, path, target) for one in finders if hasattr(one, "find_spec"))
        spec = next(filter(None, specs), None)
        if spec and spec.loader:
            spec.loader = _Loader(spec.loader, action)
        return spec


class _Loader:
    """Stands in for a module's loader until the module is run."""

    def __init__(self, real: Any, action: Callable[[Any], None]) -> None:
        self.real = real
        self.action = action

    def __getattr__(self, name: str) -> Any:
        return getattr(self.real, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self.real
        self.real.exec_module(module)
        self.action(module)


reporter: Reporter


def install(observer: Observer) -> Reporter:
    global reporter
    reporter = Reporter(observer)
    actions: dict[str, Callable[[Any], None]] = {
        "_pytest.config": lambda module: load("casebook_pytest").install(module, reporter),
        "unittest.result": lambda module: load("casebook_unittest").install(module, reporter),
    }
    forced = [os.environ.get(f"CASEBOOK_{one}", "") for one in ("RANDOM_SEED", "THREAD_SWITCHES")]
    if any(forced):
        actions.update(load("casebook_forcing").actions(*forced))
    if reporter.only:
        actions["unittest.suite"] = lambda module: load("casebook_unittest").narrow(
            module, reporter
        )
    for name in actions.keys() & sys.modules.keys():
        actions[name](sys.modules[name])
    sys.meta_path.insert(0, _AfterImport(actions))
    return reporter


def load(name: str) -> Any:
    """Imports one of our modules, although our folder is no longer on the path."""
    writes_none = sys.dont_write_bytecode
    sys.path.insert(0, FOLDER)
    sys.dont_write_bytecode = False
    try:
        return __import__(name)
    finally:
        sys.path.remove(FOLDER)
        sys.dont_write_bytecode = writes_none


def describe(error: BaseException) -> str:
    try:
        return f"{type(error).__name__}: {error}"[:2000]
    except Exception:
        return type(error).__name__


def first_leaf(error: BaseException) -> BaseException:
    """An exception group says only that something failed. Its members say what, and where."""
    while any(kind.__name__ == "BaseExceptionGroup" for kind in type(error).__mro__):
        group: Any = error
        member: BaseException = group.exceptions[0]
        if member.__traceback__ is None:
            break
        error = member
    return error
