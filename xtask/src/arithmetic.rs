//! Scores the arithmetic check on JSON Lines of `{"true": TEXT, "false": TEXT}`.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use thoughts::{Arithmetic, Verdict};

const MIN_FALSE_FAILED: f64 = 97.0;
const MAX_TRUE_FAILED: f64 = 0.5;

pub(crate) fn run(path: &Path) -> Result<()> {
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let text = core_store::decode_text(&bytes);
    let has =
        |text: &str, verdict| Arithmetic.findings(text).iter().any(|one| one.verdict == verdict);
    let (mut pairs, mut caught, mut alarms, mut passed) = (0, 0, 0, 0);
    for (index, line) in text.lines().enumerate().filter(|(_, line)| !line.trim().is_empty()) {
        let place = || format!("line {} is not {{\"true\": TEXT, \"false\": TEXT}}", index + 1);
        let pair: Value = serde_json::from_str(line).with_context(place)?;
        let (right, wrong) =
            pair["true"].as_str().zip(pair["false"].as_str()).with_context(place)?;
        pairs += 1;
        caught += u32::from(has(wrong, Verdict::Failed));
        if has(right, Verdict::Failed) {
            alarms += 1;
            println!("true, but failed: {right}");
        } else {
            passed += u32::from(has(right, Verdict::Passed));
        }
    }
    ensure!(pairs > 0, "{} has no lines", path.display());
    let percent = |count: u32| 100.0 * f64::from(count) / f64::from(pairs);
    for (what, count) in
        [("false failed", caught), ("true failed", alarms), ("true passed", passed)]
    {
        println!("{what:<12} {count:>6} of {pairs}  {:6.2}%", percent(count));
    }
    ensure!(
        percent(caught) >= MIN_FALSE_FAILED && percent(alarms) <= MAX_TRUE_FAILED,
        "at least {MIN_FALSE_FAILED}% of the false lines must fail, and at most {MAX_TRUE_FAILED}% of the true ones"
    );
    Ok(())
}
