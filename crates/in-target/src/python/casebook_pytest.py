"""Reports pytest's results, however pytest was started."""

from __future__ import annotations

from casebook_reporting import LOADING

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from casebook_reporting import Observer, Reporter

# The exit codes for a fault of pytest's own, and for a wrong command line.
_GAVE_UP = (3, 4)


def install(config_module: Any, reporter: Reporter) -> None:
    real_get_config = config_module.get_config

    def get_config(*arguments: Any, **named: Any) -> Any:
        config = real_get_config(*arguments, **named)
        # A session inside a test is that test's own business.
        if reporter.current is None:
            for name in Plugin.WRAPPERS:
                config_module.hookimpl(hookwrapper=True, tryfirst=True)(getattr(Plugin, name))
            config.pluginmanager.register(Plugin(reporter), "casebook")
            if reporter.observer.can_rest:
                config_module.hookimpl(hookwrapper=True, trylast=True)(Phases.pytest_runtest_call)
                config.pluginmanager.register(Phases(reporter.observer), "casebook-phases")
        return config

    config_module.get_config = get_config


class Phases:
    """Has only the phases of a test watched. pytest does more around most tests than they do."""

    def __init__(self, observer: Observer) -> None:
        self.observer = observer

    def pytest_runtest_call(self) -> Any:
        self.observer.wake()
        yield
        self.observer.rest()

    pytest_runtest_setup = pytest_runtest_teardown = pytest_runtest_call


class Plugin:
    """Folds the reports of a test's phases, subtests and retries into one result."""

    WRAPPERS = (
        "pytest_load_initial_conftests",
        "pytest_collection_modifyitems",
        "pytest_runtest_protocol",
        "pytest_runtest_makereport",
    )

    def __init__(self, reporter: Reporter) -> None:
        self.reporter = reporter
        # An xdist worker has the exceptions, and its controller has all the results.
        self.is_worker = False
        self.results: dict[str, dict[str, Any]] = {}
        self.retried: set[str] = set()
        # By phase, until it is known whether they fail the current test.
        self.errors: dict[str, BaseException] = {}
        self.runs_load_tests = False

    def pytest_load_initial_conftests(self, early_config: Any, args: list[str]) -> Any:
        observer, has = self.reporter.observer, early_config.pluginmanager.hasplugin
        self.reporter.event("started", "pytest")
        if observer.needs_trace_function and has("pytest_cov"):
            args.insert(0, "--no-cov")
            early_config.known_args_namespace.no_cov = True
        if observer.can_pause and has("timeout"):
            args.insert(0, "--timeout=0")
        # Workers would run the tests apart.
        if self.reporter.only and has("xdist"):
            args.append("-n0")
        outcome = yield
        if outcome.excinfo and type(outcome.excinfo[1]).__name__ == "ConftestImportFailure":
            wrapper = outcome.excinfo[1]
            cause = wrapper.__cause__ or wrapper.__context__ or wrapper
            self.reporter.failed_to_load(LOADING, cause)

    def pytest_configure(self, config: Any) -> None:
        self.is_worker = hasattr(config, "workerinput")

    def pytest_collectreport(self, report: Any) -> None:
        if not self.is_worker and not report.passed:
            failure = _failure(report) if report.failed else None
            self.reporter.finished(report.nodeid or LOADING, report.outcome, failure=failure)

    def pytest_collection_modifyitems(self, items: list[Any]) -> Any:
        yield
        only = self.reporter.only
        if only:
            wanted = (item for item in items if item.nodeid in only)
            items[:] = sorted(wanted, key=lambda item: only[item.nodeid])

    def pytest_collection_finish(self, session: Any) -> None:
        modules = {getattr(item, "module", None) for item in session.items}
        names = [one.__name__ for one in modules if one and "load_tests" in vars(one)]
        if names and not self.runs_load_tests:
            self.reporter.event("remark", f"pytest did not run `load_tests` of {min(names)}")

    def pytest_exception_interact(self, node: Any, call: Any) -> None:
        if call.when == "collect":
            error = call.excinfo.value
            if isinstance(error, node.CollectError):
                error = error.__cause__ or error.__context__ or error
            self.reporter.explain_load_failure(error)
            self.reporter.show_failure(node.nodeid or LOADING, error)

    def pytest_runtest_protocol(self, item: Any) -> Any:
        self.reporter.begin(item.nodeid)
        yield
        self.errors.clear()
        self.reporter.end()

    def pytest_runtest_makereport(self, call: Any) -> Any:
        yield
        if call.excinfo:
            self.errors[call.when] = call.excinfo.value

    def pytest_runtest_logreport(self, report: Any) -> None:
        test, error = report.nodeid, self.errors.pop(report.when, None)
        if report.outcome == "rerun":
            self.retried.add(test)
            self.results.pop(test, None)
            return
        result = self.results.setdefault(test, {"outcome": None, "seconds": 0, "failure": None})
        is_subtest = hasattr(report, "context")
        if not is_subtest:
            result["seconds"] += getattr(report, "duration", 0)
        if report.failed:
            result["outcome"] = "failed"
            result["failure"] = result["failure"] or _failure(report)
            if error is not None:
                self.reporter.show_captured(test, report.sections)
                self.reporter.show_failure(test, error)
        elif not (is_subtest or result["outcome"]) and (report.skipped or report.when == "call"):
            result["outcome"] = report.outcome

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        result = self.results.pop(nodeid, None)
        if result and result["outcome"] and not self.is_worker:
            self.reporter.finished(
                nodeid,
                result["outcome"],
                ms=max(round(result["seconds"] * 1000), 0),
                failure=result["failure"],
                retried=nodeid in self.retried,
            )

    def pytest_sessionfinish(self, exitstatus: int) -> None:
        # A test whose worker crashed has a report, but no finish.
        for test in list(self.results):
            self.pytest_runtest_logfinish(test)
        if exitstatus in _GAVE_UP:
            reason = f"pytest gave up with code {int(exitstatus)}; check `args` and its set-up"
            self.reporter.event("none_ran", reason)


def _failure(report: Any) -> str:
    crash = getattr(report.longrepr, "reprcrash", None)
    if crash:
        return str(crash.message)[:2000]
    return str(report.longrepr).strip().rpartition("\n")[2].removeprefix("E ").strip()[:2000]
