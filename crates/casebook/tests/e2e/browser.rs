//! Headless Chromium, driven by the DevTools protocol over a pair of pipes.

use std::path::Path;
use std::process::Stdio;

use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdout, Command};

use crate::support::PATIENCE;

/// Chromium reads descriptor 3 and writes 4. It has no sandbox as root, and resolves no name.
const LAUNCH: &str = "exec chromium --headless --remote-debugging-pipe --no-sandbox --disable-gpu \
    --disable-dev-shm-usage --disable-background-networking --no-first-run --no-proxy-server \
    --host-resolver-rules='MAP * ~NOTFOUND' --user-data-dir=\"$0\" about:blank 3<&0 4>&1 >/dev/null";

/// One tab.
pub(crate) struct Browser {
    process: Child,
    replies: BufReader<ChildStdout>,
    tab: Option<Value>,
    calls: u64,
    events: Vec<Value>,
    _profile: TempDir,
}

impl Browser {
    /// Returns once the file has loaded.
    pub(crate) async fn open(file: &Path) -> Self {
        let profile = tempfile::tempdir().unwrap();
        let mut command = Command::new("sh");
        command.args(["-c", LAUNCH]).arg(profile.path()).kill_on_drop(true);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut process = command.spawn().unwrap();
        let (replies, events) = (BufReader::new(process.stdout.take().unwrap()), Vec::new());
        let mut browser = Self { process, replies, tab: None, calls: 0, events, _profile: profile };
        let mut target = browser.call("Target.createTarget", json!({"url": "about:blank"})).await;
        target["flatten"] = true.into();
        browser.tab = Some(browser.call("Target.attachToTarget", target).await["sessionId"].take());
        for domain in ["Page", "Runtime", "Log", "Network"] {
            browser.call(&format!("{domain}.enable"), json!({})).await;
        }
        browser.call("Page.setLifecycleEventsEnabled", json!({"enabled": true})).await;
        let url = format!("file://{}", file.display());
        let loader = browser.call("Page.navigate", json!({"url": url})).await["loaderId"].take();
        let is_load =
            |one: &Value| one["params"]["name"] == "load" && one["params"]["loaderId"] == loader;
        while !browser.events.iter().any(is_load) {
            let event = browser.receive().await;
            browser.events.push(event);
        }
        browser
    }

    async fn receive(&mut self) -> Value {
        let mut bytes = Vec::new();
        tokio::time::timeout(PATIENCE, self.replies.read_until(0, &mut bytes))
            .await
            .unwrap()
            .unwrap();
        assert_eq!(bytes.pop(), Some(0), "Chromium has ended; `cargo xtask setup` installs it");
        serde_json::from_slice(&bytes).unwrap()
    }

    pub(crate) async fn call(&mut self, method: &str, params: Value) -> Value {
        self.calls += 1;
        let mut request = json!({"id": self.calls, "method": method, "params": params});
        if let Some(tab) = &self.tab {
            request["sessionId"] = tab.clone();
        }
        let input = self.process.stdin.as_mut().unwrap();
        input.write_all(format!("{request}\0").as_bytes()).await.unwrap();
        loop {
            let mut message = self.receive().await;
            if message["id"] == self.calls {
                assert_eq!(message["error"], Value::Null, "{method}");
                return message["result"].take();
            }
            self.events.push(message);
        }
    }

    /// The value of `script` after the next frame. `all(selector)` gives an array of elements.
    pub(crate) async fn eval(&mut self, script: &str) -> Value {
        let expression = format!(
            "new Promise((go) => requestAnimationFrame(() => setTimeout(go))).then(() => {{
                const all = (selector) => [...document.querySelectorAll(selector)];
                return {script};
            }})"
        );
        let params = json!({"expression": expression, "returnByValue": true, "awaitPromise": true});
        let mut answer = self.call("Runtime.evaluate", params).await;
        assert_eq!(answer["exceptionDetails"], Value::Null, "{script}");
        answer["result"]["value"].take()
    }

    /// What a reader sees of each element that matches.
    pub(crate) async fn texts(&mut self, selector: &str) -> Vec<String> {
        let script = format!(
            "all({selector:?}).filter((one) => one.checkVisibility()).map((one) => one.innerText)"
        );
        serde_json::from_value(self.eval(&script).await).unwrap()
    }

    /// Types `key`, which is a character, `Enter` or `Tab`.
    pub(crate) async fn press(&mut self, key: &str) {
        let (text, code) = match key {
            "Enter" => ("\r", 13),
            "Tab" => ("", 9),
            _ => (key, 0),
        };
        for kind in ["keyDown", "keyUp"] {
            let event =
                json!({"type": kind, "key": key, "text": text, "windowsVirtualKeyCode": code});
            self.call("Input.dispatchKeyEvent", event).await;
        }
    }

    /// Uses the first element that matches, by keyboard.
    pub(crate) async fn activate(&mut self, selector: &str) {
        self.eval(&format!("all({selector:?})[0].focus()")).await;
        self.press("Enter").await;
    }

    /// Fails if the page has logged, thrown, broken its policy or asked for anything but itself.
    pub(crate) async fn close_quietly(mut self) {
        self.eval("null").await;
        let of = |method: &str| {
            self.events.iter().filter(|one| one["method"] == method).collect::<Vec<_>>()
        };
        let noise = ["Log.entryAdded", "Runtime.consoleAPICalled", "Runtime.exceptionThrown"];
        assert_eq!(noise.map(of).concat(), Vec::<&Value>::new());
        let requests = of("Network.requestWillBeSent");
        assert_eq!(requests.len(), 1, "{requests:?}");
        // It ends when its pipe closes, which `wait` sees to.
        tokio::time::timeout(PATIENCE, self.process.wait()).await.unwrap().unwrap();
    }
}
