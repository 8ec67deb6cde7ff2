//! Citing evidence, and judging whether it says what is claimed.

use std::fmt;
use std::str::FromStr;

use async_trait::async_trait;
use core_store::{Session, Verdict, shorten};
use serde::{Deserialize, Serialize};

use crate::{Error, Finding, Result};

const DOMAIN: &str = "evidence";
const MAX_ID_BYTES: usize = 100;
const NAMED_FILES: usize = 3;

/// Where the evidence that steps cite is kept.
#[cfg_attr(feature = "mocks", mockall::automock)]
#[async_trait]
pub trait EvidenceSource: Send + Sync {
    /// The evidence with this id as it stands today, or `None` if the session has none such.
    async fn fact(&self, session: &Session, id: &str) -> Result<Option<Fact>>;
}

/// What a piece of evidence shows.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Fact {
    /// One line on what was seen.
    pub summary: String,
    /// What was tested, if anything was.
    pub expectation: Option<String>,
    /// Whether the expectation held, if that was decided.
    pub held: Option<bool>,
    /// The sources that have changed since.
    pub changed_files: Vec<String>,
    /// It is of a kind that this version cannot read, so what was judged from it does not count.
    pub is_unknown: bool,
}

/// The claim that a piece of evidence passed (`e1`) or failed (`e1:failed`).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Citation {
    /// The evidence.
    pub id: String,
    /// Whether it is claimed to have passed.
    pub passed: bool,
}

impl FromStr for Citation {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let lower = text.to_lowercase();
        let (id, claim) = lower.split_once(':').unwrap_or((&lower, "passed"));
        match (id.trim(), claim.trim()) {
            (id, claim @ ("passed" | "pass" | "failed" | "fail"))
                if (1..=MAX_ID_BYTES).contains(&id.len()) =>
            {
                Ok(Self { id: id.into(), passed: claim.starts_with('p') })
            }
            _ => Err(Error::Invalid(format!(
                "`{}` is no citation; write e1 for evidence that passed, or e1:failed",
                shorten(text, 60)
            ))),
        }
    }
}

impl fmt::Display for Citation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}{}", self.id, if self.passed { "" } else { ":failed" })
    }
}

impl Citation {
    pub(crate) fn judge(&self, fact: &Fact) -> Finding {
        let Self { id, passed } = self;
        let seen = shorten(&fact.summary, 300);
        let tested = fact.expectation.as_deref().map(|text| shorten(text, 300));
        let (verdict, detail) = match (tested, fact.held) {
            _ if fact.is_unknown => (Verdict::Unchecked, format!("{id}: {seen}")),
            (None, _) => (Verdict::Unchecked, format!("{id} tested no expectation ({seen})")),
            (Some(tested), None) => {
                (Verdict::Unchecked, format!("{id} did not decide {tested} ({seen})"))
            }
            (Some(tested), Some(held)) => (
                Verdict::of(held == *passed),
                format!("{id} tested {tested}, and {} ({seen})", Verdict::of(held)),
            ),
        };
        let method = "compared with the stored verdict";
        let mut finding = Finding::new(DOMAIN, self.to_string(), method, verdict, detail);
        finding.suggestion = (verdict == Verdict::Failed).then(|| match passed {
            true => format!(
                "`{id}` claims that it passed; for a reproduction or a refutation, cite `{id}:failed`"
            ),
            false => format!("`{id}:failed` claims that it failed; to say that it held, cite `{id}`"),
        });
        mark_if_stale(&mut finding, fact);
        finding
    }
}

impl Finding {
    /// The id of the evidence that it is about.
    pub fn evidence(&self) -> Option<&str> {
        self.claim.split(':').next().filter(|_| self.domain == DOMAIN)
    }
}

pub(crate) fn mark_if_unknown(finding: &mut Finding, fact: &Fact) {
    if let Some(id) = finding.evidence()
        && fact.is_unknown
    {
        finding.detail = format!("{id}: {}", shorten(&fact.summary, 300));
        finding.verdict = Verdict::Unchecked;
        finding.suggestion = None;
    }
}

pub(crate) fn mark_if_stale(finding: &mut Finding, fact: &Fact) {
    if fact.changed_files.is_empty() || finding.verdict == Verdict::Stale {
        return;
    }
    let mut files = fact.changed_files.iter().take(NAMED_FILES).cloned().collect::<Vec<_>>();
    files.extend((fact.changed_files.len() > NAMED_FILES).then(|| "more".into()));
    finding.detail = format!("{}, but {} changed since", finding.detail, files.join(", "));
    finding.verdict = Verdict::Stale;
    finding.suggestion = Some("recheck it, and cite the new evidence in a revision".into());
}
