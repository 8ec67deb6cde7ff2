//! Just enough reading of JavaScript to find functions and imports by name. The inspector can only
//! break at a function that exists already as a value.

use super::scripts::Position;

const KEYWORDS_BEFORE_VALUES: [&str; 8] =
    ["return", "typeof", "case", "in", "of", "yield", "await", "else"];

const STATEMENTS_WITH_HEADS: [&str; 7] = ["if", "for", "await", "while", "switch", "catch", "with"];

/// The words and signs of a script. Comments are left out, and a literal is one token.
pub(super) struct Tokens<'a> {
    source: &'a str,
    /// Each with its offset.
    tokens: Vec<(&'a str, usize)>,
    /// For each opening bracket, the index of its partner.
    partners: Vec<usize>,
    /// For each token, the index of the bracket that encloses it.
    parents: Vec<Option<usize>>,
}

impl<'a> Tokens<'a> {
    pub(super) fn of(source: &'a str) -> Self {
        let mut all =
            Self { source, tokens: Vec::new(), partners: Vec::new(), parents: Vec::new() };
        let mut open: Vec<usize> = Vec::new();
        let mut offset = 0;
        while let Some(first) = source[offset..].chars().next() {
            let (rest, index) = (&source[offset..], all.tokens.len());
            let blank = match first {
                _ if first.is_whitespace() => first.len_utf8(),
                _ if rest.starts_with("//") || rest.starts_with("#!") => {
                    rest.find('\n').unwrap_or(rest.len())
                }
                _ if rest.starts_with("/*") => {
                    rest[2..].find("*/").map_or(rest.len(), |end| end + 4)
                }
                _ => 0,
            };
            if blank > 0 {
                offset += blank;
                continue;
            }
            let is_in_template = open.last().is_some_and(|last| all.at(*last).ends_with("${"));
            let length = match first {
                '"' | '\'' => literal(rest, first),
                '`' => literal(rest, '`'),
                '}' if is_in_template => literal(rest, '`'),
                '/' if ["++", "--"]
                    .iter()
                    .any(|end| source[..offset].trim_end().ends_with(end)) =>
                {
                    1
                }
                '/' if expects_value(all.before(index, 1)) => literal(rest, '/'),
                '=' if rest.starts_with("=>") => 2,
                _ if is_word(first) => rest.find(|letter| !is_word(letter)).unwrap_or(rest.len()),
                _ => first.len_utf8(),
            };
            let token = &rest[..length];
            if matches!(first, ')' | ']' | '}')
                && let Some(opening) = open.pop()
            {
                all.partners[opening] = index;
            }
            all.tokens.push((token, offset));
            all.partners.push(index);
            all.parents.push(open.last().copied());
            if matches!(token, "(" | "[" | "{") || token.ends_with("${") {
                open.push(index);
            }
            offset += length;
        }
        all
    }

    /// Where the body of each function called `name` starts. A name such as `Cart.add` is that of
    /// a member of a class, of an object, or of the file whose stem is `module`.
    pub(super) fn bodies(&self, name: &str, module: &str) -> Vec<Position> {
        let mut parts = name.rsplit('.').filter(|part| *part != "prototype");
        let (name, owner) = (parts.next().unwrap_or_default(), parts.next());
        let is_owned =
            |index| owner.is_none_or(|owner| owner == module || self.owner(index) == owner);
        let named =
            (0..self.tokens.len()).filter(|index| self.at(*index) == name && is_owned(*index));
        named.filter_map(|index| self.position(self.first_to_run(self.body(index)?))).collect()
    }

    /// Whether the function that is at `position` would catch an error there.
    pub(super) fn catches_at(&self, position: Position) -> bool {
        let is_before = |offset: usize| self.position_of(offset) <= position;
        let mut inner =
            self.tokens.partition_point(|(_, offset)| is_before(*offset)).checked_sub(1);
        while let Some(block) = inner.and_then(|index| self.parents[index]) {
            let head = self.before(block, 1);
            if head == "try" && self.at(self.partners[block] + 1) == "catch" {
                return true;
            }
            let opening = (0..block)
                .rev()
                .find(|index| self.partners[*index] + 1 == block && self.at(*index) == "(");
            let is_statement = opening
                .is_none_or(|opening| STATEMENTS_WITH_HEADS.contains(&self.before(opening, 1)));
            if self.at(block) == "{" && (head == "=>" || !is_statement) {
                return false;
            }
            inner = Some(block);
        }
        false
    }

    /// Whether `word` is in the code from `start` up to and including `end`.
    pub(super) fn has_between(&self, word: &str, start: Position, end: Position) -> bool {
        let first = self.tokens.partition_point(|(_, offset)| self.position_of(*offset) < start);
        let last = self.tokens.partition_point(|(_, offset)| self.position_of(*offset) <= end);
        (first..last).any(|index| self.at(index) == word)
    }

    /// Whether the function whose parameters start at `start` is `async`.
    pub(super) fn is_async(&self, start: Position) -> bool {
        let first = self.tokens.partition_point(|(_, offset)| self.position_of(*offset) < start);
        let head = (1..4).map(|back| self.before(first, back));
        let mut head = head.take_while(|token| token.starts_with(is_word) || *token == "*");
        self.at(first) == "async" || head.any(|token| token == "async")
    }

    fn position_of(&self, offset: usize) -> Position {
        let before = &self.source[..offset];
        let column = before.rsplit('\n').next().unwrap_or_default().encode_utf16().count();
        let number = |count: usize| u32::try_from(count).unwrap_or(u32::MAX);
        (number(before.matches('\n').count()), number(column))
    }

    /// The names that `import` and `require` bind at the top level.
    pub(super) fn imports(&self) -> Vec<String> {
        let mut names = Vec::new();
        for index in 0..self.tokens.len() {
            let end = match self.at(index) {
                "import" if !matches!(self.at(index + 1), "(" | ".") => {
                    (index..self.tokens.len()).find(|end| self.at(*end).starts_with(['"', '\'']))
                }
                "const" | "let" | "var" => {
                    let end = self.after(index + 1);
                    // Compilers wrap the call in a helper, such as `__importStar`.
                    let call = end + if self.at(end + 1).starts_with("__") { 3 } else { 1 };
                    (self.at(call) == "require" && self.at(call + 1) == "(").then_some(end)
                }
                _ => None,
            };
            names.extend((index + 1..end.unwrap_or(0)).map(|name| self.at(name).to_owned()));
        }
        names.retain(|name| name.starts_with(is_word));
        names
    }

    /// The first token of the body, if the name at `index` is being given to a function.
    fn body(&self, index: usize) -> Option<usize> {
        let block_after = |parameters: usize| {
            Some(self.after(parameters))
                .filter(|body| self.at(parameters) == "(" && self.at(*body) == "{")
        };
        if !matches!(self.at(index + 1), "=" | ":") {
            return block_after(index + 1).filter(|_| self.before(index, 1) != "extends");
        }
        let mut value = index + 2;
        // esbuild wraps functions to keep their names.
        value += if self.at(value) == "__name" { 2 } else { 0 };
        value += usize::from(self.at(value) == "async");
        if self.at(value) == "function" {
            // With the same name twice, the second finds it.
            let is_repeated = self.at(value + 1) == self.at(index) && self.owner(index).is_empty();
            return (value + 1..value + 4).find_map(block_after).filter(|_| !is_repeated);
        }
        Some(self.after(value) + 1).filter(|body| self.at(body - 1) == "=>")
    }

    /// In a body that starts with `for (x of xs)`, `x` comes first but runs on every round.
    fn first_to_run(&self, body: usize) -> usize {
        let head = body + 2;
        let is_loop = self.at(body + 1) == "for" && self.at(head) == "(";
        let is_of = |index: &usize| is_loop && matches!(self.at(*index), "of" | "in");
        (head..self.after(head)).find(is_of).unwrap_or(body)
    }

    /// The class or object whose member is at `index`.
    fn owner(&self, index: usize) -> &str {
        if self.before(index, 1) == "." && self.before(index, 2) != "this" {
            return self.before(index, if self.before(index, 2) == "prototype" { 4 } else { 2 });
        }
        let mut parent = self.parents[index];
        if self.before(index, 1) == "." {
            parent = parent.and_then(|constructor| self.parents[constructor]);
        }
        let Some(brace) = parent else { return "" };
        let head = (1..12).take_while(|back| !matches!(self.before(brace, *back), "{" | "}" | ";"));
        match head.into_iter().find(|back| self.before(brace, *back) == "class") {
            Some(back) if self.before(brace, back + 1) == "=" => self.before(brace, back + 2),
            Some(back) => self.before(brace, back - 1),
            None if matches!(self.before(brace, 1), "=" | ":") => self.before(brace, 2),
            None => "",
        }
    }

    fn position(&self, index: usize) -> Option<Position> {
        Some(self.position_of(self.tokens.get(index)?.1))
    }

    fn at(&self, index: usize) -> &'a str {
        self.tokens.get(index).map_or("", |token| token.0)
    }

    fn before(&self, index: usize, back: usize) -> &'a str {
        index.checked_sub(back).map_or("", |index| self.at(index))
    }

    /// The index past a token, or past all that it encloses.
    fn after(&self, index: usize) -> usize {
        self.partners.get(index).unwrap_or(&index) + 1
    }
}

pub(super) fn is_word(letter: char) -> bool {
    letter.is_alphanumeric() || "_$#".contains(letter)
}

/// Whether a slash after `previous` starts a regular expression.
fn expects_value(previous: &str) -> bool {
    KEYWORDS_BEFORE_VALUES.contains(&previous)
        || !previous.ends_with(|last| is_word(last) || ")]\"'`".contains(last))
}

/// The length of a string, a regular expression, or a piece of a template.
fn literal(rest: &str, end: char) -> usize {
    let mut letters = rest.char_indices().skip(1);
    let mut is_in_class = false;
    while let Some((offset, letter)) = letters.next() {
        match letter {
            '\\' => drop(letters.next()),
            '[' | ']' if end == '/' => is_in_class = letter == '[',
            '$' if end == '`' && rest[offset..].starts_with("${") => return offset + 2,
            '\n' if end != '`' => return offset,
            _ if letter == end && !is_in_class => return offset + 1,
            _ => {}
        }
    }
    rest.len()
}

#[cfg(test)]
mod tests {
    use super::Tokens;

    const SOURCE: &str = "import fs, { join as j } from 'x'; const { a } = require('a'), b = 1;
function add(a = f()) { return `${add({})} add() {` + /add() {['/]/; } // add() {
class Cart extends Base { add(n) {} }
const shop = { add: async (n) => n };
Till.prototype.add = function () {};
if (add(1)) { add(2); }";

    #[test]
    fn definitions_are_told_from_calls_and_text() {
        let lines = |name| {
            let bodies = Tokens::of(SOURCE).bodies(name, "file");
            bodies.into_iter().map(|(line, _)| line).collect::<Vec<_>>()
        };
        assert_eq!([lines("add"), lines("file.add")], [[1, 2, 3, 4]; 2]);
        assert_eq!([lines("Cart.add"), lines("shop.add"), lines("Till.add")], [[2], [3], [4]]);
    }

    #[test]
    fn imports_are_found_and_any_cut_of_a_script_is_read() {
        assert_eq!(Tokens::of(SOURCE).imports(), ["fs", "join", "as", "j", "from", "a"]);
        for cut in 0..SOURCE.len() {
            for tokens in [Tokens::of(&SOURCE[..cut]), Tokens::of(&SOURCE[cut..])] {
                let _ = (tokens.bodies("Cart.add", ""), tokens.imports());
            }
        }
    }
}
