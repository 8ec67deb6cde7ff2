//! Signs that a sum which does not add up is not the writer's own claim, or was not read in full.

use super::number::Operator::{Add, Divide, Subtract};
use super::number::whole;
use super::sides::{Link, is_operator, uses};
use super::tokens::{Kind, Token};

/// Words that introduce a statement.
pub(super) const CONNECTIVES: &str =
    "so then because since thus therefore hence but and as clearly is get gives";
/// Anywhere in a sentence, these report, deny or suppose a sum, or change what its signs mean.
const HEDGES: &str = "wrong wrongly incorrect incorrectly mistake mistaken mistakenly erroneously false untrue typo \
    bug buggy expects asserts assert assertion claims claimed prints printed outputs reports returns suppose pretend \
    imagine hypothetically contradiction impossible absurd overflow overflows overflowed underflow underflows wraps \
    wraparound wrapping saturates saturating clamped xor bitwise mod modulo modular hex hexadecimal binary octal \
    concatenation concatenates u8 i8 u16 i16 u32 i32 u64 i64 f32 f64 nan";
/// Shortly before a sum, these deny or suppose it.
const LEAD_INS: &str = "if whether unless not never nor isn't doesn't don't cannot can't assume \
    assuming say says said saying wrote thinks thought claim expect expected expecting shows showed condition check \
    checks checking test tests guard code function example e.g";
/// Right before a sum, or among its units, these are part of the calculation.
const OPERATIONS: &str = "half halved twice double doubled triple tripled thrice quarter sqrt root log ln sin cos tan \
    plus minus negative squared cubed";
/// Words that look like units but are likely variables, or make the numbers wrap around.
const NOT_AMOUNTS: &str =
    "len length size count index idx offset pos start end lo hi mid low high max";

/// The lines outside fenced code and block quotes, without their bullets.
pub(super) fn prose_lines(text: &str) -> impl Iterator<Item = &str> {
    let mut fence: Option<&str> = None;
    let outside_fences = text.lines().filter(move |line| {
        let line = line.trim_start_matches([' ', '\t', '\u{feff}']);
        if let Some(open) = fence {
            fence = fence.filter(|_| !line.starts_with(open));
            return false;
        }
        let info = line.trim_start_matches(['`', '~']);
        fence = line.strip_suffix(info).filter(|marks| marks.len() >= 3 && !info.contains('`'));
        fence.is_none() && !line.starts_with("> ")
    });
    outside_fences.map(|line| {
        let line = line.trim_start_matches([' ', '\t', '\u{feff}']);
        line.trim_start_matches(['-', '+', '*', '•', '#']).strip_prefix(' ').unwrap_or(line)
    })
}

pub(super) fn is_hedged(sentence: &[Token<'_>]) -> bool {
    let names_base = |pair: &[Token<'_>]| matches!(pair, [word, n] if word.is_one_of("base") && n.literal().is_some());
    sentence.iter().any(|token| matches!(token.kind, Kind::Relation(_)))
        && (sentence.iter().any(|token| token.is_one_of(HEDGES))
            || sentence.windows(2).any(names_base))
}

/// Whether the link is quoted, asked, denied or supposed.
pub(super) fn is_reported(link: &Link<'_>) -> bool {
    let lead_in = link
        .before
        .iter()
        .rev()
        .take(3)
        .take_while(|token| token.text != "," && !token.is_one_of("so"));
    let trailing = link.right.iter().rev().take_while(|token| token.kind == Kind::Word);
    let mut sequel =
        trailing.chain(link.after.iter().take(4).take_while(|token| token.kind == Kind::Word));
    let is_code_span = link.text.contains('`');
    let denial =
        matches!(link.after, [is, not, ..] if is.is_one_of("is was") && not.is_one_of("not never"));
    link.quoted
        || link.tokens().any(|token| token.quoted) && !is_code_span
        || denial
        || link.before.last().is_some_and(|word| word.is_one_of("while until when like that"))
            && !matches!(link.before, [.., verb, _] if verb.is_one_of("means note see know so follows"))
        || lead_in.into_iter().any(|token| token.is_one_of(LEAD_INS))
        || link.after.first().is_some_and(|token| token.text == "?")
        || sequel.any(|token| {
            token.is_one_of("fails isn't doesn't can't cannot hold holds longer instead expected")
        })
}

/// Whether nothing before the link could make its first number a label, as in `day 1 = 3 + 4`.
pub(super) fn opens_statement(link: &Link<'_>) -> bool {
    link.before.last().is_none_or(|token| token.is_one_of(CONNECTIVES)) || restates_result(link)
}

/// Whether the link goes on from a plain result, like `7 = 8` in `3 + 4 = 7 = 8`.
pub(super) fn restates_result(link: &Link<'_>) -> bool {
    let follows_sum = matches!(link.before, [.., a, sign, b, equals]
        if a.literal().is_some() && is_operator(sign) && b.literal().is_some() && equals.text == "=");
    follows_sum && !has_words(link.left) && !has_words(link.right)
}

/// Whether the sides may mean something other than the numbers and operators that were read.
pub(super) fn is_ambiguous(link: &Link<'_>) -> bool {
    let has_variable = link.left.windows(2).any(
        |pair| matches!(pair, [word, next] if word.is_one_of(NOT_AMOUNTS) && is_operator(next)),
    );
    let is_factorial = link.after.first().is_some_and(|token| token.text == "!")
        && link.written(link.right).len() == 1;
    let is_shape = matches!(link.left, [_, x, b] if x.text == "x" && !x.spaced && !b.spaced)
        && link
            .right
            .get(1)
            .is_some_and(|word| word.is_one_of("dims dimensions block tile cell matrix grid"));
    let is_regrouped = |token: &Token<'_>| {
        token.text.contains('/')
            && !token.text.contains(' ')
            && token
                .literal()
                .and_then(|literal| literal.value.as_ref())
                .is_some_and(|value| *value >= whole(1))
    };
    has_variable
        || is_shape
        || link.tokens().any(is_regrouped)
        || is_factorial
        || link.tokens().any(|token| token.is_one_of("am pm o'clock"))
        || link.after.first().is_some_and(|token| {
            token.is_one_of("a.m p.m") || token.literal().is_some() && !has_words(link.right)
        })
        || link.left.iter().any(|token| token.is_one_of(OPERATIONS) || token.is_one_of("pi"))
        || starts_midway(link)
        || has_stray_words(link)
        || adds_percentage(link.left)
        || is_label(link)
}

pub(super) fn has_words(side: &[Token<'_>]) -> bool {
    side.iter().any(|token| token.kind == Kind::Word)
}

/// `half of 10 + 2`, `2 hours 30 minutes + 15 minutes`, `5 + 2 boxes of 4 + 1`, `step 2 - 3 * 4`.
fn starts_midway(link: &Link<'_>) -> bool {
    let words = link.before.iter().rev().take(4).take_while(|token| token.kind == Kind::Word);
    if words.clone().any(|word| word.is_one_of(CONNECTIVES) && !word.is_one_of("and")) {
        return false;
    }
    let count = words.clone().count();
    let mut earlier = link.before.iter().rev().skip(count);
    let second = link.left.get(1);
    let joined = match earlier.next() {
        Some(token) if token.literal().is_some() => {
            let compound = second.is_some_and(|unit| unit.kind == Kind::Word) && count == 1;
            let linked = count <= 2
                && words.clone().next().is_some_and(|word| word.is_one_of("of at and by to than"));
            let is_result =
                earlier.clone().next().is_some_and(|token| matches!(token.kind, Kind::Relation(_)));
            count == 0
                || (compound || linked) && !is_result
                || earlier
                    .next()
                    .is_some_and(|sign| is_operator(sign) && (sign.spaced || sign.text != "/"))
        }
        Some(token) => is_operator(token),
        None => false,
    };
    let nearest = words.clone().find(|word| !word.is_one_of("of the"));
    let is_heading = nearest
        .is_some_and(|word| word.is_one_of("step case option line item part phase attempt retry"));
    joined
        || nearest.is_some_and(|word| {
            word.is_one_of(OPERATIONS) || word.is_one_of("third fifth times percent")
        })
        || is_heading
            && second.is_some_and(|dash| matches!(dash.kind, Kind::Operator(Subtract | Divide)))
}

/// In `after 3 retries delay * 2 = 8` only the first number has words, and they end in a variable.
fn has_stray_words(link: &Link<'_>) -> bool {
    let mut operands = link.left.split(is_operator);
    let words =
        operands.next().unwrap_or_default().iter().filter(|token| token.kind == Kind::Word).count();
    let has_money = link.tokens().filter_map(Token::literal).any(|literal| literal.money);
    let is_rate =
        link.left.iter().any(|token| token.kind == Kind::Word && token.text.starts_with('/'));
    let echoed = link
        .right
        .iter()
        .any(|word| word.kind == Kind::Word && link.left.iter().any(|w| w.text == word.text));
    words > 1 && !has_money && !is_rate && !echoed && !operands.any(has_words)
}

/// `80 - 25% = 60` takes a share of the first number.
fn adds_percentage(side: &[Token<'_>]) -> bool {
    let is_share = |token: &Token<'_>| token.literal().is_some_and(|literal| literal.percent);
    let terms = side.split(|token| matches!(token.kind, Kind::Operator(Add | Subtract)));
    let bare = |term: &[Token<'_>]| term.iter().any(is_share) && !term.iter().any(is_operator);
    let mut terms = terms.peekable();
    terms.next().is_some_and(|first| !first.iter().any(is_share)) && terms.any(bare)
}

/// Whether the left side names something: a range `10-12`, a date, or a share as in `1/4 tank = 5 gallons`.
pub(super) fn is_label(link: &Link<'_>) -> bool {
    let value = |token: &Token<'_>| token.literal().and_then(|literal| literal.value.clone());
    let is_negative = link.right.first().is_some_and(|token| token.kind == Kind::Negate);
    let [a, sign, b, rest @ ..] = link.left else { return false };
    let (Some(low), Some(high)) = (value(a), value(b)) else { return false };
    if sign.spaced || b.spaced {
        return false;
    }
    let is_date = matches!(rest, [again, c] if again.text == sign.text && !again.spaced && b.text.len() <= 2
        && (sign.text == "-" && a.text.len() == 4 && b.text.len() == 2 && high <= whole(12) && c.text.len() == 2
            || a.text.len() <= 2 && c.text.len() == 4));
    let is_whole =
        link.right.first().and_then(Token::literal).is_some_and(|n| n.places == 0 && !n.percent);
    let is_share =
        !rest.iter().any(is_operator) && (has_words(rest) || is_whole && !uses(link.right, Divide));
    match sign.kind {
        Kind::Operator(Subtract) => is_date || low < high && !is_negative && !uses(rest, Add),
        Kind::Operator(Divide) => is_date || low < high && is_share,
        _ => false,
    }
}
