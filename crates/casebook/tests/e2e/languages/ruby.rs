//! Ruby's row of the table, and what is particular to it.

mod investigations;
mod runners;

use serde_json::{Value, json};

use super::{Language, run, scenario, words};
use crate::support::{Project, Server, assert_has, local, place};

const RUBY: Language = Language {
    file: "ledger.rb",
    source: include_str!("programs/ledger.rb"),
    prepare: |_| json!({"program": "ledger.rb"}),
    is_cake: "entry[:name] == 'cake'",
    crash: "over 41",
    attach: &[|project| {
        // Debian puts a version in the command's name.
        let rdbg = run(project, &["ruby", "-e", "puts Gem.bin_path('debug', 'rdbg')"]);
        let listen = ["--open", "--nonstop", "--host", "127.0.0.1", "--port", "{port}"];
        words(&[&["ruby", &rdbg], &listen[..], &["ledger.rb"]].concat())
    }],
};

scenario!(RUBY);

async fn debug(files: &[(&str, &str)], mut arguments: Value) -> (Project, Server, Value) {
    let project = Project::new(files);
    arguments["program"] = files[0].0.into();
    let server = project.serve().await;
    let result = server.call("debug", arguments).await;
    (project, server, result)
}

#[tokio::test]
async fn methods_values_and_conditions() {
    let main =
        "require_relative 'cart'\nList.new.add(1)\ncart = Cart.new\ncart.add(2)\ncart.add(3)\n";
    let cart = "class List\n  def add(n)\n  end\nend\nclass Cart\n  def initialize\n    @items = (0...100_000).to_a\n  end\n  def add(n)\n    @items << n\n    n * 10\n  end\nend\n";
    let files = [("main.rb", main), ("cart.rb", cart)];
    let (_project, server, stop) = debug(&files, json!({"breakpoints": ["Cart#add"]})).await;
    assert_eq!((place(&stop), local(&stop, "n")), ("cart.rb:9".into(), "2"));
    assert_eq!(stop["location"]["function"], "Cart#add");
    assert_has(local(&stop, "@items"), "99970 more");
    let page = server.call("inspect", json!({"expressions": ["@items"], "offset": 99_998})).await;
    assert_eq!(page["values"][0]["children"][1]["value"], "99999");
    assert_eq!(server.value("BasicObject.new").await, "#<BasicObject>");
    assert_eq!(place(&server.step("over").await), "cart.rb:10");
    let stop = server.step("out").await;
    assert_eq!((place(&stop), local(&stop, "(returned)")), ("main.rb:4".into(), "20"));

    let add = |condition| json!({"remove": ["b1"], "add": [{"at": "cart.rb:11", "if": condition}]});
    assert_has(server.error("breakpoints", add("n >")).await, "does not parse");
    server.call("breakpoints", add("n.missing")).await;
    let stop = server.step("continue").await;
    assert_eq!(place(&stop), "cart.rb:11");
    assert_has(&stop["notes"], "NoMethodError");
}

#[tokio::test]
async fn steps_skip_libraries_and_follow_blocks_and_rescues() {
    let main = "require 'shellwords'\nwords = Shellwords.split('a')\nwords.each do |word|\n  Integer(word)\nrescue ArgumentError\n  puts word\nend\nputs 'end'\n";
    let (_project, server, _) =
        debug(&[("main.rb", main)], json!({"breakpoints": ["main.rb:2"]})).await;
    assert_eq!(place(&server.step("into").await), "main.rb:3");
    for line in [4, 6, 8] {
        assert_eq!(place(&server.step("over").await), format!("main.rb:{line}"));
    }
}

#[tokio::test]
async fn all_exceptions_are_those_that_reach_the_users_code() {
    let main = "require 'shellwords'\nbegin\n  Shellwords.split('\"')\nrescue ArgumentError\n  puts 'one'\nend\n(1 / 0) rescue puts 'two'\nexit 3\n";
    let (_project, server, stop) = debug(&[("main.rb", main)], json!({"exceptions": "all"})).await;
    assert_eq!(place(&stop), "main.rb:3");
    assert_has(&server.step("continue").await["exception"], "ZeroDivisionError");
    assert_eq!(server.step("continue").await["exit_code"], 3);
}

#[tokio::test]
async fn threads_stop_in_turn_and_on_their_own_exceptions() {
    let main = "def work(n)\n  n + 1\nend\n2.times.map { |n| Thread.new { work(n) } }.each(&:join)\nThread.new { left = 7; raise 'lost' }.join\n";
    let (_project, server, first) =
        debug(&[("main.rb", main)], json!({"breakpoints": ["main.rb:2"]})).await;
    let second = server.step("continue").await;
    assert_ne!(local(&first, "n"), local(&second, "n"));
    let stop = server.step("continue").await;
    assert_eq!((&stop["reason"], local(&stop, "left")), (&json!("exception"), "7"));
    assert_eq!(server.step("continue").await["exit_code"], 1);
}

#[tokio::test]
async fn a_waiting_program_pauses_and_a_source_break_stops() {
    let main = "require 'debug'\nnap = 600\nbinding.break\nsleep nap\n";
    let (_project, server, stop) = debug(&[("main.rb", main)], json!({})).await;
    assert_eq!(place(&stop), "main.rb:3");
    assert_eq!(place(&server.step("over").await), "main.rb:4");
    server.call("step", json!({"action": "continue", "wait_ms": 0})).await;
    let stop = server.step("pause").await;
    assert_eq!((place(&stop), local(&stop, "nap")), ("main.rb:4".into(), "600"));
}

#[tokio::test]
async fn a_bundled_program_forks() {
    let main = "require 'shop'\nchild = fork do\n  puts SHOP\nend\nProcess.wait(child)\n";
    let spec = "Gem::Specification.new('shop', '1.0') { |s| s.summary = 'x'; s.authors = ['x'] }\n";
    let files = [
        ("main.rb", main),
        ("Gemfile", "gem 'shop', path: 'shop'\n"),
        ("shop/shop.gemspec", spec),
        ("shop/lib/shop.rb", "SHOP = 'open'\n"),
    ];
    let (_project, _server, exit) = debug(&files, json!({"breakpoints": ["main.rb:3"]})).await;
    assert_eq!((&exit["exit_code"], &exit["output"]), (&json!(0), &json!("open\n")), "{exit}");
    assert_has(&exit["notes"], "only the parent is debugged");
}

#[tokio::test]
async fn a_missing_gem_comes_with_its_fix() {
    let project = RUBY.project();
    project.write("bare/ruby", "#!/bin/sh\necho 3.0.2\necho\n");
    run(&project, &["chmod", "+x", "bare/ruby"]);
    let arguments = json!({"program": "ledger.rb", "runtime": "bare/ruby"});
    assert_has(project.serve().await.error("debug", arguments).await, "gem install debug");
}
