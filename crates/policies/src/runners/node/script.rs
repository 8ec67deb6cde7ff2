//! Reads how a package's `test` script runs a runner.

use serde_json::Value;

/// How many scripts deep `npm run` is followed.
const MAX_DEPTH: usize = 4;
const MANAGERS: [&str; 3] = ["npm", "pnpm", "yarn"];
/// Words that only lead to the command after them.
const PREFIXES: [&str; 7] = ["cross-env", "env", "exec", "npm", "npx", "pnpm", "yarn"];
/// Commands that measure coverage, which the tests run as well without.
const MEASURERS: [&str; 3] = ["c8", "istanbul", "nyc"];
/// Commands that change how the later ones of a script run.
const SETTERS: [&str; 5] = [".", "cd", "export", "set", "source"];

/// One run of a command in a script.
#[derive(Debug, Default, PartialEq, Eq)]
pub(in crate::runners) struct Call {
    pub(in crate::runners) env: Vec<(String, String)>,
    /// Node's own options, if the script starts the command with `node`.
    pub(in crate::runners) node_args: Vec<String>,
    pub(in crate::runners) args: Vec<String>,
    /// What the script does that these three leave out, and that the tests may depend on.
    pub(in crate::runners) obstacle: Option<String>,
}

/// The first run of the command `name` by the `test` script, or by a script that it runs.
pub(super) fn call(scripts: &Value, name: &str) -> Option<Call> {
    call_in(scripts, scripts["test"].as_str()?, name, MAX_DEPTH)
}

fn call_in(scripts: &Value, line: &str, name: &str, depth: usize) -> Option<Call> {
    let mut setter = None;
    for words in commands(line) {
        let is_lead = |word: &&String| {
            assignment(word).is_some() || PREFIXES.contains(&word.as_str()) || *word == "--"
        };
        let (lead, rest) = words.split_at(words.iter().take_while(is_lead).count());
        let is_managed = lead.iter().any(|word| MANAGERS.contains(&word.as_str()));
        let found = is_managed.then(|| inner_call(scripts, rest, name, depth)).flatten();
        if let Some(mut call) = found.or_else(|| direct_call(rest, name)) {
            call.env.splice(0..0, lead.iter().filter_map(|word| assignment(word)));
            let expanded = words.iter().find(|word| is_expanded(word)).cloned();
            call.obstacle = call.obstacle.or(setter).or(expanded);
            return Some(call);
        }
        if rest.first().is_some_and(|word| SETTERS.contains(&word.as_str())) {
            setter = Some(rest.join(" "));
        }
    }
    None
}

/// For the words after `npm` in `npm run unit -- --ci`.
fn inner_call(scripts: &Value, words: &[String], name: &str, depth: usize) -> Option<Call> {
    let is_filler = |word: &&String| ["run", "run-script", "-s", "--silent"].contains(&&***word);
    let mut words = words.iter().skip_while(is_filler);
    let mut call = call_in(scripts, scripts[words.next()?].as_str()?, name, depth.checked_sub(1)?)?;
    call.args.extend(words.filter(|word| *word != "--" && !is_filler(word)).cloned());
    Some(call)
}

fn direct_call(words: &[String], name: &str) -> Option<Call> {
    let is_command = |word: &String| {
        let file = word.rsplit('/').next().unwrap_or(word).trim_start_matches('_');
        let is_installed = !word.contains('/') || word.contains("node_modules/");
        is_installed && [".js", ".mjs", ""].iter().any(|end| file.strip_suffix(end) == Some(name))
    };
    let at = words.iter().position(is_command)?;
    let args = words[at + 1..].iter().filter(|word| *word != "--").cloned().collect();
    let mut call = Call { args, ..Call::default() };
    match &words[..at] {
        [] => {}
        [node, options @ ..] if node == "node" => call.node_args = options.to_vec(),
        [first, ..] if MEASURERS.contains(&first.as_str()) || first.starts_with('-') => {}
        [first, ..] if first == "echo" => return None,
        wrapper => call.obstacle = Some(wrapper.join(" ")),
    }
    Some(call)
}

fn assignment(word: &str) -> Option<(String, String)> {
    let (name, value) = word.split_once('=')?;
    let is_name = name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    (is_name && !name.is_empty()).then(|| (name.to_owned(), value.to_owned()))
}

/// Whether a shell would put something else in the word's place.
fn is_expanded(word: &str) -> bool {
    let starts_name = |letter: char| letter.is_alphabetic() || "_{(".contains(letter);
    word.contains('`') || word.split('$').skip(1).any(|rest| rest.starts_with(starts_name))
}

/// The words of each command in a shell line, without their quotes and without redirections.
fn commands(line: &str) -> Vec<Vec<String>> {
    let mut commands = Vec::new();
    let mut words: Vec<String> = Vec::new();
    let mut word: Option<String> = None;
    let mut quote = None;
    let mut is_redirected = false;
    let mut letters = line.chars().chain([';']);
    while let Some(letter) = letters.next() {
        match (quote, letter) {
            (Some(open), _) if letter == open => quote = None,
            (None, '\'' | '"') => {
                quote = Some(letter);
                word.get_or_insert_default();
            }
            (None, '\\') => word.get_or_insert_default().extend(letters.next()),
            (Some('"'), '\\') => {
                let next = letters.next();
                let is_escape = next.is_some_and(|next| "\"\\$`".contains(next));
                word.get_or_insert_default()
                    .extend((!is_escape).then_some('\\').into_iter().chain(next));
            }
            (None, '<' | '>') => {
                words.extend(
                    word.take().filter(|word| !is_redirected && word.parse::<u8>().is_err()),
                );
                is_redirected = true;
            }
            (None, ' ' | '\t' | '\n' | ';' | '&' | '|') => {
                words.extend(word.take().filter(|_| !is_redirected));
                if !matches!(letter, ' ' | '\t') {
                    commands.push(std::mem::take(&mut words));
                    is_redirected = false;
                }
            }
            _ => word.get_or_insert_default().push(letter),
        }
    }
    commands
}

/// What is known of a runner's flags, so as to edit the arguments that a script gives it.
pub(in crate::runners) struct Flags {
    /// Those that take no value. Any other is taken to have one.
    pub(in crate::runners) switches: &'static [&'static str],
    /// Those that take every word up to the next flag.
    pub(in crate::runners) lists: &'static [&'static str],
}

impl Flags {
    /// `args` without the `dropped` flags and their values, and without paths unless `keeps_paths`.
    /// A dropped flag that ends in `*` stands for all that start so.
    pub(in crate::runners) fn edit(
        &self,
        args: &[String],
        dropped: &[&str],
        keeps_paths: bool,
    ) -> Vec<String> {
        let mut kept = Vec::new();
        // The flag that the next word would belong to.
        let mut owner: Option<&str> = None;
        for arg in args {
            let flag = if arg.starts_with('-') {
                let name = arg.split('=').next().unwrap_or(arg);
                let is_whole =
                    name != arg || name.starts_with("--no-") || is_among(name, self.switches);
                owner = (!is_whole).then_some(name);
                Some(name)
            } else if owner.is_some_and(|name| is_among(name, self.lists)) {
                owner
            } else {
                owner.take()
            };
            if flag.map_or(keeps_paths, |name| !is_among(name, dropped)) {
                kept.push(arg.clone());
            }
        }
        kept
    }
}

/// `--run-in-band` and `--runInBand` are the same flag.
fn is_among(flag: &str, flags: &[&str]) -> bool {
    let spelling = |flag: &str| match flag.strip_prefix("--") {
        Some(long) => long.replace('-', "").to_lowercase(),
        None => flag.to_owned(),
    };
    let flag = spelling(flag);
    flags.iter().any(|one| match one.strip_suffix('*') {
        Some(start) => flag.starts_with(&spelling(start)),
        None => flag == spelling(one),
    })
}
