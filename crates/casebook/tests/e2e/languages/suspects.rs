//! `why` in Go and Ruby, and what it still tells in C and Rust.

use serde_json::{Value, json};

use crate::support::{Project, assert_has, place, walk};

const GO_MOD: (&str, &str) = ("go.mod", "module example.com/shop\n\ngo 1.18\n");

const FEES_GO: &str = "\
package fees

type Bill struct{ Amount int }

func (b *Bill) Add(n int) int {
	b.Amount += 5
	if n > 50 {
		b.Amount += n
	} else if n > 10 {
		b.Amount += surcharge(n)
	}
	return b.Amount
}

func surcharge(weight int) int {
	if weight < 0 {
		return 0
	}
	return (weight - 11) * 2
}

func Mean(rows []int) int {
	return Sum(rows) / len(rows)
}

func Sum(rows []int) (total int) {
	for _, row := range rows {
		total += row
	}
	return
}
";

const TESTS_GO: &str = r#"package fees

import (
	"fmt"
	"testing"
)

var rows = [][2]int{{60, 65}, {61, 66}, {12, 9}, {62, 67}, {1, 5}, {2, 5}, {3, 5}, {4, 5}, {5, 5}}

func TestSubtests(t *testing.T) {
	for _, row := range rows {
		row := row
		t.Run(fmt.Sprint(row[0]), func(t *testing.T) {
			t.Parallel()
			if got := new(Bill).Add(row[0]); got != row[1] {
				t.Errorf("got %d, want %d", got, row[1])
			}
		})
	}
}

func TestTable(t *testing.T) {
	for _, row := range rows {
		if got := new(Bill).Add(row[0]); got != row[1] {
			t.Errorf("got %d, want %d", got, row[1])
		}
	}
}

func TestHundreds(t *testing.T) {
	for n := range make([]int, 3000) {
		t.Error(Sum([]int{n}))
	}
}

func TestPanic(t *testing.T) {
	Mean(nil)
}

func ExampleSum() {
	fmt.Println(Sum([]int{1, 2}))
	// Output: 2
}
"#;

const FEES_RB: &str = "\
class Bill
  attr_reader :amount

  def inspect = \"Bill(#{@amount})\"

  def add(n)
    @amount = 5
    @amount += surcharge(n) if n > 10 && n < 50
    self
  end

  def surcharge(weight)
    if weight < 0
      return 0
    end
    over = weight - 11
    over * 2
  end
end

def mean(rows)
  total = rows.sum
  total / rows.size
end
";

const TESTS_RB: &str = "\
require 'coverage'
Coverage.start
require 'minitest/autorun'
require 'fees'
Minitest.after_run { File.write('covered', Coverage.result.find { |file, _| file.end_with?('/fees.rb') }.last[6]) }

describe Bill do
  (60..67).each { |kilos| it(\"ships #{kilos}\") { _(Bill.new.add(kilos).amount).must_equal 5 } }

  it 'has a small surcharge' do
    bill = Bill.new.add(12)
    assert bill.amount == 9, -> { mu_pp(bill) }
  end
end
";

fn functions(why: &Value) -> Vec<&str> {
    let suspects = why["suspects"].as_array().unwrap().iter();
    suspects.map(|one| one["function"].as_str().unwrap()).collect()
}

fn suspect<'a>(why: &'a Value, function: &str) -> &'a Value {
    let mut suspects = why["suspects"].as_array().unwrap().iter();
    suspects.find(|one| one["function"] == function).unwrap_or_else(|| panic!("{why}"))
}

#[tokio::test]
async fn go_compares_subtests_and_the_rows_of_a_table() {
    let tests = TESTS_GO.split("func TestHundreds").next().unwrap();
    let project = Project::new(&[GO_MOD, ("fees/fees.go", FEES_GO), ("fees/fees_test.go", tests)]);
    let (server, files) = (project.serve().await, walk(&project.root));
    for (test, line) in [("fees::TestSubtests", 16), ("fees::TestTable", 25)] {
        let why = server.call("why", json!({"test": test})).await;
        assert_eq!(place(&why["stop"]), format!("fees/fees_test.go:{line}"));
        assert_has(&why["stop"], "got 7, want 9");
        assert_eq!(why["neighbours"], 16);
        assert_eq!(
            suspect(&why, "fees.surcharge")["source"],
            json!([
                {"line": 16, "text": "if weight < 0 {", "only_failing": true},
                {"line": 17, "text": "return 0", "not_run": true},
                {"line": 19, "text": "return (weight - 11) * 2", "only_failing": true},
            ])
        );
        let earlier_row = json!({"line": 8, "text": "b.Amount += n", "not_run": true});
        assert_eq!(suspect(&why, "fees.Bill.Add")["source"][2], earlier_row);
    }
    let why = server.call("why", json!({"test": "fees::TestSubtests/60"})).await;
    assert_eq!(why["verdict"], "passed");
    assert_has(&why["notes"], "ran one at a time");
    assert_eq!(walk(&project.root), files);
}

#[tokio::test]
async fn go_ranks_after_a_panic_a_wrong_example_and_thousands_of_failures() {
    let project = Project::new(&[GO_MOD, ("fees.go", FEES_GO), ("fees_test.go", TESTS_GO)]);
    // Another package is no neighbour, and so is not built.
    project.write("other/other_test.go", "package other\nvar wrong int = \"\"\n");
    let server = project.serve().await;
    let why = server.call("why", json!({"test": ".::TestPanic"})).await;
    assert!(why["neighbours"].as_u64() > Some(0), "{why}");
    assert_eq!(place(&why["stop"]), "fees.go:23");
    assert_eq!(suspect(&why, "fees.Mean")["line"], 23);
    for test in [".::ExampleSum", ".::TestHundreds"] {
        let why = server.call("why", json!({"test": test})).await;
        assert_eq!((&why["verdict"], functions(&why)), (&json!("failed"), vec!["fees.Sum"]));
    }
}

#[tokio::test]
async fn a_go_program_outside_a_module_has_suspects_unless_the_counters_do_not_build() {
    let main = "package main\nvar first = Sum([]int{1})\nfunc main() { println(Mean(nil)) }\n";
    let fees = FEES_GO.replace("package fees", "package main");
    let project = Project::new(&[("main.go", main), ("fees.go", &fees)]);
    let server = project.serve().await;
    let why = server.call("why", json!({"program": "main.go"})).await;
    assert_eq!(suspect(&why, "main.Mean")["line"], 23);
    project.write("main.go", format!("{main}func CasebookLine() {{}}\n"));
    let why = server.call("why", json!({"program": "main.go"})).await;
    assert_eq!((place(&why["stop"]), &why["suspects"]), ("fees.go:23".into(), &json!([])));
    assert_has(&why["notes"], "the lines that ran are not known");
}

#[tokio::test]
async fn ruby_shows_the_call_and_leaves_coverage_to_the_program() {
    let project = Project::new(&[("lib/fees.rb", FEES_RB), ("test/fees_test.rb", TESTS_RB)]);
    let why = project.serve().await.call("why", json!({"test": "test"})).await;
    assert_eq!(
        (place(&why["stop"]), &why["neighbours"]),
        ("test/fees_test.rb:12".into(), &json!(8))
    );
    assert_has(&why["stop"], "Bill(7)");
    assert_eq!(functions(&why), ["Bill#surcharge", "Bill#add"], "`inspect` only words the failure");
    let first = &why["suspects"][0];
    assert_eq!(first["call"], "called with (weight=12) → 2");
    assert_eq!(first["source"][2], json!({"line": 14, "text": "  return 0", "not_run": true}));
    assert_eq!(first["source"][3]["changes"], json!({"over": "1"}));
    assert_eq!(std::fs::read_to_string(project.root.join("covered")).unwrap(), "1");
}

#[tokio::test]
async fn a_ruby_test_is_told_from_one_whose_name_starts_alike() {
    let tests = "require 'minitest/autorun'\nrequire 'fees'\nclass T < Minitest::Test\n\
                 def test_mean = assert_equal(1, mean([4]))\n\
                 def test_mean_of_none = mean([])\nend\n";
    let project = Project::new(&[("lib/fees.rb", FEES_RB), ("a_test.rb", tests)]);
    let why = project.serve().await.call("why", json!({"test": "a_test.rb::test_mean"})).await;
    assert_eq!(why["summary"], "T#test_mean failed, 0 passed");
    assert_eq!(why["suspects"][0]["call"], "called with (rows=[4]) → 4");
}

#[tokio::test]
async fn a_ruby_script_that_crashes_has_suspects() {
    let app = "require_relative 'fees'\nmean([1])\nbegin\nmean([])\nensure\nBill.new.add(1)\nend\n";
    let project = Project::new(&[("fees.rb", FEES_RB), ("app.rb", app)]);
    let why = project.serve().await.call("why", json!({"program": "app.rb"})).await;
    assert_eq!((place(&why["stop"]), functions(&why)[0]), ("fees.rb:23".into(), "mean"));
    assert_eq!(why["suspects"][0]["call"], "called with (rows=[]) raised ZeroDivisionError");
    assert!(!functions(&why).contains(&"Bill#add"), "it ran after the error was raised");
}

#[tokio::test]
async fn native_code_has_the_failure_and_its_frames() {
    let c = "int first(int *rows) {\n return rows[0];\n}\nint main(void) { return first(0); }\n";
    let cpp = "#include <stdexcept>\nvoid first() { throw std::runtime_error(\"empty\"); }\n\
               int main() { first(); }\n";
    let rust = "fn first(rows: &[i32]) -> i32 {\n rows[0]\n}\nfn main() { first(&[]); }\n";
    let project = Project::new(&[("a.c", c), ("b.cpp", cpp), ("c.rs", rust)]);
    let server = project.serve().await;
    for (file, words, caller) in
        [("a.c", "SIGSEGV", 4), ("b.cpp", "empty", 3), ("c.rs", "index out of bounds", 4)]
    {
        let why = server.call("why", json!({"program": file})).await;
        assert_eq!((&why["verdict"], place(&why["stop"])), (&json!("failed"), format!("{file}:2")));
        assert_has(&why["stop"]["exception"], words);
        assert_eq!(
            (&why["stop"]["stack"][1]["line"], &why["suspects"]),
            (&json!(caller), &json!([]))
        );
    }
}

#[tokio::test]
async fn a_ruby_trace_has_expressions_and_the_test_of_each_call() {
    let project = Project::new(&[("lib/fees.rb", FEES_RB), ("test/fees_test.rb", TESTS_RB)]);
    let ask = json!({"test": "test", "function": "surcharge", "expressions": ["over + 100"]});
    let traced = project.serve().await.call("trace", ask).await;
    assert_has(&traced, r#""over + 100":"101""#);
    assert_has(&traced, "test_0009_has a small surcharge");
}
