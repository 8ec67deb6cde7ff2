//! The rules of the graph. A change is worked out in memory and then stored whole, or not at all.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use core_store::{
    RecordWrite, Timestamp, Transaction, Verdict, Versioned, estimate_tokens, limits, shorten,
};
use serde_json::{Value, json};

use crate::cache::Head;
use crate::conclusion::Conclusion;
use crate::records::{self, Ledger, Records, Topic, branch_key};
use crate::step::verdict_of;
use crate::{
    Branch, Error, Finding, MAIN, Outcome, Resolution, Result, Standing, Step, StepId, Thought,
};

const MAX_PENDING: usize = 100;
const MAX_REVISIONS: usize = 1000;
const MAX_TOOLS: usize = 1000;
const JOURNALED_BYTES: usize = 200;

pub(crate) struct Change<'a> {
    records: Records<'a>,
    now: Timestamp,
    max_depth: u32,
    pub(crate) ledger: Versioned<Ledger>,
    topic: Versioned<Topic>,
    is_topic_changed: bool,
    known_branch: Option<Versioned<Branch>>,
    /// What is to be written; each step with the group in which it was notable.
    steps: BTreeMap<StepId, (Versioned<Step>, Option<&'static str>)>,
    branches: BTreeMap<String, Versioned<Branch>>,
    events: Vec<(&'static str, Value)>,
    /// The pending steps that this change has dealt with.
    pub(crate) settled: Vec<StepId>,
}

impl<'a> Change<'a> {
    pub(crate) fn new(records: Records<'a>, head: Head, now: Timestamp, max_depth: u32) -> Self {
        Self {
            records,
            now,
            max_depth,
            ledger: head.ledger,
            topic: head.topic,
            is_topic_changed: false,
            known_branch: head.branch,
            steps: BTreeMap::new(),
            branches: BTreeMap::new(),
            events: Vec::new(),
            settled: Vec::new(),
        }
    }

    pub(crate) async fn add(&mut self, thought: &Thought, findings: &[Finding]) -> Result<Step> {
        for id in &thought.details.depends_on {
            self.records.step(*id).await?;
        }
        let after = match thought.after {
            Some(id) => Some(self.records.step(id).await?.value),
            None => None,
        };
        let left = self.ledger.value.branch().to_owned();
        let name = self.branch_for(thought, after.as_ref()).await?;
        let branch = self.branch(&name).await?;
        let is_new_branch = branch.steps == 0 && branch.parent.is_some();
        let (parent, height) = match &after {
            Some(after) => (Some(after.id), after.height + 1),
            None => (branch.tip, branch.tip_height),
        };
        let verdict = verdict_of(findings);
        let step = Step {
            id: StepId::new(self.ledger.value.last + 1),
            at: self.now,
            branch: name.clone(),
            parent,
            height,
            text: thought.text.clone(),
            details: thought.details.clone(),
            revises: thought.revises,
            revised_by: Vec::new(),
            findings: findings.to_vec(),
            standing: if verdict == Verdict::Failed {
                Standing::Pending
            } else {
                Standing::Current
            },
            overridden: None,
        };
        if let Some(target) = thought.revises {
            let revisions = &mut self.step(target).await?.revised_by;
            if revisions.len() >= MAX_REVISIONS {
                return Err(Error::Invalid(format!(
                    "{target} has {MAX_REVISIONS} revisions, the limit; revise the latest of them"
                )));
            }
            revisions.push(step.id);
        }
        self.count(&step)?;
        self.note_topic(thought)?;
        self.journal(
            "thought",
            json!({
                "id": step.id, "branch": name, "verdict": verdict, "revises": step.revises,
                "text": shorten(&step.text, JOURNALED_BYTES),
            }),
        );
        let branch = self.branch(&name).await?;
        branch.steps += 1;
        if branch.resolution.take().is_some() {
            self.journal("thought.reopened", json!({"branch": name}));
        }
        self.steps.insert(step.id, (Versioned::new(step.clone(), 0), None));
        if step.standing == Standing::Current {
            self.accept(&step, true).await?;
            if is_new_branch {
                self.set_aside(|pending| pending.branch == left).await?;
            }
        }
        self.ledger.value.branch = Some(name);
        Ok(step)
    }

    pub(crate) async fn override_step(&mut self, id: Option<StepId>, reason: &str) -> Result<Step> {
        let pending = &self.ledger.value.pending;
        let listed = pending.iter().map(StepId::to_string).collect::<Vec<_>>().join(", ");
        let id = match (id, &pending[..]) {
            (Some(id), _) if pending.contains(&id) => id,
            (None, [only]) => *only,
            (_, []) => {
                return Err(Error::Invalid("no step is pending, so none can be overridden".into()));
            }
            _ => return Err(Error::Invalid(format!("give the `id` of a pending step: {listed}"))),
        };
        self.step(id).await?.overridden = Some(reason.to_owned());
        let step = self.set_standing(id, Standing::Current).await?;
        let is_latest = self.branch(&step.branch).await?.tip < Some(id);
        self.accept(&step, is_latest).await?;
        self.journal("thought.overridden", json!({"id": id, "reason": reason}));
        Ok(step)
    }

    pub(crate) async fn resolve(
        &mut self,
        name: &str,
        outcome: Outcome,
        step: StepId,
    ) -> Result<()> {
        let at = self.now;
        let branch = self.branch(name).await?;
        branch.resolution = Some(Resolution { outcome, step, at });
        let Branch { name, parent, hypothesis, .. } = branch.clone();
        if outcome != Outcome::Confirmed {
            self.set_aside(|pending| pending.branch == name).await?;
        }
        if self.ledger.value.branch() == name {
            // The nearest branch that still takes steps.
            let mut next = parent;
            while let Some(name) = &next {
                let branch = self.records.existing_branch(name).await?.value;
                if branch.resolution.is_none() {
                    break;
                }
                next = branch.parent;
            }
            self.ledger.value.branch = next;
        }
        let event =
            json!({"branch": name, "outcome": outcome, "hypothesis": hypothesis, "step": step});
        self.journal("thought.resolved", event);
        Ok(())
    }

    pub(crate) fn conclude(&mut self, step: &Step) {
        self.ledger.value.conclusion = Some(Conclusion { step: step.id, at: self.now });
        let event = json!({"id": step.id, "text": shorten(&step.text, JOURNALED_BYTES)});
        self.journal("thought.concluded", event);
    }

    /// The branch, which will be written.
    pub(crate) async fn branch(&mut self, name: &str) -> Result<&mut Branch> {
        Ok(match self.branches.entry(branch_key(name)) {
            Entry::Occupied(entry) => &mut entry.into_mut().value,
            Entry::Vacant(entry) => {
                let branch = match self.known_branch.take_if(|known| known.value.name == name) {
                    Some(known) => known,
                    None => self.records.existing_branch(name).await?,
                };
                &mut entry.insert(branch).value
            }
        })
    }

    /// The transaction, and the head as it will be after that.
    pub(crate) fn finish(mut self) -> Result<(Transaction, Head)> {
        let mut transaction = Transaction::new(self.records.session);
        for (id, (Versioned { value: step, version, .. }, was)) in &self.steps {
            let key = id.to_string();
            let mut write = RecordWrite::put(records::STEP, &key, *version, step)?;
            if *version == 0 {
                write = write.searchable(self.search_text(step));
            }
            transaction.write(write.group(branch_key(&step.branch)))?;
            // A step becomes current once and leaves once, so its mark is only ever at version 1.
            match (was, notable_group(step)) {
                (None, Some(group)) => transaction
                    .write(RecordWrite::put(records::NOTABLE, &key, 0, id)?.group(group))?,
                (Some(_), None) => {
                    transaction.write(RecordWrite::delete(records::NOTABLE, &key, 1))?
                }
                _ => {}
            }
        }
        let mut written = Vec::new();
        for (key, branch) in std::mem::take(&mut self.branches) {
            let write = RecordWrite::put(records::BRANCH, &key, branch.version, &branch.value)?;
            transaction.write(match &branch.value {
                open if open.is_open() => write.group(records::OPEN),
                dead if dead.is_ruled_out() => write.group(records::RULED_OUT),
                _ => write,
            })?;
            written.push(Versioned::new(branch.value, branch.version + 1));
        }
        let Self { mut ledger, mut topic, .. } = self;
        if self.is_topic_changed {
            transaction.put(records::SINGLE, records::TOPIC, topic.version, &topic.value)?;
            topic.version += 1;
        }
        transaction.put(records::SINGLE, records::LEDGER, ledger.version, &ledger.value)?;
        ledger.version += 1;
        for (kind, data) in &self.events {
            transaction.append(kind, data)?;
        }
        let branch = written.into_iter().find(|branch| branch.value.name == ledger.value.branch());
        Ok((transaction, Head { ledger, topic, branch }))
    }

    /// A branch's hypothesis is found through its first step.
    fn search_text(&self, step: &Step) -> String {
        let branch = self.branches.get(&branch_key(&step.branch)).map(|branch| &branch.value);
        match branch.filter(|branch| branch.steps == 1).and_then(|one| one.hypothesis.as_ref()) {
            Some(hypothesis) if *hypothesis != step.text => format!("{hypothesis}\n{}", step.text),
            _ => step.text.clone(),
        }
    }

    /// The name of the branch that the thought goes on, which is opened if need be.
    async fn branch_for(&mut self, thought: &Thought, after: Option<&Step>) -> Result<String> {
        let here = after.map_or(self.ledger.value.branch(), |after| &after.branch).to_owned();
        let mut name = thought.branch.clone();
        let mut number = self.ledger.value.branches;
        while name.is_none() && thought.hypothesis.is_some() {
            number += 1;
            let free = format!("h{number}");
            name = self.records.branch(&free).await?.is_none().then_some(free);
        }
        let name = name.unwrap_or_else(|| here.clone());
        if name != here && self.records.branch(&name).await?.is_none() {
            self.open(&name, &here, after).await?;
        }
        let branch = self.branch(&name).await?;
        let parts = [
            ("hypothesis", &mut branch.hypothesis, &thought.hypothesis),
            ("criteria", &mut branch.criteria, &thought.criteria),
        ];
        for (part, own, given) in parts.into_iter().filter(|(.., given)| given.is_some()) {
            if branch.name == MAIN || own.as_ref().is_some_and(|own| Some(own) != given.as_ref()) {
                return Err(Error::Invalid(format!(
                    "branch {} cannot take this `{part}`; name a new `branch` for it",
                    branch.name
                )));
            }
            own.clone_from(given);
        }
        Ok(branch.name.clone())
    }

    async fn open(&mut self, name: &str, from: &str, after: Option<&Step>) -> Result<()> {
        let max_depth = self.max_depth;
        let parent = self.branch(from).await?;
        if parent.depth >= max_depth {
            return Err(Error::Invalid(format!(
                "a branch from {from} would be {} deep, and the limit is {max_depth}; resolve \
                 {from} first, or start `after` a step nearer to {MAIN}",
                parent.depth + 1
            )));
        }
        let (origin, tip_height) =
            after.map_or((parent.tip, parent.tip_height), |step| (Some(step.id), step.height + 1));
        let branch = Branch {
            name: name.to_owned(),
            origin,
            parent: Some(parent.name.clone()),
            depth: parent.depth + 1,
            tip: origin,
            tip_height,
            ..Branch::default()
        };
        self.ledger.value.branches += 1;
        self.branches.insert(branch_key(name), Versioned::new(branch, 0));
        Ok(())
    }

    /// Makes a step part of the reasoning, in place of what it revises.
    async fn accept(&mut self, step: &Step, is_tip: bool) -> Result<()> {
        if is_tip {
            let branch = self.branch(&step.branch).await?;
            (branch.tip, branch.tip_height) = (Some(step.id), step.height + 1);
        }
        // A revision that failed never took effect, so what it aimed at is replaced only now.
        let mut replaced = Vec::new();
        let mut next = step.revises;
        while let Some(id) = next {
            let target = self.step(id).await?;
            next = target.revises.filter(|_| target.standing == Standing::Pending);
            self.set_standing(id, Standing::Revised).await?;
            replaced.push(Some(id));
        }
        if !replaced.is_empty() {
            self.set_aside(|pending| replaced.contains(&pending.revises)).await?;
        }
        Ok(())
    }

    async fn set_aside(&mut self, is_left: impl Fn(&Step) -> bool) -> Result<()> {
        for id in self.ledger.value.pending.clone() {
            if is_left(self.step(id).await?) {
                self.set_standing(id, Standing::SetAside).await?;
                self.journal("thought.set_aside", json!({"id": id}));
            }
        }
        Ok(())
    }

    async fn set_standing(&mut self, id: StepId, standing: Standing) -> Result<Step> {
        let step = self.step(id).await?;
        let before = step.clone();
        step.standing = standing;
        let after = step.clone();
        self.settled.extend((before.standing == Standing::Pending).then_some(id));
        self.ledger.value.count(&before, -1);
        self.ledger.value.count(&after, 1);
        Ok(after)
    }

    /// The step, which will be written.
    async fn step(&mut self, id: StepId) -> Result<&mut Step> {
        Ok(match self.steps.entry(id) {
            Entry::Occupied(entry) => &mut entry.into_mut().0.value,
            Entry::Vacant(entry) => {
                let step = self.records.step(id).await?;
                let group = notable_group(&step.value);
                &mut entry.insert((step, group)).0.value
            }
        })
    }

    fn count(&mut self, step: &Step) -> Result<()> {
        let ledger = &mut self.ledger.value;
        if step.standing == Standing::Pending && ledger.pending.len() >= MAX_PENDING {
            return Err(Error::Invalid(format!(
                "this step fails too, and {MAX_PENDING} are pending; revise or override them first"
            )));
        }
        let saved = step.details.compression.unwrap_or_default();
        (ledger.last, ledger.steps) = (step.id.number(), ledger.steps + 1);
        ledger.tokens += estimate_tokens(&step.text) as u64;
        ledger.bytes_saved = ledger.bytes_saved.saturating_add(saved.bytes_saved);
        ledger.tokens_saved = ledger.tokens_saved.saturating_add(saved.tokens_saved);
        ledger.count(step, 1);
        Ok(())
    }

    fn note_topic(&mut self, thought: &Thought) -> Result<()> {
        let topic = &mut self.topic.value;
        let is_new_question = topic.question.is_none() && thought.question.is_some();
        let has_new_tool = thought.details.tools.iter().any(|tool| !topic.tools.contains(tool));
        if !(is_new_question || has_new_tool || !thought.metadata.is_empty()) {
            return Ok(());
        }
        self.is_topic_changed = true;
        topic.question = topic.question.take().or_else(|| thought.question.clone());
        topic.tools.extend(thought.details.tools.iter().cloned());
        topic.metadata.extend(thought.metadata.clone());
        let metadata_bytes = Value::from(topic.metadata.clone()).to_string().len();
        if topic.tools.len() > MAX_TOOLS || metadata_bytes > limits::MAX_METADATA_BYTES {
            return Err(Error::Invalid(format!(
                "a session keeps at most {MAX_TOOLS} `tools` and 64 KiB of `metadata`; give less"
            )));
        }
        Ok(())
    }

    fn journal(&mut self, kind: &'static str, data: Value) {
        self.events.push((kind, data));
    }
}

/// Conclusions and briefings look at these steps only, however long the log is.
fn notable_group(step: &Step) -> Option<&'static str> {
    match &step.details {
        _ if step.standing != Standing::Current => None,
        _ if step.overridden.is_some() => Some(records::OVERRIDDEN),
        details if details.evidence.is_empty() && details.depends_on.is_empty() => None,
        _ => Some(records::PERISHABLE),
    }
}
