//! The units that people convert between without saying so.

use super::tokens::{Kind, Token};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Dimension {
    Count,
    Money,
    Time,
    Months,
    Data,
    Metric,
    Length,
    Weight,
    Volume,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Unit {
    pub(super) dimension: Dimension,
    /// In the smallest unit of the dimension.
    pub(super) size: u64,
}

const SECOND: u64 = 1_000_000_000;
const UNITS: &[(Dimension, u64, &str)] = &[
    (Dimension::Count, 12, "dozen dozens"),
    (Dimension::Count, 100, "hundred"),
    (Dimension::Count, 1000, "k thousand grand"),
    (Dimension::Count, 1_000_000, "million millions mp megapixels"),
    (Dimension::Count, 1_000_000_000, "billion bn"),
    (Dimension::Count, 1_000_000_000_000, "trillion"),
    (Dimension::Money, 1, "¢ cent cents penny pennies pence"),
    (Dimension::Money, 100, "dollar dollars euro euros"),
    (Dimension::Time, 1, "ns nanoseconds"),
    (Dimension::Time, 1000, "us µs μs microseconds"),
    (Dimension::Time, 1_000_000, "ms millisecond milliseconds"),
    (Dimension::Time, SECOND, "s sec secs second seconds"),
    (Dimension::Time, 60 * SECOND, "min mins minute minutes"),
    (Dimension::Time, 3600 * SECOND, "h hr hrs hour hours"),
    (Dimension::Time, 86_400 * SECOND, "day days"),
    (Dimension::Time, 7 * 86_400 * SECOND, "week weeks"),
    (Dimension::Months, 1, "month months"),
    (Dimension::Months, 12, "year years"),
    (Dimension::Data, 1, "bit bits"),
    (Dimension::Data, 8, "b byte bytes"),
    (Dimension::Data, 8 << 10, "kb kib kilobytes"),
    (Dimension::Data, 8 << 20, "mb mib megabytes"),
    (Dimension::Data, 8 << 30, "gb gib gigabytes"),
    (Dimension::Data, 8 << 40, "tb tib terabytes"),
    (Dimension::Metric, 1, "mm mg ml millimeters milligrams milliliters"),
    (Dimension::Metric, 10, "cm centimeters centimetres"),
    (
        Dimension::Metric,
        1000,
        "m g l meter meters metre metres gram grams liter liters litre litres hz",
    ),
    (Dimension::Metric, 1_000_000, "km kg kilometer kilometers kilometres kilogram kilograms khz"),
    (Dimension::Length, 1, "inch inches"),
    (Dimension::Length, 12, "ft foot feet"),
    (Dimension::Length, 36, "yd yard yards"),
    (Dimension::Length, 63_360, "mile miles"),
    (Dimension::Weight, 1, "oz ounce ounces"),
    (Dimension::Weight, 16, "lb lbs pound pounds"),
    (Dimension::Weight, 32_000, "ton tons"),
    (Dimension::Volume, 1, "cup cups"),
    (Dimension::Volume, 2, "pint pints"),
    (Dimension::Volume, 4, "quart quarts"),
    (Dimension::Volume, 16, "gallon gallons"),
];

/// The unit of the number at `at`.
pub(super) fn of(tokens: &[Token<'_>], at: usize) -> Option<Unit> {
    let literal = tokens.get(at)?.literal()?;
    let named =
        tokens.get(at + 1).filter(|word| word.kind == Kind::Word).and_then(|word| {
            match word.text {
                "M" => Some(Unit { dimension: Dimension::Count, size: 1_000_000 }),
                _ => UNITS
                    .iter()
                    .find(|unit| word.is_one_of(unit.2))
                    .map(|&(dimension, size, _)| Unit { dimension, size }),
            }
        });
    named.or(literal.money.then_some(Unit { dimension: Dimension::Money, size: 100 }))
}

pub(super) fn all(tokens: &[Token<'_>]) -> Vec<Unit> {
    (0..tokens.len()).filter_map(|at| of(tokens, at)).collect()
}

/// Whether two of `units` measure the same thing in different sizes.
pub(super) fn differ(units: &[Unit]) -> bool {
    units.iter().any(|a| units.iter().any(|b| a.dimension == b.dimension && a.size != b.size))
}

/// The factors by which a number may change on its way into or out of `unit`.
pub(super) fn factors(unit: Unit) -> Vec<u64> {
    let customary: &[u64] = match unit.dimension {
        Dimension::Count if unit.size == 1000 => return vec![1000, 1024],
        Dimension::Count => return vec![unit.size, 1 << 20],
        Dimension::Data => &[1000, 1_000_000, 1_000_000_000, 1_000_000_000_000],
        Dimension::Months => &[30, 52, 365],
        _ => &[],
    };
    let others = UNITS.iter().filter(|other| other.0 == unit.dimension && other.1 != unit.size);
    others
        .map(|other| other.1.max(unit.size) / other.1.min(unit.size))
        .chain(customary.iter().copied())
        .collect()
}
