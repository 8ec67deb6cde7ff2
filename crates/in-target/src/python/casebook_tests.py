"""Runs tests up to the first failure: with pytest if the interpreter has it, else with unittest.

Both runners swallow exceptions, so the failure is handed to the caller while its frames are alive.
"""

from __future__ import annotations

import importlib
import importlib.util
import os
import re
import sys
import traceback
from collections.abc import Callable, Iterator
from typing import Any

# The policy reads the outcome from the last line that starts with this.
VERDICT = "casebook tests: "

# These take the trace function, move the tests to other processes, or end a paused test.
PLUGINS_OFF = {"pytest_cov": "--no-cov", "xdist": "-n0", "timeout": "--timeout=0"}


class Tally:
    """What the tests have come to so far."""

    def __init__(self, on_failure: Callable[[BaseException], None]) -> None:
        self.on_failure = on_failure
        self.passed = self.skipped = 0
        self.failed: str | None = None
        self.has_shown_failure = False
        self.unselected: list[str] = []

    def fail(self, test: str, error: BaseException | None) -> None:
        self.failed = self.failed or test
        if error is not None and not self.has_shown_failure:
            self.has_shown_failure = True
            # A subtest's traceback starts in a generator, whose caller is at another line by now.
            trace = error.__traceback__
            while trace and trace.tb_next and "__unittest" in trace.tb_frame.f_globals:
                trace = error.__traceback__ = trace.tb_next
            self.on_failure(error)

    def verdict(self, name: str | None) -> tuple[str, str]:
        skipped = f", {self.skipped} skipped" if self.skipped else ""
        if self.failed:
            return "failed", f"{self.failed} failed, after {self.passed} passed{skipped}"
        if self.passed:
            return "passed", f"{self.passed} passed{skipped}"
        if self.skipped:
            return "none", f"no test ran: {self.skipped} skipped"
        if self.unselected:
            import difflib

            near = difflib.get_close_matches(name or "", self.unselected[:5000], 3, 0)
            return "none", f"no test matches `{name}`; the nearest are {', '.join(near)}"
        return "none", "no test was found"


def is_selected(name: str | None, path: list[str], parameters: str = "") -> bool:
    """Whether `Class::method[id]`, or any run of a test's dotted path, names the test."""
    if name is None:
        return True
    head, bracket, rest = name.partition("[")
    wanted = re.split(r"::|\.", head)
    if bracket:
        return path[-len(wanted) :] == wanted and parameters == bracket + rest
    return any(path[start : start + len(wanted)] == wanted for start in range(len(path)))


def run_pytest(path: str, name: str | None, args: list[str], tally: Tally) -> int:
    import pytest

    class Plugin:
        def pytest_load_initial_conftests(self, early_config: Any, args: list[str]) -> Any:
            has = early_config.pluginmanager.hasplugin
            args.extend(flag for plugin, flag in PLUGINS_OFF.items() if has(plugin))
            early_config.known_args_namespace.no_cov = True
            yield

        pytest.hookimpl(hookwrapper=True)(pytest_load_initial_conftests)

        def pytest_collection_modifyitems(self, items: list[Any]) -> None:
            selected = []
            for item in items:
                file, _, own = item.nodeid.partition("::")
                head, bracket, rest = own.partition("[")
                dotted = [*os.path.splitext(file)[0].split("/"), *head.split("::")]
                if is_selected(name, dotted, bracket + rest):
                    selected.append(item)
                else:
                    tally.unselected.append(own)
            items[:] = selected

        def pytest_runtest_logreport(self, report: Any) -> None:
            if report.failed:
                tally.fail(report.nodeid, None)
            tally.skipped += report.skipped
            tally.passed += report.passed and report.when == "call"

        def pytest_exception_interact(self, node: Any, call: Any) -> None:
            error = call.excinfo.value
            if isinstance(error, pytest.Collector.CollectError):
                error = error.__cause__ or error.__context__
            tally.fail(node.nodeid, error)

    # Without a path, pytest keeps to the project's `testpaths`.
    paths = [] if path == os.getcwd() else [path]
    options = ["-x", "-qq", "--capture=no", "--tb=short", "--color=no"]
    sys.argv[:] = ["pytest", *options, *args, *paths]
    return int(pytest.main(sys.argv[1:], [Plugin()]))


def test_modules(path: str) -> Iterator[Any]:
    """Imports test files as members of their packages, also from folders that are not packages."""
    files = [path] if os.path.isfile(path) else []
    for folder, folders, names in os.walk(path):
        is_foreign = "pyvenv.cfg" in names
        folders[:] = [] if is_foreign else sorted(filter(str.isidentifier, folders))
        wanted = (one for one in sorted(names) if re.fullmatch(r"test.*\.py|.*_test\.py", one))
        files += [os.path.join(folder, one) for one in wanted]
    for file in files:
        root, module = os.path.split(os.path.splitext(file)[0])
        while os.path.isfile(os.path.join(root, "__init__.py")):
            root, package = os.path.split(root)
            module = f"{package}.{module}"
        if root in sys.path:
            sys.path.remove(root)
        sys.path.insert(0, root)
        if getattr(sys.modules.get(module), "__file__", file) != file:
            del sys.modules[module]
        yield importlib.import_module(module)


def run_unittest(path: str, name: str | None, args: list[str], tally: Tally) -> int:
    import unittest

    def cases(suite: Any) -> Iterator[Any]:
        for test in suite:
            yield from cases(test) if isinstance(test, unittest.TestSuite) else [test]

    class Result(unittest.TextTestResult):
        def addSuccess(self, test: Any) -> None:
            tally.passed += 1

        def addSkip(self, test: Any, reason: str) -> None:
            tally.skipped += 1

        def addExpectedFailure(self, test: Any, err: Any) -> None:
            tally.skipped += 1

        def addUnexpectedSuccess(self, test: Any) -> None:
            tally.fail(test.id(), None)
            super().addUnexpectedSuccess(test)

        def addError(self, test: Any, err: Any) -> None:
            tally.fail(test.id(), err[1])
            super().addError(test, err)

        def addFailure(self, test: Any, err: Any) -> None:
            tally.fail(test.id(), err[1])
            super().addFailure(test, err)

        def addSubTest(self, test: Any, subtest: Any, err: Any) -> None:
            if err:
                tally.fail(subtest.id(), err[1])
            super().addSubTest(test, subtest, err)

    class Loader(unittest.TestLoader):
        def loadTestsFromModule(self, module: Any, *rest: Any, **named: Any) -> Any:
            suite = unittest.TestSuite()
            for own in modules:
                for test in cases(super().loadTestsFromModule(own)):
                    if is_selected(name, test.id().split(".")):
                        suite.addTest(test)
                    else:
                        tally.unselected.append("::".join(test.id().split(".")[-2:]))
            return suite

    class Runner(unittest.TextTestRunner):
        resultclass: Any = Result

    try:
        modules = list(test_modules(path))
    except unittest.SkipTest:
        tally.skipped += 1
        return 5
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and error.name == "pytest":
            return 5
        tally.fail("loading the tests", error)
        traceback.print_exc()
        return 1
    sys.argv[:] = ["python -m unittest", "--failfast", "--quiet", *args]
    unittest.main(sys.modules[__name__], testRunner=Runner, testLoader=Loader(), exit=False)
    return 1 if tally.failed else 0 if tally.passed else 5


def run(
    path: str, name: str | None, args: list[str], on_failure: Callable[[BaseException], None]
) -> int:
    """Returns the exit code, after printing the verdict."""
    if os.getcwd() not in sys.path:
        sys.path.insert(0, os.getcwd())
    tally = Tally(on_failure)
    has_pytest = importlib.util.find_spec("pytest") is not None
    code = (run_pytest if has_pytest else run_unittest)(path, name, args, tally)
    status, summary = tally.verdict(name)
    if has_pytest and code not in (0, 1, 5) and not tally.failed:
        status, summary = "none", f"pytest gave up with code {code}; check `args` and its set-up"
    elif status == "none" and not (has_pytest or tally.skipped or tally.unselected):
        summary += f" by unittest; for pytest's, install it in {sys.executable} or give `runtime`"
    elif status == "passed" and code != 0:
        status, summary = "failed", f"{summary}, but a plugin failed the run"
    sys.stderr.flush()
    print(f"\n{VERDICT}{status}: {summary}", file=sys.__stdout__, flush=True)
    return code
