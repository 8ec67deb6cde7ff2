//! Exact arithmetic: checks the sums written in prose, and evaluates an expression one operation at a time.

mod context;
mod expression;
mod literal;
mod number;
mod sides;
#[cfg(test)]
mod tests;
mod tokens;
mod units;
mod verdict;

use expression::{Expression, Reading};
use number::Budget;
use tokens::Kind;

/// How much of a text is read.
const MAX_TEXT_BYTES: usize = 256 * 1024;
/// How many claims of a text are judged.
const MAX_CLAIMS: usize = 1000;
/// The longest expression that [`reductions`] takes.
const MAX_EXPRESSION_BYTES: usize = 4096;

/// One equality or inequality found in prose.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Claim {
    /// The claim as written.
    pub(crate) text: String,
    /// `None` if it could not be decided.
    pub(crate) holds: Option<bool>,
    /// What was computed, or why nothing was decided.
    pub(crate) detail: String,
}

/// One step in the evaluation of an expression.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Reduction {
    /// The operation and its result, such as `3 * 4 = 12`.
    pub(crate) operation: String,
    /// The whole expression after the operation.
    pub(crate) rest: String,
}

/// Finds and judges the claims in `text`: one for each link of a chain, and none for code.
pub(crate) fn claims(text: &str) -> Vec<Claim> {
    let read = text.get(..text.floor_char_boundary(MAX_TEXT_BYTES)).unwrap_or_default();
    // Half a line could end in half a number.
    let whole = read.len() == text.len();
    let read = if whole { read } else { read.rsplit_once('\n').map_or("", |(lines, _)| lines) };
    let mut found = Vec::new();
    let mut budget = Budget::new();
    for line in context::prose_lines(read) {
        let tokens = tokens::read(line);
        for sentence in tokens.split_inclusive(|token| token.kind == Kind::End) {
            let hedged = context::is_hedged(sentence);
            for link in (0..sentence.len()).filter_map(|at| sides::around(line, sentence, at)) {
                if found.len() == MAX_CLAIMS || budget.is_spent() {
                    return cut_short(found, link.text, "too much arithmetic in one text");
                }
                found.extend(verdict::judge(&link, hedged, &mut budget));
            }
        }
    }
    if !whole {
        return cut_short(found, "the rest of the text", "the text is longer than 256 KiB");
    }
    found
}

/// A text that was read only in part can fail, but not pass.
fn cut_short(mut found: Vec<Claim>, text: &str, cause: &str) -> Vec<Claim> {
    found.retain(|claim| claim.holds == Some(false));
    let detail = format!("not checked from here on: {cause}; split it into several steps");
    found.push(Claim { text: text.to_owned(), holds: None, detail });
    found
}

/// Evaluates `expression` exactly, one operation a step, in order of precedence. A plain number takes no steps.
pub(crate) fn reductions(expression: &str) -> Result<Vec<Reduction>, String> {
    if expression.len() > MAX_EXPRESSION_BYTES {
        return Err(format!(
            "the expression is longer than {MAX_EXPRESSION_BYTES} bytes; evaluate it in parts"
        ));
    }
    let tokens = tokens::read_formula(expression);
    let mut expression =
        Expression::new(&tokens, Reading::Plain).map_err(|fault| fault.to_string())?;
    let mut budget = Budget::new();
    let mut steps = Vec::new();
    while let Some(operation) = expression.step(&mut budget).map_err(|fault| fault.to_string())? {
        steps.push(Reduction { operation: operation.to_string(), rest: expression.to_string() });
    }
    Ok(steps)
}
