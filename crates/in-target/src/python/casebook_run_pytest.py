"""Runs a selection of tests with pytest. Arguments: PATH NAME [ARGUMENT...]"""

from __future__ import annotations

import os
import sys
from typing import Any


def plugin_for(selection: Any, cases: Any) -> object:
    import unittest

    import pytest

    class SuiteCase(pytest.Item):  # type: ignore[misc]
        """A test that a module's `load_tests` has made."""

        case: Any

        def runtest(self) -> None:
            result, errors = unittest.TestResult(), []
            for name in ("addError", "addFailure", "addSubTest"):
                setattr(result, name, lambda *told: errors.extend(told[-1][1:2] if told[-1] else ()))
            unittest.TestSuite([self.case]).run(result)
            if errors:
                raise errors[0]
            if result.unexpectedSuccesses:
                pytest.fail("it was expected to fail, but passed")
            if result.skipped or result.expectedFailures:
                pytest.skip()

    class Plugin:
        def pytest_load_initial_conftests(self, early_config: Any, args: list[str]) -> Any:
            early_config.pluginmanager.get_plugin("casebook").runs_load_tests = True
            # Workers would not have this plug-in, and so would not keep to the selection.
            if early_config.pluginmanager.hasplugin("xdist"):
                args.append("-n0")
            yield

        def pytest_make_collect_report(self, collector: Any) -> Any:
            """pytest ignores `load_tests`, which decides what a module's unittest cases are."""
            report = (yield).get_result()
            is_module = report.passed and type(collector) is pytest.Module
            if is_module and "load_tests" in vars(collector.obj):
                is_other = lambda node: type(node).__name__ != "UnitTestCase"  # noqa: E731
                report.result[:] = filter(is_other, report.result)
                for case in cases(unittest.TestLoader().loadTestsFromModule(collector.obj)):
                    name = case.id().removeprefix(f"{collector.obj.__name__}.").replace(".", "::")
                    report.result.append(SuiteCase.from_parent(collector, name=name))
                    report.result[-1].case = case

        def pytest_collection_modifyitems(self, items: list[Any]) -> None:
            def is_selected(item: Any) -> Any:
                file, _, own = item.nodeid.partition("::")
                head, bracket, rest = own.partition("[")
                dotted = [*os.path.splitext(file)[0].split("/"), *head.split("::")]
                return selection.takes(dotted, bracket + rest, own)

            items[:] = filter(is_selected, items)
            selection.explain_no_match()

    for wrapper in (Plugin.pytest_load_initial_conftests, Plugin.pytest_make_collect_report):
        pytest.hookimpl(hookwrapper=True)(wrapper)
    return Plugin()


def main() -> int:
    selecting = sys.modules["casebook_reporting"].load("casebook_selection")
    selection = selecting.Selection()
    import pytest

    # pytest takes a `[` for the start of a test's parameters, so the path is kept short. Without
    # one, it keeps to the project's `testpaths`.
    path = os.path.relpath(selection.path)
    paths = [] if path == "." else [os.path.join(".", path)]
    if "[" in path:
        folder = selection.path if os.path.isdir(selection.path) else os.path.dirname(selection.path)
        os.chdir(folder)
        paths = [] if folder == selection.path else [os.path.basename(path)]
    sys.argv[:] = ["pytest", "-qq", "--capture=no", "--tb=short", "--color=no"]
    sys.argv += [*selection.args, *paths]
    return int(pytest.main(sys.argv[1:], [plugin_for(selection, selecting.cases)]))


if __name__ == "__main__":
    sys.exit(main())
