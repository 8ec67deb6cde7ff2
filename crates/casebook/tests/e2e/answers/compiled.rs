//! False answers that lldb and Delve invite.

use std::os::unix::fs::symlink;
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use crate::support::{Project, Server, assert_has, local, place};

const GO_MOD: (&str, &str) = ("go.mod", "module shop\ngo 1.19\n");

const STATEMENTS_RS: &str = "\
fn take(rows: &mut Vec<i32>) -> i32 { rows.pop().unwrap() }
fn main() {
    let mut rows: Vec<i32> = (1..5).map(|n| n * 2).collect();
    let mut total = i32::max(
        take(&mut rows),
        take(&mut rows),
    );
    for row in &rows {
        total += match row { 0 => 5, 1 => 7, 2 => 1, 3 => 9, _ => 2 };
    }
    while total > 9 {
        total -= 1;
    }
}
";

const STATEMENTS_CPP: &str = "\
#include <algorithm>
#include <vector>
int take(std::vector<int> &rows) { int row = rows.back(); rows.pop_back(); return row; }
int main() {
    std::vector<int> rows = {2, 4, 6, 8};
    int most = std::count_if(rows.begin(), rows.end(), [](int row) { return row > 1; });
    int total = std::max(
        take(rows),
        take(rows));
    for (int i = 0; i < 2; i++) {
        total += most;
    }
    while (total > 14) {
        total--;
    }
}
";

const STATEMENTS_GO: &str = "\
package main
import \"sort\"
var rows = []string{\"d\", \"c\", \"b\", \"a\"}
func take() int { rows = rows[1:]; return 4 }
func add(a, b int) int { return a + b }
func main() {
\tsort.Slice(rows, func(i, j int) bool { return rows[i] < rows[j] })
\ttotal := add(
\t\ttake(),
\t\ttake(),
\t)
\tfor _, row := range rows {
\t\ttotal += len(row)
\t}
\tfor i := 0; i < 2; i++ {
\t\ttotal--
\t}
}
";

const NAMES_RS: &str = "\
trait Shape { fn area(&self) -> i32; }
struct Square(i32);
impl Shape for Square { fn area(&self) -> i32 { self.0 * self.0 } }
impl Shape for i32 { fn area(&self) -> i32 { *self } }
struct Pile<T>(Vec<T>);
impl<T> Pile<T> { fn put(&mut self, item: T) { self.0.push(item) } }
fn least<T: PartialOrd>(a: T, b: T) -> T {
    if a < b { a } else { b }
}
fn unused_here(n: i32) -> i32 { n }
fn main() {
    let mut pile = Pile(Vec::new());
    pile.put(least(Square(2).area(), 3.area()));
    if least(0.5, 1.5) > 1.0 { unused_here(1); }
}
";

const SHADOWS_RS: &str = "\
fn size(n: i32) -> i32 {
    let n = n.abs();
    n
}
fn main() {
    let mut n = size(-4);
    if n > 0 {
        let n = n * 10;
        size(n);
    }
    n += 1;
    next(n);
}
fn next(n: i32) -> i32 {
    let n = n * 2;
    n + 1
}
";

const RESULTS_GO: &str = "\
package main
func split(sum int) (half int, err error) {
\thalf = sum / 2
\tshow := func(extra int) {
\t\tprintln(sum + extra)
\t}
\tshow(1)
\treturn
}
type A struct{}
type B struct{}
func (A) run(n int) {}
func (*B) run(n int) {}
func main() { split(8); split(6); A{}.run(1); new(B).run(2) }
";

/// The hits of each line, under an expectation that must hold.
async fn hits(server: &Server, file: &str, lines: &[u32], expect: &str) -> Vec<Value> {
    let at: Vec<_> = lines.iter().map(|line| format!("{file}:{line}")).collect();
    let probed = server.call("probe", json!({"program": file, "at": at, "expect": expect})).await;
    assert_eq!(probed["verdict"], "passed", "{probed}");
    (0..lines.len()).map(|index| probed["places"][index]["hits"].clone()).collect()
}

async fn trace(project: &Project, program: &str, function: &str) -> String {
    let ran = project.cli(&["trace", program, "-f", function]).await;
    ran.stdout + &ran.stderr
}

#[tokio::test]
async fn a_hit_is_one_start_of_a_statement() {
    for (file, source, lines, unspent) in [
        ("main.rs", STATEMENTS_RS, [3, 4, 8, 11], "rows.len() == 4"),
        ("main.cpp", STATEMENTS_CPP, [6, 7, 10, 13], "rows.size() == 4"),
        ("main.go", STATEMENTS_GO, [7, 8, 12, 15], "len(rows) == 4"),
    ] {
        let project = Project::new(&[(file, source), GO_MOD]);
        let server = project.serve().await;
        assert_eq!(hits(&server, file, &lines, "1 == 1").await, [1, 1, 3, 3], "{file}");
        assert_eq!(hits(&server, file, &lines[1..2], unspent).await, [1], "{file}");
        let first = format!("{file}:{}", lines[0]);
        server.call("debug", json!({"program": file, "breakpoints": [first]})).await;
        for line in &lines[1..3] {
            assert_eq!(place(&server.step("over").await), format!("{file}:{line}"));
        }
    }
}

#[tokio::test]
async fn a_function_of_one_line_has_its_arguments() {
    let source = "int triple(int n) { int k = n * 3; return k; }\n\
                  int main() {\n  int a = triple(5);\n  return triple(a) != 45;\n}\n";
    let project = Project::new(&[("a.cpp", source)]);
    let server = project.serve().await;
    assert_has(trace(&project, "a.cpp", "triple").await, "triple(n=15) → 45");
    assert_eq!(hits(&server, "a.cpp", &[1], "n == 5 || n == 15").await, [2]);
    server.call("debug", json!({"program": "a.cpp", "breakpoints": ["a.cpp:3"]})).await;
    assert_eq!(local(&server.step("into").await, "n"), "5");
    for argument in ["expect", "if"] {
        let ask = json!({"program": "a.cpp", "at": "a.cpp:3", argument: "a == 15"});
        let probed = server.call("probe", ask).await;
        assert_eq!(probed["verdict"], "unchecked");
        assert_has(&probed["summary"], "`a` has no value here");
    }
}

#[tokio::test]
async fn a_function_that_starts_with_a_loop_is_not_called_by_each_round() {
    let rust = "fn down(mut n: u32) -> u32 {\n while n > 0 {\n n -= 1;\n }\n n\n}\n\
                fn main() { down(3); down(2); }\n";
    let c = "int down(int n) {\n do {\n n--;\n } while (n > 0);\n return n;\n}\n\
             int main(void) { return down(3) + down(2); }\n";
    let go = "package main\nfunc down(n int) {\n for n > 0 {\n n--\n }\n}\n\
              func main() { down(3); down(2) }\n";
    for (file, source) in [("main.rs", rust), ("main.c", c), ("main.go", go)] {
        let project = Project::new(&[(file, source)]);
        let traced = trace(&project, file, "down").await;
        assert_has(&traced, "down was called 2 times");
        assert_has(&traced, "⇒ n = 2");
        assert!(!traced.contains("did not end") && !traced.contains("{\n  2  while"), "{traced}");
    }
}

#[tokio::test]
async fn go_shows_no_result_or_capture_before_it_is_set() {
    let project = Project::new(&[("main.go", RESULTS_GO), GO_MOD]);
    let server = project.serve().await;
    assert_has(trace(&project, ".", "split").await, "main.split(sum=6) → (3, error nil)");
    assert_has(trace(&project, ".", "split.func1").await, "main.split.func1(extra=1) returned");
    let ask = json!({"program": ".", "at": "split", "expect": "half == 0"});
    assert_eq!(server.call("probe", ask).await["verdict"], "unchecked");
}

#[tokio::test]
async fn a_shadowed_variable_does_not_come_back() {
    let project = Project::new(&[("main.rs", SHADOWS_RS)]);
    let server = project.serve().await;
    let ask = json!({"program": "main.rs", "at": "main.rs:3", "expect": "n >= 0"});
    assert_eq!(server.call("probe", ask).await["verdict"], "unchecked");
    assert_has(trace(&project, "main.rs", "next").await, "⇒ n = 10\n  16  n + 1\n");
    let traced = trace(&project, "main.rs", "main").await;
    assert_has(&traced, "⇒ n = 40");
    assert_has(&traced, "size(n);\n  11  n += 1;  ⇒ n = 5");
}

#[tokio::test]
async fn rust_functions_go_by_the_names_that_people_write() {
    let project = Project::new(&[("main.rs", NAMES_RS)]);
    let server = project.serve().await;
    for (name, call) in [
        ("least", "#2 main::least(a=0.5, b=1.5) → 0.5"),
        ("Shape::area", "#2 i32::area(self=3) → 3"),
        ("Square.area", "called once"),
        ("Pile::put", "item=3"),
        ("Vec::push", "value=3"),
    ] {
        assert_has(trace(&project, "main.rs", name).await, call);
    }
    let names = ["unused_here", "Pile::area", "main"];
    let stop = server.call("debug", json!({"program": "main.rs", "breakpoints": names})).await;
    assert_eq!(place(&stop), "main.rs:12");
    let listed = server.call("breakpoints", json!({})).await;
    let is_unbound = |index: usize| listed["breakpoints"][index]["problem"].is_string();
    assert_eq!([0, 1, 2].map(is_unbound), [false, true, false], "{listed}");
}

#[tokio::test]
async fn a_go_library_is_traced_when_it_is_named() {
    let project = Project::new(&[("main.go", STATEMENTS_GO), GO_MOD]);
    assert_has(trace(&project, ".", "sort.Slice").await, "#1 sort.Slice(x=");
}

#[tokio::test]
async fn a_go_name_that_libraries_have_too_means_all_of_the_users() {
    let project = Project::new(&[("main.go", RESULTS_GO), GO_MOD]);
    assert_has(trace(&project, ".", "run").await, "run was called 2 times");
    assert_has(trace(&project, ".", "B::run").await, "run was called once");
}

#[tokio::test]
async fn a_source_is_found_through_a_link() {
    let project = Project::new(&[
        ("real/sum.h", "static int sum(int a, int b) {\n  return a + b;\n}\n"),
        ("a.c", "#include \"alias.h\"\nint main(void) { return sum(1, 2) != 3; }\n"),
        ("real/sum.go", "package main\nfunc sum(a, b int) int {\n\treturn a + b\n}\n"),
        ("go/main.go", "package main\nfunc main() { sum(1, 2) }\n"),
        GO_MOD,
    ]);
    symlink("real/sum.h", project.root.join("alias.h")).unwrap();
    symlink("../real/sum.go", project.root.join("go/sum.go")).unwrap();
    let server = project.serve().await;
    for (program, at) in [("a.c", "real/sum.h:2"), ("a.c", "alias.h:2"), ("go", "go/sum.go:3")] {
        let ask = json!({"program": program, "at": at, "expect": "b == 2"});
        assert_eq!(server.call("probe", ask).await["verdict"], "passed", "{at}");
    }
}

#[tokio::test]
async fn a_condition_is_an_honest_test_or_says_why_not() {
    for (file, source, line) in [
        ("main.rs", STATEMENTS_RS, 12),
        ("main.cpp", STATEMENTS_CPP, 14),
        ("main.go", STATEMENTS_GO, 16),
    ] {
        let project = Project::new(&[(file, source), GO_MOD]);
        let server = project.serve().await;
        let at = format!("{file}:{line}");
        for argument in ["if", "expect"] {
            let probed =
                server.call("probe", json!({"program": file, "at": at, argument: "nope > 1"}));
            let probed = probed.await;
            assert_eq!(probed["verdict"], "unchecked", "{file}");
            assert_has(&probed["summary"], &format!("`{argument}` raised"));
        }
        let ask = json!({"program": file, "at": at, "expect": "take"});
        assert_has(server.error("probe", ask).await, "call it");
        let ask = json!({"program": file, "breakpoints": [{"at": at, "if": "total = 5"}]});
        assert_has(server.error("debug", ask).await, "would change the program");
    }
}

#[tokio::test]
async fn a_go_deadlock_shows_where_each_goroutine_waits() {
    let source = "package shop\nimport \"testing\"\nfunc TestWait(t *testing.T) {\n\
                  \ta, b := make(chan int), make(chan int)\n\tgo func() { a <- 1 }()\n\t<-b\n}\n";
    let project = Project::new(&[("wait_test.go", source), GO_MOD]);
    let stop = project.serve().await.call("debug", json!({"test": "TestWait"})).await;
    assert!(place(&stop).starts_with("wait_test.go:"), "{stop}");
    assert_has(&stop["exception"]["message"], "at wait_test.go:5 in shop.TestWait.func1");
    assert_has(&stop["exception"]["message"], "at wait_test.go:6 in shop.TestWait");
}

#[tokio::test]
async fn all_panics_of_a_go_test_start_at_the_test_and_name_their_cause() {
    let source = "package shop\nimport (\"fmt\"; \"os\"; \"testing\")\n\
                  func init() { defer func() { recover() }(); panic(\"early\") }\n\
                  func TestLoad(t *testing.T) {\n\t_, err := os.Open(\"absent\")\n\
                  \tpanic(fmt.Errorf(\"load: %w\", err))\n}\n";
    let project = Project::new(&[("load_test.go", source), GO_MOD]);
    let ask = json!({"test": "TestLoad", "exceptions": "all"});
    let stop = project.serve().await.call("debug", ask).await;
    assert_eq!(place(&stop), "load_test.go:6");
    assert_has(&stop["exception"]["message"], "load: open absent");
    assert_has(&stop["exception"]["message"], "caused by *io/fs.PathError");
}

#[tokio::test]
async fn showing_a_value_runs_none_of_the_programs_code() {
    let rust = "struct Loud(i32);\nimpl std::fmt::Debug for Loud {\n\
                fn fmt(&self, _: &mut std::fmt::Formatter) -> std::fmt::Result { std::process::exit(9) }\n}\n\
                fn main() {\n let loud = Loud(7);\n if loud.0 < 0 { println!(\"{loud:?}\"); }\n}\n";
    let go = "package main\nimport (\"fmt\"; \"os\")\ntype Loud struct{ n int }\n\
              func (Loud) String() string { os.Exit(9); return \"\" }\n\
              func main() {\n loud := Loud{7}\n if loud.n < 0 { fmt.Println(loud) }\n}\n";
    for (file, source) in [("main.rs", rust), ("main.go", go)] {
        let project = Project::new(&[(file, source), GO_MOD]);
        let server = project.serve().await;
        let ask = json!({"program": file, "breakpoints": [format!("{file}:7")]});
        assert_has(local(&server.call("debug", ask).await, "loud"), "7");
        assert_eq!(server.step("continue").await["exit_code"], 0, "{file}");
    }
}

fn build_c(project: &Project) {
    let mut cc = std::process::Command::new("cc");
    cc.args(["-g", "app.c", "-o", "app"]).current_dir(&project.root);
    assert!(cc.status().unwrap().success());
}

#[tokio::test]
async fn debug_says_that_a_binary_is_older_than_its_source() {
    let project = Project::new(&[("app.c", "int main(void) {\n  return 0;\n}\n")]);
    build_c(&project);
    let binary = std::fs::File::open(project.root.join("app")).unwrap();
    binary.set_modified(SystemTime::now() - Duration::from_secs(600)).unwrap();
    let server = project.serve().await;
    for at in ["app.c:2", "main"] {
        let reply = server.text("debug", json!({"program": "app", "breakpoints": [at]})).await;
        assert_eq!(reply.matches("app.c is newer than the binary").count(), 1, "{reply}");
    }
}

#[tokio::test]
async fn attaching_to_a_native_process_always_pauses_it() {
    let source = "#include <unistd.h>\nint main(void) {\n  for (;;) usleep(1000);\n}\n";
    let project = Project::new(&[("app.c", source)]);
    build_c(&project);
    let mut command = tokio::process::Command::new(project.root.join("app"));
    let app = command.kill_on_drop(true).spawn().unwrap();
    let server = project.serve_with(&["--tools", "mcp-debugger"]).await;
    let call = async |tool: &str, arguments: Value| -> Value {
        serde_json::from_str(&server.text(tool, arguments).await).unwrap()
    };
    for attempt in 0..15 {
        let session = call("create_debug_session", json!({"language": "cpp"})).await;
        let session = &session["sessionId"];
        let ask = json!({"sessionId": session, "processId": app.id(), "verifyTimeout": 30_000});
        let attached = call("attach_to_process", ask).await;
        assert_eq!(attached["state"], "paused", "attempt {attempt}: {attached}");
        call("detach_from_process", json!({"sessionId": session})).await;
    }
}

const LOOPS_GO: &str = "\
package main
func main() {
\tn, ch, idle := 0, make(chan int, 9), make(chan int)
\tfor {
\t\tn++
\t\tif n == 2 { continue }
\t\tif n > 3 { break }
\t}
\tfor i := 0; ; i++ {
\t\tch <- i
\t\tif i > 4 { break }
\t}
\tfor true {
\t\tswitch {
\t\tcase n > 5:
\t\t\tgoto drain
\t\t}
\t\tn++
\t}
drain:
\tfor {
\t\tselect {
\t\tcase v := <-ch:
\t\t\tif v == 1 { break drain }
\t\tdefault:
\t\t}
\t}
rest:
\tfor {
\t\tselect {
\t\tcase <-idle:
\t\tcase v := <-ch:
\t\t\tif v == 5 { break rest }
\t\t}
\t}
down:
\tfor n > 4 {
\t\tn--
\t\tcontinue down
\t}
\tfor range []int{1, 2} {
\t\tbreak
\t}
\tfor {
\t\tfor n%3 != 0 { n++ }
\t\tif n++; n > 9 { break }
\t}
}
";

#[tokio::test]
async fn a_go_loop_is_hit_once_a_round_or_is_unchecked() {
    let project = Project::new(&[("main.go", LOOPS_GO), GO_MOD]);
    let server = project.serve().await;
    let counts = hits(&server, "main.go", &[4, 9, 13, 21, 29, 37, 41], "n >= 0").await;
    assert_eq!(counts, [4, 6, 3, 2, 4, 3, 1]);
    let ask = |at| json!({"program": "main.go", "at": at, "expect": "n < 3"});
    let probed = server.call("probe", ask("main.go:4")).await;
    assert_eq!(probed["summary"], "`n < 3` was false at 1 of 4 hits, first at hit 4");
    let ask = json!({"program": "main.go", "at": "main.go:44", "expect": "n > 0"});
    let probed = server.call("probe", ask).await;
    assert_eq!(probed["verdict"], "unchecked");
    assert_has(&probed["summary"], "hits of main.go:44 may be missed");
}

#[tokio::test]
async fn entering_an_inner_go_loop_is_no_round() {
    let source = "\
package main
func main() {
\tn, rows := 0, []int{1, 2, 3}
\tfor i := 0; i < 2; i++ {
\t\tfor j := 0; j < 2; j++ {
\t\t\tn++
\t\t}
\t\tfor _, row := range rows[i:] {
\t\t\tn += row
\t\t}
\t}
}
";
    let project = Project::new(&[("main.go", source), GO_MOD]);
    assert_eq!(hits(&project.serve().await, "main.go", &[4, 5, 8], "n >= 0").await, [3, 6, 7]);
}

#[tokio::test]
async fn a_c_loop_without_a_test_is_hit_once_a_round_or_is_unchecked() {
    let source = "\
int main(void) {
    int n = 0;
    for (int i = 0; ; i++) {
        if (i > 1) break;
    }
    for (;; n++)
        if (n > 2) break;
    for (;;) {
        if (++n > 4) break;
    }
    for (int i = 0; ; i++) { if (i > 1) break; }
    return 0;
}
";
    let project = Project::new(&[("a.c", source)]);
    let server = project.serve().await;
    assert_eq!(hits(&server, "a.c", &[3, 6, 8], "n >= 0").await, [3, 4, 2]);
    let ask = json!({"program": "a.c", "at": "a.c:11", "expect": "n > 0"});
    let probed = server.call("probe", ask).await;
    assert_eq!(probed["verdict"], "unchecked");
    assert_has(&probed["summary"], "hits of a.c:11 may be missed");
}

#[tokio::test]
async fn a_line_that_a_macro_copies_into_a_function_is_unchecked() {
    let source = "\
macro_rules! bump {
    ($n:ident) => {
        $n += 1;
    };
}
macro_rules! define {
    ($name:ident) => {
        fn $name(n: i32) -> i32 {
            n + 1
        }
    };
}
define!(one);
define!(two);
fn main() {
    let mut n = one(0) + two(0);
    bump!(n);
    bump!(n);
    std::process::exit(n - 4);
}
";
    let project = Project::new(&[("main.rs", source)]);
    let server = project.serve().await;
    let ask = json!({"program": "main.rs", "at": "main.rs:3", "expect": "1 == 1"});
    let probed = server.call("probe", ask).await;
    assert_eq!(probed["verdict"], "unchecked");
    assert_has(&probed["summary"], "only one expansion of a macro");
    assert_eq!(hits(&server, "main.rs", &[9, 19], "n >= 0").await, [2, 1]);
}

#[tokio::test]
async fn a_nested_exception_names_its_causes() {
    let source = "\
#include <exception>
#include <stdexcept>
struct Unreadable : std::runtime_error { using runtime_error::runtime_error; };
void parse() {
    try { throw std::out_of_range(\"no key\"); }
    catch (...) { std::throw_with_nested(Unreadable(\"bad file\")); }
}
int main() {
    try { parse(); }
    catch (...) { std::throw_with_nested(std::runtime_error(\"cannot start\")); }
}
";
    let project = Project::new(&[("a.cpp", source)]);
    let server = project.serve().await;
    let cause = "bad file\ncaused by std::out_of_range: no key";
    let stop = server.call("debug", json!({"program": "a.cpp"})).await;
    assert_eq!(stop["exception"]["type"], "std::runtime_error");
    assert_eq!(
        stop["exception"]["message"],
        format!("cannot start\ncaused by Unreadable: {cause}")
    );
    assert_eq!(server.step("continue").await["exit_code"], 134);
    server.call("debug", json!({"program": "a.cpp", "exceptions": "all"})).await;
    let stop = server.step("continue").await;
    assert_eq!([&stop["exception"]["type"], &stop["exception"]["message"]], ["Unreadable", cause]);
}
