//! `casebook report`, read in a real browser and as Markdown.

use std::sync::Arc;

use core_store::{SqliteStore, Store, SystemClock, Transaction};
use serde_json::{Value, json};

use crate::browser::Browser;
use crate::support::{Project, assert_has};

const HOSTILE: &str = "</script><!--<script><img src=x onerror=alert(1)> \"]; a-->b | `c` \
    [d](e) @someone direction TB \u{1b}[31mred \u{202e}desrever\n```\n# h";
const CART: &str = "\
def total(prices, coupon):
    rate = {'WELCOME': 10}.get(coupon, 0)  # </script><img src=x>
    return add(prices) * (100 - rate) // 100
    # ```
def add(prices):
    return prices[0] + add(prices[1:]) if prices else 0
";
const TESTS: &str = "\
import unittest
from cart import total

class Coupons(unittest.TestCase):
    def test_any_case(self):
        print('<img src=x>\\x1b[2J')
        for coupon in ['WELCOME', '<img src=x>', 'welcome']:
            paid = total([20, 30], coupon)
        self.assertEqual(paid, 45)

    def test_no_coupon(self):
        self.assertEqual(total([20], ''), 20)
";
/// What holds the keyboard, and the kind of element that it is at.
const FOCUS: &str =
    "`${document.activeElement.closest('[id]').id} ${document.activeElement.tagName}`";
const RELEASE: &str = r#"
steps:
  - prompt: Write
    gates: [{content: {min_length: 1}}, {review: Is it good?}, {command: "true"}]
  - prompt: Rest
  - prompt: Ship
    gates: [{command: "false", mode: advisory}, {command: "false", attempts: 1}, approval]
"#;

/// A whole run of `fix-bug`, with hostile text wherever text goes.
async fn fixed_bug() -> Project {
    let project = Project::new(&[("cart.py", CART), ("test_cart.py", TESTS)]);
    let server = project.serve().await;
    let submit = |step: u32, evidence: &[&str]| {
        let claim = json!({
            "action": "submit", "step": step, "evidence": evidence, "output": HOSTILE, "wait_ms": 45_000,
        });
        server.call("chain", claim)
    };
    let test = "test_cart.py::Coupons::test_any_case";
    server.call("note", json!({"goal": HOSTILE, "plan": [HOSTILE], "correction": [HOSTILE]})).await;
    server
        .call("chain", json!({"action": "start", "name": "fix-bug", "args": {"bug": HOSTILE}}))
        .await;
    server.call("probe", json!({"test": test})).await;
    submit(1, &["e1"]).await;
    server.call("think", json!({"text": HOSTILE})).await;
    server.call("trace", json!({"test": test, "function": "add"})).await;
    let probe = json!({"test": test, "at": "cart.py:return add(prices) *", "expect": "rate == 10", "if": "prices"});
    server.call("probe", probe).await;
    let cause =
        json!({"text": "The lookup misses", "hypothesis": HOSTILE, "evidence": "e3:failed"});
    server.call("think", cause).await;
    submit(2, &["t2"]).await;
    submit(3, &[]).await;
    project.write("cart.py", CART.replace("get(coupon", "get(coupon.upper()"));
    assert_eq!(submit(3, &[]).await["state"], "completed");
    server.call("think", json!({"text": "It pays 50 - 5 = 44"})).await;
    server.call("think", json!({"text": "It pays 50 - 5 = 45", "revises": "t3"})).await;
    server.call("think", json!({"action": "conclude", "text": HOSTILE, "evidence": "e5"})).await;
    project
}

async fn open_report(project: &Project) -> Browser {
    project.cli_json(&["report", "-o", "report.html"]).await;
    Browser::open(&project.root.join("report.html")).await
}

/// The counts of the tally in Markdown.
async fn tally(project: &Project) -> String {
    let markdown = project.cli(&["report", "--format", "md"]).await.stdout;
    markdown.lines().skip_while(|line| !line.contains(":-:")).nth(1).unwrap().to_owned()
}

#[tokio::test]
async fn a_reviewer_follows_a_real_fix_in_a_browser_and_hostile_text_stays_text() {
    let project = fixed_bug().await;
    let mut page = open_report(&project).await;
    assert_has(&page.texts("h1").await[0], "</script><!--<script><img src=x onerror=alert(1)>");
    assert_has(&page.texts(".conclusion").await[0], "␛[31mred ⟨U+202E⟩desrever");
    let counts = page.eval("all('.tile b').map((count) => count.lastChild.data).join()").await;
    assert_eq!(counts, "5,0,1,1,0,0,0,0");
    assert_eq!(page.texts(".cautions").await.len(), 0);
    assert_has(page.texts(".corrections").await.concat(), "The user's corrections");
    assert_has(page.texts(".fix del").await.concat(), "get(coupon, 0)  # </script><img src=x>");
    assert_has(
        page.texts(".fix ins").await.concat(),
        "2\n+    rate = {'WELCOME': 10}.get(coupon.upper()",
    );
    assert_has(page.texts(".fix .values").await.concat(), "test_any_case");
    assert_eq!(page.texts(".fix .others").await, ["1 other test still passes."]);
    assert_eq!(page.texts(".submitted").await.len(), 2);
    let finding = page.texts("#t2 .findings").await.concat();
    assert_has(&finding, "e3 failed, as expected");
    assert_has(&finding, "(at cart.py:3; only if prices)");

    // Tab stops at each card, and then at its link to itself.
    page.eval("all('#reasoning a').at(-1).focus()").await;
    for stop in ["e1 SUMMARY", "e1 A", "e2 SUMMARY", "e2 A", "e3 SUMMARY"] {
        page.press("Tab").await;
        assert_eq!(page.eval(FOCUS).await, stop);
    }
    let attempts = page.texts(".attempts .badge").await.join(" ").replace('\n', "");
    assert_eq!(attempts, "✓passed ✓passed ✗failed ✓passed");
    assert_has(&page.texts(".fork #t3.withdrawn").await[0], "revised by t4");

    page.activate("[data-ground=checked]").await;
    page.activate("#claims a[href='#t2']").await;
    assert_eq!(page.eval("document.activeElement.id").await, "t2");
    assert_eq!(page.texts("#e3 .source").await.len(), 0);
    page.eval("all('#t2 .findings a')[0].scrollIntoView({block: 'end'})").await;
    let place = "Math.round(all('#t2')[0].getBoundingClientRect().top / 4)";
    let left = page.eval(place).await;
    page.activate("#t2 .findings a").await;
    assert_eq!(page.eval(FOCUS).await, "e3 SUMMARY");
    page.eval(
        "new Promise((go) => { addEventListener('hashchange', () => go()); history.back(); })",
    )
    .await;
    assert_eq!([page.eval(FOCUS).await, page.eval(place).await], ["t2 A".into(), left]);
    assert_has(page.texts("#e5 .meta").await.concat(), "cited by fix-bug#1/3 t5");
    assert_has(&page.texts("#e3 mark").await[0], "return add(prices)");
    let evidence = page.texts("#e3").await.concat();
    for part in [
        "get(coupon, 0)",
        "coupon = '<img src=x>'",
        "test_cart.py:8",
        "The fix has since changed cart.py",
    ] {
        assert_has(&evidence, part);
    }
    assert_eq!(page.eval("all('#e3 .plot .miss').length").await, 2);

    page.activate("#e2 > summary").await;
    assert_eq!(page.texts("#e2 .calls li").await.len(), 9);
    page.activate("#e2 .calls summary").await;
    assert_eq!(page.texts("#e2 .calls li").await.len(), 7);

    for key in "/GATE again e4".chars() {
        page.press(&key.to_string()).await;
    }
    let events = page.texts(".events li").await;
    assert_eq!(events.len(), 1, "{events:?}");
    assert_has(&events[0], "50 != 45");

    while page.eval("all('details:not([open])').map((one) => one.unfold()).length").await != 0 {}
    assert_has(page.texts("#e1 pre").await.concat(), "<img src=x>");
    assert_eq!(
        page.eval("[all('img, [onerror]').length, all('script').length]").await,
        json!([0, 2])
    );
    let phone = json!({"width": 360, "height": 740, "deviceScaleFactor": 1, "mobile": false});
    page.call("Emulation.setDeviceMetricsOverride", phone).await;
    assert_eq!(page.eval("document.documentElement.scrollWidth <= 360").await, true);
    page.eval("all('[data-ground=word]')[0].scrollIntoView({block: 'end'})").await;
    page.activate("[data-ground=word]").await;
    assert_eq!(page.eval("all('#claims')[0].getBoundingClientRect().bottom < 741").await, true);
    let background = "getComputedStyle(document.body).backgroundColor";
    let before = page.eval(background).await;
    page.activate("nav button").await;
    assert_ne!(page.eval(background).await, before);
    page.close_quietly().await;

    let markdown = project.cli(&["report", "--format", "MD"]).await.stdout;
    assert!(markdown.len() < 8000, "{markdown}");
    // The source has three backticks in it, so the diff is fenced with four.
    let [top, diff, rest] = markdown.split("````").collect::<Vec<_>>()[..] else {
        panic!("{markdown}")
    };
    assert_has(diff, "\n+    rate = {'WELCOME': 10}.get(coupon.upper(), 0)  # </script><img");
    for part in
        ["The user's corrections", "### The fix (✓", "**What was wrong** (e1)", "1 other test"]
    {
        assert_has(top, part);
    }
    let markdown = format!("{top}{rest}");
    for raw in ["<img", "<script", "\u{1b}", "\u{202e}", "[d](e)", "@someone", "\n# h"] {
        assert!(!markdown.contains(raw), "{raw} in {markdown}");
    }
    let [_, graph, _] = markdown.split("```").collect::<Vec<_>>()[..] else { panic!("{markdown}") };
    assert_has(graph, "t3 -.->|revised by| t4");
    assert!(!graph.contains("a-->b") && !graph.contains("direction TB"), "{graph}");
    assert!(graph.lines().all(|line| [0, 2].contains(&line.matches('"').count())), "{graph}");

    // Once the recheck is stale too, nothing that was checked is about today's source.
    project.write("cart.py", CART.replace("10}", "15}"));
    assert_eq!(tally(&project).await, "| 0 | 0 | 1 | 1 | 0 | 0 | 5 | 0 |");
    assert_has(
        project.cli(&["report", "--format", "md"]).await.stdout,
        "/3** stale: e1 was run again",
    );
}

async fn markdown(project: &Project) -> String {
    project.cli(&["report", "--format", "md"]).await.stdout
}

#[tokio::test]
async fn citing_the_failure_is_the_agents_word_and_a_changed_test_leads() {
    let project = Project::new(&[("cart.py", CART), ("test_cart.py", TESTS)]);
    let server = project.serve().await;
    let submit = |step: u32, evidence: &[&str], excuse: Option<&str>| {
        let claim = json!({
            "action": "submit", "step": step, "evidence": evidence, "output": "It is raining",
            "test_changed": excuse, "wait_ms": 45_000,
        });
        server.call("chain", claim)
    };
    server.call("chain", json!({"action": "start", "name": "fix-bug"})).await;
    server.call("probe", json!({"test": "test_cart.py"})).await;
    submit(1, &["e1"], None).await;
    server.call("think", json!({"text": "It is raining", "evidence": "e1:failed"})).await;
    submit(2, &["t1"], None).await;
    server
        .call("think", json!({"action": "conclude", "text": "Fixed", "evidence": "e1:failed"}))
        .await;
    assert_has(markdown(&project).await, "**Conclusion** (○ the agent's word): Fixed");
    project.write("test_cart.py", TESTS.replace("45", "50"));
    assert_eq!(submit(3, &[], Some("Case matters")).await["state"], "completed");
    let report = markdown(&project).await;
    let first = report.lines().find(|line| line.starts_with("- ")).unwrap();
    assert_has(first, "the test was changed, on the agent's word that it was wrong (Case matters)");
    assert_has(&report, "### The fix (○ the agent's word)");
    assert_has(&report, "**Cause** (the agent's word): It is raining");
    assert_eq!(tally(&project).await, "| 1 | 0 | 0 | 4 | 0 | 0 | 0 | 0 |");
}

#[tokio::test]
async fn a_feature_that_is_tidied_after_its_first_recheck_has_one_diff_and_no_caution() {
    let project = Project::new(&[("cart.py", CART), ("test_cart.py", TESTS)]);
    let server = project.serve().await;
    let submit = |step: u32, evidence: &[&str]| {
        let claim = json!({
            "action": "submit", "step": step, "evidence": evidence, "output": "Done", "wait_ms": 45_000,
        });
        server.call("chain", claim)
    };
    server.call("chain", json!({"action": "start", "name": "add-feature"})).await;
    server.call("probe", json!({"test": "test_cart.py"})).await;
    submit(1, &["e1"]).await;
    let cart = CART.replace("get(coupon", "get(coupon.upper()");
    project.write("cart.py", &cart);
    submit(2, &[]).await;
    project.write("cart.py", cart + "# Tidied\n");
    server.call("probe", json!({"test": "."})).await;
    assert_eq!(submit(3, &["e3"]).await["state"], "completed");
    let report = markdown(&project).await;
    assert_eq!(report.matches("### The change (✓").count(), 1, "{report}");
    assert_has(&report, "\n+# Tidied");
    assert!(!report.contains("Before you trust it"), "{report}");
}

#[tokio::test]
async fn crashes_and_hangs_are_named_until_they_are_seen_to_be_gone() {
    let project = Project::new(&[
        ("crash.py", "print({}['key'])\n"),
        ("hang.py", "import time\ntime.sleep(600)\n"),
        (".casebook/chains/fix-bug.yaml", "steps: [{prompt: Say so}]"),
    ]);
    let server = project.serve().await;
    server.call("chain", json!({"action": "start", "name": "fix-bug"})).await;
    server.call("chain", json!({"action": "submit", "step": 1, "output": "Fixed"})).await;
    server.call("why", json!({"program": "crash.py"})).await;
    server.call("probe", json!({"command": "python3 hang.py", "timeout_ms": 500})).await;
    let report = markdown(&project).await;
    for part in [
        "**e1** unresolved crash: KeyError",
        "**e2** unresolved hang",
        "replaced the built-in fix-bug",
    ] {
        assert_has(&report, part);
    }
    assert!(!report.contains("No conclusion"), "{report}");

    project.write("crash.py", "print({}.get('key'))\n");
    server.call("probe", json!({"recheck": "e1"})).await;
    let report = markdown(&project).await;
    assert!(!report.contains("unresolved crash"), "{report}");
    for part in ["unresolved hang", "\n+print({}.get('key'))", "No gate checked this"] {
        assert_has(&report, part);
    }
}

#[tokio::test]
async fn long_reasoning_folds_and_a_link_unfolds_it() {
    let project = Project::new(&[]);
    let server = project.serve().await;
    for number in 1..=20 {
        server.call("think", json!({"text": format!("Idea {number}")})).await;
    }
    let mut page = open_report(&project).await;
    assert_eq!(page.texts(".thought").await.len(), 7);
    page.activate("#timeline a[href='#t9']").await;
    assert_eq!(page.eval(FOCUS).await, "t9 LI");
    assert_eq!(page.texts(".thought").await.len(), 20);
    page.close_quietly().await;
}

#[tokio::test]
async fn the_tally_tells_every_ground_apart() {
    let project = Project::new(&[(".casebook/chains/release.yaml", RELEASE)]);
    let server = project.serve().await;
    server.call("chain", json!({"action": "start", "name": "release"})).await;
    for step in 1..=3 {
        let claim = json!({
            "action": "submit", "step": step, "output": "Done", "verdict": "passed", "reason": "Sure",
            "wait_ms": 45_000,
        });
        server.call("chain", claim).await;
    }
    assert_has(project.cli(&["report", "--format", "md"]).await.stdout, "blocked at step 3 of 3");
    server.call("chain", json!({"action": "skip", "reason": "It is flaky"})).await;
    project.cli_json(&["chain", "approve", "release"]).await;
    server.call("think", json!({"text": "So 2 + 2 = 5"})).await;
    server.call("think", json!({"action": "override", "reason": "Large twos"})).await;
    assert_eq!(tally(&project).await, "| 1 | 1 | 1 | 2 | 1 | 1 | 0 | 1 |");
    let mut page = open_report(&project).await;
    let cautions = page.texts(".cautions").await.concat();
    assert_has(&cautions, "skipped: It is flaky");
    assert_has(&cautions, "with no terminal");
    page.activate(".cautions a").await;
    assert_eq!(page.eval("document.activeElement.id").await, "release#1/3");
    page.close_quietly().await;
}

#[tokio::test]
async fn a_long_journal_is_drawn_in_batches_and_says_what_it_leaves_out() {
    let project = Project::new(&[]);
    project.cli_json(&["note", "--goal", "Keep busy", "--session", "long"]).await;
    let store = SqliteStore::open(project.home.join("casebook.db"), Arc::new(SystemClock));
    let store = store.await.unwrap();
    let session =
        store.session_named(project.root.to_str().unwrap(), "long").await.unwrap().unwrap();
    for batch in 0..40 {
        let mut transaction = Transaction::new(&session);
        for number in batch * 500..(batch + 1) * 500 {
            let call: Value = json!({"tool": "Bash", "subject": format!("make part-{number}.o")});
            transaction.append("tool", &call).unwrap();
        }
        store.commit(transaction).await.unwrap();
    }
    let mut page = open_report(&project).await;
    assert_has(
        page.texts("header").await.concat(),
        &format!("{} earlier events", session.event_count),
    );
    assert_eq!(page.texts("output").await, ["20,000 of 20,000 events"]);
    page.eval("all('#timeline .more')[0].focus()").await;
    let top = page.eval("scrollY").await;
    page.press("Enter").await;
    assert_eq!(page.eval("scrollY").await, top);
    assert_eq!(page.eval("all('.events li').indexOf(document.activeElement)").await, 100);
    assert_eq!(page.texts(".events li").await.len(), 200);
    page.press("/").await;
    page.call("Input.insertText", json!({"text": "part-19999."})).await;
    assert_eq!(page.texts("output").await, ["1 of 20,000 events"]);
    page.close_quietly().await;
}

#[tokio::test]
async fn a_report_replaces_only_a_report_and_is_opened_on_request() {
    let project = Project::new(&[("README.md", "Mine")]).with_env("BROWSER", "rm");
    assert_has(project.cli_error(&["report", "nowhere"]).await, "no session `nowhere`");
    project.cli_json(&["note", "--goal", "Be brief"]).await;
    let read = |file: &str| std::fs::read_to_string(project.root.join(file));
    assert!(project.cli(&["report"]).await.stdout.starts_with("<!doctype html>"));
    assert_has(project.cli_error(&["report", "-o", "README.md"]).await, "is not a report");
    assert_eq!(read("README.md").unwrap(), "Mine");
    assert_has(
        project.cli_error(&["report", "-o", "no/such.html"]).await,
        "cannot write no/such.html",
    );
    assert_has(project.cli_error(&["report", "-o", "-", "--open"]).await, "needs a file");
    project.cli_json(&["report", "-o", "story.MD"]).await;
    assert_has(read("story.MD").unwrap(), "## Be brief\n\n**No conclusion**");
    // The browser here is `rm`, so the file's end shows that it was given the path.
    project.cli_json(&["report", "-o", "story.MD", "--open"]).await;
    crate::support::eventually("the opening", || read("story.MD").is_err()).await;
    let project = project.with_env("BROWSER", "no-such-browser");
    assert_has(project.cli_error(&["report", "-o", "a.html", "--open"]).await, "wrote a.html, but");
}
