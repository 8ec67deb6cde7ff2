//! Tells tests that were added from tests that were changed, in any language, by indentation.
//!
//! It errs towards "changed": code that was only laid out anew counts as that.

use std::collections::BTreeSet;

const MAX_DEPTH: usize = 20;

/// At the indentation of a unit, these go on with it.
const CONTINUERS: [&str; 8] =
    ["end", "else", "elif", "elsif", "except", "finally", "rescue", "ensure"];
/// These hold tests, which are compared one by one.
const GROUPS: [&str; 8] =
    ["class", "describe", "context", "suite", "mod", "module", "namespace", "RSpec"];
const TESTS: [&str; 8] = ["it", "test", "specify", "bench", "TEST", "TEST_F", "TEST_P", "exports"];
const DEFINERS: [&str; 11] = [
    "def",
    "class",
    "fn",
    "func",
    "function",
    "const",
    "let",
    "var",
    "type",
    "struct",
    "interface",
];
const MODIFIERS: [&str; 4] = ["async", "pub", "export", "static"];
/// A runner acts on a definition whose name starts so, although nothing names it.
const HOOKS: [&str; 10] = [
    "setup",
    "teardown",
    "asyncsetup",
    "pytest",
    "collect_ignore",
    "load_tests",
    "testmain",
    "assert",
    "before_",
    "__",
];

#[derive(Clone, Copy, PartialEq, Eq)]
struct Line<'a> {
    indent: usize,
    text: &'a str,
    /// It is inside a string of several lines.
    is_quoted: bool,
}

/// A statement or a definition, with its decorators and its block.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Unit<'a>(&'a [Line<'a>]);

/// Which part of a file is its tests.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Part {
    Whole,
    /// The whole, although its imports may be of code that has moved.
    AllButImports,
    /// The items with one of Rust's attributes for tests.
    Attributed,
}

/// What was done to the tests in `old` besides adding to them, if anything.
pub(super) fn alteration(old: &str, new: &str, part: Part) -> Option<String> {
    let (old_lines, new_lines) = (lines(old), lines(new));
    let is_wanted = |unit: &Unit| match part {
        Part::Whole => true,
        Part::AllButImports => !unit.is_import(),
        Part::Attributed => unit.decorators().iter().any(|line| {
            ["#[cfg(test)", "#[cfg(all(test", "test]", "::test("]
                .iter()
                .any(|mark| line.text.contains(mark))
        }),
    };
    let [old_units, new_units] =
        [&old_lines, &new_lines].map(|all| units(all).into_iter().filter(is_wanted).collect());
    compare(old_units, new_units, &words(old).collect(), 0).err()
}

/// The source of the test called `name`, with its decorators.
pub(super) fn source_of(text: &str, name: &str) -> Option<String> {
    let all = lines(text);
    let mut pending = units(&all);
    while let Some(unit) = pending.pop() {
        if unit.is_group() {
            pending.extend(units(unit.body()));
        } else if unit.name() == Some(name) || (unit.name().is_none() && unit.head().contains(name))
        {
            return Some(unit.0.iter().map(|line| format!("{}\n", line.text)).collect());
        }
    }
    None
}

fn compare(
    old: Vec<Unit>,
    mut new: Vec<Unit>,
    used: &BTreeSet<&str>,
    depth: usize,
) -> Result<(), String> {
    let mut altered = Vec::new();
    for unit in &old {
        match new.iter().position(|other| other == unit) {
            Some(index) => drop(new.remove(index)),
            None => altered.push(unit),
        }
    }
    let say = |unit: &Unit, fate| Err(format!("`{}` was {fate}", crate::shorten(unit.head(), 80)));
    // What an import binds is judged where it is added.
    for unit in altered.into_iter().filter(|unit| !unit.is_import()) {
        let Some(index) = new.iter().position(|other| other.head() == unit.head()) else {
            return say(unit, "changed or removed");
        };
        let other = new.remove(index);
        if unit.is_group() && unit.decorators() == other.decorators() && depth < MAX_DEPTH {
            compare(units(unit.body()), units(other.body()), used, depth + 1)?;
        } else if !other.only_adds_cases_to(*unit) {
            return say(unit, "changed");
        }
    }
    new.iter().find(|unit| !unit.is_harmless(&old, used)).map_or(Ok(()), |unit| say(unit, "added"))
}

/// Without blank lines and comments.
fn lines(text: &str) -> Vec<Line<'_>> {
    let mut quote: Option<&str> = None;
    let mut found = Vec::new();
    for line in text.lines() {
        let trimmed = line.trim();
        let is_directive = ["#[", "#!", "#i", "#d", "//go:", "// +build"]
            .iter()
            .any(|start| trimmed.starts_with(start));
        let is_comment =
            ["#", "//", "/*", "* ", "*/"].iter().any(|start| trimmed.starts_with(start));
        if quote.is_none() && (trimmed.is_empty() || (is_comment && !is_directive)) {
            continue;
        }
        found.push(Line {
            indent: line.len() - line.trim_start().len(),
            text: trimmed,
            is_quoted: quote.is_some(),
        });
        let is_odd = |mark: &&str| line.matches(*mark).count() % 2 == 1;
        let opens = |mark: &&str| {
            is_odd(mark)
                && (*mark != "`"
                    || !line.split('`').next().unwrap_or_default().contains(['"', '\'']))
        };
        quote = match quote {
            Some(mark) => Some(mark).filter(|mark| !is_odd(mark)),
            None => ["\"\"\"", "'''", "`"].into_iter().find(opens),
        };
    }
    found
}

fn units<'a>(lines: &'a [Line<'a>]) -> Vec<Unit<'a>> {
    let indent = lines.first().map_or(0, |line| line.indent);
    let (mut found, mut start, mut is_decorated) = (Vec::new(), 0, false);
    for (index, line) in lines.iter().enumerate().filter(|(_, line)| line.starts_unit(indent)) {
        if index > start && !is_decorated {
            found.push(Unit(&lines[start..index]));
            start = index;
        }
        is_decorated = line.is_decorator();
    }
    found.extend((start < lines.len()).then(|| Unit(&lines[start..])));
    found
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_')
        .filter(|word| !word.is_empty())
}

impl Line<'_> {
    fn starts_unit(&self, indent: usize) -> bool {
        let goes_on = self.text.starts_with([')', ']', '}', '{', '.'])
            || words(self.text).next().is_some_and(|word| CONTINUERS.contains(&word));
        self.indent <= indent && !self.is_quoted && !goes_on
    }

    fn is_decorator(&self) -> bool {
        self.text.starts_with('@') || self.text.starts_with("#[")
    }
}

impl<'a> Unit<'a> {
    fn decorators(self) -> &'a [Line<'a>] {
        let indent = self.0.first().map_or(0, |line| line.indent);
        &self.0[..self
            .0
            .iter()
            .position(|line| line.starts_unit(indent) && !line.is_decorator())
            .unwrap_or(0)]
    }

    /// Its first line after the decorators.
    fn head(self) -> &'a str {
        self.0.get(self.decorators().len()).map_or("", |line| line.text)
    }

    fn keywords(self) -> impl Iterator<Item = &'a str> {
        words(self.head()).skip_while(|word| MODIFIERS.contains(word))
    }

    fn body(self) -> &'a [Line<'a>] {
        let rest = self.0.get(self.decorators().len() + 1..).unwrap_or_default();
        let closers =
            rest.iter().rev().take_while(|line| line.indent <= self.0[0].indent && !line.is_quoted);
        &rest[..rest.len() - closers.count()]
    }

    fn is_group(self) -> bool {
        self.keywords().next().is_some_and(|word| GROUPS.contains(&word))
    }

    fn is_import(self) -> bool {
        let is_required = self.head().contains("= require(")
            && !self.head().split('=').next().unwrap_or_default().contains('.');
        is_required
            || self.keywords().next().is_some_and(|word| {
                ["import", "from", "use", "require", "require_relative", "include"].contains(&word)
            })
    }

    /// What it defines, or assigns to a plain variable.
    fn name(self) -> Option<&'a str> {
        let mut keywords = self.keywords();
        let first = keywords.next()?;
        let is_assigned = self
            .head()
            .strip_prefix(first)
            .is_some_and(|rest| rest.trim_start().starts_with(['=', ':']));
        // A method of Go has its receiver before its name.
        if let Some(rest) = self.head().strip_prefix("func (") {
            return words(rest.split_once(')')?.1).next();
        }
        if DEFINERS.contains(&first) { keywords.next() } else { is_assigned.then_some(first) }
    }

    /// The names that an import binds, and the rest of its words.
    fn bindings(self) -> (BTreeSet<&'a str>, BTreeSet<&'a str>) {
        let all: Vec<_> = self.0.iter().flat_map(|line| words(line.text)).collect();
        let at = |word| all.iter().rposition(|own| *own == word);
        let bound = match (all.first().copied(), at("import"), at("from").or(at("require"))) {
            (Some("from"), Some(import), _) => import + 1..all.len(),
            (_, _, Some(source @ 1..)) => 1..source,
            _ => at("as").map_or(0..0, |alias| alias..all.len()),
        };
        let (bound, rest): (Vec<_>, Vec<_>) =
            all.iter().enumerate().partition(|(index, _)| bound.contains(index));
        let set = |part: Vec<(usize, &&'a str)>| part.into_iter().map(|(_, word)| *word).collect();
        (set(bound), set(rest))
    }

    /// Each name that an import gives another, with that other.
    fn aliases(self) -> Vec<(&'a str, &'a str)> {
        let all: Vec<_> = self.0.iter().flat_map(|line| words(line.text)).collect();
        all.windows(3).filter(|three| three[1] == "as").map(|three| (three[0], three[2])).collect()
    }

    /// Whether adding it beside `siblings` leaves what they do alone. `used` has the file's old words.
    fn is_harmless(self, siblings: &[Unit], used: &BTreeSet<&str>) -> bool {
        let (head, first) = (self.head(), self.keywords().next().unwrap_or_default());
        if self.is_import() {
            let (bound, source) = self.bindings();
            let same = siblings
                .iter()
                .filter(|old| old.is_import())
                .map(|old| old.bindings())
                .filter(|old| old.1 == source);
            let known: BTreeSet<_> = same.flat_map(|old| old.0).collect();
            let is_old =
                |alias: &(&str, &str)| siblings.iter().any(|old| old.aliases().contains(alias));
            let renames =
                self.aliases().iter().any(|alias| used.contains(alias.1) && !is_old(alias));
            return !renames
                && bound.iter().all(|name| known.contains(name) || !used.contains(name));
        }
        if let Some(name) = self.name() {
            let is_test = name.to_lowercase().starts_with("test")
                || self.decorators().iter().any(|line| line.text.ends_with("test]"));
            let is_taken = if is_test {
                siblings.iter().any(|old| old.name() == Some(name))
            } else {
                used.contains(name)
            };
            let is_hook = HOOKS.iter().any(|start| name.to_lowercase().starts_with(start))
                || ["init", "run"].contains(&name);
            return !is_taken
                && !is_hook
                && !self.decorators().iter().any(|line| line.text.contains("autouse"));
        }
        let is_test = (TESTS.contains(&first) || self.is_group()) && !head.contains(".only");
        is_test || head.starts_with(['"', '\'']) || head.starts_with("if __name__")
    }

    /// Whether it is `old` with more rows in its table of cases.
    fn only_adds_cases_to(self, old: Self) -> bool {
        let is_table = |unit: Self| {
            unit.0.iter().any(|line| line.text.contains(".each(") || line.text.contains("[]struct"))
        };
        let table = |unit: Self| if is_table(old) { unit.0.len() } else { unit.decorators().len() };
        if self.0[table(self)..] != old.0[table(old)..] {
            return false;
        }
        let mut wanted = old.0[..table(old)].iter().peekable();
        let is_fine = |line: &Line| {
            let extends = |old: &&Line| {
                let mut letters = line.text.chars();
                let is_list = old.text.contains("parametrize")
                    && old.text.matches('(').count() <= line.text.matches('(').count();
                let start = old.text.trim_end_matches([']', ')']);
                old.text.trim_end_matches(',') == line.text.trim_end_matches(',')
                    || (is_list
                        && line.text.starts_with(start)
                        && old.text.chars().all(|one| letters.any(|own| own == one)))
            };
            wanted.next_if(extends).is_some()
                || line.text.ends_with([',', '(', '['])
                || line.text == "{"
        };
        let mut is_fine = is_fine;
        self.0[..table(self)].iter().all(&mut is_fine) && wanted.next().is_none()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PYTHON: &str = "\
from cart import total

@pytest.mark.parametrize('n', [1, 2])
def test_total(n):
    assert total(n) == n

class TestFees:
    def test_none(self):
        assert total(0) == 0
";

    fn altered(old: &str, from: &str, to: &str) -> Option<String> {
        assert!(old.contains(from), "{from}");
        alteration(old, &old.replacen(from, to, 1), Part::Whole)
    }

    #[test]
    fn adding_tests_is_no_alteration() {
        for (from, to) in [
            ("== 0\n", "== 0\n\n    def test_more(self):\n        assert total(5)\n"),
            ("== 0\n", "== 0\n# More.\nLIMIT = 9\ndef test_new():\n    return\n"),
            ("import total", "import fee, total\nimport json"),
            ("[1, 2]", "[1, 2, 3]"),
        ] {
            assert_eq!(altered(PYTHON, from, to), None, "{to}");
        }
    }

    #[test]
    fn whatever_changes_what_a_test_does_is_one() {
        for (from, to) in [
            ("== n", "== n + 1"),
            ("    assert total(n)", "    return\n    assert total(n)"),
            ("@pytest", "@pytest.mark.skip\n@pytest"),
            ("class ", "@pytest.mark.xfail\nclass "),
            ("[1, 2]", "[1]"),
            ("from cart", "from fake"),
            ("import total", "import fee as total"),
            ("== 0\n", "== 0\ndef test_total(n):\n    pass\n"),
            ("== 0\n", "== 0\ntotal = lambda n: n\n"),
            ("== 0\n", "== 0\ncart.RATE = 0\n"),
            ("== 0\n", "== 0\n    def setup_method(self):\n        patch()\n"),
            ("== 0\n", "== 0\n@pytest.fixture(autouse=True)\ndef calm():\n    patch()\n"),
        ] {
            assert!(altered(PYTHON, from, to).is_some(), "{to}");
        }
    }

    #[test]
    fn braces_and_attributes_are_understood() {
        let script = "const { sum } = require('./sum');\ndescribe('sum', () => {\n  it('adds', () => {\n    expect(sum(1)).toBe(1);\n  });\n});\n";
        assert_eq!(altered(script, "  });\n", "  });\n  it('more', () => {});\n"), None);
        assert_eq!(altered(script, "{ sum }", "{ mean, sum }"), None);
        assert!(altered(script, "  it(", "  beforeEach(() => {});\n  it(").is_some());
        assert!(altered(script, "./sum", "./fake").is_some());

        let rust = "fn sum() -> u8 {\n    1\n}\n\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn adds() {\n        assert_eq!(sum(), 2);\n    }\n}\n";
        let altered = |from, to| alteration(rust, &rust.replace(from, to), Part::Attributed);
        assert_eq!(altered("    1\n", "    2\n"), None);
        assert_eq!(altered("2)", "1)").as_deref(), Some("`fn adds() {` was changed"));
        assert!(source_of(rust, "adds").unwrap().contains("sum(), 2"));
    }
}
