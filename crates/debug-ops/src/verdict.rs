//! What a stop or an end proves about a target.

use crate::{End, EndCause, Exceptions, Recipe, Stop, Target, TestStatus, Verdict};

/// `Failed` if the stop is at the failure of a test.
pub(crate) fn of_stop(recipe: &Recipe, stop: &Stop) -> Option<Verdict> {
    // With `all` the exception may be one that the test expects, and so may a child's crash be.
    let is_runners = recipe.target.subject.is_test()
        && recipe.exceptions == Exceptions::Uncaught
        && !stop.process.as_ref().is_some_and(|process| process.is_child);
    let has_failed = stop.exception.is_some() && (is_runners || stop.failed_test.is_some());
    has_failed.then_some(Verdict::Failed)
}

/// By the time limit, else by the tests, else by the exit code where that is what is asked.
pub(crate) fn of_end(target: &Target, end: &End) -> Option<Verdict> {
    Some(match (end.cause, end.tests.as_ref().map(|tests| tests.status)) {
        (EndCause::TimedOut, _) | (_, Some(TestStatus::Failed)) => Verdict::Failed,
        (_, Some(TestStatus::Passed)) => Verdict::Passed,
        (_, Some(_)) => Verdict::Unchecked,
        (EndCause::Exited, None) if is_judged_by_exit(target) => match end.exit_code {
            Some(0) if end.detail.is_none() => Verdict::Passed,
            Some(0) | None => Verdict::Unchecked,
            Some(_) => Verdict::Failed,
        },
        _ => return None,
    })
}

pub(crate) fn is_judged_by_exit(target: &Target) -> bool {
    target.subject.is_command() || target.timeout_ms.is_some() || target.server.is_some()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Exception, Process, Subject, TestResult};

    #[test]
    fn a_command_is_judged_by_its_tests_before_its_exit_code() {
        let command = Target::new(Subject::Command("make test".into()));
        let end = |code, status: Option<TestStatus>| End {
            tests: status.map(|status| TestResult::new(status, "")),
            ..End::exited(Some(code), None)
        };
        for (end, verdict) in [
            (end(0, None), Some(Verdict::Passed)),
            (end(2, None), Some(Verdict::Failed)),
            (end(0, Some(TestStatus::Failed)), Some(Verdict::Failed)),
            (end(0, Some(TestStatus::NoneRan)), Some(Verdict::Unchecked)),
            (end(5, Some(TestStatus::NoneRan)), Some(Verdict::Unchecked)),
            (End::timed_out(10, None), Some(Verdict::Failed)),
            (End::failed("the debugger hung"), None),
            (EndCause::Stopped.into(), None),
        ] {
            assert_eq!(of_end(&command, &end), verdict, "{end}");
        }
        assert_eq!(of_end(&Target::program("app.py"), &end(1, None)), None);
    }

    #[test]
    fn a_childs_crash_fails_no_test_unless_the_runner_says_so() {
        let tests = Recipe::new(Target::new(Subject::test("tests")));
        let mut stop = Stop { exception: Some(Exception::default()), ..Stop::default() };
        assert_eq!(of_stop(&tests, &stop), Some(Verdict::Failed));
        stop.process = Some(Process { is_child: true, ..Process::default() });
        assert_eq!(of_stop(&tests, &stop), None);
        stop.failed_test = Some("test_sum".into());
        assert_eq!(
            of_stop(&Recipe::new(Target::program("manage.py")), &stop),
            Some(Verdict::Failed)
        );
    }
}
