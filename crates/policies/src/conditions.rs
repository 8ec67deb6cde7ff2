//! Conditions that do not say what their author meant, and so could hardly be false.

/// What is wrong with a condition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Flaw {
    /// As in `n = 5`.
    Assigns,
    /// As in `n > 0, "too small"`.
    HasMessage,
    /// As in `[n > 0 for n in all]`, which is true for any items.
    IsComprehension,
    /// As in `lambda: n > 0`.
    IsFunction,
    /// As in `all.map(n => n > 0)`, which is true even if it is empty.
    IsCollection,
}

impl Flaw {
    /// What is wrong with a condition that decides where to stop, and what to write instead.
    #[doc(hidden)]
    pub fn advice(self) -> Option<&'static str> {
        match self {
            Self::Assigns => Some("would change the program; compare with `==`"),
            Self::HasMessage => Some("is always true; drop the comma and what follows it"),
            Self::IsFunction => Some("is a function, and so always true; give its body alone"),
            // As a filter, it may well be meant to say that there is such an item.
            Self::IsComprehension | Self::IsCollection => None,
        }
    }
}

/// For languages that write assignments and strings as C does. What is in braces is not looked at,
/// since a closure may assign to its own variables.
pub(crate) fn flaw_as_in_c(condition: &str, has_regex_literals: bool) -> Option<Flaw> {
    let (mut braces, mut brackets) = (0, 0);
    let mut characters = condition.char_indices();
    while let Some((at, character)) = characters.next() {
        let (before, after) = (&condition[..at], &condition[at + character.len_utf8()..]);
        match character {
            '"' | '\'' | '`' => loop {
                match characters.next()?.1 {
                    '\\' => drop(characters.next()),
                    end if end == character => break,
                    _ => {}
                }
            },
            // Only a parser could tell where a pattern ends.
            '/' if has_regex_literals => return None,
            '{' => braces += 1,
            '}' => braces -= 1,
            // Those that open the condition only group it.
            '(' if before.chars().all(|one| one == '(' || one.is_whitespace()) => {}
            '(' | '[' => brackets += 1,
            ')' | ']' if brackets > 0 => brackets -= 1,
            _ if braces > 0 => {}
            ',' if brackets == 0 && after.trim_start().starts_with(['"', '\'', '`']) => {
                return Some(Flaw::HasMessage);
            }
            '=' if is_assignment(before, after) => return Some(Flaw::Assigns),
            '+' | '-' if after.starts_with(character) => return Some(Flaw::Assigns),
            _ => {}
        }
    }
    None
}

/// Whether the `=` between these is no part of `==`, `<=`, `=>`, `=~`, `..=`, `(:name=)` and the like.
fn is_assignment(before: &str, after: &str) -> bool {
    let is_shift = before.ends_with("<<") || before.ends_with(">>");
    (is_shift || !before.ends_with(['=', '!', '<', '>', '.', '[']))
        && !after.starts_with(['=', '>', '~', ')', ','])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn assignments_and_messages_are_found() {
        for text in ["n = 5", "ok && (p->n=5)", "n += 1", "n <<= 1", "n++ > 0", "n / 2 > (m = 1)"] {
            assert_eq!(flaw_as_in_c(text, false), Some(Flaw::Assigns), "{text}");
        }
        for text in [r#"n > 0, "small""#, "(f(a, 'b'), 'small')"] {
            assert_eq!(flaw_as_in_c(text, true), Some(Flaw::HasMessage), "{text}");
        }
    }

    #[test]
    fn what_only_resembles_them_is_let_through() {
        for text in [
            "a == b && a != c && a <= d && a >= e && a === f && (a <=> b) == 0",
            r#"strcmp(name, "a = \"b\", 'c'") == 0 && c != '='"#,
            "(1..=5).contains(&n) && ['a', 'b'].includes(c)",
            "all.every((x) => { const y = x; return y; })",
            "item.respond_to?(:name=)",
            "name =~ /a=b, 'c'/",
            "é == \"unclosed = ",
        ] {
            assert_eq!(flaw_as_in_c(text, true), None, "{text}");
        }
    }
}
