use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{claims, reductions};

fn verdicts(text: &str) -> Vec<Option<bool>> {
    claims(text).iter().map(|claim| claim.holds).collect()
}

/// Checks each of the cases, which are separated by ` | ` or a new line, and reports all that are off.
fn assert_each(cases: &str, expected: fn(&[Option<bool>]) -> bool) {
    let cases = cases.lines().flat_map(|line| line.trim().split(" | "));
    let off: Vec<_> =
        cases.filter(|case| !expected(&verdicts(case))).map(|case| (case, claims(case))).collect();
    assert!(off.is_empty(), "{off:#?}");
}

fn steps(expression: &str) -> Vec<String> {
    reductions(expression)
        .unwrap()
        .iter()
        .map(|step| format!("{}; {}", step.operation, step.rest))
        .collect()
}

#[test]
fn details_give_the_value() {
    for (text, written, holds, detail) in [
        ("So 17 * 3 = 52", "17 * 3 = 52", false, "17 * 3 is 51, not 52"),
        ("So 17 * 3 = 51 rows.", "17 * 3 = 51", true, "exactly 51"),
        ("10/3 = 3.33", "10/3 = 3.33", true, "10/3 is 3.333…, which rounds to 3.33"),
    ] {
        let expected =
            super::Claim { text: written.into(), holds: Some(holds), detail: detail.into() };
        assert_eq!(claims(text), [expected]);
    }
}

#[test]
fn true_claims_pass() {
    assert_each(
        r"2 + 3 = 4 + 1 | 0.1 + 0.2 = 0.3 | 1,200 + 300 = 1,500 | 6 × 7 ÷ 2 − 1 = 20 | 3x4=12 | 2^10 = 1024 | 2**3 = 8
        €5 + €2.50 = €7.50 | 15% of 80 = 12 | 1/4 = 25% | 3/8 * 100 = 37.5% | 2 * 3 = 3 + 3 = 6 | 3 x 4 = 12 + 5 = 17
        $18/hour * 3 hours = $54 | 1 1/2 + 2½ = 4 | 6 ÷ 1/2 = 12 | so -3 + 5 = 2 | - 3 + 5 = 8 | -2^2 = -4 | 5² = 25
        3 * 4 > 11 | 2 < 3 <= 3 | 2/3 = 0.67 | 2/3 = 0.666... | 1234 * 2 ≈ 2500 | 2 * 30 minutes = 1 hour
        2k + 500 = 2500
        3 * 4 = **12** | $\frac{1}{2} \times 8 = \boxed{4}$ | 7 (red) + 2 (blue) = 9 | 1e3 * 2 = 2_000 | 12 = 3 * 4
        3 * 50 cents = $1.50 | 4 * 1024 bytes = 4 KiB | 5 times 3 equals 15 | (so 2(3 + 4) = 14) | n = 8 - 3 = 5",
        |found| !found.is_empty() && found.iter().all(|holds| *holds == Some(true)),
    );
}

#[test]
fn false_claims_fail() {
    assert_each(
        r"2 + 3 = 4 + 2 | 1,200 + 300 = 1,600 | 15% of 80 = 13 | 10/3 = 3.5 | 2^10 = 1000 | 3 * 4 < 11 | So 5 < 3
        3 + 4 = 7 = 8
        3 x 4 = 12 + 5 = 18 | 4 crates x 6 jars per crate = 25 jars | $18/hour * 3 hours = $55 | 3 * 4 = **13**
        \frac{1}{2} \times 8 = 5 | 10 * 10 ≈ 150 | If each has two, we need 2 * 8 = 18 slots. | 1/4 = 0.25% + 1
        the buffer takes 64 * 1024 = 65000 bytes | 2 + 2 = 4 and 3 + 3 = 7 | 3 - 5 = 2 | 12 = 3 * 5 | 1 1/2 * 4 = 9",
        |found| found.contains(&Some(false)),
    );
}

#[test]
fn code_makes_no_claim() {
    assert_each(
        r"i = i + 1 | x == 5 | n = 3 | a[0] = 1 | len(xs) - 1 = 4 | x + 2 = 5 | timeout=30 | --jobs=4 | 2 + 2 == 5
        2024-01-15 = 3 | 2024-10-12 = 5 | 12/25/2024 = 1 | v1.2.3 = 4 | 1.2.3 < 1.2.1 | file.py:10-12 = 3
        lines 10-12 = 3
        10.0.0.1/24 = 256 | 0x10 + 1 = 17 | 15 + 1 = 0x10 | http://host/a?b=1+2=4 | 7 // 2 = 3 | 7 % 3 = 1 | 7%3 + 1 = 2
        1 KB = 1024 bytes | 1 hour = 60 minutes | 1 -> 2 | 1 + 1 => 3 | <div>3</div> | 5 = 5 | x + 5 = 5 | 2x + 3 = 7
        2 + 3 = 1 + y | sqrt(16) + 1 = 5 | max(3, 4) + 1 = 5 | 1 << 2 + 1 = 8 | 9:30 + 45 = 10:15 | 3! + 1 = 7 | 2>&1
        day 1 = 3 + 4 | Python 3.10 > 3.9 | total - 3 + 4 = 9 | 1,5 + 1,5 = 3 | 7 mod 3 = 1 | 1/4 tank = 5 gallons",
        <[_]>::is_empty,
    );
    assert_eq!(verdicts("\u{feff}```\r\n2 + 2 = 5\r\n```\r\n2 + 2 = 4\r\n"), [Some(true)]);
}

#[test]
fn doubtful_claims_are_not_decided() {
    assert_each(
        r#"7 / 2 = 3 | -7 / 2 = -4 | (7 / 2) * 2 = 6 | 2^3 = 1 | 255 + 1 = 0 | 127 + 1 = -128 | 0 - 1 = 4294967295
        the test wrongly expects 2 + 2 = 5 | it printed "2 + 2 = 5" | `2 + 2 = 5` | if 2 + 2 = 5, stop | Is 2 + 2 = 5?
        2 + 2 = 5 is not true | 0.1 + 0.2 = 0.30000000000000004 | 80 - 25% = 60 | half of 10 + 2 = 7 | 3.10 > 3.9
        4 * 1024 = 4 KB | 2 * 30 minutes = 60 hours | 2 * 3 million = 6 | 11 am + 3 = 2 pm | 2m + 3 = 5 | 1/4 = 0.25%
        after 3 retries delay * 2 = 8 | 45 + 45 = 1 hour 30 minutes | 3-5 days * 2 = 6-10 days | in binary, 1 + 1 = 10
        "1" + "1" = "11" | assert_eq!(1 + 1 = 3) | attempt 3/3 = 0 errors | so 5 < 5 no longer holds | 8 / 4/2 = 1
        I get 2 + 3 = 6 but expected 5 | the old code computed 3 * 4 = 7 | 1 / 0.016 = 60 fps | shape 3x4 = 2 dims"#,
        |found| found.iter().all(Option::is_none),
    );
}

#[test]
fn costly_claims_are_undecided() {
    let nested = format!("{}1 + 1{} = 2", "(".repeat(50_000), ")".repeat(50_000));
    let long = format!("{} + 1 = 2", "9".repeat(100_000));
    for (text, cause) in [
        ("9^9^9^9 = 1", "too large"),
        ("1e999999999999 + 1 = 2", "too large"),
        ("1 / 0 = 0", "division by zero"),
        ("0^-1 = 0", "division by zero"),
        ("4^0.5 = 2", "fractional power"),
        (&nested, "too long"),
        (&long, "too large"),
    ] {
        let found = claims(text);
        assert!(
            matches!(&found[..], [claim] if claim.holds.is_none() && claim.detail.contains(cause)),
            "{cause}"
        );
    }
}

#[test]
fn a_scan_cut_short_says_so() {
    for text in
        ["1 + 1 = 2, ".repeat(2000), "3^1200 / 7^700 = 1\n".repeat(900), "\n".repeat(300_000)]
    {
        let last = claims(&text).pop().unwrap();
        assert!(
            last.holds.is_none() && last.detail.starts_with("not checked from here on"),
            "{last:?}"
        );
    }
}

#[test]
fn reductions_follow_precedence() {
    assert_eq!(steps("2 + 3 * 4"), ["3 * 4 = 12; 2 + 12", "2 + 12 = 14; 14"]);
    assert_eq!(
        steps("(1 - 3)^2 / 3"),
        ["1 - 3 = -2; (-2) ^ 2 / 3", "(-2) ^ 2 = 4; 4 / 3", "4 / 3 = 4/3; 4/3"]
    );
    assert_eq!(steps("-2^3^2"), ["3 ^ 2 = 9; -2 ^ 9", "2 ^ 9 = 512; -512"]);
    assert_eq!(steps("- 2 + 3"), ["-2 + 3 = 1; 1"]);
    assert_eq!(steps("8 / 4/2"), ["8 / 4 = 2; 2 / 2", "2 / 2 = 1; 1"]);
    assert!(steps("(7)").is_empty());
}

#[test]
fn reductions_name_the_cause_of_an_error() {
    for (expression, cause) in [
        ("", "number is missing"),
        ("2 +", "number is missing"),
        ("(2 + 3", "parentheses"),
        ("2 + y", "unexpected `y`"),
        ("1 / (2 - 2)", "division by zero"),
        ("9^9^9^9", "too large"),
    ] {
        assert!(reductions(expression).unwrap_err().contains(cause), "{expression}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn claims_are_taken_from_any_text(
        text in r#"([0-9]{1,3}|[-+*/^=<>(){}.,:%$x×−≈½²…`"é \n]| = |\\frac\{| of |\PC){0,60}"#
    ) {
        prop_assert!(claims(&text).iter().all(|claim| text.contains(&claim.text)));
        prop_assert!(reductions(&text).err().is_none_or(|error| error.contains(';')));
    }

    #[test]
    fn true_sums_pass_and_falsified_ones_fail(a in 1..999_i64, b in 1..999_i64, c in 1..999_i64, off in 1..99_i64) {
        let text = |result| format!("That leaves {a} jars × {b} - {c} jars = {result} jars.");
        prop_assert_eq!(verdicts(&text(a * b - c)), [Some(true)]);
        prop_assert_eq!(verdicts(&text(a * b - c + off)), [Some(false)]);
    }

    #[test]
    fn every_step_keeps_the_value(expression in r"-?[1-9]( [-+*/] (-?[1-9]|\([1-9] [+*/] [1-9]\)(\^-?[1-3])?)){1,6}") {
        let steps = reductions(&expression).unwrap();
        let value = &steps.last().unwrap().rest;
        for step in &steps {
            let again = reductions(&step.rest).unwrap();
            prop_assert_eq!(again.last().map_or(&step.rest, |last| &last.rest), value);
        }
    }
}
