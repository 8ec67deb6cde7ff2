"""Runs a selection of tests with pytest. Arguments: PATH NAME [ARGUMENT...]"""

from __future__ import annotations

import os
import sys
from typing import Any


class OnlyIn:
    """A plug-in that keeps collection to some paths."""

    def __init__(self, wanted: list[str]) -> None:
        self.wanted = wanted

    def pytest_ignore_collect(self, collection_path: Any) -> bool | None:
        path = str(collection_path)
        is_on_the_way = any(os.path.commonpath([path, one]) in (path, one) for one in self.wanted)
        return None if is_on_the_way else True


def plugin_for(selection: Any, cases: Any) -> object:
    import unittest

    import pytest

    class SuiteCase(pytest.Item):  # type: ignore[misc]
        """A test that a module's `load_tests` has made."""

        case: Any

        def runtest(self) -> None:
            result = unittest.TestResult()
            errors: list[BaseException] = []
            for name in ("addError", "addFailure", "addSubTest"):
                setattr(
                    result, name, lambda *told: errors.extend(told[-1][1:2] if told[-1] else ())
                )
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
            # A selection would fall short of a `fail_under` that is meant for the whole suite.
            if early_config.pluginmanager.hasplugin("pytest_cov"):
                args.append("--no-cov")
                early_config.known_args_namespace.no_cov = True
            yield

        def pytest_sessionstart(self, session: Any) -> None:
            """pytest takes a `[` for the start of a test's parameters, so it is given none."""
            config = session.config
            if any("[" in path and os.path.exists(path) for path in config.args):
                wanted = [os.path.abspath(path.partition("::")[0]) for path in config.args]
                config.args[:] = [_before_bracket(path) for path in config.args]
                config.pluginmanager.register(OnlyIn(wanted))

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


def _before_bracket(path: str) -> str:
    if not os.path.exists(path):
        return path
    relative = os.path.join(".", os.path.relpath(path))
    return os.path.dirname(relative.partition("[")[0]) if "[" in relative else relative


def main() -> int:
    selecting = sys.modules["casebook_reporting"].load("casebook_selection")
    selection = selecting.Selection()
    import pytest

    # Without a path, pytest keeps to the project's `testpaths`.
    paths = [] if selection.path == os.getcwd() else [selection.path]
    sys.argv[:] = ["pytest", "-qq", "--capture=no", "--tb=short", "--color=no"]
    sys.argv += ["--continue-on-collection-errors", *selection.args, *paths]
    return int(pytest.main(sys.argv[1:], [plugin_for(selection, selecting.cases)]))


if __name__ == "__main__":
    sys.exit(main())
