//! Python's own tracer, on an interpreter from before `sys.monitoring` and on one that has it.

use std::path::PathBuf;
use std::process::Command;
use std::sync::OnceLock;

use serde_json::{Value, json};

use crate::support::{Project, Server, assert_has, local, place};

/// The oldest and the newest supported Python on `PATH` or in pyenv.
pub(crate) fn pythons() -> &'static [PathBuf; 2] {
    static FOUND: OnceLock<[PathBuf; 2]> = OnceLock::new();
    FOUND.get_or_init(|| {
        let pyenv = std::env::home_dir().unwrap().join(".pyenv/versions");
        let versions = pyenv.read_dir().into_iter().flatten().flatten();
        let folders: Vec<_> = std::env::split_paths(&std::env::var_os("PATH").unwrap())
            .filter(|folder| !folder.ends_with("shims"))
            .chain(versions.map(|version| version.path().join("bin")))
            .collect();
        let find = |minor: u32| {
            let mut files = folders.iter().map(|folder| folder.join(format!("python3.{minor}")));
            files.find(|file| file.is_file())
        };
        [
            (9..12).find_map(find).expect("put one of python3.9 to python3.11 on PATH"),
            (12..30).rev().find_map(find).expect("put python3.12 or a newer one on PATH"),
        ]
    })
}

/// A server that runs `app.py`, or what it is told to, with one interpreter.
struct Bench {
    project: Project,
    server: Server,
    python: &'static PathBuf,
}

impl Bench {
    async fn new(files: &[(&str, &str)], python: &'static PathBuf, fast_path: &str) -> Self {
        let project = Project::new(files).with_env("CASEBOOK_FAST_PATH", fast_path);
        Self { server: project.serve().await, project, python }
    }

    fn aim(&self, mut arguments: Value) -> Value {
        if ["program", "module", "test"].iter().all(|key| arguments.get(key).is_none()) {
            arguments["program"] = "app.py".into();
        }
        arguments["runtime"] = json!(self.python);
        if arguments.get("wait_ms").is_none() {
            arguments["wait_ms"] = 45000.into();
        }
        arguments
    }

    async fn probe(&self, arguments: Value) -> Value {
        self.server.call("probe", self.aim(arguments)).await
    }

    async fn trace(&self, function: &str) -> Value {
        self.server.call("trace", self.aim(json!({"function": function}))).await
    }

    /// The exit code and the output of the interpreter alone.
    fn bare(&self, args: &[&str]) -> (Value, Value) {
        let mut command = Command::new("sh");
        command.args(["-c", r#"exec "$@" 2>&1"#, "sh"]).arg(self.python).arg("-u").args(args);
        let ran = command.current_dir(&self.project.root).output().unwrap();
        (json!(ran.status.code()), json!(String::from_utf8(ran.stdout).unwrap()))
    }
}

async fn benches(files: &[(&str, &str)]) -> [Bench; 2] {
    let [old, new] = pythons();
    [Bench::new(files, old, "true").await, Bench::new(files, new, "true").await]
}

/// One value of every row.
fn column<'a>(result: &'a Value, name: &str) -> Vec<&'a str> {
    let rows = result["rows"].as_array().unwrap_or_else(|| panic!("no rows in {result}"));
    rows.iter().map(|row| row["values"][name].as_str().unwrap_or("-")).collect()
}

#[tokio::test]
async fn a_trace_shows_the_last_call_before_a_test_fails() {
    let tests = "\
import unittest

def fee(n):
    due = 100 // n
    return due + fee(n + 1) if n == 20 else due

WARM = fee(1)

class T(unittest.TestCase):
    def test_a_passes(self):
        self.assertRaises(ZeroDivisionError, fee, 0)
        for _ in range(CALLS):
            fee(2)

    def test_b_fails(self):
        fee(5)
        self.assertEqual(fee(20), 0)

    def test_c_fails(self):
        self.assertEqual(fee(50), 0)
";
    let [old, new] = pythons();
    for (python, calls) in [(old, "1"), (new, "1"), (new, "1200")] {
        let tests = tests.replace("CALLS", calls);
        let bench = Bench::new(&[("test_fee.py", &tests)], python, "true").await;
        let question = json!({"test": "test_fee.py", "runner": "unittest", "function": "fee"});
        let traced = bench.server.call("trace", bench.aim(question)).await;
        assert_eq!(traced["lines"][0]["changes"]["due"], "5", "{calls}: {traced}");
    }
}

#[tokio::test]
async fn both_paths_report_the_same_values() {
    let program = r#"import collections, dataclasses

@dataclasses.dataclass
class Item:
    name: str
    tags: list

class Cart:
    def add(self, item, count):
        self.items = [item] * count
        sizes = {n: str(n) for n in range(500)}
        queue = collections.deque([1.5, None, b'x'])
        text, single, numbers = 'é"\n\\\x00', (1,), list(range(1000))
        numbers.insert(0, numbers)
        return len(self.items)

for count in (1, 2):
    total = max(
        Cart().add(Item('tea', ['hot']), count),
        0,
    )
    while count < 4:
        count += 1
"#;
    let files = [("app.py", program)];
    for python in pythons() {
        let fast = Bench::new(&files, python, "true").await;
        let slow = Bench::new(&files, python, "false").await;
        let expressions = ["[count * n for n in (1, 2)]", "missing", "item.tags", "sizes"];
        for question in [
            json!({"at": "app.py:14"}),
            json!({"at": "app.py:15", "expressions": expressions, "expect": "count < 2"}),
            json!({"at": "Cart.add"}),
            json!({"at": ["app.py:18", "app.py:19", "app.py:21", "app.py:22", "app.py:23"], "expressions": ["count"]}),
        ] {
            let (fast, slow) = (fast.probe(question.clone()).await, slow.probe(question).await);
            assert_ne!(fast["hits"], 0);
            for key in ["hits", "rows", "verdict", "exit_code"] {
                assert_eq!(fast[key], slow[key], "{key} with {python:?}");
            }
        }
        let (fast, slow) = (fast.trace("add").await, slow.trace("add").await);
        assert_eq!(fast["calls"], 2);
        assert_eq!(fast["tree"], slow["tree"], "with {python:?}");
        // On some releases the debugger also stops at the `def` line.
        let (fast, slow) = (fast["lines"].as_array().unwrap(), slow["lines"].as_array().unwrap());
        // Only the tracer tells which part of an object a line has written.
        assert_eq!(fast[0]["changes"], json!({"self.items": "[Item(name='tea', tags=['hot'])]"}));
        let is_same = fast.len() == 6
            && slow.ends_with(&fast[5..])
            && slow[slow.len() - 5..][..3] == fast[1..4];
        assert!(is_same, "{fast:?}\n{slow:?}\nwith {python:?}");
    }
}

#[tokio::test]
async fn the_program_cannot_tell_that_it_is_watched() {
    let program = "\
import atexit, json, socket, sys

class Noisy:
    def __del__(self):
        print('freed')

def work(how):
    noisy = Noisy()
    print(sys.argv, sys.path, sys.dont_write_bytecode, json.OWN, socket.OWN)
    del noisy
    print(sorted(globals()), __name__, __file__, __package__, type(__loader__))
    print(sys.modules['__main__'].work is work)
    atexit.register(print, 'bye')
    return 1 / 0 if how == 'crash' else sys.exit(7)

work(sys.argv[1])
";
    let own = "OWN = True";
    let files = [
        ("app.py", program),
        ("json.py", own),
        ("socket.py", own),
        ("bundle/__main__.py", "import sys\nprint(sys.argv, sys.path[0], __file__)\n[][0]"),
        ("broken.py", "def work(:\n"),
    ];
    for bench in benches(&files).await {
        let ending = |result: &Value| (result["exit_code"].clone(), result["output"].clone());
        let path = |name: &str| bench.project.root.join(name).to_str().unwrap().to_owned();
        for how in ["exit", "crash"] {
            let bare = bench.bare(&[&path("app.py"), how]);
            assert_has(&bare.1, "True True\\nfreed");
            let probed = bench.probe(json!({"at": "app.py:9", "args": [how]})).await;
            assert_eq!((ending(&probed), &probed["hits"]), (bare.clone(), &json!(1)));
            let trace = bench.aim(json!({"function": "work", "args": [how]}));
            assert_eq!(ending(&bench.server.call("trace", trace).await), bare);
        }
        for name in ["bundle", "broken.py"] {
            let probed = bench.probe(json!({"program": name, "at": "work"})).await;
            assert_eq!(ending(&probed), bench.bare(&[&path(name)]));
        }
        bench
            .project
            .write("tool.py", "import sys\nprint(sys.argv, sys.path[0], __spec__.name)\n[][0]");
        for name in ["tool", "absent"] {
            let probed =
                bench.probe(json!({"module": name, "at": "tool.py:2", "args": ["-x"]})).await;
            assert_eq!(ending(&probed), bench.bare(&["-m", name, "-x"]));
        }
    }
}

#[tokio::test]
async fn a_module_that_the_tracer_needs_can_be_the_projects_own() {
    let files = [("app.py", "import keyword\nprint(keyword.OWN)\n"), ("keyword.py", "OWN = 5")];
    for bench in benches(&files).await {
        for env in [json!({}), json!({"PYTHONPATH": bench.project.root})] {
            let result = bench.probe(json!({"at": "app.py:2", "env": env})).await;
            assert_eq!((&result["output"], &result["hits"]), (&json!("5\n"), &json!(1)));
        }
    }
}

#[tokio::test]
async fn each_round_of_a_loop_on_one_line_is_a_hit() {
    let program = "def one(n): return n\nfor n in range(3): one(n)\n";
    for bench in benches(&[("app.py", program)]).await {
        assert_eq!(
            column(&bench.probe(json!({"at": "app.py:1"})).await, "n"),
            ["-", "0", "1", "2"]
        );
        assert_eq!(
            column(&bench.probe(json!({"at": "app.py:2"})).await, "n"),
            ["-", "0", "1", "2"]
        );
    }
}

#[tokio::test]
async fn awkward_values_are_shown_and_left_alone() {
    let program = "\
class Angry:
    def __repr__(self):
        raise SystemExit(3)

class Huge:
    def __repr__(self):
        return 'x' * 10_000_000

def work(angry, huge, numbers, lazy, odd):
    print(list(numbers), list(lazy))

work(Angry(), Huge(), iter([1, 2]), (n for n in [3]), type('T', (), {'__repr__': lambda _: '\\udc80'})())
";
    for bench in benches(&[("app.py", program)]).await {
        let env = json!({"CASEBOOK_RUN_REPR": "1"});
        let result =
            bench.probe(json!({"at": "app.py:10", "expect": "(lazy := 1)", "env": env})).await;
        assert_eq!([&result["output"], &result["verdict"]], ["[1, 2] [3]\n", "passed"]);
        assert_eq!(column(&result, "angry"), ["<Angry: repr raised SystemExit>"]);
        assert_has(column(&result, "huge")[0], "xxx");
        assert_eq!(column(&result, "odd"), ["?"]);
    }
}

#[tokio::test]
async fn the_last_of_many_hits_have_the_values_of_their_moment() {
    let program = "\
seen, state, table = [0], {'n': [0]}, [[n] for n in range(99)]
for n in range(100_000):
    seen[0] = state['n'][0] = n
    last = n
seen.clear()
";
    for bench in benches(&[("app.py", program)]).await {
        let result = bench.probe(json!({"at": "app.py:4", "expect": "n % 50_000 != 49_999"})).await;
        assert_has(&result["summary"], "false at 2 of 100000 hits, first at hit 50000");
        assert_eq!(local(&result["counter_example"], "seen"), "[49999]");
        assert!(column(&result, "seen").ends_with(&["[99998]", "[99999]"]), "{result}");
        assert!(column(&result, "state").ends_with(&["{'n': [99998]}", "{'n': [99999]}"]));
        assert_eq!(column(&result, "table").last(), Some(&"-"));
        assert_has(&result["notes"], "`table`: too slow to record after hit 3021");
    }
}

#[tokio::test]
async fn every_thread_is_watched_and_none_loses_an_update() {
    let program = "\
import sys, threading
sys.setswitchinterval(1e-4)

def main():
    count, lock = 0, threading.Lock()
    def work(fails):
        nonlocal count
        for _ in range(2000):
            with lock:
                count += 1
        assert not fails, 'worker broke'
    threads = [threading.Thread(target=work, args=[n == 3], name=f'w{n}') for n in range(4)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    print('count', count)

main()
";
    for bench in benches(&[("app.py", program)]).await {
        let result = bench.probe(json!({"at": "app.py:10", "expressions": ["count"]})).await;
        assert_eq!(result["hits"], 8000);
        assert_has(&result["output"], "count 8000");
        assert_eq!(result["stop"]["thread"]["name"], "w3", "{result}");
        let traced = bench.trace("main.work").await;
        assert_eq!([&traced["calls"], &traced["tree"][3]["depth"]], [4, 0]);
        assert_has(&traced["summary"], "raised AssertionError: worker broke");
    }
}

#[tokio::test]
async fn methods_generators_and_coroutines_are_each_one_call() {
    let program = "\
import asyncio, contextlib

class Stack:
    def push(self, item):
        self.items = []
        self.items.append(item)

class Other:
    def push(self, item):
        pass

def squares(limit):
    with contextlib.nullcontext():
        for n in range(limit):
            yield n * n

async def fetch(key):
    await asyncio.sleep(0)
    await asyncio.sleep(0.001)
    return {'a': 1}[key]

async def stream():
    yield await fetch('a')

async def main():
    await asyncio.gather(fetch('a'), fetch('b'), return_exceptions=True)
    return [item async for item in stream()]

Other().push(0), Stack().push(5)
list(squares(3)), next(squares(9))
thrown = squares(2)
next(thrown)
with contextlib.suppress(OSError):
    thrown.throw(OSError('in'))
asyncio.run(main())
";
    for bench in benches(&[("app.py", program)]).await {
        let ends = |result: &Value| -> Vec<String> {
            let end = |call: &Value| {
                assert_eq!(call["depth"], 0, "{result}");
                call.get("raised").unwrap_or(&call["returned"]).as_str().unwrap_or("-").to_owned()
            };
            result["tree"].as_array().unwrap().iter().map(end).collect()
        };
        let method = bench.trace("app.Stack.push").await;
        assert_eq!(
            (&method["calls"], &method["tree"][0]["function"]),
            (&json!(1), &json!("Stack.push"))
        );
        assert_eq!(method["lines"][1]["changes"], json!({"self.items": "[5]"}));

        let generator = bench.trace("squares").await;
        assert_eq!(ends(&generator), ["yielded 0, 1, 4", "yielded 0", "OSError: in"]);
        assert_eq!(generator["lines"][2]["changes"], json!({"(yielded)": "0"}));
        assert_eq!(bench.probe(json!({"at": "squares"})).await["hits"], 3);

        let coroutine = bench.trace("fetch").await;
        assert_eq!(ends(&coroutine), ["1", "KeyError: 'b'", "1"]);
        assert_eq!(
            (&coroutine["call"], coroutine["lines"].as_array().unwrap().len()),
            (&json!(2), 3)
        );
        assert_eq!(ends(&bench.trace("stream").await), ["yielded 1"]);
    }
}

#[tokio::test]
async fn a_late_failure_and_a_runaway_recursion_are_explained() {
    let program = "\
def share(n):
    rest = 5000 - n
    return 1 / rest

def down(n):
    return down(n + 1)

try:
    [share(n) for n in range(9000)]
except ZeroDivisionError:
    down(0)
";
    for bench in benches(&[("app.py", program)]).await {
        let late = bench.trace("share").await;
        assert_eq!([&late["calls"], &late["call"]], [5001, 5001]);
        assert_eq!(late["lines"][0]["changes"], json!({"rest": "0"}));

        let deep = bench.trace("down").await;
        assert_has(&deep["tree"][0]["raised"], "RecursionError");
        assert!(!deep["output"].to_string().contains("casebook_"), "{deep}");
        let probed = bench.probe(json!({"at": "app.py:6", "expect": "n >= 0"})).await;
        assert_eq!(probed["verdict"], "unchecked", "{probed}");
    }
}

#[tokio::test]
async fn forks_and_abrupt_ends_are_told_as_they_are() {
    let program = "\
import os, sys
def step(n):
    return n
if os.fork() == 0:
    step(-1 if sys.argv[1] == 'exit' else 0)
    sys.exit()
os.wait()
for n in range(1500):
    step(n)
os._exit(4) if sys.argv[1] == 'exit' else os.kill(os.getpid(), 9)
";
    for bench in benches(&[("app.py", program)]).await {
        let ask = |how| json!({"at": "app.py:3", "expect": "n >= 0", "args": [how]});
        let exited = bench.probe(ask("exit")).await;
        assert_eq!([&exited["hits"], &exited["exit_code"]], [1501, 4]);
        assert_has(&exited["summary"], "false at 1 of 1501 hits, first at hit 1");
        assert!(exited["output"].as_str().unwrap_or_default().is_empty(), "{exited}");

        let killed = bench.probe(ask("kill")).await;
        assert_eq!(killed["verdict"], "unchecked");
        assert!(killed["hits"].as_u64() >= Some(1000));
        assert_has(&killed, "its last steps are not known");
    }
}

#[tokio::test]
async fn a_program_that_never_ends_gives_what_was_gathered_and_a_look() {
    let program = "\
import os, sys, threading

def spin(n=0):
    while True:
        n += 1

def read():
    source, _ = os.pipe()
    os.read(source, 1)

def take(first, second, both):
    with first:
        both.wait()
        second.acquire()

def deadlock():
    a, b, both = threading.Lock(), threading.Lock(), threading.Barrier(2)
    for locks in (a, b), (b, a):
        threading.Thread(target=take, args=[*locks, both]).start()

globals()[sys.argv[1]]()
";
    for bench in benches(&[("app.py", program)]).await {
        for (kind, function, threads, code, name) in [
            ("spin", "spin", 1, "", "n"),
            ("read", "read", 1, "os.read(source, 1)", "source"),
            ("deadlock", "take", 2, "second.acquire()", "first"),
        ] {
            let ask = bench.aim(json!({"function": function, "args": [kind], "wait_ms": 1500}));
            let result = bench.server.call("trace", ask).await;
            let group = &result["look"]["groups"][0];
            assert_eq!([&group["count"], &result["calls"]], [threads, threads], "{result}");
            assert_eq!(group["stack"][0]["function"], function);
            assert_has(&group["code"], code);
            assert!(!local(group, name).is_empty());
            assert_eq!(result["tree"][0]["unfinished"], true);
            assert!(result["lines"].as_array().unwrap().len() > 1, "{result}");
        }
    }
}

#[tokio::test]
async fn a_failing_test_is_probed_and_explained() {
    let test = "\
import unittest
from sums import add

class Sums(unittest.TestCase):
    def test_add(self):
        total = add(2, 2)
        self.assertEqual(total, 4)
";
    let files = [("test_sums.py", test), ("sums.py", "def add(a, b):\n    return a - b\n")];
    for bench in benches(&files).await {
        let failed = bench.probe(json!({"test": "test_sums.py"})).await;
        assert_eq!(failed["verdict"], "failed");
        assert_eq!(place(&failed["stop"]), "test_sums.py:7");
        assert_eq!(local(&failed["stop"], "total"), "0");
        let probed = bench.probe(json!({"test": "test_sums.py::test_add", "at": "add"})).await;
        assert_eq!(column(&probed, "a"), ["2"]);

        bench.project.write("sums.py", "def add(a, b):\n    return sum([a, b])\n");
        let stale = bench.server.call("recall", json!({"id": "e1"})).await;
        assert_eq!(stale["changed_files"], json!(["sums.py"]));
        assert_eq!(bench.probe(json!({"test": "test_sums.py"})).await["verdict"], "passed");
    }
}

#[tokio::test]
async fn no_debugger_is_needed() {
    let project = Project::without_tools(&[("app.py", "n = 1\nprint(n)\n")])
        .with_env("CASEBOOK_AUTO_INSTALL", "0")
        .with_env("PYTHONDONTWRITEBYTECODE", "1");
    let result = project.cli_json(&["probe", "app.py", "--at", "app.py:2"]).await;
    assert_eq!(column(&result, "n"), ["1"]);
    let files = crate::support::walk(&project.home);
    for module in ["casebook_hook", "sitecustomize"] {
        let cached = format!("__pycache__/{module}.");
        assert!(files.iter().any(|file| file.to_string_lossy().contains(&cached)), "{module}");
    }
}
