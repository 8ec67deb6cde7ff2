//! Reads one written number: `1,200.50`, `.5`, `1e6`, `1 1/2`, `2½`, `15%`.

use num_bigint::BigInt;
use num_traits::Zero;

use super::number::{Number, ten_to, whole};

/// The largest exponent in `1e9`: a few bytes must not stand for a costly number.
const MAX_EXPONENT: i32 = 40;
/// The most digits in one number.
const MAX_DIGITS: usize = 400;

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Literal {
    /// The value without its percent sign; `None` if it is too large.
    pub(super) value: Option<Number>,
    /// The decimal place of the last digit written.
    pub(super) places: i32,
    pub(super) percent: bool,
    pub(super) money: bool,
    /// Followed by `…`.
    pub(super) continues: bool,
}

pub(super) fn starts(text: &str) -> bool {
    starts_with_digit(text.strip_prefix('.').unwrap_or(text)) || vulgar_fraction(text).is_some()
}

fn starts_with_digit(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_digit())
}

fn digits(text: &str) -> (&str, &str) {
    let rest = text.trim_start_matches(|c: char| c.is_ascii_digit());
    (text.strip_suffix(rest).unwrap_or_default(), rest)
}

/// The number at the start of `text` and what follows it; `None` for a version, time, address, list or padded id.
/// A `divisor` takes a whole fraction, as in `6 ÷ 1/2`.
pub(super) fn read(text: &str, divisor: bool) -> Option<(Literal, &str)> {
    let (first, mut rest) = digits(text);
    if first.len() > 1 && first.starts_with('0') {
        return None;
    }
    let mut written = first.to_owned();
    while let Some((group, after)) = [",", "_", "{,}", "\\,", "\u{202f}", "\u{2009}"]
        .iter()
        .find_map(|separator| rest.strip_prefix(separator).map(digits))
        .filter(|(group, _)| group.len() == 3 && first.len() <= 3)
    {
        written.push_str(group);
        rest = after;
    }
    let mut literal = Literal::default();
    if let Some((decimals, after)) =
        rest.strip_prefix('.').filter(|after| starts_with_digit(after)).map(digits)
    {
        written.push_str(decimals);
        literal.places = i32::try_from(decimals.len()).ok()?;
        rest = after;
    }
    let mut fits = written.len() <= MAX_DIGITS;
    if let Some((exponent, after)) = exponent(rest) {
        fits &= exponent.abs() <= MAX_EXPONENT;
        literal.places = literal.places.saturating_sub(exponent);
        rest = after;
    }
    if fits {
        let mut value = Number::from_integer(written.parse::<BigInt>().unwrap_or_default());
        let spaced = rest.strip_prefix(' ');
        if literal.places != 0 {
            value /= ten_to(literal.places);
        } else if let Some((part, after)) = vulgar_fraction(spaced.unwrap_or(rest))
            .or_else(|| spaced.and_then(fraction).filter(|f| f.0 < whole(1)))
        {
            value += part;
            rest = after;
        } else if let Some((quotient, after)) = fraction(text).filter(|_| divisor) {
            (value, rest) = (quotient, after);
        }
        literal.value = Some(value);
    }
    if rest.strip_prefix(['.', ',', ':', '_']).is_some_and(starts_with_digit) {
        return None;
    }
    if let Some(after) = rest.strip_prefix("...").or_else(|| rest.strip_prefix('…')) {
        (literal.continues, rest) = (true, after);
    }
    // With a number right after it, `%` is the remainder operator.
    let sign = ["%", "\\%", " percent", " %"]
        .iter()
        .find_map(|sign| Some((*sign, rest.strip_prefix(sign)?)));
    if let Some((sign, after)) = sign {
        let operand = if sign == " %" { after.trim_start_matches(' ') } else { after };
        if !operand.starts_with(|c: char| c.is_alphanumeric() || c == '(')
            || operand.starts_with("of ")
        {
            (literal.percent, rest) = (true, after);
        }
    }
    Some((literal, rest))
}

fn exponent(text: &str) -> Option<(i32, &str)> {
    let signed = text.strip_prefix(['e', 'E'])?;
    let (size, rest) = digits(signed.strip_prefix(['-', '+']).unwrap_or(signed));
    let size = if size.is_empty() { return None } else { size.parse().unwrap_or(i32::MAX) };
    Some((if signed.starts_with('-') { -size } else { size }, rest))
}

fn fraction(text: &str) -> Option<(Number, &str)> {
    let (above, rest) = digits(text);
    let (below, rest) = digits(rest.strip_prefix('/')?);
    let (above, below) = (whole(above.parse().ok()?), whole(below.parse().ok()?));
    (!below.is_zero() && !rest.strip_prefix(['.', ',']).is_some_and(starts_with_digit))
        .then(|| (above / below, rest))
}

fn vulgar_fraction(text: &str) -> Option<(Number, &str)> {
    [('½', 1, 2), ('⅓', 1, 3), ('⅔', 2, 3), ('¼', 1, 4), ('¾', 3, 4), ('⅕', 1, 5), ('⅛', 1, 8)]
        .iter()
        .find_map(|&(sign, above, below)| {
            text.strip_prefix(sign).map(|rest| (whole(above) / whole(below), rest))
        })
}
