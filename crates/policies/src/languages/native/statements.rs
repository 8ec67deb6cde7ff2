//! Where the statements of C, C++ and Rust begin and end.
//!
//! Brackets and punctuation tell enough, and they survive the macros that defeat a grammar.

use crate::Statement;

const LOOPS: [&str; 2] = ["for", "while"];
const HEADERS: [&str; 6] = ["if", "else", "for", "while", "switch", "do"];
const RUST_BLOCKS: [&str; 12] = [
    "if", "else", "for", "while", "match", "fn", "impl", "trait", "struct", "enum", "union",
    "where",
];

/// A statement that has not ended.
#[derive(Default)]
struct Open<'a> {
    first: u32,
    /// Its tokens outside any brackets.
    words: Vec<&'a str>,
    depth: usize,
}

/// The statement that the start of `line` is part of. One that has a block ends where that opens.
pub(super) fn at(lines: &[String], line: u32, is_rust: bool) -> Option<Statement> {
    let text = lines.join("\n");
    let tokens = tokens(&text, is_rust);
    let wanted = tokens.iter().position(|(own, _)| *own == line)?;
    let (mut open, mut outer) = (Open::default(), Vec::new());
    // How many blocks are around the statement, once its token has been met.
    let mut level = None;
    for (index, &(number, token)) in tokens.iter().enumerate() {
        let previous = index.checked_sub(1).map_or((0, ""), |index| tokens[index]);
        let next = tokens.get(index + 1).map_or((0, ""), |next| *next);
        if open.first == 0 {
            open.first = number;
        }
        if token == "}" && open.depth == 0 {
            // A block's last expression needs no semicolon.
            if level == Some(outer.len()) {
                return Some(open.ending(previous.0));
            }
            if index == wanted {
                let is_loop = !is_rust && next == (line, "while");
                return Some(Statement { is_loop, ..Statement::of(line, line) });
            }
            open = outer.pop().unwrap_or_default();
            continue;
        }
        if index == wanted {
            level = Some(outer.len());
        }
        let opens_block = token == "{" && !open.takes_literal(previous.1, is_rust);
        match token {
            "(" | "[" | "{" if !opens_block => open.depth += 1,
            ")" | "]" | "}" => open.depth = open.depth.saturating_sub(1),
            _ if open.depth == 0 => open.words.push(token),
            _ => {}
        }
        let ends =
            open.depth == 0 && (opens_block || open.ends_at(token, next.0 > number, is_rust));
        // Several statements on one line count as one.
        if ends && level == Some(outer.len()) {
            return Some(open.ending(number));
        }
        if ends {
            open = Open::default();
        }
        if opens_block {
            outer.push(std::mem::take(&mut open));
        }
    }
    None
}

/// Whether one Rust function may hold several copies of `line`, because a macro has it in its body.
pub(super) fn is_expanded(lines: &[String], line: u32) -> bool {
    let text = lines.join("\n");
    if !text.contains("macro_rules") {
        return false;
    }
    // For each open bracket: whether it is in a macro, and whether its code may be copied.
    let mut open: Vec<(bool, bool)> = Vec::new();
    let (mut item, mut previous) = (None, "");
    for (number, token) in tokens(&text, true).into_iter().take_while(|(own, _)| *own <= line) {
        let (is_in_macro, is_copied) = open.last().copied().unwrap_or_default();
        let own_item = item.filter(|(_, depth)| *depth == open.len()).map(|(word, _)| word);
        match token {
            "macro_rules" | "fn" => item = Some((token, open.len())),
            ";" if own_item.is_some() => item = None,
            "(" | "[" | "{" if own_item == Some("macro_rules") => {
                item = None;
                open.push((true, true));
            }
            // Each expansion makes a function of its own.
            "{" if own_item.is_some() => {
                item = None;
                open.push((is_in_macro, false));
            }
            "(" if previous == "$" => open.push((is_in_macro, is_in_macro)),
            "(" | "[" | "{" => open.push((is_in_macro, is_copied)),
            ")" | "]" | "}" => drop(open.pop()),
            _ if number == line && is_copied && item.is_none() && token != "pub" => return true,
            _ => {}
        }
        previous = token;
    }
    false
}

/// For a `for` of C on `line` that has code but no test: the line where each round starts, if any.
pub(super) fn round_start(lines: &[String], line: u32) -> Option<Option<u32>> {
    lines.get((line as usize).checked_sub(1)?).filter(|text| text.contains("for"))?;
    let text = lines.join("\n");
    let tokens = tokens(&text, false);
    let mut rest = tokens.into_iter().skip_while(|(own, _)| *own < line).peekable();
    rest.next().filter(|first| *first == (line, "for"))?;
    let (mut clauses, mut depth) = (vec![String::new()], 0_usize);
    let last = loop {
        let (number, token) = rest.next()?;
        match token {
            "(" | "{" => depth += 1,
            ")" | "}" if depth <= 1 => break number,
            ")" | "}" => depth -= 1,
            ";" if depth == 1 => clauses.push(String::new()),
            _ => clauses.last_mut()?.push_str(token),
        }
    };
    let [start, test, step] = &clauses[..] else { return None };
    if !["", "1", "true"].contains(&&**test) || (start.is_empty() && step.is_empty()) {
        return None;
    }
    let (number, word) = rest.find(|(_, token)| *token != "{")?;
    let is_label = rest.next_if(|(_, token)| *token == ":").is_some()
        && rest.peek().is_some_and(|(_, token)| *token != ":");
    let is_unfit = is_label || LOOPS.contains(&word) || ["do", "}", ";"].contains(&word);
    Some((number > last && !is_unfit).then_some(number))
}

impl Open<'_> {
    /// Whether a `{` after `previous` holds the fields of a value, and so no statements.
    fn takes_literal(&self, previous: &str, is_rust: bool) -> bool {
        if is_rust {
            let is_header = self.words.iter().any(|word| RUST_BLOCKS.contains(word));
            let is_type = previous.starts_with(char::is_uppercase);
            return is_type && (self.depth > 0 || !is_header) && !self.words.contains(&"->");
        }
        matches!(previous, "=" | "(" | "," | "return") || (previous == "{" && self.depth > 0)
    }

    fn ends_at(&self, token: &str, ends_line: bool, is_rust: bool) -> bool {
        let start = self.words.first().copied().unwrap_or_default();
        match token {
            ";" => true,
            "," => is_rust && ends_line,
            "]" => start == "#",
            _ if is_rust || !ends_line => false,
            // The body of a header need not have braces.
            ")" | "else" | "do" => self.words.iter().all(|word| HEADERS.contains(word)),
            ":" => matches!(start, "case" | "default") || self.words.len() == 2,
            _ => false,
        }
    }

    fn ending(&self, last: u32) -> Statement {
        // A loop in Rust may have a label.
        let label = if self.words.first() == Some(&"'") { 3 } else { 0 };
        let is_loop = self.words.get(label).is_some_and(|word| LOOPS.contains(word));
        Statement { is_loop, ..Statement::of(self.first, last) }
    }
}

/// Each token with its line, without comments and the preprocessor's lines.
fn tokens(text: &str, is_rust: bool) -> Vec<(u32, &str)> {
    let is_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    let (mut tokens, mut rest, mut line) = (Vec::new(), text, 1_u32);
    while let Some(letter) = rest.chars().next() {
        let through = |end: &str, from: usize| {
            rest[from..].find(end).map_or(rest.len(), |at| from + at + end.len())
        };
        let (length, is_code) = match letter {
            '/' if rest.starts_with("//") => (through("\n", 0), false),
            '/' if rest.starts_with("/*") => (through("*/", 2), false),
            '#' if !is_rust => {
                let mut ends = rest.match_indices('\n').map(|(at, _)| at);
                (ends.find(|at| !rest[..*at].ends_with('\\')).unwrap_or(rest.len()), false)
            }
            '"' => (quoted(rest, '"'), true),
            // A lifetime, a label or a separator of digits has no closing quote.
            '\'' if rest[1..].starts_with('\\') || rest.chars().nth(2) == Some('\'') => {
                (quoted(rest, '\''), true)
            }
            '-' if rest.starts_with("->") => (2, true),
            _ if is_word(letter) => {
                let word = rest.find(|letter| !is_word(letter)).unwrap_or(rest.len());
                match raw_string(&rest[..word], &rest[word..]) {
                    Some((opening, closing)) => (through(&closing, word + opening), true),
                    None => (word, true),
                }
            }
            _ => (letter.len_utf8(), !letter.is_whitespace()),
        };
        let (token, after) = rest.split_at(length);
        if is_code {
            tokens.push((line, token));
        }
        line = line.saturating_add(u32::try_from(token.matches('\n').count()).unwrap_or(0));
        rest = after;
    }
    tokens
}

/// The length of the literal that `text` starts with.
fn quoted(text: &str, quote: char) -> usize {
    let mut letters = text.char_indices().skip(1);
    while let Some((at, letter)) = letters.next() {
        if letter == quote {
            return at + 1;
        }
        if letter == '\\' {
            letters.next();
        }
    }
    text.len()
}

/// For a raw string with this prefix: the length of what opens it, and what closes it.
fn raw_string(prefix: &str, rest: &str) -> Option<(usize, String)> {
    match prefix {
        "r" | "br" | "cr" => {
            let hashes = rest.len() - rest.trim_start_matches('#').len();
            rest[hashes..].starts_with('"').then(|| (hashes + 1, format!("\"{}", &rest[..hashes])))
        }
        "R" | "LR" | "u8R" => {
            let (mark, _) = rest.strip_prefix('"')?.split_once('(')?;
            Some((mark.len() + 2, format!("){mark}\"")))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// For each line, the first and last lines of its statement, and `*` for a loop.
    fn outline(text: &str, is_rust: bool) -> String {
        let lines: Vec<_> = text.lines().map(str::to_owned).collect();
        let show = |line| match at(&lines, line, is_rust) {
            Some(one) => {
                format!("{}-{}{}", one.first, one.last, if one.is_loop { "*" } else { "" })
            }
            None => "_".to_owned(),
        };
        (1..).take(lines.len()).map(show).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn rust_statements_span_their_brackets_and_chains() {
        let text = "fn f<'a>(x: &'a str) -> Point {\n let n = g(r#\"\"(\"#, // (\n ')');\n\
                    'outer: while n > MAX {\n x.each(|y| {\n h(y);\n })\n .count();\n }\n\
                    match n {\n 1 => a(),\n _ => b(),\n }\n Point {\n x: 1,\n }\n}";
        let expected = "1-1 2-3 2-3 4-4* 5-8 6-6 7-7 5-8 9-9 10-10 11-11 12-12 13-13 14-16 14-16 \
                        14-16 17-17";
        assert_eq!(outline(text, true), expected);
    }

    #[test]
    fn a_header_in_c_ends_before_its_body() {
        let text = "#define A (\nint f() {\n for (int i = 0;\n i < 3; i++)\n g(i);\n if (a)\n b();\n\
                    else\n c();\n int v[] = {\n 1 };\n do {\n } while (x);\n}";
        let expected = "_ 2-2 3-4* 3-4* 5-5 6-6 7-7 8-8 9-9 10-11 10-11 12-12 13-13* 14-14";
        assert_eq!(outline(text, false), expected);
    }

    #[test]
    fn broken_source_is_survived() {
        for text in ["}}})\n\"é", "/*", "'\\", "r#\"é", "R\"é", "#", "{(\n}"] {
            outline(text, true);
            outline(text, false);
        }
    }
}
