//! A pretend language whose adapter is built in, for tests that should need no toolchain.

use async_trait::async_trait;
use serde_json::json;

use crate::{
    Detail, Exceptions, Host, LaunchRequest, Plan, Policy, Result, Subject, Support, Target,
    Toolchain, Transport,
};

/// The policy for `mock`. Any file can stand as its program, and nothing is run.
pub(crate) struct Mock;

#[async_trait]
impl Policy for Mock {
    fn language(&self) -> &str {
        "mock"
    }

    fn claims(&self, _subject: &Subject) -> bool {
        false
    }

    fn support(&self) -> Support {
        Support::launch_only("nothing: it is built in")
    }

    async fn validate(&self, _host: &dyn Host, _target: &Target) -> Result<Toolchain> {
        Ok(Toolchain::new("built-in", env!("CARGO_PKG_VERSION"), "the mock adapter"))
    }

    async fn plan(
        &self,
        _host: &dyn Host,
        request: &LaunchRequest,
        _toolchain: &Toolchain,
    ) -> Result<Plan> {
        let program = request.target.subject.to_string();
        let arguments = json!({"program": program, "stopOnEntry": request.stop_on_entry});
        let mut plan = Plan::launch(Transport::Embedded("mock".into()), arguments);
        plan.exception_filters
            .extend((request.exceptions != Exceptions::None).then(|| "uncaught".into()));
        Ok(plan)
    }

    /// Whatever the file holds, the pretend program has code on every line.
    fn is_blank_or_comment(&self, _line: &str) -> bool {
        false
    }

    fn evaluation_context(&self, detail: Detail) -> &'static str {
        if detail == Detail::Log { "log" } else { "watch" }
    }
}
