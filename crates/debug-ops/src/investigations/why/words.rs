//! The words of code, and how much two pieces of it have in common.

use std::collections::{BTreeSet, HashMap};

pub(super) type Words = BTreeSet<String>;

const STEM_CHARS: usize = 6;
const LEAST_PIECE_BYTES: usize = 3;

/// `parseHTTP_headers` has `parse`, `http` and `header`.
pub(super) fn of(text: &str) -> Words {
    let mut words = Words::new();
    let (mut word, mut follows_lower) = (String::new(), false);
    for letter in text.chars().chain([' ']) {
        if !letter.is_alphabetic() || (letter.is_uppercase() && follows_lower) {
            let singular = word.strip_suffix('s').filter(|rest| rest.len() > 2).unwrap_or(&word);
            if singular.len() > 1 && !["test", "self"].contains(&singular) {
                words.insert(singular.chars().take(STEM_CHARS).collect());
            }
            word.clear();
        }
        word.extend(letter.to_lowercase().filter(|_| letter.is_alphabetic()));
        follows_lower = letter.is_lowercase();
    }
    words
}

/// For each of `texts`, the words that it shares with `wanted`, weighted by how rare they are among
/// the texts. The best has 1.
pub(super) fn likeness(texts: &[Words], wanted: &Words) -> Vec<f64> {
    let mut counts: HashMap<&str, f64> = HashMap::new();
    for word in texts.iter().flat_map(|text| text.intersection(wanted)) {
        *counts.entry(word).or_default() += 1.0;
    }
    let rarity = |word: &String| ((1.0 + texts.len() as f64) / counts[word.as_str()]).ln();
    let sums: Vec<f64> =
        texts.iter().map(|text| text.intersection(wanted).map(rarity).sum()).collect();
    let best = sums.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
    sums.into_iter().map(|sum| sum / best).collect()
}

/// Quoted text in a line of code that exactly one of `sides` has.
pub(super) fn piece_of_one<'a>(code: &'a str, sides: &[String]) -> Option<&'a str> {
    let quoted = code.split(['"', '\'', '`']).skip(1).step_by(2);
    // What is in braces is filled in, and an escape or a placeholder is spelt in another way.
    let fixed = quoted.flat_map(|text| text.split(['{', '}']).step_by(2)).flat_map(|text| {
        text.split(['\\', '%']).enumerate().filter_map(|(index, part)| part.get(index.min(1)..))
    });
    fixed
        .filter(|piece| piece.trim().len() >= LEAST_PIECE_BYTES)
        .find(|piece| sides.iter().filter(|side| side.contains(piece)).count() == 1)
}

#[test]
fn only_quoted_text_that_one_side_lacks_is_a_piece() {
    let sides = ["total: n/a\n".to_owned(), "total: 12\n".to_owned()];
    assert_eq!(piece_of_one(r#"f"total: {total}\n" or "\tn/a""#, &sides), Some("n/a"));
    assert_eq!(piece_of_one("total = n/a", &sides), None);
}

#[test]
fn a_rare_word_counts_for_more() {
    assert_eq!(Vec::from_iter(of("test_parseHTTP_headers(x)")), ["header", "http", "parse"]);
    let texts = ["get cart", "get price", "get total", "open"].map(of);
    let scores = likeness(&texts, &of("get_price"));
    assert!(
        scores[1] == 1.0 && scores[0] < 0.3 && scores[0] > 0.0 && scores[3] == 0.0,
        "{scores:?}"
    );
}
