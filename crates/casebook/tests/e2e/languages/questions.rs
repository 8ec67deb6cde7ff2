//! The scenario's one-call investigations.

use serde_json::{Value, json};

use super::Language;
use crate::support::{Project, Server, all_gone, assert_has, descendants, local, place};

impl Language {
    async fn ask(&self, project: &Project, server: &Server, tool: &str, extra: Value) -> Value {
        let mut arguments = (self.prepare)(project);
        arguments["wait_ms"] = 45_000.into();
        arguments.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
        server.call(tool, arguments).await
    }

    pub(super) async fn probes_and_traces(&self) {
        let project = self.project();
        let server = project.serve().await;
        let question = json!({"at": self.at("add"), "expressions": ["amount", "balance"], "expect": "amount < 4"});
        let probed = self.ask(&project, &server, "probe", question).await;
        assert_eq!(
            (&probed["verdict"], &probed["hits"], &probed["exit_code"]),
            (&json!("failed"), &json!(2), &json!(3)),
            "{probed}"
        );
        assert_eq!(probed["rows"][0]["values"], json!({"amount": "3", "balance": "0"}));
        let counter_example = &probed["counter_example"];
        assert_eq!(
            (place(counter_example), local(counter_example, "balance")),
            (self.at("add"), "3")
        );

        let traced = self.ask(&project, &server, "trace", json!({"function": "total"})).await;
        assert_eq!(
            (&traced["calls"], &traced["tree"][0]["returned"]),
            (&json!(1), &json!("7")),
            "{traced}"
        );
        assert_has(&traced["tree"][0]["arguments"]["entries"], "cake");
        let lines = traced["lines"].as_array().unwrap().iter();
        let adds = lines.filter(|line| format!("{}:{}", self.file, line["line"]) == self.at("add"));
        assert_eq!(
            adds.map(|line| &line["changes"]["balance"]).collect::<Vec<_>>(),
            ["3", "7"],
            "{traced}"
        );

        let crashed = self
            .ask(&project, &server, "trace", json!({"function": "explode", "args": ["crash"]}))
            .await;
        assert_has(&crashed["tree"][0]["raised"], self.crash);

        project.write(self.file, format!("{}\n", self.source));
        let stale = server.call("recall", json!({"id": "e1"})).await;
        assert_eq!([&stale["verdict"], &stale["changed_files"][0]], ["stale", self.file]);
    }

    pub(super) async fn tells_where_a_hang_is(&self) {
        let extra = json!({"args": ["spin"], "breakpoints": [self.at("tick")]});
        let (project, server, _) = self.debug(extra).await;
        server.call("breakpoints", json!({"clear": true})).await;
        let running = server.call("step", json!({"action": "continue", "wait_ms": 100})).await;
        assert_eq!(running["state"], "running");
        let group = &running["look"]["groups"][0];
        assert_has(&group["stack"][0]["function"], "spin");
        assert!(local(group, "ticks").parse::<u64>().is_ok(), "{running}");
        server.call("breakpoints", json!({"add": [self.at("tick")]})).await;
        assert_eq!(place(&server.step("wait").await), self.at("tick"));
        server.step("stop").await;

        let question = json!({"args": ["spin"], "at": self.at("tick"), "expect": "ticks >= 0", "wait_ms": 3000});
        let endless = self.ask(&project, &server, "probe", question).await;
        assert!(
            endless["verdict"] == "unchecked" && endless["hits"].as_u64() > Some(0),
            "{endless}"
        );
        assert_has(&endless["program"], "still running");
        all_gone(&descendants(server.process.id().unwrap())).await;
    }
}
