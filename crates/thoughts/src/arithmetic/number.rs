//! Exact numbers: operations of bounded cost, and how results are written.

use std::fmt;

use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::{One, Signed, ToPrimitive, Zero};

pub(super) type Number = BigRational;

/// The size of the largest number, numerator and denominator together.
const MAX_BITS: u64 = 4096;
/// Work for one text. An operation on small numbers costs 1, and one on the largest about 4,000.
const WORK: u64 = 100_000;
/// Fractions with more decimal places than this are not written out.
const MAX_PLACES: u32 = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Power,
}

impl Operator {
    pub(super) fn symbol(self) -> &'static str {
        match self {
            Self::Add => "+",
            Self::Subtract => "-",
            Self::Multiply => "*",
            Self::Divide => "/",
            Self::Power => "^",
        }
    }
}

/// Why an expression has no value.
#[derive(Debug)]
pub(super) enum Fault {
    DivisionByZero,
    FractionalPower,
    TooLarge,
    TooLong,
    Incomplete,
    Unbalanced,
    Unexpected(String),
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::DivisionByZero => "division by zero has no value; check the divisor",
            Self::FractionalPower => {
                "a fractional power cannot be computed exactly; use a whole exponent"
            }
            Self::TooLarge => "too large to compute; use smaller numbers or exponents",
            Self::TooLong => "too long to compute; split the expression into parts",
            Self::Incomplete => "a number is missing; write a whole expression, such as 2 + 3 * 4",
            Self::Unbalanced => "the parentheses do not match; give each `(` one `)`",
            Self::Unexpected(text) => {
                return write!(
                    f,
                    "unexpected `{text}`; write only numbers, joined by + - * / ^ and parentheses"
                );
            }
        })
    }
}

/// The work that is left, so that many costly claims cannot add up to a long wait.
pub(super) struct Budget(u64);

impl Budget {
    pub(super) fn new() -> Self {
        Self(WORK)
    }

    pub(super) fn is_spent(&self) -> bool {
        self.0 == 0
    }

    pub(super) fn spend(&mut self, bits: u64) -> Result<(), Fault> {
        if bits > MAX_BITS {
            return Err(Fault::TooLarge);
        }
        self.0 = self.0.saturating_sub((1 + bits / 64).pow(2));
        if self.is_spent() { Err(Fault::TooLarge) } else { Ok(()) }
    }

    pub(super) fn apply(
        &mut self,
        a: &Number,
        operator: Operator,
        b: &Number,
    ) -> Result<Number, Fault> {
        self.spend(bits(a).max(bits(b)))?;
        let result = match operator {
            Operator::Add => a + b,
            Operator::Subtract => a - b,
            Operator::Multiply => a * b,
            Operator::Divide if b.is_zero() => return Err(Fault::DivisionByZero),
            Operator::Divide => a / b,
            Operator::Power => power(a, b)?,
        };
        self.spend(bits(&result))?;
        Ok(result)
    }
}

fn power(base: &Number, exponent: &Number) -> Result<Number, Fault> {
    if !exponent.is_integer() {
        return Err(Fault::FractionalPower);
    }
    if base.is_zero() && exponent.is_negative() {
        return Err(Fault::DivisionByZero);
    }
    let exponent = exponent.numer().to_i32().ok_or(Fault::TooLarge)?;
    let least_bits = bits(base).saturating_sub(2).saturating_mul(exponent.unsigned_abs().into());
    if least_bits > MAX_BITS { Err(Fault::TooLarge) } else { Ok(base.pow(exponent)) }
}

pub(super) fn bits(number: &Number) -> u64 {
    number.numer().bits() + number.denom().bits()
}

pub(super) fn whole(value: u64) -> Number {
    Number::from_integer(value.into())
}

pub(super) fn ten_to(exponent: i32) -> Number {
    whole(10).pow(exponent)
}

/// A decimal if it ends, else a fraction.
pub(super) fn exact(number: &Number) -> String {
    terminating(number).unwrap_or_else(|| number.to_string())
}

/// A decimal if it ends, else its first places (at least `places`, and three that matter) and `…`.
pub(super) fn decimal(number: &Number, places: u32) -> String {
    let zeros = number.denom().bits().saturating_sub(number.numer().bits()) * 3 / 10;
    let places = places.max(u32::try_from(zeros).unwrap_or(0) + 3);
    terminating(number).unwrap_or_else(|| format!("{}…", truncated(number, places)))
}

fn terminating(number: &Number) -> Option<String> {
    if number.denom().is_one() {
        return Some(number.to_string());
    }
    let places = (1..=MAX_PLACES)
        .find(|&places| (BigInt::from(10).pow(places) % number.denom()).is_zero())?;
    Some(truncated(number, places))
}

fn truncated(number: &Number, places: u32) -> String {
    let scale = BigInt::from(10).pow(places);
    let digits = number.numer().abs() * &scale / number.denom();
    let sign = if number.is_negative() { "-" } else { "" };
    format!(
        "{sign}{}.{:0>width$}",
        &digits / &scale,
        (&digits % &scale).to_string(),
        width = places as usize
    )
}
