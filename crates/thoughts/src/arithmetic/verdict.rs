//! Decides a claim. It fails only if no other likely reading would make it true.

use num_traits::{Signed, Zero};

use super::expression::{Reading, evaluate};
use super::number::Operator::{Add, Divide, Multiply, Power, Subtract};
use super::number::{Budget, Fault, Number, bits, decimal, ten_to, whole};
use super::sides::{Link, is_operator, uses};
use super::tokens::{Kind, Relation, Token};
use super::units::{self, Dimension};
use super::{Claim, context};

/// Numbers larger than this are not tried in other units.
const MAX_CONVERTED_BITS: u64 = 160;

/// Judges `link`; `None` if it claims nothing, like `1 KB = 1024 bytes` or `day 1 = 3 + 4`.
pub(super) fn judge(link: &Link<'_>, hedged: bool, budget: &mut Budget) -> Option<Claim> {
    let computes = |side: &[Token<'_>]| side.iter().any(is_operator);
    let shares = link.tokens().filter_map(Token::literal).filter(|literal| literal.percent).count();
    let is_bare = !computes(link.left) && !computes(link.right);
    let is_trivial = is_bare && link.relation == Relation::Equal && shares != 1;
    if is_trivial && !context::restates_result(link) {
        return None;
    }
    let claim = |holds, detail| Some(Claim { text: link.text.to_owned(), holds, detail });
    let values = match Values::new(link, Reading::Prose, budget) {
        Ok(values) => values,
        Err(fault) => return claim(None, fault.to_string()),
    };
    let all_units = [units::all(link.left), units::all(link.right)].concat();
    let has_rate = link
        .left
        .iter()
        .any(|word| word.kind == Kind::Word && (word.text.starts_with('/') || word.text == "per"));
    let is_scaled = all_units.iter().any(|unit| unit.dimension == Dimension::Count);
    let converts = units::differ(&all_units) && !has_rate || is_scaled;
    if converts
        && Values::new(link, Reading::Converted, budget)
            .is_ok_and(|converted| converted.related(link.relation))
        && !(values.related(link.relation) && link.is_equality())
    {
        return claim(Some(true), "true once the units are converted".to_owned());
    }
    let is_algebra = link.left.iter().any(|letter| {
        letter.is_one_of("m g l s h k b")
            && !letter.spaced
            && !link.right.iter().any(|unit| unit.text == letter.text)
    });
    if let Some(detail) = values.confirmation(link) {
        let converted =
            Values::new(link, if converts { Reading::Converted } else { Reading::Prose }, budget);
        if is_algebra || !converted.is_ok_and(|converted| converted.confirmation(link).is_some()) {
            return claim(None, "the numbers agree, but their units differ".to_owned());
        }
        return claim(Some(true), detail).filter(|_| !is_trivial);
    }
    let continues = link.after.first().is_some_and(|token| matches!(token.kind, Kind::Relation(_)));
    let is_label = !computes(link.left)
        && (!context::opens_statement(link)
            || context::has_words(link.left)
            || link.is_equality() && (continues || is_bare && !is_trivial));
    if is_label
        || is_algebra && all_units.is_empty()
        || context::is_label(link) && !uses(link.left, Multiply)
    {
        return None;
    }
    // A running total goes on from its result: `3 x 4 = 12 + 5 = 17`.
    let first_result = link.first_result().filter(|_| link.is_equality()).and_then(|first| {
        let detail = Values::new(&first, Reading::Prose, budget).ok()?.confirmation(&first)?;
        Some(Claim { text: first.text.to_owned(), holds: Some(true), detail })
    });
    if first_result.is_some() && continues {
        return first_result;
    }
    let doubt = if hedged || context::is_reported(link) {
        Some("it may be quoted, denied or supposed")
    } else if is_algebra
        || context::is_ambiguous(link)
        || first_result.is_some() && context::has_words(link.right)
    {
        Some("the words around it may change its meaning")
    } else {
        values.excuse(link, budget)
    };
    let scaled = is_scaled.then(|| Values::new(link, Reading::Converted, budget).ok()).flatten();
    let mismatch = scaled.map_or_else(|| values.mismatch(link), |scaled| scaled.sides());
    match doubt {
        Some(doubt) => claim(None, format!("{mismatch}, but {doubt}")),
        None if budget.is_spent() => claim(None, Fault::TooLarge.to_string()),
        None => claim(Some(false), mismatch),
    }
}

struct Values {
    left: Number,
    right: Number,
    /// One unit in the last place of the right side, if that is a single number.
    step: Option<Number>,
    places: i32,
}

impl Values {
    fn new(link: &Link<'_>, reading: Reading, budget: &mut Budget) -> Result<Self, Fault> {
        let (left, right) =
            (evaluate(link.left, reading, budget)?, evaluate(link.right, reading, budget)?);
        let result = link
            .right
            .iter()
            .find_map(Token::literal)
            .filter(|_| !link.right.iter().any(is_operator));
        let places = result.map_or(0, |literal| literal.places);
        let unit = units::all(link.right)
            .first()
            .filter(|_| reading == Reading::Converted)
            .map_or(1, |unit| unit.size);
        let step = result
            .map(|literal| ten_to(-places - if literal.percent { 2 } else { 0 }) * whole(unit));
        Ok(Self { left, right, step, places })
    }

    fn gap(&self) -> Number {
        (&self.left - &self.right).abs()
    }

    fn related(&self, relation: Relation) -> bool {
        let difference = &self.left - &self.right;
        match relation {
            Relation::Equal | Relation::About => difference.is_zero(),
            Relation::Unequal => !difference.is_zero(),
            Relation::Less => difference.is_negative(),
            Relation::AtMost => !difference.is_positive(),
            Relation::Greater => difference.is_positive(),
            Relation::AtLeast => !difference.is_negative(),
        }
    }

    /// The left value, as a percentage if the result is one.
    fn shown(&self, link: &Link<'_>) -> String {
        let places = self.places.max(0).unsigned_abs() + 1;
        if self.step.is_some() && has_percent(link.right) {
            return format!("{}%", decimal(&(&self.left * whole(100)), places));
        }
        decimal(&self.left, places)
    }

    /// Why the claim holds, if it does: exactly, or by honest rounding.
    fn confirmation(&self, link: &Link<'_>) -> Option<String> {
        if self.related(link.relation) {
            return Some(if link.is_equality() {
                format!("exactly {}", self.shown(link))
            } else {
                self.sides()
            });
        }
        let mut step = self.step.clone().filter(|_| link.is_equality())?;
        let result = link.right.iter().find_map(Token::literal)?;
        let is_scaled = has_percent(link.left) || !has_percent(link.right);
        let makes_percent =
            link.left.iter().any(|token| token.text == "100") && uses(link.left, Multiply);
        let only_sums = !uses(link.left, Multiply)
            && !uses(link.left, Divide)
            && link.left.iter().any(is_operator);
        if !is_scaled && (makes_percent || only_sums) && self.left == &self.right * whole(100) {
            return Some(format!("exactly {}, as a percentage", decimal(&self.left, 0)));
        }
        let is_about = link.relation == Relation::About;
        if is_about && self.places == 0 && !self.right.is_zero() {
            let zeros = link
                .written(link.right)
                .chars()
                .rev()
                .filter(char::is_ascii_digit)
                .take_while(|&c| c == '0');
            step *= ten_to(i32::try_from(zeros.count()).ok()?);
        }
        let may_round = is_about || self.places != 0 && !self.left.is_integer() || result.percent;
        let is_cut_off =
            result.continues && self.gap() < step && self.left.abs() > self.right.abs();
        (may_round && self.gap() * whole(2) <= step || is_cut_off && self.places > 0).then(|| {
            let verb = if is_cut_off { "begins with" } else { "rounds to" };
            format!(
                "{} is {}, which {verb} {}",
                link.written(link.left),
                self.shown(link),
                link.written(link.right)
            )
        })
    }

    fn sides(&self) -> String {
        format!(
            "the left side is {} and the right side is {}",
            decimal(&self.left, 0),
            decimal(&self.right, 0)
        )
    }

    fn mismatch(&self, link: &Link<'_>) -> String {
        let (left, right) = (link.written(link.left), link.written(link.right));
        if !link.is_equality() || !link.left.iter().any(is_operator) {
            self.sides()
        } else if self.step.is_some() {
            format!("{left} is {}, not {right}", self.shown(link))
        } else {
            format!("{left} is {}, but {right} is {}", self.shown(link), decimal(&self.right, 0))
        }
    }

    /// A reading under which the writer may be right.
    fn excuse(&self, link: &Link<'_>, budget: &mut Budget) -> Option<&'static str> {
        let mut holds_if = |operator, reading| {
            (uses(link.left, operator) || uses(link.right, operator))
                && Values::new(link, reading, budget)
                    .is_ok_and(|values| values.related(link.relation))
        };
        if holds_if(Divide, Reading::Truncating) || holds_if(Divide, Reading::Flooring) {
            Some("integer division gives this result")
        } else if link.tokens().any(|token| token.text == "^") && holds_if(Power, Reading::Bitwise)
        {
            Some("`^` may be exclusive or")
        } else if self.is_float_error(link) {
            Some("floating point may give this result")
        } else if !link.is_equality() {
            let has_units = !units::all(link.left).is_empty() || !units::all(link.right).is_empty();
            let differ = has_units && units::all(link.left).last() != units::all(link.right).last();
            let versions = !link.tokens().any(is_operator) && are_versions(link);
            (differ || versions).then_some("the sides may be versions, or in different units")
        } else if self.is_loosely_rounded(link) {
            Some("it may be rounded")
        } else if self.wraps() {
            Some("integer overflow gives this result")
        } else {
            self.is_converted(link).then_some("the units may have been converted")
        }
    }

    fn is_float_error(&self, link: &Link<'_>) -> bool {
        let precision = if self.places >= 7 { 7 } else { 15 };
        link.tokens().filter_map(Token::literal).any(|literal| literal.places != 0)
            && self.gap() * ten_to(precision) < self.left.abs()
    }

    fn is_loosely_rounded(&self, link: &Link<'_>) -> bool {
        let words =
            link.before.iter().rev().take(3).chain(link.right).chain(link.after.iter().take(4));
        let is_estimate = link.relation == Relation::About
            || words.into_iter().any(|word| {
                word.is_one_of("about roughly approximately approx around rounded nearest")
            });
        let is_near = |step: &Number| {
            self.gap() < *step || self.places > 0 && uses(link.left, Divide) && self.gap() == *step
        };
        let is_nearest_ten = !self.left.is_integer()
            && self.places == 0
            && (&self.left / whole(10)).round() * whole(10) == self.right;
        self.step.as_ref().is_some_and(is_near)
            || is_nearest_ten
            || is_estimate && self.gap() * whole(10) <= self.left.abs()
    }

    fn wraps(&self) -> bool {
        let gap = self.gap();
        [8, 16, 32, 64, 128].into_iter().any(|width| {
            let modulus = whole(2).pow(width);
            let fits = self.right < modulus && -&self.right * whole(2) <= modulus;
            fits && gap.is_integer() && (gap.numer() % modulus.numer()).is_zero()
        })
    }

    fn is_converted(&self, link: &Link<'_>) -> bool {
        let (left, right) = (units::all(link.left), units::all(link.right));
        let sums = uses(link.left, Add) || uses(link.left, Subtract);
        let is_count = |unit: &units::Unit| unit.dimension == Dimension::Count;
        let is_time = |unit: &units::Unit| unit.dimension == Dimension::Time;
        let has_calendar =
            left.iter().any(is_time) && left.iter().any(|unit| unit.dimension == Dimension::Months);
        let scales_some =
            left.iter().any(is_count) && left.iter().any(|unit| !right.contains(unit));
        if sums
            && (units::differ(&left) || has_calendar || scales_some)
            && !uses(link.left, Multiply)
        {
            return true;
        }
        if bits(&self.left).max(bits(&self.right)) > MAX_CONVERTED_BITS {
            return false;
        }
        // A unit on both sides was not converted.
        let one_sided =
            left.iter().chain(&right).filter(|unit| left.contains(unit) != right.contains(unit));
        let mut factors: Vec<u64> = one_sided.flat_map(|unit| units::factors(*unit)).collect();
        factors.extend((has_percent(link.left) || has_percent(link.right)).then_some(100));
        factors.sort_unstable();
        factors.dedup();
        factors.into_iter().map(whole).any(|factor| {
            let is_near = |step: &Number| {
                (&self.left / &factor - &self.right).abs() < *step && !self.right.is_zero()
            };
            &self.left * &factor == self.right
                || self.left == &self.right * &factor
                || self.step.as_ref().is_some_and(is_near)
        })
    }
}

fn has_percent(side: &[Token<'_>]) -> bool {
    side.iter().filter_map(Token::literal).any(|literal| literal.percent)
}

/// As versions, `3.10 > 3.9`.
fn are_versions(link: &Link<'_>) -> bool {
    match (link.written(link.left).split_once('.'), link.written(link.right).split_once('.')) {
        (Some(left), Some(right)) => {
            left.0 == right.0 && left.0 != "0" && left.1.len() != right.1.len()
        }
        _ => false,
    }
}
