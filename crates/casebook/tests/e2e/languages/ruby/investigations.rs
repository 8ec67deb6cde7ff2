//! Tests, traces and hangs in Ruby.

use serde_json::json;

use super::debug;
use crate::languages::javascript::investigations::{changes, outcomes, traces_pick_a_call};
use crate::support::{Project, assert_has, local, place};

const CALLS: &str = "require_relative 'rate'
class Tree
  def depth(n)
    raise 'bottom' if n.zero?
    depth(n - 1) + 1
  rescue RuntimeError
    raise if n.zero?
    0
  end
end
def countdown(n)
  while n > 0
    yield n
    n -= 1
  end
  :done
end
def lenient(text)
  Integer(text) rescue nil
end
def strict(text)
  Integer(text)
ensure
  text = nil
end
Tree.new.depth(3)
steps = to_enum(:countdown, 2)
loop { steps.next }
lenient('x')
%w[x 1].each { |text| strict(text) rescue nil }
";

#[tokio::test]
async fn traces_follow_recursion_enumerators_and_rescues() {
    let project = Project::new(&[("calls.rb", CALLS), ("rate.rb", "RATE = 2\n")]);
    let server = project.serve().await;
    let trace = |name| {
        server.call("trace", json!({"program": "calls.rb", "function": name, "wait_ms": 45_000}))
    };
    let traced = trace("Tree#depth").await;
    assert_eq!(outcomes(&traced), ["0:2", "1:1", "2:0", "3:RuntimeError: bottom"]);
    let traced = trace("countdown").await;
    assert_eq!(outcomes(&traced), ["0::done"]);
    assert_eq!(changes(&traced, "n"), ["1", "0"]);
    assert_eq!(outcomes(&trace("lenient").await), ["0:nil"]);
    let strict = outcomes(&trace("strict").await);
    assert!(strict[0].starts_with("0:ArgumentError") && strict[1] == "0:1", "{strict:?}");

    project.write("rate.rb", "");
    assert_eq!(server.call("recall", json!({"id": "e1"})).await["changed_files"][0], "rate.rb");
    assert_has(server.error("debug", json!({"test": "calls.rb"})).await, "as `program`");
}

#[tokio::test]
async fn traces_pick_a_call_by_its_error_number_condition_and_file() {
    let main = "def share(n)
  twice = n * 2
  raise 'thirty' if n == 30
  twice
end
(1..40).each { |n| share(n) rescue nil }
require_relative 'other'
Other.share(0)
";
    let other = "module Other\n  def self.share(n) = n\nend\n";
    traces_pick_a_call(&Project::new(&[("main.rb", main), ("other.rb", other)]), "main.rb").await;
}

#[tokio::test]
async fn a_trace_counts_the_calls_of_every_thread() {
    let main = "def work(n)\n  Thread.pass\n  n\nend\n4.times.map { Thread.new { 500.times { |n| work(n) } } }.each(&:join)\n";
    let project = Project::new(&[("main.rb", main)]);
    let trace = json!({"program": "main.rb", "function": "work", "wait_ms": 45_000});
    let traced = project.serve().await.call("trace", trace).await;
    assert_eq!((&traced["calls"], &outcomes(&traced)[0][..]), (&json!(2000), "0:0"), "{traced}");
}

#[tokio::test]
async fn a_trace_tells_of_a_stack_overflow() {
    let main = "def down(n)\n  n.zero? ? 0 : down(n - 1)\nend\nbegin\n  down(-1)\nrescue SystemStackError\n  down(0)\nend\n";
    let project = Project::new(&[("main.rb", main)]);
    let trace = json!({"program": "main.rb", "function": "down", "wait_ms": 45_000});
    let outcomes = outcomes(&project.serve().await.call("trace", trace).await);
    assert_has(&outcomes[0], "0:SystemStackError");
    assert_eq!(outcomes.last().unwrap(), "0:0");
}

const TESTS: &str = "require 'minitest/autorun'
require 'cart'
class CartTest < Minitest::Test
  def test_expects
    assert_raises(ZeroDivisionError) { share(1, 0) }
  end
  def test_later = skip
  def test_shares
    people = 2
    assert_equal 2.5, share(5, people)
  end
end
";

#[tokio::test]
async fn minitest_stops_once_at_the_first_failure() {
    let cart = "def share(sum, people)\n  sum / people\nend\n";
    let project = Project::new(&[("test/cart_test.rb", TESTS), ("lib/cart.rb", cart)]);
    let server = project.serve().await;
    let debug = |test| json!({"test": test, "wait_ms": 45_000});
    let stop = server.call("debug", debug("test")).await;
    assert_eq!((place(&stop), local(&stop, "people")), ("test/cart_test.rb:10".into(), "2"));
    assert_eq!([&stop["verdict"], &stop["exception"]["type"]], ["failed", "Minitest::Assertion"]);
    assert_eq!(server.step("continue").await["exit_code"], 1);
    assert_eq!(server.call("debug", debug("CartTest#test_expects")).await["verdict"], "passed");
    for test in ["test::nothing", "test_later"] {
        assert_has(server.error("debug", debug(test)).await, "no test ran");
    }
}

#[tokio::test]
async fn minitest_reports_every_file_however_it_ends() {
    let test = |class: &str, body: &str| {
        format!("require 'minitest/autorun'\nclass {class} < Minitest::Test\n{body}\nend\n")
    };
    let project = Project::new(&[("cart_spec.rb", "RSpec.describe('cart') {}\n")]);
    project.write("shop [old]/z_test.rb", test("Z", "def test_z() pass end"));
    let server = project.serve().await;
    let probe = |test| json!({"test": test, "wait_ms": 45_000});
    for (body, summary) in [
        ("def test_a() flunk end\ndef test_b() skip end", "A#test_a failed, 1 passed, 1 skipped"),
        ("require 'missing'", "shop [old]/a_test.rb failed, 1 passed"),
        ("def (", "shop [old]/a_test.rb failed, 1 passed"),
        ("def test_quits() exit end", "A#test_quits failed"),
    ] {
        project.write("shop [old]/a_test.rb", test("A", body));
        let probed = server.call("probe", probe("shop [old]")).await;
        assert_eq!(probed["verdict"], "failed", "{probed}");
        assert_has(&probed, summary);
    }
    assert_has(server.error("probe", probe("cart_spec.rb")).await, "no test ran");
    let misused = json!({"test": "shop [old]/z_test.rb", "args": ["--nonsense"]});
    assert_has(server.error("probe", misused).await, "before any test ran");
}

#[tokio::test]
async fn a_deadlock_and_a_blocked_read_show_their_lines() {
    let main = "left, right, held = Mutex.new, Mutex.new, Queue.new
threads = [
  Thread.new { left.synchronize { held.pop; right.lock } },
  Thread.new { right.synchronize { Thread.pass until left.locked?; held << 1; left.lock } }
]
reader, _writer = IO.pipe
Thread.pass until right.locked? && held.num_waiting.zero? && threads.all?(&:stop?)
debugger
reader.gets
";
    let (_project, server, _) = debug(&[("main.rb", main)], json!({"wait_ms": 45_000})).await;
    for action in ["continue", "wait"] {
        let running = server.call("step", json!({"action": action, "wait_ms": 300})).await;
        assert_eq!(running["state"], "running");
        let groups = running["look"]["groups"].as_array().unwrap().iter();
        let lines: Vec<_> = groups.map(|group| &group["stack"][0]["line"]).collect();
        assert_eq!(lines, [9, 3, 4], "{running}");
    }
}
