//! The same situations in Ruby.

use serde_json::{Value, json};

use crate::languages::javascript::investigations::outcomes;
use crate::support::{Project, assert_has, local, place};

fn hits(probed: &Value) -> Vec<u64> {
    let places = probed["places"].as_array().unwrap();
    places.iter().map(|place| place["hits"].as_u64().unwrap()).collect()
}

#[tokio::test]
async fn showing_a_value_runs_none_of_the_programs_code() {
    let source = "\
require 'date'; require 'set'; require 'pathname'
$ran = []
module Loud
  %i[inspect to_s == each each_pair size first to_h message].each do |name|
    define_method(name) { |*| $ran << name; 'loud' }
  end
  def method_missing(name, *) = $ran << name
end
class Cart; include Loud; def initialize = @n = 1; end
class List < Array; include Loud; end
class Table < Hash; include Loud; end
class Oops < StandardError; include Loud; end
class Quiet; def inspect = ($ran << :inspect; 'asked'); end
Point = Struct.new(:x) { include Loud }
def look(cart, list, table, point, error, pure, missing)
  cart
end
pure = [Date.new(2020, 1, 2), 1r, Pathname('/a'), 1..3, Set[:a], Time.at(0).utc]
look(Cart.new, List[1], Table[:a, 1], Point.new(2), Oops.new('no'), pure, (Quiet.new.nope rescue $!))
p $ran
";
    let project = Project::new(&[("a.rb", source)]);
    let server = project.serve().await;
    let stop = server.call("debug", json!({"program": "a.rb", "breakpoints": ["a.rb:16"]})).await;
    let shown = ["cart", "list", "table", "point", "error"].map(|name| local(&stop, name));
    assert_eq!(shown, ["#<Cart @n=1>", "[1]", "{a: 1}", "#<Point x=2>", "#<Oops: no>"]);
    assert_has(local(&stop, "pure"), "2020-01-02");
    assert_has(
        local(&stop, "pure"),
        "(1/1), #<Pathname:/a>, 1..3, Set[:a], 1970-01-01 00:00:00 UTC",
    );
    assert_has(local(&stop, "missing"), "for an instance of Quiet");
    assert_eq!(server.value("Quiet.new.inspect").await, "\"asked\"");
    assert_eq!(server.step("continue").await["output"], "[:inspect]\n");
    let traced = server.call("trace", json!({"program": "a.rb", "function": "look"})).await;
    assert_eq!(traced["output"], "[]\n", "{traced}");

    let ask =
        json!({"program": "a.rb", "breakpoints": ["a.rb:16"], "env": {"CASEBOOK_RUN_REPR": "1"}});
    assert_eq!(local(&server.call("debug", ask).await, "cart"), "loud");
}

#[tokio::test]
async fn a_relation_is_not_loaded_and_a_row_shows_its_columns() {
    let source = "\
module ActiveRecord
  class Base; end
  class Relation; def inspect = abort('loaded'); end
end
class User < ActiveRecord::Base; end
def make(type, **fields) = type.new.tap { |one| fields.each { |name, value| one.instance_variable_set(\"@#{name}\", value) } }
users = make(ActiveRecord::Relation, klass: User, loaded: false)
columns = make(Object, values: {'id' => 1, 'name' => 'a'}, attributes: {'name' => make(Object, value_before_type_cast: 'b')})
user = make(User, attributes: columns)
debugger
";
    let project = Project::new(&[("a.rb", source)]);
    let stop = project.serve().await.call("debug", json!({"program": "a.rb"})).await;
    assert_eq!(local(&stop, "users"), "#<ActiveRecord::Relation of User, not loaded>");
    assert_eq!(local(&stop, "user"), "#<User id=1, name=\"b\">");
}

#[tokio::test]
async fn looking_keeps_nothing_alive() {
    let source = "\
class Token; end
def use(token)
  raise 'no'
rescue RuntimeError
  nil
end
20.times { use(Token.new) }
GC.start
p ObjectSpace.each_object(Token).count < 5
";
    let project = Project::new(&[("a.rb", source)]);
    let server = project.serve().await;
    let probed = server.call("probe", json!({"program": "a.rb", "at": "a.rb:3"})).await;
    let traced = server.call("trace", json!({"program": "a.rb", "function": "use"})).await;
    assert_eq!([&probed["output"], &traced["output"]], ["true\n"; 2]);
}

#[tokio::test]
async fn a_reused_descriptor_is_left_alone_and_the_loss_is_told() {
    let source = "\
def f(n) = n
f(1)
(3..64).each { |n| IO.for_fd(n).close rescue nil }
files = (1..12).map { |n| File.open(\"out#{n}\", 'w+') }
f(-1)
sleep 0.2
p files.sum(&:size)
";
    let project = Project::new(&[("a.rb", source)]);
    let server = project.serve().await;
    let probed =
        server.call("probe", json!({"program": "a.rb", "at": "f", "expect": "n > 0"})).await;
    assert_eq!([&probed["verdict"], &probed["output"]], ["unchecked", "0\n"], "{probed}");
    let traced = server.call("trace", json!({"program": "a.rb", "function": "f"})).await;
    assert_eq!(traced["output"], "0\n");
    assert_has(&traced["summary"], "ended abruptly");
}

#[tokio::test]
async fn what_a_test_stubs_is_not_used() {
    let source = "\
require 'json'
def work(n)
  n + 1
end
{ JSON => %i[generate parse], Time => %i[now], Process => %i[pid clock_gettime kill], IO => %i[select pipe],
  File => %i[exist? file? realpath identical? expand_path mtime read binread] }.each do |owner, names|
  names.each { |name| owner.define_singleton_method(name) { |*| abort \"used #{name}\" } }
end
%i[sleep format to_json].each { |name| Kernel.define_method(name) { |*| abort \"used #{name}\" } }
work(1)
puts 'end'
";
    let project = Project::new(&[("a.rb", source)]);
    let server = project.serve().await;
    server.call("debug", json!({"program": "a.rb", "breakpoints": ["a.rb:10"]})).await;
    server.call("breakpoints", json!({"add": [{"at": "a.rb:3"}]})).await;
    assert_eq!(local(&server.step("continue").await, "n"), "1");
    assert_eq!(server.value("n.to_s + 10.chr").await, "\"1\\n\"");
    assert_eq!(server.step("continue").await["output"], "end\n");
    let traced = server.call("trace", json!({"program": "a.rb", "function": "a.rb:work"})).await;
    assert_eq!((&traced["calls"], &traced["output"]), (&json!(1), &json!("end\n")), "{traced}");
}

#[tokio::test]
async fn fibers_are_side_by_side_and_keep_still_at_a_stop() {
    let source = "\
def work(n)
  sleep 0
  n + 1
end
class Scheduler
  def initialize = @ready = []
  def fiber(&body) = Fiber.new(&body).tap(&:resume)
  def kernel_sleep(*) = (@ready << Fiber.current; Fiber.yield)
  def block(*) = Fiber.yield
  def unblock(_, fiber) = @ready << fiber
  def io_wait(*) = kernel_sleep
  def close = (@ready.shift.resume until @ready.empty?)
end
Fiber.set_scheduler(Scheduler.new)
3.times { |n| Fiber.schedule { work(n) } }
Fiber.set_scheduler(nil)
";
    let project = Project::new(&[("a.rb", source)]);
    let server = project.serve().await;
    let ask = json!({"program": "a.rb", "at": "a.rb:3", "expect": "n < 2"});
    let probed = server.call("probe", ask).await;
    assert_eq!(probed["summary"], "`n < 2` was false at 1 of 3 hits, first at hit 3");
    let traced = server.call("trace", json!({"program": "a.rb", "function": "work"})).await;
    assert_eq!(outcomes(&traced), ["0:1", "0:2", "0:3"]);
}

#[tokio::test]
async fn a_hit_is_one_start_of_a_statement() {
    let source = "\
def doubled(rows)
  out = rows.map { |r| r * 2 }
  total = Integer(
    out.sum { |r| r }
  )
  out
    .map { |r| r + 1 }
  i = 0
  while i < 3
    i += 1
  end
  for r in rows
    total += [r].sum { |one| one }
  end
  i -= 1 while i > 0
  while (r = rows[i])
    i += 1
  end
  total
end
doubled([1, 2, 3])
doubled([4])
";
    let project = Project::new(&[("a.rb", source)]);
    let server = project.serve().await;
    let at = [2, 3, 6, 9, 10, 12, 13, 16].map(|line| format!("a.rb:{line}"));
    let probed = server.call("probe", json!({"program": "a.rb", "at": at, "expect": "rows"})).await;
    assert_eq!(
        (hits(&probed), &probed["verdict"]),
        (vec![2, 2, 2, 6, 6, 6, 4, 6], &json!("passed"))
    );
    let ask = |at, expect| json!({"program": "a.rb", "at": at, "expect": expect});
    assert_eq!(server.call("probe", ask("a.rb:2", "out.nil?")).await["verdict"], "passed");
    assert_eq!(server.call("probe", ask("a.rb:9", "i < 2")).await["verdict"], "failed");
    assert_eq!(server.call("probe", ask("a.rb:15", "i == 3")).await["verdict"], "unchecked");

    server.call("debug", json!({"program": "a.rb", "breakpoints": ["a.rb:2", "a.rb:9"]})).await;
    for line in [3, 6, 8, 9, 10] {
        assert_eq!(place(&server.step("over").await), format!("a.rb:{line}"));
    }
    let stop = server.step("continue").await;
    assert_eq!((place(&stop), local(&stop, "i")), ("a.rb:9".into(), "1"));
    let stop = server.step("over").await;
    assert_eq!((place(&stop), local(&stop, "i")), ("a.rb:10".into(), "1"));

    let traced = server.call("trace", json!({"program": "a.rb", "function": "doubled"})).await;
    let lines: Vec<_> =
        traced["lines"].as_array().unwrap().iter().map(|one| &one["line"]).collect();
    assert_eq!(lines[..5], [1, 2, 3, 6, 8]);
}

#[tokio::test]
async fn a_method_that_ran_is_not_said_to_be_never_called() {
    let main = "\
require 'shellwords'
require_relative 'link/shop'
Child.load; Child.tidy
cart = Child.new
cart.total = 1; cart.total; cart.made; cart.written; cart.plus; Point.new(1).across
Shellwords.shellsplit('a')
Object.new.instance_eval(File.read('rules.rb'), 'rules.rb')
";
    let shop = "\
Point = Struct.new(:across)
module Tidy; def tidy = 1; end
class Cart
  extend Tidy
  attr_accessor :total
  define_method(:made) { 1 }
  class_eval 'def written = 1', __FILE__, __LINE__
  def self.load = 1
  def add = 1
  alias plus add
  def idle = 1
end
class Child < Cart; end
";
    let project =
        Project::new(&[("a.rb", main), ("real/shop.rb", shop), ("rules.rb", "n = 1\np n\n")]);
    std::os::unix::fs::symlink("real", project.root.join("link")).unwrap();
    let server = project.serve().await;
    let trace = |name| server.call("trace", json!({"program": "a.rb", "function": name}));
    for name in ["Cart.load", "Child.tidy", "written", "link/shop.rb:add", "Shellwords.shellsplit"]
    {
        assert_eq!(trace(name).await["calls"], 1, "{name}");
    }
    for (name, reason) in [
        ("total", "Cart#total is generated"),
        ("Cart#made", "Cart#made is generated"),
        ("across", "Point#across is generated"),
        ("plus", "name Cart#add"),
        ("shellsplit", "is a library's"),
    ] {
        assert_has(&trace(name).await["summary"], reason);
    }
    assert_has(&trace("Shellwords.shellescape").await["summary"], "never called");
    assert_eq!(trace("idle").await["summary"], "idle was never called");
    for (at, expect) in [("rules.rb:2", "n == 1"), ("Shellwords.shellsplit", "line == 'a'")] {
        let ask = json!({"program": "a.rb", "at": at, "expect": expect});
        assert_eq!(server.call("probe", ask).await["verdict"], "passed", "{at}");
    }
}

#[tokio::test]
async fn tracing_outlasts_an_overflow_and_coverage_or_its_loss_is_told() {
    let main = "\
require 'coverage'
Coverage.start
require_relative 'check'
def down(n) = down(n + 1)
check(1)
begin; down(0); rescue SystemStackError; end
ObjectSpace.each_object(TracePoint, &:disable) if ARGV.any?
check(-1)
p Coverage.result.values
";
    let project = Project::new(&[("a.rb", main), ("check.rb", "def check(v)\n  v > 0\nend\n")]);
    let server = project.serve().await;
    let mut ask = json!({"program": "a.rb", "at": "check.rb:2", "expect": "v > 0"});
    let probed = server.call("probe", ask.clone()).await;
    assert_eq!([&probed["verdict"], &probed["output"]], ["failed", "[[1, 2, nil]]\n"]);
    ask["args"] = json!(["off"]);
    assert_eq!(server.call("probe", ask).await["verdict"], "unchecked");
}

#[tokio::test]
async fn an_expectation_that_cannot_be_false_is_refused() {
    let project = Project::new(&[("a.rb", "def f(n, check)\n  n\nend\nf(4, -> { false })\n")]);
    let server = project.serve().await;
    let ask = |expect| json!({"program": "a.rb", "at": "a.rb:2", "expect": expect});
    for (expect, advice) in [
        ("n = 5", "=="),
        ("n / 2 < 0, \"small\"", "drop the comma"),
        ("-> { n < 0 }", "its body"),
        ("check", "call it"),
        ("[n].map { |k| k < 0 }", "all?"),
    ] {
        assert_has(server.error("probe", ask(expect)).await, advice);
    }
    for (expect, verdict) in [("check.call", "failed"), ("n.nope", "unchecked"), ("0", "passed")] {
        assert_eq!(server.call("probe", ask(expect)).await["verdict"], verdict);
    }
}

#[tokio::test]
async fn evidence_goes_stale_with_a_file_that_was_read() {
    let main = "\
require 'pathname'
File.read('a.txt'); File.open('b.txt') { |file| file.gets }; Pathname('c.txt').readlines
File.write('out.txt', 'x'); File.read('out.txt')
system('ruby', 'child.rb')
";
    let data = ["a.txt", "b.txt", "c.txt", "child.rb"];
    let project = Project::new(&[("a.rb", main), ("unread.rb", "")]);
    for file in data {
        project.write(file, "1");
    }
    let server = project.serve().await;
    server.call("probe", json!({"program": "a.rb", "at": "a.rb:3"})).await;
    for file in data.into_iter().chain(["unread.rb", "out.txt"]) {
        project.write(file, "22");
    }
    assert_eq!(server.call("recall", json!({"id": "e1"})).await["changed_files"], json!(data));
}

#[tokio::test]
async fn causes_are_told_and_all_exceptions_start_at_the_test() {
    let test = "\
require 'minitest/autorun'
Integer('early') rescue nil
class ATest < Minitest::Test
  def test_a
    {}.fetch(:rate)
  rescue KeyError
    raise ArgumentError, 'bad settings'
  end
end
";
    let project = Project::new(&[("a_test.rb", test)]);
    let server = project.serve().await;
    let stop = server.call("debug", json!({"test": "a_test.rb"})).await;
    assert_eq!(
        stop["exception"]["message"],
        "bad settings\ncaused by KeyError: key not found: :rate"
    );
    let stop = server.call("debug", json!({"test": "a_test.rb", "exceptions": "all"})).await;
    assert_eq!(place(&stop), "a_test.rb:5");
}

#[tokio::test]
async fn a_later_line_of_a_statement_stands_for_its_start() {
    let source = "\
def report(rows)
  total = Integer(
    rows.size
  )
  rows
    .map { |row| row + 1 }
  text = <<~TEXT
    sum
  TEXT
  if total > 5 &&
     text
    raise 'never'
  end
  rows.delete(
    total
  )
  total > 5 ?
    1 :
    2
end
report([])
report([])
";
    let project = Project::new(&[("a.rb", source)]);
    let server = project.serve().await;
    let at = [3, 4, 6, 8, 11, 15, 16, 19].map(|line| format!("a.rb:{line}"));
    let ask = json!({"program": "a.rb", "at": at, "expect": "rows.empty?"});
    let probed = server.call("probe", ask).await;
    assert_eq!((hits(&probed), &probed["verdict"]), (vec![2; 8], &json!("passed")), "{probed}");
    let stop = server.call("debug", json!({"program": "a.rb", "breakpoints": ["a.rb:15"]})).await;
    assert_eq!(place(&stop), "a.rb:14");
    assert_has(server.text("breakpoints", json!({})).await, "moved");
}

#[tokio::test]
async fn the_frames_of_a_rescued_exception_go_with_it() {
    let source = "\
class Token; end
def use(token) = raise('no')
20.times { use(Token.new) rescue nil }
kept = (use(7) rescue $!)
Marshal.dump(kept)
count = GC.stat(:major_gc_count)
junk = []
junk << 'x' * 1000 while GC.stat(:major_gc_count) < count + 2
p ObjectSpace.each_object(Token).count < 5, kept.instance_variables
raise kept
";
    let project = Project::new(&[("a.rb", source)]);
    let stop = project.serve().await.call("debug", json!({"program": "a.rb"})).await;
    assert_eq!(stop["output"], "true\n[]\n");
    assert_eq!((place(&stop), local(&stop, "token")), ("a.rb:2".into(), "7"));
}

#[tokio::test]
async fn a_child_that_is_a_ruby_program_is_watched_or_is_a_gap() {
    let main = "require 'open3'\nrequire_relative 'check'\ncheck(1)\neval(ARGV[0])\n";
    let project = Project::new(&[
        ("a.rb", main),
        ("check.rb", "def check(n)\n  n\nend\ncheck(-1) if $0 == __FILE__\n"),
        ("tool", "#!/usr/bin/env ruby\nrequire './check'\ncheck(-1)\n"),
        ("run.sh", "./tool\n"),
    ]);
    let mode = std::os::unix::fs::PermissionsExt::from_mode(0o755);
    std::fs::set_permissions(project.root.join("tool"), mode).unwrap();
    let server = project.serve().await;
    let probe = |code| {
        let ask = json!({"program": "a.rb", "args": [code], "at": "check.rb:2", "expect": "n > 0"});
        server.call("probe", ask)
    };
    for code in [
        "system(RbConfig.ruby, 'check.rb', exception: true)",
        "Open3.capture2('sh', 'run.sh')",
        "Process.wait(fork { exec './tool' })",
        "Process.wait(fork { check(-1); exit!(0) })",
    ] {
        let probed = probe(code).await;
        assert_eq!(probed["summary"], "`n > 0` was false at 1 of 2 hits, first at hit 2", "{code}");
    }
    let probed = probe("system({'RUBYOPT' => nil}, './tool')").await;
    assert_eq!(probed["verdict"], "unchecked");
    assert_has(&probed["summary"], "had lost RUBYOPT");
    let probed = probe("p `cat check.rb`.size, system('false'), $?.exitstatus").await;
    assert_eq!([&probed["verdict"], &probed["output"]], ["passed", "49\nfalse\n1\n"]);
}
