//! GoogleTest and CTest, sanitizers, and children that lldb lets go.

use serde_json::json;

use crate::support::{Project, assert_has, local, place};

const LIST: &str = r#"cmake_minimum_required(VERSION 3.14)
project(shop CXX)
enable_testing()
find_package(GTest REQUIRED)
include(GoogleTest)
add_library(cart cart.cc)
add_executable(unit tests/cart_test.cc)
target_link_libraries(unit cart GTest::gtest_main)
gtest_discover_tests(unit PROPERTIES ENVIRONMENT SHOP=open)
add_executable(smoke tests/smoke.cc)
add_test(NAME smoke COMMAND smoke one)
add_test(NAME script COMMAND sh -c true)
"#;

const TESTS: &str = r#"#include <gtest/gtest.h>
int share(int sum, int people);
TEST(Cart, Shares) { EXPECT_STREQ(getenv("SHOP"), "open"); }
TEST(Cart, SharesARest) {
  int people = 2;
  EXPECT_EQ(share(5, people), 3);
}
TEST(Cart, Later) { GTEST_SKIP(); }
TEST(Cart, DISABLED_Old) {}
"#;

#[tokio::test]
async fn googletest_builds_selects_reports_and_stops_at_the_failure() {
    let project = Project::new(&[
        ("CMakeLists.txt", LIST),
        ("cart.cc", "int share(int sum, int people) { return sum / people; }\n"),
        ("tests/cart_test.cc", TESTS),
        ("tests/smoke.cc", "int main(int count, char **) { return count - 2; }\n"),
    ]);
    let server = project.serve().await;
    let ask = |test| json!({"test": test, "wait_ms": 55_000});
    let mut stop = server.call("debug", ask("tests/cart_test.cc::Rest")).await;
    while stop["state"] == "starting" {
        stop = server.step("wait").await;
    }
    assert_eq!((place(&stop), local(&stop, "people")), ("tests/cart_test.cc:6".into(), "2"));
    assert_has(&stop["exception"]["message"], "Which is: 2");
    assert_eq!(server.step("continue").await["exit_code"], 1);
    assert_has(
        server.call("probe", ask(".")).await,
        "tests/cart_test.cc::Cart.SharesARest failed, 2 passed, 3 skipped",
    );

    project.write("cart.cc", "int share(int sum, int people) { return (sum + 1) / people; }\n");
    let mended = server.call("probe", ask("tests::Cart.SharesARest")).await;
    assert_eq!([&mended["verdict"], &mended["summary"]], ["passed", "1 passed"]);
    assert_has(server.error("probe", ask("tests::Nothing")).await, "no test matches");
}

#[tokio::test]
async fn a_sanitizers_report_is_a_stop() {
    let source = r#"#include <stdio.h>
#include <stdlib.h>
int main(int count, char **words) {
  int *items = calloc(3, sizeof *items);
  printf("\033[31mred\033[0m\n");
  int large = 2147483646 + count;
  int item = items[count + 1];
  free(items);
  return item;
}
"#;
    let project = Project::new(&[("a.c", source)]);
    let server = project.serve().await;
    let debug = |args| {
        let env = json!({"CFLAGS": "-fsanitize=address,undefined"});
        server.call("debug", json!({"program": "a.c", "args": args, "env": env, "wait_ms": 45_000}))
    };
    let end = debug(json!([])).await;
    assert_eq!((&end["exit_code"], &end["output"]), (&json!(0), &json!("red\n")), "{end}");

    let stop = debug(json!(["more"])).await;
    assert_eq!(place(&stop), "a.c:6");
    assert_has(&stop["exception"], "2147483646");
    let stop = server.step("continue").await;
    assert_eq!(place(&stop), "a.c:7");
    assert_eq!(stop["exception"]["type"], "heap-buffer-overflow");
    for part in ["READ of size 4", "12-byte region", "allocated by thread T0 in main", "a.c:4"] {
        assert_has(&stop["exception"]["message"], part);
    }
}

#[tokio::test]
async fn a_child_that_may_run_the_projects_code_is_named() {
    let source = r#"#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
int work(void) { return 0; }
int main(int count, char **words) {
  if (count == 1) return work();
  if (*words[1] == 's') return system("cat /dev/null");
  pid_t child;
  posix_spawn(&child, words[0], 0, 0, (char *[]){"shop", 0}, 0);
  return wait(0) != child;
}
"#;
    let project = Project::new(&[("shop.c", source)]);
    let server = project.serve().await;
    let trace = |how| {
        let ask =
            json!({"program": "shop.c", "args": [how], "function": "work", "wait_ms": 45_000});
        server.call("trace", ask)
    };
    let summary = trace("own").await["summary"].to_string();
    assert_has(&summary, "a child process was not watched: shop");
    assert!(!summary.contains("never called"), "{summary}");
    assert_eq!(trace("system").await["summary"], "work was never called");
}
