//! Just enough of Python's grammar to find statements and the definitions around them.

pub(super) fn is_blank_or_comment(line: &str) -> bool {
    let line = line.trim_start();
    line.is_empty() || line.starts_with('#')
}

pub(super) fn statement_start(lines: &[String], index: usize) -> usize {
    statement_starts(lines).take_while(|start| *start <= index).last().unwrap_or(index)
}

/// pydevd moves a breakpoint on a line without code backwards, often into another branch, and one
/// on a `def` is hit when the function is defined. People mean the code that follows.
pub(super) fn breakable_line(lines: &[String], index: usize) -> Option<usize> {
    let has_code = |start: &usize| {
        let code = lines[*start].trim_start();
        let header = code.split('#').next().unwrap_or(code).trim_end();
        let is_one_liner = !header.ends_with([':', '(', ',']);
        let is_docstring = ["\"\"\"", "'''", "r\"\"\""].iter().any(|quote| code.starts_with(quote));
        !(is_docstring
            || matches!(header, "else:" | "try:" | "finally:")
            || ["global ", "nonlocal "].iter().any(|word| code.starts_with(word))
            || (defined_name(code, &["def ", "async def "]).is_some() && !is_one_liner))
    };
    let start = statement_start(lines, index);
    if !is_blank_or_comment(lines.get(index)?) && has_code(&start) {
        return Some(index);
    }
    statement_starts(lines).filter(|start| *start > index).find(has_code)
}

/// `Account.deposit` for a frame called `deposit` that is at `lines[index]`.
pub(super) fn qualified_name(lines: &[String], index: usize, name: &str) -> Option<String> {
    let mut open: Vec<(usize, &str)> = Vec::new();
    let mut decorated = false;
    for start in statement_starts(lines) {
        // A decorated function is entered at its first decorator.
        if start > index && !decorated {
            break;
        }
        let code = lines[start].trim_start();
        let indent = lines[start].len() - code.len();
        decorated = code.starts_with('@');
        open.retain(|(outer, _)| *outer < indent);
        open.extend(
            defined_name(code, &["def ", "async def ", "class "]).map(|name| (indent, name)),
        );
    }
    let own = open.iter().rposition(|(_, defined)| *defined == name)?;
    Some(open[..=own].iter().map(|(_, name)| *name).collect::<Vec<_>>().join("."))
}

fn defined_name<'a>(code: &'a str, keywords: &[&str]) -> Option<&'a str> {
    let rest = keywords.iter().find_map(|keyword| code.strip_prefix(keyword))?.trim_start();
    rest.split(|letter: char| !letter.is_alphanumeric() && letter != '_').next()
}

/// The indexes of the lines that begin a statement.
fn statement_starts(lines: &[String]) -> impl Iterator<Item = usize> {
    let mut depth = 0usize;
    let mut quote: Option<&[u8]> = None;
    let mut joined = false;
    lines.iter().enumerate().filter_map(move |(index, line)| {
        let starts = depth == 0 && quote.is_none() && !joined && !is_blank_or_comment(line);
        joined = false;
        let mut rest = line.as_bytes();
        while let Some(byte) = rest.first() {
            let mut taken = 1;
            match (quote, byte) {
                (_, b'\\') => (joined, taken) = (rest.len() == 1, 2),
                (Some(end), _) if rest.starts_with(end) => (quote, taken) = (None, end.len()),
                (Some(_), _) => {}
                (None, b'#') => break,
                (None, b'"' | b'\'') => {
                    taken = if rest.starts_with(&[*byte; 3]) { 3 } else { 1 };
                    quote = Some(&rest[..taken]);
                }
                (None, b'(' | b'[' | b'{') => depth += 1,
                (None, b')' | b']' | b'}') => depth = depth.saturating_sub(1),
                (None, _) => {}
            }
            rest = rest.get(taken..).unwrap_or_default();
        }
        quote = quote.filter(|quote| quote.len() == 3 || joined);
        starts.then_some(index)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines() -> Vec<String> {
        let source = "\
class Account:
    @traced
    def deposit(self,
                amount):
        '''Adds (
        def fake():'''
        # why
        total = add('#)', \\
            amount)
        try:
            return total
        finally:
            pass
# end";
        source.lines().map(str::to_owned).collect()
    }

    #[test]
    fn strings_and_comments_do_not_confuse_statements() {
        let starts: Vec<_> = statement_starts(&lines()).collect();
        assert_eq!(starts, [0, 1, 2, 4, 7, 9, 10, 11, 12]);
        assert_eq!(statement_start(&lines(), 8), 7);
    }

    #[test]
    fn a_line_without_code_moves_forwards() {
        let moved = [2, 5, 6, 8, 9, 11, 13].map(|index| breakable_line(&lines(), index));
        assert_eq!(moved, [Some(7), Some(7), Some(7), Some(8), Some(10), Some(12), None]);
    }

    #[test]
    fn a_method_is_named_with_its_class_from_its_decorator_on() {
        for index in [1, 2, 10] {
            assert_eq!(qualified_name(&lines(), index, "deposit").unwrap(), "Account.deposit");
        }
        assert_eq!(qualified_name(&lines(), 10, "fake"), None);
    }
}
