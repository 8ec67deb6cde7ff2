//! RSpec, commands that start Ruby, and long probes.

use serde_json::json;

use crate::support::{Project, assert_has, local, place};

const CART: (&str, &str) = ("lib/cart.rb", "def share(sum, people)\n  sum / people\nend\n");
const SPEC: &str = "require 'cart'
RSpec.describe 'Cart' do
  it('shares') { expect(share(4, 2)).to eq(2) }
  it 'shares a rest' do
    people = 2
    expect(share(5, people)).to eq(2.5)
  end
  it('refuses nobody') { expect { share(1, 0) }.to raise_error(ZeroDivisionError) }
  it('rounds') { pending; expect(1).to eq(2) }
  it { expect(share(0, 1)).to be_zero }
end
";

#[tokio::test]
async fn rspec_selects_reports_and_stops_at_the_failure() {
    let project = Project::new(&[CART, ("spec/cart_spec.rb", SPEC)]);
    let server = project.serve().await;
    let ask = |test| json!({"test": test, "wait_ms": 45_000});
    let stop = server.call("debug", ask(".")).await;
    assert_eq!((place(&stop), local(&stop, "people")), ("spec/cart_spec.rb:6".into(), "2"));
    assert_has(&stop["exception"]["message"], "expected: 2.5");
    assert_has(
        server.step("continue").await,
        "spec/cart_spec.rb::Cart shares a rest failed, 3 passed, 1 skipped",
    );
    for name in ["spec/cart_spec.rb::Cart shares", "spec::nobody", "spec::Cart (line 10)"] {
        assert_eq!(server.call("probe", ask(name)).await["summary"], "1 passed", "{name}");
    }
    assert_has(server.error("probe", ask("spec::nothing")).await, "no test ran");
    assert_has(server.text("why", ask("spec/cart_spec.rb::a rest")).await, "lib/cart.rb");

    let collected = SPEC.replace("rest' do", "rest', :aggregate_failures do");
    project.write("spec/cart_spec.rb", collected);
    let stop = server.call("debug", ask("spec")).await;
    assert_eq!((place(&stop), local(&stop, "people")), ("spec/cart_spec.rb:6".into(), "2"));
    project.write("spec/broken_spec.rb", "require 'missing'\n");
    assert_has(server.call("probe", ask("spec")).await, "spec/broken_spec.rb failed");
}

#[tokio::test]
async fn commands_that_start_ruby_are_watched() {
    let test = "require 'minitest/autorun'\nrequire 'cart'\nclass CartTest < Minitest::Test\n  \
        def test_rest\n    people = 2\n    assert_equal 2.5, share(5, people)\n  end\nend\n";
    let project = Project::new(&[
        CART,
        ("spec/cart_spec.rb", SPEC),
        ("test/test_cart.rb", test),
        ("Gemfile", "gem 'rspec'\n"),
        ("Rakefile", "require 'rake/testtask'\nRake::TestTask.new\n"),
    ]);
    let server = project.serve().await;
    let ask = json!({"command": "bundle exec rspec", "at": "lib/cart.rb:2", "expect": "people > 0", "wait_ms": 45_000});
    let probed = server.call("probe", ask).await;
    assert_eq!(probed["summary"], "`people > 0` was false at 1 of 4 hits, first at hit 3");
    assert_has(&probed, "Cart refuses nobody");

    let stop = server.call("debug", json!({"command": "rake test", "wait_ms": 45_000})).await;
    assert_eq!((place(&stop), local(&stop, "people")), ("test/test_cart.rb:6".into(), "2"));
    let end = server.step("continue").await;
    assert_has(&end, "CartTest#test_rest failed");
    assert!(!end.to_string().contains("warning"), "{end}");
}

#[tokio::test]
async fn a_long_probe_is_whole_and_needs_no_working_gemfile() {
    let main =
        "def add(sum, i)\n  sum + i\nend\np((0...10_000).reduce(0) { |sum, i| add(sum, i) })\n";
    let project = Project::new(&[("a.rb", main), ("Gemfile", "gem 'not-installed'\n")]);
    let server = project.serve().await;
    let mut ask = json!({"program": "a.rb", "at": "a.rb:2", "expect": "i % 4000 != 3999"});
    let probed = server.call("probe", ask.clone()).await;
    assert_has(&probed["summary"], "was false at 2 of 10000 hits, first at hit 4000");
    assert_eq!(probed["output"], "49995000\n");
    assert_has(&probed["notes"], "Bundler rejects the Gemfile");
    ask["max_hits"] = 1500.into();
    assert_has(&server.call("probe", ask).await["summary"], "held for 1500 hits");
}
