//! The forms of a Ruby condition that change the program, or are true whatever they say.

use crate::Flaw;
use crate::conditions::flaw_as_in_c;

/// With a block, each of these returns a collection.
const COLLECTING: [&str; 7] =
    ["map", "collect", "flat_map", "each", "each_with_index", "select", "filter"];

pub(super) fn flaw(condition: &str) -> Option<Flaw> {
    let code = without_literals(condition)?;
    let outline = outline(&code);
    let outline = outline.trim();
    let is_chain =
        |text: &str| text.chars().all(|one| is_word(one) || ".:&?()[]{}\"".contains(one));
    if let Some(call) = outline.strip_suffix("{}").map(str::trim_end) {
        let call = call.trim_end_matches("()");
        let is_arrow = call.strip_prefix("->").is_some_and(|rest| !rest.contains('{'));
        if is_arrow || matches!(call, "lambda" | "proc" | "Proc.new") {
            return Some(Flaw::IsFunction);
        }
        if let Some((receiver, method)) = call.rsplit_once('.')
            && COLLECTING.contains(&method)
            && is_chain(&receiver.replace(" {}", ""))
            && !receiver.contains("&&")
        {
            return Some(Flaw::IsCollection);
        }
    }
    // Ruby has no `++`, and a call needs no parentheses, as in `name.start_with? 'a', 'b'`.
    match flaw_as_in_c(&code.replace("++", "+").replace("--", "-"), false)? {
        Flaw::HasMessage if has_bare_call(outline) => None,
        Flaw::Assigns if code.split(|one| !is_word(one)).any(|word| word == "do") => None,
        flaw => Some(flaw),
    }
}

/// The code with `""` for each string and pattern. `None` if there is a literal of another kind.
fn without_literals(condition: &str) -> Option<String> {
    let mut code = String::new();
    let mut letters = condition.chars().peekable();
    while let Some(letter) = letters.next() {
        let follows_value = code.trim_end().ends_with(|one| is_word(one) || ")]}\"".contains(one));
        let is_argument =
            code.ends_with(' ') && letters.peek().is_some_and(|next| !" =".contains(*next));
        let is_operator = follows_value && !is_argument;
        match letter {
            '/' | '%' if is_operator => code.push(letter),
            '%' => return None,
            '"' | '\'' | '`' | '/' => {
                loop {
                    match letters.next()? {
                        '\\' => drop(letters.next()),
                        '#' if letter != '\'' && letters.peek() == Some(&'{') => {
                            letters.find(|one| *one == '}')?;
                        }
                        end if end == letter => break,
                        _ => {}
                    }
                }
                code += "\"\"";
            }
            '#' => drop(letters.find(|one| *one == '\n')),
            _ => code.push(letter),
        }
    }
    Some(code)
}

/// The code without what is inside brackets.
fn outline(code: &str) -> String {
    let mut outline = String::new();
    let mut depth = 0_usize;
    for letter in code.chars() {
        depth = depth.saturating_sub(usize::from(")]}".contains(letter)));
        if depth == 0 {
            outline.push(letter);
        }
        depth += usize::from("([{".contains(letter));
    }
    outline
}

fn has_bare_call(outline: &str) -> bool {
    let words: Vec<_> = outline.split(',').next().unwrap_or_default().split_whitespace().collect();
    let is_keyword = |word: &&str| matches!(*word, "and" | "or" | "not");
    words.windows(2).any(|pair| {
        !pair.iter().any(is_keyword)
            && pair[0].trim_end_matches(['?', '!']).ends_with(is_word)
            && pair[1].starts_with(|one| is_word(one) || "\":".contains(one))
    })
}

fn is_word(letter: char) -> bool {
    letter.is_alphanumeric() || "_@$".contains(letter)
}

#[test]
fn flaws_are_told_from_what_resembles_them() {
    for (text, expected) in [
        ("n = 5", Some(Flaw::Assigns)),
        ("n / 2 > (@m ||= 1)", Some(Flaw::Assigns)),
        ("name =~ /a/ && n > 0, \"n is #{h[\"n\"]}\"", Some(Flaw::HasMessage)),
        ("->(n) { n > 0 }", Some(Flaw::IsFunction)),
        ("proc { n > 0 }", Some(Flaw::IsFunction)),
        ("rows.reject { |r| r.nil? }.map { |r| r > 0 }", Some(Flaw::IsCollection)),
        ("-> { n > 0 }.call", None),
        ("[2] == rows.map { |r| r * 2 }", None),
        ("rows.map { |r| r > 0 }.all?", None),
        ("rows.all? do |r| half = r / 2; half > 0 end", None),
        ("name.start_with? 'a', 'b'", None),
        ("name.match? /a=b/", None),
        ("%w[a=b].include?(name)", None),
        ("n--1 > 0 # n = 1", None),
    ] {
        assert_eq!(flaw(text), expected, "{text}");
    }
}
