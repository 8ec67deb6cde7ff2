//! Splits text into the words of the search index. Changing the rules calls for a migration that
//! indexes every text again.

/// A longer word is known by its beginning.
const MAX_WORD_BYTES: usize = 64;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Index,
    Query,
}

/// Each word with its offset, in order. Scripts without spaces give every pair of neighbours; the
/// index has their single letters too, for a query of one letter.
pub(super) fn words(text: &str, purpose: Purpose) -> Vec<(usize, String)> {
    let mut words = Vec::new();
    let mut letters = text.char_indices().peekable();
    let mut is_paired = false;
    while let Some((start, letter)) = letters.next() {
        if is_unspaced(letter) {
            let next = letters.peek().map(|(_, next)| *next).filter(|next| is_unspaced(*next));
            if purpose == Purpose::Index || (next.is_none() && !is_paired) {
                words.push((start, letter.to_string()));
            }
            words.extend(next.map(|next| (start, String::from_iter([letter, next]))));
            is_paired = next.is_some();
        } else if letter.is_alphanumeric() {
            let mut word: String = letter.to_lowercase().collect();
            while let Some((_, next)) =
                letters.next_if(|(_, next)| next.is_alphanumeric() && !is_unspaced(*next))
            {
                if word.len() < MAX_WORD_BYTES {
                    word.extend(next.to_lowercase());
                }
            }
            // Lets a plural find its singular, and the reverse.
            if word.len() > 3 && word.ends_with('s') && !word.ends_with("ss") {
                word.pop();
            }
            words.push((start, word));
        }
    }
    words
}

/// Thai, Lao, kana, Han and Hangul, whose words are not set apart from their neighbours or endings.
fn is_unspaced(letter: char) -> bool {
    matches!(
        u32::from(letter),
        0x0E00..=0x0EFF | 0x3005..=0x30FF | 0x3400..=0x9FFF | 0xAC00..=0xD7AF | 0xF900..=0xFAFF
            | 0xFF66..=0xFF9F | 0x2_0000..=0x3_FFFF
    ) && letter.is_alphanumeric()
}
