//! A watched program does what an unwatched one does, and what is said of it is true.

use serde_json::{Value, json};

use super::runners::{with_libraries, with_pytest};
use crate::fast_path::pythons;
use crate::support::{Project, Server, assert_has, local, place};

/// The values of a probe's first hit.
async fn first_hit(server: &Server, ask: Value) -> Value {
    let probed = server.call("probe", ask).await;
    assert_eq!(probed["exit_code"], 0, "{probed}");
    probed["rows"][0]["values"].clone()
}

#[tokio::test]
async fn showing_a_value_runs_none_of_its_code() {
    let source = "\
import datetime, decimal, enum, pathlib
ran = []
def spy(name): return lambda *_: ran.append(name) or 'spied'
hooks = {name: spy(name) for name in '__repr__ __str__ __iter__ __len__ __getattr__ __getitem__'.split()}
Plain, Text, Rows = (type(n, (b,), hooks) for n, b in [('Plain', object), ('Text', str), ('Rows', list)])
Lazy = type('Lazy', (), {'__class__': property(spy('class')), '__dict__': property(spy('dict'))})
Oops = type('Oops', (Exception,), {'__str__': spy('message')})
Colour = enum.Enum('Colour', 'RED')
def work():
    plain, text, rows, lazy = Plain(), Text('a'), Rows([1]), Lazy()
    rows.size = 2; plain.known = [datetime.date(2020, 1, 2), decimal.Decimal(1), pathlib.PurePosixPath('a'), Colour.RED]
    raise Oops(plain)
try:
    work()
except Oops:
    print(ran)
";
    let project = Project::new(&[("app.py", source)]);
    let server = project.serve().await;
    for python in pythons() {
        let ask = json!({"program": "app.py", "runtime": python, "function": "work"});
        assert_eq!(server.call("trace", ask).await["output"], "[]\n", "{python:?}");
        let ask = json!({"program": "app.py", "runtime": python, "breakpoints": ["app.py:12"], "exceptions": "all"});
        let stop = server.call("debug", ask).await;
        let shown = ["text", "rows", "lazy"].map(|name| local(&stop, name));
        assert_eq!(shown, ["Text('a')", "Rows([1], size=2)", "<Lazy>"]);
        assert_has(local(&stop, "plain"), "Plain(known=[datetime.date(2020, 1, 2), Decimal('1'), ");
        assert_eq!(server.value("plain.known[2:]").await, "[PurePosixPath('a'), <Colour.RED: 1>]");
        server.call("inspect", json!({"expressions": ["lazy", "plain", "rows"]})).await;
        assert_eq!(server.step("continue").await["exception"]["type"], "Oops");
        assert_eq!(server.step("continue").await["output"], "[]\n", "{python:?}");
    }
    let ask = json!({"program": "app.py", "at": "app.py:12", "expressions": ["repr(plain)"]});
    assert_has(first_hit(&server, ask).await, "'spied'");
    let asked = Project::new(&[("app.py", source), (".casebook/config.toml", "run_repr = true")]);
    let ask = json!({"program": "app.py", "at": "app.py:12", "expressions": ["plain"]});
    assert_has(first_hit(&asked.serve().await, ask).await, "spied");
}

#[tokio::test]
async fn queries_rows_and_tables_have_safe_forms() {
    let source = "\
import django, numpy, pandas, sqlalchemy as sa
from django.conf import settings
from sqlalchemy import orm
settings.configure(DATABASES={'default': {'ENGINE': 'django.db.backends.sqlite3', 'NAME': ':memory:'}}, DEBUG=True)
django.setup()
from django.db import connection, models
class Pet(models.Model):
    legs = models.IntegerField()
    class Meta: app_label = 'zoo'
class Toy(orm.declarative_base()):
    __tablename__ = 'toy'
    id = sa.Column(sa.Integer, primary_key=True)
def work():
    pets, pet, toy, query = Pet.objects.all(), Pet(legs=4), Toy(id=3), sa.select(Toy)
    grid, table = numpy.array([[1, numpy.nan], [3, 4]]), pandas.DataFrame({'n': [2, 7], 'o': [None, 1.5]})
    return
work()
assert not connection.queries
";
    let project = Project::new(&[("app.py", source)]);
    let ask = with_libraries(json!({"program": "app.py", "at": "app.py:16"}));
    let values = first_hit(&project.serve().await, ask).await;
    for form in [
        "<QuerySet of Pet: not evaluated>",
        "Pet(id=None, legs=4)",
        "Toy(id=3)",
        "<Select: not evaluated>",
        "ndarray(shape=(2, 2), float64, 1 null, 1.0 to 4.0, [1.0, nan, 3.0, …])",
        "DataFrame(shape=(2, 2); 'n': int64, 2 to 7, [2, 7]; 'o': float64, 1 null, ",
    ] {
        assert_has(&values, form);
    }
}

#[tokio::test]
async fn an_object_that_was_looked_at_dies_when_it_would_have() {
    let source = "\
import weakref
class Thing: pass
def work():
    thing = Thing()
    alive, show = weakref.ref(thing), lambda kept=thing: kept
    del thing, show
    print(alive() is None and 'alive' in locals())
work()
";
    let project = Project::new(&[("app.py", source)]);
    let server = project.serve().await;
    for python in pythons().iter().chain([&"python3".into()]) {
        let ask = json!({"program": "app.py", "runtime": python, "at": "app.py:6"});
        assert_eq!(server.call("probe", ask).await["output"], "True\n", "{python:?}");
        let ask = json!({"program": "app.py", "runtime": python, "breakpoints": ["app.py:6"]});
        assert_eq!(local(&server.call("debug", ask).await, "thing"), "<Thing>");
        assert_eq!(server.step("continue").await["output"], "True\n", "{python:?}");
    }
}

#[tokio::test]
async fn a_descriptor_that_the_program_reuses_is_not_written_to() {
    let source = "\
import os, socket
os.closerange(3, 64)
pairs = [socket.socketpair() for _ in range(8)]
def work(n): return n
work(1)
for end in [end for pair in pairs for end in pair]:
    try: print(end.recv(99, socket.MSG_DONTWAIT))
    except BlockingIOError: pass
print('clean')
";
    let project = Project::new(&[("app.py", source)]);
    let server = project.serve().await;
    let probed = server.call("probe", json!({"program": "app.py", "at": "work"})).await;
    assert_eq!([&probed["output"], &probed["hits"]], [&json!("clean\n"), &json!(1)]);
    let ask = json!({"program": "app.py", "breakpoints": ["work"]});
    assert_eq!(place(&server.call("debug", ask).await), "app.py:4");
    assert_eq!(server.step("continue").await["output"], "clean\n");

    project.write("app.py", source.replace("os.closerange(3, 64)", "os.close(3)"));
    let end = server.call("debug", json!({"program": "app.py", "breakpoints": ["work"]})).await;
    assert_eq!(end["output"], "clean\n", "{end}");
    assert_has(&end["breakpoints"][0]["never_hit"], "unwatched");
}

#[tokio::test]
async fn greenlets_are_side_by_side_and_can_be_stopped() {
    let source = "\
from gevent import monkey; monkey.patch_all()
import gevent, time
def nap(n):
    time.sleep(0.05 * n)
    return n
print([job.value for job in gevent.joinall([gevent.spawn(nap, n) for n in (2, 1)])])
";
    let project = Project::new(&[("app.py", source)]);
    let server = project.serve().await;
    let ask = with_libraries(json!({"program": "app.py", "function": "nap"}));
    let tree = server.call("trace", ask).await["tree"].take();
    assert_eq!([&tree[1]["returned"], &tree[1]["depth"]], [&json!("1"), &tree[0]["depth"]]);
    let ask = json!({"program": "app.py", "breakpoints": ["app.py:5"], "env": {"GEVENT_SUPPORT": "True"}});
    assert_eq!(local(&server.call("debug", with_libraries(ask)).await, "n"), "1");
    assert_eq!(local(&server.step("continue").await, "n"), "2");
    assert_eq!(server.step("continue").await["output"], "[1, 2]\n");
}

#[tokio::test]
async fn never_called_is_said_only_when_it_is_known() {
    let source = "\
import dataclasses, json
from math import sqrt
from textwrap import dedent
@dataclasses.dataclass
class Point:
    x: int
class Base:
    def area(self): return 1
class Square(Base): pass
def spare(): pass
Point(sqrt(json.loads(dedent('4')))), Square().area()
";
    let project = Project::new(&[("app.py", source)]);
    let server = project.serve().await;
    let ask = |function| json!({"program": "app.py", "function": function});
    for (function, told) in [
        ("spare", "spare was never called"),
        ("json.loads", "json.loads was called once"),
        ("Point.__init__", "is generated code"),
        ("sqrt", "is native code"),
        ("dedent", "ran in a library"),
        ("JSONDecoder.decode", "ran in a library"),
        ("json.decoder.JSONDecoder.decode", "was called once"),
        ("Square.area", "another name for `Base.area`"),
        ("Point", "is a class"),
    ] {
        assert_has(&server.call("trace", ask(function)).await["summary"], told);
    }
    assert_has(server.error("trace", ask("sprae")).await, "the nearest names are spare");
    let end = server.call("debug", json!({"program": "app.py", "breakpoints": ["sprae"]})).await;
    assert_has(&end["breakpoints"][0]["never_hit"], "the nearest names are spare");
    let probe = json!({"program": "app.py", "at": "Bsae.area"});
    assert_has(server.error("probe", probe).await, "the nearest names are Base");
}

#[tokio::test]
async fn an_installed_copy_and_a_link_are_told_from_a_line_that_never_ran() {
    let code = "def half(n):\n    return n // 2\n";
    let files = [
        ("src/shop/core.py", code),
        ("env/site-packages/shop/core.py", code),
        ("app.py", "from shop.core import half\nhalf(8)\n"),
    ];
    let project = Project::new(&files);
    std::os::unix::fs::symlink("src", project.root.join("link")).unwrap();
    let server = project.serve().await;
    let ask = |path| json!({"program": "app.py", "at": "src/shop/core.py:2", "env": {"PYTHONPATH": path}});
    assert_has(&server.call("probe", ask("env/site-packages")).await["summary"], "installed copy");
    assert_eq!(server.call("probe", ask("link")).await["hits"], 1);
}

#[tokio::test]
async fn the_debugger_says_when_it_has_lost_its_tracing() {
    let source = "import sys\ndef work(): return 1\nif sys.argv[1:]: sys.settrace(None)\nif sys.argv[1:]: work()\n";
    let project = Project::new(&[("app.py", source)]);
    let server = project.serve().await;
    for (args, why) in [(json!([]), "no function of that name"), (json!(["off"]), "unwatched")] {
        let ask = json!({"program": "app.py", "args": args, "runtime": pythons()[0], "breakpoints": ["work"]});
        assert_has(&server.call("debug", ask).await["breakpoints"][0]["never_hit"], why);
    }
}

#[tokio::test]
async fn evidence_depends_on_data_settings_children_and_the_set_of_tests() {
    let test = "\
import subprocess
def test_rows():
    assert open('data/rows.csv').read() and not subprocess.call(['sh', 'tool.sh'])
    open('own.txt', 'w').write('x')
";
    let files = [
        ("tests/test_rows.py", test),
        ("data/rows.csv", "1"),
        ("tool.sh", "true"),
        ("pytest.ini", "[pytest]"),
    ];
    let project = Project::new(&files);
    let server = project.serve().await;
    for (tool, file, changed) in [
        ("probe", "data/rows.csv", "data/rows.csv"),
        ("debug", "tool.sh", "tool.sh"),
        ("probe", "pytest.ini", "pytest.ini"),
        ("probe", "tests/test_more.py", "tests"),
        ("probe", "conftest.py", "tests"),
    ] {
        let id = server.call(tool, with_pytest(json!({"test": "tests"}))).await["evidence"].take();
        for unread in ["README.md", "own.txt", "other.py"] {
            project.write(unread, file);
        }
        assert_eq!(server.call("recall", json!({"id": id})).await["verdict"], "passed");
        project.write(file, "# new\n");
        assert_eq!(
            server.call("recall", json!({"id": id})).await["changed_files"],
            json!([changed])
        );
    }
}

#[tokio::test]
async fn a_crash_names_its_cause_and_a_recursion_its_start() {
    let chained =
        "try:\n    {}['port']\nexcept KeyError as error:\n    raise ValueError('bad') from error\n";
    let deep = "def ping(n): return pong(n)\ndef pong(n): return ping(n)\ndef main(): __import__('sys').setrecursionlimit(3000), ping(0)\nmain()\n";
    let project = Project::new(&[("chained.py", chained), ("deep.py", deep)]);
    let server = project.serve().await;
    for tool in ["debug", "probe"] {
        let told = server.text(tool, json!({"command": "python3 chained.py"})).await;
        assert_has(told, "caused by KeyError: 'port'");
    }
    for arguments in [&["debug", "deep.py", "--once"][..], &["probe", "deep.py", "--at", "main"]] {
        let told = project.cli(arguments).await.stdout;
        assert_has(&told, "those 2 again, in turn");
        assert_has(&told, "deep.py:3 in main");
        assert_eq!(told.matches("deep.py:4 in <module>").count(), 1, "{told}");
    }
}

#[tokio::test]
async fn a_hang_shows_the_await_that_each_task_is_at() {
    let source = "\
import asyncio
async def worker(jobs):
    await jobs.get()
async def main():
    await asyncio.create_task(worker(asyncio.Queue()), name='worker')
asyncio.run(main())
";
    let project = Project::new(&[("app.py", source)]);
    let server = project.serve().await;
    for tool in ["debug", "probe"] {
        let late = server.call(tool, json!({"program": "app.py", "timeout_ms": 3000})).await;
        let groups = late["look"]["groups"].as_array().unwrap();
        let task = groups.iter().find(|group| group["threads"][0] == "task worker");
        assert_eq!(task.unwrap()["code"], "await jobs.get()", "{late}");
        assert_eq!(groups.len(), 3, "{late}");
    }
    server.call("debug", json!({"program": "app.py", "wait_ms": 3000})).await;
    server.step("pause").await;
    assert_has(
        server.value("asyncio.all_tasks()").await,
        "<Task 'worker' pending in worker at line 3>",
    );
}

#[tokio::test]
async fn all_exceptions_start_at_the_test() {
    let test = "try: int('x')\nexcept ValueError: pass\ndef test_it():\n    try: {}[1]\n    except KeyError: pass\n";
    let project = Project::new(&[("test_it.py", test)]);
    let ask = with_pytest(json!({"test": "test_it.py", "exceptions": "all"}));
    assert_eq!(place(&project.serve().await.call("debug", ask).await), "test_it.py:4");
}

#[tokio::test]
async fn a_generator_that_never_runs_is_no_call() {
    let source = "def count(n):\n    yield n\ncount(1).close()\nlist(count(2))\n";
    let project = Project::new(&[("app.py", source)]);
    let server = project.serve().await;
    for python in pythons() {
        let ask = json!({"program": "app.py", "runtime": python, "function": "count"});
        assert_eq!(server.call("trace", ask).await["calls"], 1, "{python:?}");
        let ask =
            json!({"program": "app.py", "runtime": python, "at": "count", "expect": "n == 2"});
        assert_eq!(server.call("probe", ask).await["verdict"], "passed", "{python:?}");
    }
}

#[tokio::test]
async fn an_exception_that_was_stopped_at_is_shown_once_and_not_kept() {
    let source = "\
import weakref
class Oops(Exception): pass
def fail():
    raise Oops()
def work():
    try:
        fail()
    except Oops as error:
        return weakref.ref(error)
print([work()() is None for _ in range(3)])
";
    let project = Project::new(&[("app.py", source)]);
    let server = project.serve().await;
    for python in pythons() {
        let ask = json!({"program": "app.py", "runtime": python, "exceptions": "all"});
        let mut stop = server.call("debug", ask).await;
        for _ in 0..3 {
            assert_eq!(place(&stop), "app.py:4", "{python:?}");
            stop = server.step("continue").await;
        }
        assert_eq!(stop["output"], "[True, True, True]\n", "{python:?}");
    }
}

#[tokio::test]
async fn a_test_case_is_shown_by_its_class_and_method() {
    let source = "\
import unittest
class CartTest(unittest.TestCase):
    def test_total(self):
        self.total = 3
        self.assertEqual(self.total, 4)
";
    let project = Project::new(&[("test_cart.py", source)]);
    let server = project.serve().await;
    let stop = server.call("debug", json!({"test": "test_cart.py", "runner": "unittest"})).await;
    assert_eq!(local(&stop, "self"), "<CartTest test_total>");
    assert_eq!(server.value("self.total").await, "3");
}
