//! JUnit 4 and 5 under Debian's Maven and Gradle, offline.

use serde_json::{Value, json};

use crate::support::{Project, assert_has, local, place};

const CART: &str = "package shop;

class Cart {
    static int total(int price, int count) {
        return price + count;
    }
}
";

const JUNIT_5: &str = "package shop;

import static org.junit.jupiter.api.Assertions.*;
import org.junit.jupiter.api.*;

class CartTest {
    @Test
    void multiplies() {
        int total = Cart.total(3, 4);
        assertEquals(12, total);
    }

    @RepeatedTest(2)
    void twos() {
        assertEquals(4, Cart.total(2, 2));
    }

    @Test
    void expected() {
        assertThrows(AssertionError.class, () -> fail());
    }

    @Test
    @Disabled
    void later() { }
}
";

const JUNIT_4: &str = "package shop;

import static org.junit.Assert.*;
import org.junit.*;

public class CartTest {
    @Test
    public void multiplies() {
        int total = Cart.total(3, 4);
        assertEquals(12, total);
    }

    @Test(expected = IllegalStateException.class)
    public void expected() {
        throw new IllegalStateException();
    }

    @Test
    public void assumes() {
        Assume.assumeTrue(false);
    }
}
";

const GRADLE: &str = "apply plugin: 'java'
dependencies { testCompile files('/usr/share/java/junit4.jar', '/usr/share/java/hamcrest.jar') }
";

const TEST_FILE: &str = "src/test/java/shop/CartTest.java";

/// Maven's own choice of plug-ins is not what Debian has.
fn pom(group: &str, artifact: &str, version: &str) -> String {
    let plugins = ["compiler", "resources", "surefire"].map(|name| {
        let folder = format!("/usr/share/maven-repo/org/apache/maven/plugins/maven-{name}-plugin");
        let versions = std::fs::read_dir(folder).expect("run `cargo xtask setup`");
        let versions = versions.map(|one| one.unwrap().file_name().into_string().unwrap());
        let numbers = |one: &String| Vec::from_iter(one.split('.').map(|n| n.parse::<u32>().ok()));
        let newest = versions.max_by_key(numbers).unwrap();
        format!("<plugin><artifactId>maven-{name}-plugin</artifactId><version>{newest}</version></plugin>")
    });
    format!(
        "<project><modelVersion>4.0.0</modelVersion>
        <groupId>shop</groupId><artifactId>shop</artifactId><version>1</version>
        <properties><maven.compiler.release>17</maven.compiler.release></properties>
        <dependencies><dependency>
        <groupId>{group}</groupId><artifactId>{artifact}</artifactId><version>{version}</version>
        </dependency></dependencies>
        <build><plugins>{}</plugins></build></project>",
        plugins.concat()
    )
}

fn project(build: (&str, &str), tests: &str) -> Project {
    Project::new(&[
        build,
        ("src/main/java/shop/Cart.java", CART),
        (TEST_FILE, tests),
        (".mvn/maven.config", "--offline\n-Dmaven.repo.local=/usr/share/maven-repo\n"),
        (".mvn/jvm.config", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"),
    ])
}

/// Stops at the assertion of the one failing test, and returns the end of the run.
async fn fails_once(project: &Project, mut target: Value) -> Value {
    let server = project.serve().await;
    target["wait_ms"] = 45_000.into();
    let mut stop = server.call("debug", target).await;
    while stop["location"].is_null() && stop["state"] != "exited" {
        stop = server.step("wait").await;
    }
    assert_eq!((place(&stop), local(&stop, "total")), (format!("{TEST_FILE}:10"), "7"));
    assert_has(&stop["exception"], "<12> but was");
    assert_has(&stop, "shop.CartTest#multiplies");
    let exit = server.call("step", json!({"action": "continue", "wait_ms": 45_000})).await;
    assert_eq!(exit["exit_code"], 1, "{exit}");
    exit
}

#[tokio::test]
async fn junit_5_under_maven() {
    let pom = pom("org.junit.jupiter", "junit-jupiter-engine", "debian");
    let project = project(("pom.xml", &pom), JUNIT_5);
    assert_has(fails_once(&project, json!({"test": "."})).await, "3 passed, 1 skipped");

    let question =
        json!({"test": "twos", "at": "total", "expect": "price == 2", "wait_ms": 45_000});
    let probed = project.serve().await.call("probe", question).await;
    assert_eq!((&probed["verdict"], &probed["hits"]), (&json!("passed"), &json!(2)), "{probed}");
}

#[tokio::test]
async fn junit_4_under_maven_as_a_command() {
    let project = project(("pom.xml", &pom("junit", "junit", "4.x")), JUNIT_4);
    let exit = fails_once(&project, json!({"command": "mvn -B -q test"})).await;
    assert_has(exit, "1 passed, 1 skipped");
}

#[tokio::test]
async fn junit_4_under_gradle() {
    let project = project(("build.gradle", GRADLE), JUNIT_4);
    let target = json!({
        "test": TEST_FILE, "args": ["--offline"],
        "env": {"GRADLE_USER_HOME": project.home.join("gradle"), "JAVA_OPTS": "-XX:TieredStopAtLevel=1"},
    });
    assert_has(fails_once(&project, target).await, "1 passed, 1 skipped");
}
