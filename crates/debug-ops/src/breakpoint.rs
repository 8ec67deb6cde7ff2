//! Breakpoints: what was asked for, and what became of it.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use core_store::mask::{Masker, is_masked};
use policies::{Flaw, Policy};
use serde::{Deserialize, Serialize};

use crate::source::{SourceFile, line_number};
use crate::{BreakpointId, Error, Location, Result, Settings, Subject, Target};

/// Which of a breakpoint's hits count. Hits are counted only while its condition holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum HitRule {
    /// Only this one: `3`.
    Exactly(u64),
    /// This one and all later ones: `>=3`.
    From(u64),
    /// This one and all earlier ones: `<=3`.
    UpTo(u64),
    /// Every multiple of this: `%3`.
    Every(u64),
}

impl HitRule {
    pub(crate) fn admits(self, hit: u64) -> bool {
        match self {
            Self::Exactly(count) => hit == count,
            Self::From(count) => hit >= count,
            Self::UpTo(count) => hit <= count,
            Self::Every(count) => hit.is_multiple_of(count),
        }
    }

    /// The rule as the right-hand side of a comparison with the count.
    pub(crate) fn test(self) -> String {
        match self {
            Self::Exactly(count) => format!("== {count}"),
            Self::From(count) => format!(">= {count}"),
            Self::UpTo(count) => format!("<= {count}"),
            Self::Every(count) => format!("% {count} == 0"),
        }
    }
}

impl FromStr for HitRule {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let compact: String = text.split_whitespace().collect();
        let digits = compact.find(|letter: char| letter.is_ascii_digit()).unwrap_or(0);
        let (operator, count) = compact.split_at(digits);
        match (operator, count.parse::<u32>().map(u64::from)) {
            ("" | "=" | "==", Ok(count @ 1..)) => Ok(Self::Exactly(count)),
            (">=", Ok(count)) => Ok(Self::From(count)),
            (">", Ok(count)) => Ok(Self::From(count + 1)),
            ("<=", Ok(count @ 1..)) => Ok(Self::UpTo(count)),
            ("<", Ok(count @ 2..)) => Ok(Self::UpTo(count - 1)),
            ("%", Ok(count @ 1..)) => Ok(Self::Every(count)),
            _ => Err(Error::Invalid(format!(
                "hit count `{text}` is not valid; hits count from 1, so write 3 (only the third), \
                 >=3, <=3 or %3 (every third)"
            ))),
        }
    }
}

impl fmt::Display for HitRule {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exactly(count) => write!(formatter, "{count}"),
            Self::From(count) => write!(formatter, ">={count}"),
            Self::UpTo(count) => write!(formatter, "<={count}"),
            Self::Every(count) => write!(formatter, "%{count}"),
        }
    }
}

/// A breakpoint as it is asked for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BreakpointSpec {
    /// Where.
    pub at: Location,
    /// It acts only when this expression is true.
    pub condition: Option<String>,
    /// It acts only on these hits.
    pub hit: Option<HitRule>,
    /// Write this to the output and run on. `{expression}` is replaced by its value, and `{{` and
    /// `}}` stand for braces.
    pub log: Option<String>,
}

impl From<Location> for BreakpointSpec {
    fn from(at: Location) -> Self {
        Self { at, condition: None, hit: None, log: None }
    }
}

impl FromStr for BreakpointSpec {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        text.parse::<Location>().map(Self::from)
    }
}

impl BreakpointSpec {
    fn texts(&mut self) -> impl Iterator<Item = &mut String> {
        let place = match &mut self.at {
            Location::Text(_, text) => Some(text),
            _ => None,
        };
        place.into_iter().chain(&mut self.condition).chain(&mut self.log)
    }

    pub(crate) fn has_masks(&self) -> bool {
        self.clone().texts().any(|text| is_masked(text))
    }

    /// The pieces of the log message: text, each followed by an expression unless it is the last.
    pub(crate) fn log_pieces(&self) -> Result<Vec<(String, Option<String>)>> {
        let mut letters = self.log.iter().flat_map(|log| log.chars()).peekable();
        let mut pieces = Vec::new();
        let mut text = String::new();
        while let Some(letter) = letters.next() {
            let doubled = matches!(letter, '{' | '}') && letters.next_if_eq(&letter).is_some();
            if letter != '{' || doubled {
                text.push(letter);
                continue;
            }
            let mut depth = 1;
            let inside = letters.by_ref().take_while(|letter| {
                depth += i32::from(*letter == '{') - i32::from(*letter == '}');
                depth > 0
            });
            let expression: String = inside.collect();
            if depth > 0 || expression.trim().is_empty() {
                return Err(Error::Invalid(format!(
                    "the log message at {} has a `{{` without an expression and a `}}`; write \
                     {{{{ for a plain brace",
                    self.at
                )));
            }
            pieces.push((std::mem::take(&mut text), Some(expression)));
        }
        pieces.push((text, None));
        Ok(pieces)
    }
}

/// A breakpoint of a run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Breakpoint {
    /// Its id.
    pub id: BreakpointId,
    /// What was asked for.
    pub spec: BreakpointSpec,
    /// Its file, as a canonical path; `None` for a function.
    pub file: Option<PathBuf>,
    /// The line where it is; `None` for a function, or when an edit removed its statement.
    pub line: Option<u32>,
    /// The line that was asked for, if it had no code and the breakpoint moved.
    pub moved_from: Option<u32>,
    /// The file and line of a function, if the debugger has said where it is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub function_at: Option<(PathBuf, u32)>,
    /// Why it cannot be hit, if that is known.
    pub problem: Option<String>,
    /// How often it stopped the program or logged, since the launch.
    pub hits: u64,
}

impl Breakpoint {
    pub(crate) fn unplaced(id: BreakpointId, spec: BreakpointSpec, file: Option<PathBuf>) -> Self {
        Self {
            id,
            spec,
            file,
            line: None,
            moved_from: None,
            function_at: None,
            problem: None,
            hits: 0,
        }
    }

    /// Finds the place of a new breakpoint.
    pub(crate) fn place(
        settings: &Settings,
        policy: &dyn Policy,
        target: &Target,
        id: BreakpointId,
        spec: BreakpointSpec,
    ) -> Result<Self> {
        spec.log_pieces()?;
        if let Some(condition) = &spec.condition
            && let Some(advice) = policy.flaw(condition).and_then(Flaw::advice)
        {
            let condition = crate::shorten(condition, 200);
            return Err(Error::Invalid(format!("the condition `{condition}` {advice}")));
        }
        let file = match &spec.at {
            Location::Function(name)
                if is_source(policy, name.as_ref())
                    && find_file(settings, target, name.as_ref()).is_ok() =>
            {
                return Err(Error::Invalid(format!(
                    "location `{name}` is a file; add a line or a statement, as in {name}:12"
                )));
            }
            at => at.file().map(|file| find_file(settings, target, file)).transpose()?,
        };
        let mut breakpoint = Self::unplaced(id, spec, file);
        breakpoint.find_line(settings, policy, None)?;
        Ok(breakpoint)
    }

    /// Finds its place again for a new launch. If an edit removed it, that is its `problem`.
    pub(crate) fn place_again(&mut self, settings: &Settings, policy: &dyn Policy) {
        let near = self.line.take();
        (self.moved_from, self.hits) = (None, 0);
        self.problem = self.find_line(settings, policy, near).err().map(|error| error.to_string());
    }

    fn find_line(
        &mut self,
        settings: &Settings,
        policy: &dyn Policy,
        near: Option<u32>,
    ) -> Result<()> {
        let Some(file) = &self.file else { return Ok(()) };
        let shown = settings.shown(file).to_string();
        let source = SourceFile::load(file)
            .map_err(|error| Error::Invalid(format!("cannot read {shown}: {error}")))?;
        let Some(asked) = self.spec.at.line_in(policy, &shown, &source.lines, near)? else {
            return Ok(());
        };
        let index = policy.breakable_line(&source.lines, asked as usize - 1).ok_or_else(|| {
            Error::Invalid(format!(
                "{shown} has no code from line {asked} on; give an earlier line"
            ))
        })?;
        self.line = Some(asked);
        self.move_to(line_number(index));
        Ok(())
    }

    pub(crate) fn move_to(&mut self, line: u32) {
        self.moved_from = self.moved_from.or(self.line).filter(|asked| *asked != line);
        self.line = Some(line);
    }

    pub(crate) fn masked(mut self, masker: &Masker) -> Self {
        for text in self.spec.texts().chain(&mut self.problem) {
            *text = masker.text(text).into_owned();
        }
        self
    }

    /// After a gap in a run, it is not known that those without a hit were never reached.
    pub(crate) fn doubt_unhit(breakpoints: &mut [Self]) {
        for breakpoint in breakpoints.iter_mut().filter(|one| one.hits == 0) {
            breakpoint.problem.get_or_insert_with(|| "it may have run unwatched".into());
        }
    }

    /// The likely reason why it has had no hit.
    #[doc(hidden)]
    pub fn why_never_hit(&self) -> String {
        let never_ran = match self.file {
            Some(_) => "the line never ran",
            None => "no function of that name was called",
        };
        match (&self.problem, &self.spec.condition, self.spec.hit) {
            (Some(problem), ..) => problem.clone(),
            (_, Some(_), None) => format!("its condition was never true, or {never_ran}"),
            (_, _, Some(hit)) => format!("it was reached too few times for hit count {hit}"),
            _ => never_ran.to_owned(),
        }
    }
}

/// A file that is named from the target's folder, the project's root or the program's own folder.
pub(crate) fn find_file(settings: &Settings, target: &Target, file: &Path) -> Result<PathBuf> {
    let beside = match &target.subject {
        Subject::Program(program) if program.is_dir() => Some(&**program),
        Subject::Program(program) => program.parent(),
        _ => None,
    };
    let cwd = target.cwd.as_deref();
    let near = settings.find("file", file, cwd).or_else(|_| settings.find("file", file, beside));
    near.or_else(|_| settings.search("file", file, cwd))
}

/// A function may share its name with a folder or a binary, but hardly with a source file.
fn is_source(policy: &dyn Policy, file: &Path) -> bool {
    file.extension().is_some() && policy.claims(&Subject::Program(file.to_owned()))
}
