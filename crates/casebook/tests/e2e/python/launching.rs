//! Targets, interpreters and exits.

use serde_json::json;

use crate::support::{Project, assert_has, local, place};

#[tokio::test]
async fn a_module_gets_its_arguments_folder_environment_and_input() {
    let program = "\
import os, sys
print(sys.argv[1:], os.path.basename(os.getcwd()), os.environ['MODE'], input())
sys.exit(3)
";
    let project = Project::new(&[("src/shop/__init__.py", ""), ("src/shop/cli.py", program)]);
    let server = project.serve().await;
    for exceptions in ["uncaught", "all"] {
        let arguments = json!({
            "module": "shop.cli", "args": ["a b"], "cwd": "src", "env": {"MODE": "fast"},
            "stdin": "Ada\n", "exceptions": exceptions,
        });
        let end = server.call("debug", arguments).await;
        assert_eq!([&end["state"], &end["output"]], ["exited", "['a b'] src fast Ada\n"]);
        assert_eq!(end["exit_code"], 3);
    }
}

#[tokio::test]
async fn a_syntax_error_is_a_plain_exit() {
    let project = Project::new(&[("app.py", "x = 1\ndef (:\n")]);
    let end = project.serve().await.call("debug", json!({"program": "app.py"})).await;
    assert_eq!(end["exit_code"], 1);
    assert_has(&end["output"], "line 2");
    assert_has(&end["output"], "SyntaxError");
}

#[tokio::test]
async fn odd_paths_and_encodings_work() {
    let project = Project::new(&[("mes données/é t.py", "\u{FEFF}a = 'é'\r\nb = 2\r\n")]);
    std::os::unix::fs::symlink("mes données", project.root.join("link")).unwrap();
    let server = project.serve().await;
    for (program, at) in
        [("link/é t.py", "mes données/é t.py:2"), ("./mes données/é t.py", "link/é t.py:b = 2")]
    {
        let stop = server.call("debug", json!({"program": program, "breakpoints": [at]})).await;
        assert_eq!([&*place(&stop), local(&stop, "a")], ["mes données/é t.py:2", "'é'"]);
        assert_eq!(stop["source"][0]["text"], "a = 'é'");
    }
}

#[tokio::test]
async fn the_projects_environment_is_used_and_left_untouched() {
    let project = Project::without_tools(&[("app.py", "import sys\nprint(sys.prefix)\n")]);
    for name in [".venv", "active"] {
        let mut venv = std::process::Command::new("python3");
        venv.args(["-m", "venv", "--without-pip"]).arg(project.root.join(name));
        assert!(venv.status().unwrap().success());
    }
    let server = project.serve().await;
    let dry = server.call("debug", json!({"program": "app.py", "dry_run": true})).await;
    assert_eq!(dry["runtime"], ".venv/bin/python");
    let missing = json!({"program": "app.py", "runtime": "gone/python"});
    assert_has(server.error("debug", missing).await, "`gone/python` is not an executable");

    let end = server.call("debug", json!({"program": "app.py", "wait_ms": 45000})).await;
    assert_has(&end["notes"], "installing debugpy");
    assert_has(&end["output"], "project/.venv");
    let active = json!({"program": "app.py", "env": {"VIRTUAL_ENV": project.root.join("active")}});
    assert_has(&server.call("debug", active).await["output"], "project/active");
    let library = project.root.join(".venv/lib").read_dir().unwrap().next().unwrap().unwrap();
    assert_eq!(library.path().join("site-packages").read_dir().unwrap().count(), 0);
}

#[tokio::test]
async fn installing_can_be_switched_off() {
    let project = Project::without_tools(&[("app.py", "")]).with_env("CASEBOOK_AUTO_INSTALL", "0");
    let error = project.serve().await.error("debug", json!({"program": "app.py"})).await;
    assert_has(&error, "`auto_install` is off");
    assert_has(&error, "-m pip install");
}
