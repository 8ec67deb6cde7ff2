"""Reports the results of any runner that uses `unittest.TestResult`, as Django's does."""

from __future__ import annotations

import sys
from time import monotonic

from casebook_reporting import describe

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from casebook_reporting import Reporter

_HOOKED = (
    "startTestRun",
    "startTest",
    "stopTest",
    "addError",
    "addFailure",
    "addSubTest",
    "addSkip",
    "addExpectedFailure",
    "addUnexpectedSuccess",
)


def install(result_module: Any, reporter: Reporter) -> None:
    listener = Listener(reporter)

    def hooked(real: Any, listen: Any) -> Any:
        def method(result: Any, *arguments: Any, **named: Any) -> Any:
            # A suite that a test runs is that test's own business.
            if reporter.current is None or result is listener.result:
                listen(result, *arguments, *named.values())
            return real(result, *arguments, **named)

        return method

    base = result_module.TestResult
    for name in _HOOKED:
        setattr(base, name, hooked(getattr(base, name), getattr(listener, name)))


def narrow(suite_module: Any, reporter: Reporter) -> None:
    """Keeps every suite to the tests that casebook asks for."""
    real_run = suite_module.TestSuite.run

    def is_wanted(test: Any) -> bool:
        return not hasattr(test, "id") or test.id() in (reporter.only or ())

    def run(suite: Any, *arguments: Any, **named: Any) -> Any:
        if reporter.current is None:
            suite._tests[:] = filter(is_wanted, suite._tests)
        return real_run(suite, *arguments, **named)

    suite_module.TestSuite.run = run


class Listener:
    """Has a method for each of `_HOOKED`, which takes the result object first."""

    def __init__(self, reporter: Reporter) -> None:
        self.reporter = reporter
        self.result: Any = None
        self.test: Any = None
        self.runs_here = True
        self.began = 0.0
        self.outcome = "passed"
        self.failure: str | None = None

    def startTestRun(self, result: Any) -> None:
        self.reporter.event("started", "unittest")

    def startTest(self, result: Any, test: Any) -> None:
        if self.test is None:
            self.result = result
            self.test = test
            self.runs_here = _is_running(test)
            self.began = monotonic()
            self.outcome = "passed"
            self.failure = None
            self.reporter.begin(test.id())

    def stopTest(self, result: Any, test: Any) -> None:
        if test is self.test:
            ms = round((monotonic() - self.began) * 1000) if self.runs_here else None
            # An interrupt stops a test without an outcome.
            if isinstance(sys.exc_info()[1], KeyboardInterrupt):
                self.outcome = "skipped"
            self.report(result, test, self.outcome, ms=ms, failure=self.failure)
            self.result = self.test = None
            self.runs_here = True
            self.reporter.end()

    def addError(self, result: Any, test: Any, err: Any) -> None:
        self.fail(result, test, describe(err[1]))
        if type(test).__name__ == "_FailedTest":
            self.reporter.explain_load_failure(err[1])
        if self.runs_here:
            self.reporter.show_captured((self.test or test).id(), _buffered(result))
            self.reporter.show_failure((self.test or test).id(), err[1])

    addFailure = addError

    def addSubTest(self, result: Any, test: Any, subtest: Any, err: Any) -> None:
        if err is not None:
            self.addError(result, test, err)

    def addSkip(self, result: Any, test: Any, reason: object) -> None:
        if self.test is None:
            self.report(result, test, "skipped")
        elif test is self.test and self.outcome == "passed":
            self.outcome = "skipped"

    addExpectedFailure = addSkip

    def addUnexpectedSuccess(self, result: Any, test: Any) -> None:
        self.fail(result, test, "it was expected to fail, but passed")

    def fail(self, result: Any, test: Any, failure: str) -> None:
        if self.test is None:
            # The set-up of a class or a module is no part of any test.
            self.report(result, test, "failed", failure=failure)
        else:
            self.outcome = "failed"
            self.failure = self.failure or failure

    def report(self, result: Any, test: Any, outcome: str, **details: object) -> None:
        # A worker of Django's passes its results on, and they are reported where they arrive.
        if all(kind.__name__ != "RemoteTestResult" for kind in type(result).__mro__):
            self.reporter.finished(test.id(), outcome, **details)


def _buffered(result: Any) -> list[tuple[str, str]]:
    """What `--buffer` is holding back."""
    buffers = {name: getattr(result, f"_{name}_buffer", None) for name in ("stdout", "stderr")}
    return [(f"Captured {name}", one.getvalue()) for name, one in buffers.items() if one]


def _is_running(test: Any) -> bool:
    """False where a runner only replays what a worker has told it."""
    frame: Any = sys._getframe()
    while frame is not None:
        if frame.f_code.co_name == "run" and frame.f_locals.get("self") is test:
            return True
        frame = frame.f_back
    return False
