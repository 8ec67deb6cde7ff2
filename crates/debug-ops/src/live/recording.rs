//! Has the debugger record a probe's hits by itself, without a stop for each.
//!
//! The first hits of a place are stops, which show that it is a plain one and give its frame. So is
//! the first hit at which the expectation is false, and any at which it or the condition raises.
//! lldb is scripted, and holds its hits until they are fetched. Delve has logpoints.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use in_target::protocol::HitWatch;
use policies::{LogPoint, Role};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Shared;
use super::control::{Control, optional};
use super::peer::Peer;
use super::values::{NAME_BYTES, PAGE_ITEMS, PREVIEW_BYTES};
use crate::{BreakpointId, Hit, Result, Stop, Variable, shorten};

/// How many hits of a place are stops, before the rest are recorded.
const FIRST_STOPS: u32 = 8;

/// Between two stops, more than a probe keeps of either end of its hits.
const KEPT_FIRST: usize = 1000;
const KEPT_LAST: usize = 100;

const LOST: &str = "hits that the debugger had recorded could not be read";

/// The hits that were recorded since the program was last resumed, and the totals of the run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Recorded {
    /// Their numbers count only recorded hits.
    pub(crate) hits: Vec<Hit>,
    pub(crate) failures: u64,
    total: u64,
}

/// What one debugger has been told to record.
#[derive(Default)]
pub(super) struct Recording {
    /// By address.
    places: BTreeMap<u64, Place>,
    /// The expectation has been false at a stop.
    pub(super) has_failed: bool,
    /// The last that the script was given.
    order: Option<Value>,
    log_points: BTreeMap<BreakpointId, LogPoint>,
}

struct Place {
    breakpoint: BreakpointId,
    stops: u32,
    /// Its last hit that was a stop.
    model: Hit,
}

/// A hit as the debugger has it.
#[derive(Deserialize)]
struct RawHit {
    address: u64,
    values: Vec<RawValue>,
    holds: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RawValue {
    name: String,
    value: String,
    #[serde(rename = "type")]
    type_name: String,
    failed: bool,
}

impl Recorded {
    fn add(&mut self, hit: Hit) {
        self.total += 1;
        self.failures += u64::from(hit.holds == Some(false));
        if self.hits.len() == KEPT_FIRST + KEPT_LAST {
            self.hits.remove(KEPT_FIRST);
        }
        self.hits.push(Hit { number: self.total, ..hit });
    }
}

impl Recording {
    /// A logpoint's condition is more than the user's, who then has to be tested at each stop.
    pub(super) fn has_log_points(&self) -> bool {
        !self.log_points.is_empty()
    }

    fn ready(&self) -> impl Iterator<Item = (u64, &Place)> {
        let ready = self.places.iter().filter(|(_, place)| place.stops >= FIRST_STOPS);
        ready.map(|(address, place)| (*address, place))
    }
}

impl Shared {
    /// The probe whose hits may be recorded. Recording would count against a time limit, and a
    /// server or an attached process is left without a last word with its debugger.
    fn recordable(&self) -> Option<&HitWatch> {
        let target = &self.spec.recipe.target;
        if target.timeout_ms.is_some() || target.server.is_some() || target.subject.is_attach() {
            return None;
        }
        self.spec.watch.as_ref().filter(|watch| watch.calls.is_none())?.hits.as_ref()
    }
}

impl Peer {
    /// Takes a piece of the adapter's output as a hit, if a logpoint of ours wrote it.
    pub(super) fn take_logged(&self, shared: &Shared, text: &str) -> bool {
        let logged = || self.policy.workarounds().logged(text);
        let Some((address, mut values)) = self.recording().has_log_points().then(logged).flatten()
        else {
            return false;
        };
        let has_expect = shared.recordable().is_some_and(|watch| watch.expect.is_some());
        let holds = values.pop_if(|_| has_expect).map(|text| text.as_deref() == Ok("true"));
        let values = values.into_iter().map(|value| RawValue {
            failed: value.is_err(),
            value: value.unwrap_or_else(|error| error),
            ..RawValue::default()
        });
        self.keep(shared, RawHit { address, values: values.collect(), holds });
        true
    }

    fn keep(&self, shared: &Shared, raw: RawHit) {
        let recording = self.recording();
        let Some(Place { breakpoint, model, .. }) = recording.places.get(&raw.address) else {
            return shared.gap(LOST);
        };
        // lldb lists the locals by itself. Any other value answers to one of the model's.
        let is_listed = shared.spec.recipe.watch.is_empty() && !recording.has_log_points();
        let policy = &self.policy;
        let present = |(index, raw): (usize, RawValue)| {
            let name = if is_listed {
                let name = policy.variable_name(&raw.name);
                (policy.role(&name, &raw.type_name, &raw.value, false) == Role::Data)
                    .then_some(name)?
            } else {
                model.values.get(index)?.name.clone()
            };
            let hidden = policy.workarounds().hidden_error(&raw.value, &raw.type_name);
            let failed = raw.failed || hidden.is_some();
            let value = hidden.unwrap_or_else(|| policy.value(raw.value, &raw.type_name));
            Some(Variable {
                value: shorten(&shared.masker.named(&name, &value), PREVIEW_BYTES).into_owned(),
                name: shorten(&shared.masker.text(&name), NAME_BYTES).into_owned(),
                failed,
                ..Variable::default()
            })
        };
        let values = raw.values.into_iter().enumerate().filter_map(present).take(PAGE_ITEMS);
        let hit = Hit { values: values.collect(), holds: raw.holds, ..model.clone() };
        shared.state.send_if_modified(|state| {
            state.recorded.add(hit);
            for own in state.breakpoints.iter_mut().filter(|one| one.id == *breakpoint) {
                own.hits += 1;
            }
            false
        });
    }
}

impl Control {
    /// Learns a place from a stop whose innermost frame is the one that it shows.
    pub(super) fn note_place(&self, stop: &Stop) {
        let ([breakpoint], Some(watch)) = (&stop.breakpoints[..], self.shared.recordable()) else {
            return;
        };
        let model = Hit::at(stop, watch);
        let is_sound = stop.condition_error.is_none() && model.values.iter().all(|one| !one.failed);
        if let Some(address) = model.frame.address.filter(|_| is_sound) {
            let places = &mut self.peer.recording().places;
            let stops = places.get(&address).map_or(1, |place| place.stops.saturating_add(1));
            places.insert(address, Place { breakpoint: *breakpoint, stops, model });
        }
    }

    /// Tells the debugger what it may record once the program runs on.
    pub(super) async fn start_recording(&mut self) -> Result<()> {
        let shared = self.shared.clone();
        let Some(watch) = shared.recordable() else { return Ok(()) };
        shared.state.send_if_modified(|state| {
            state.recorded.hits.clear();
            false
        });
        match self.peer.policy.workarounds().recording_command() {
            Some(command) => self.order_script(command, watch).await,
            // A logpoint cannot count.
            None if watch.max_hits.is_none() => self.set_log_points(watch).await,
            None => Ok(()),
        }
    }

    /// Fetches what the debugger's script has recorded.
    pub(super) async fn fetch_recorded(&self) {
        let command = self.peer.policy.workarounds().recording_command();
        let Some(command) = command.filter(|_| self.peer.recording().order.is_some()) else {
            return;
        };
        match self.run_script::<Vec<RawHit>>(command, None).await {
            Ok(Some(hits)) => hits.into_iter().for_each(|hit| self.peer.keep(&self.shared, hit)),
            _ => self.shared.gap(LOST),
        }
    }

    async fn order_script(&self, command: &str, watch: &HitWatch) -> Result<()> {
        let policy = &self.peer.policy;
        let sent = |expression: &String| {
            let check = policy.workarounds().readiness_check(expression);
            json!({"text": policy.expression(expression), "check": check})
        };
        let tested = |condition: &String| sent(&policy.boolean(condition));
        let so_far: u64 = self.breakpoints().iter().map(|one| one.hits).sum();
        let order = {
            let mut recording = self.peer.recording();
            let (mut addresses, mut points) = (Vec::new(), BTreeSet::new());
            for (address, place) in recording.ready() {
                if let Some(own) = self.plain_points(place.breakpoint) {
                    addresses.push(address);
                    points.extend(own);
                }
            }
            let order = json!({
                "addresses": addresses,
                "points": points,
                // The last hit that is wanted has to be a stop.
                "room": watch.max_hits.map_or(u64::MAX, |most| most.saturating_sub(so_far + 1)),
                "has_failed": recording.has_failed,
                "expressions": watch.expressions.iter().map(sent).collect::<Vec<_>>(),
                "condition": watch.condition.as_ref().map(tested),
                "expect": watch.expect.as_ref().map(tested),
            });
            if addresses.is_empty() || recording.order.as_ref() == Some(&order) {
                return Ok(());
            }
            recording.order = Some(order.clone());
            order
        };
        self.run_script::<Value>(command, Some(&order)).await.map(drop)
    }

    async fn set_log_points(&mut self, watch: &HitWatch) -> Result<()> {
        let mut files = BTreeSet::new();
        {
            let (breakpoints, mut recording) = (self.breakpoints(), self.peer.recording());
            let log_point = |(address, place): (u64, &Place)| {
                let own = breakpoints.iter().find(|one| one.id == place.breakpoint)?;
                self.plain_points(own.id).filter(|_| own.file.is_some())?;
                let mut watch = watch.clone();
                if watch.expressions.is_empty() {
                    watch.expressions.extend(place.model.values.iter().map(|one| one.name.clone()));
                }
                let (function, may_fail) = (&place.model.frame.function, recording.has_failed);
                let point =
                    self.peer.policy.workarounds().log_point(address, function, &watch, may_fail);
                Some((own, point?))
            };
            let wanted: Vec<_> = recording.ready().filter_map(log_point).collect();
            for (own, point) in wanted {
                if recording.log_points.insert(own.id, point.clone()) != Some(point) {
                    files.insert(own.file.clone());
                }
            }
        }
        if files.is_empty() { Ok(()) } else { self.send(files).await }
    }

    /// Sets the breakpoints of `file`, which the adapter knows as `path`, logpoints included.
    pub(super) async fn set_lines(
        &self,
        file: &Path,
        path: &str,
        lines: &[(u32, Option<String>)],
    ) -> Result<Vec<dap_client::Breakpoint>> {
        let points = self.peer.recording().log_points.clone();
        if points.is_empty() {
            return Ok(self.client.set_breakpoints(path, lines).await?);
        }
        let known = self.breakpoints();
        let describe = |(line, condition): &(u32, Option<String>)| {
            let mut here = known
                .iter()
                .filter(|one| (one.file.as_deref(), one.line) == (Some(file), Some(*line)));
            match here.find_map(|one| points.get(&one.id)) {
                Some(LogPoint { condition, message, .. }) => {
                    json!({"line": line, "condition": condition, "logMessage": message})
                }
                None => {
                    json!({"line": line, "condition": condition.as_deref().unwrap_or_default()})
                }
            }
        };
        let breakpoints: Vec<_> = lines.iter().map(describe).collect();
        let arguments = json!({"source": {"path": path}, "breakpoints": breakpoints});
        let body = optional(self.client.request("setBreakpoints", arguments).await)?;
        let answers = body.and_then(|mut body| body.get_mut("breakpoints").map(Value::take));
        let answers = answers.and_then(|answers| serde_json::from_value(answers).ok());
        Ok(answers.unwrap_or_else(|| {
            self.shared.gap("the debugger refused to record hits");
            Vec::new()
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_series_keeps_its_ends_and_its_totals() {
        let mut recorded = Recorded::default();
        for number in 1..=5000 {
            recorded.add(Hit { holds: Some(number % 10 != 0), ..Hit::default() });
        }
        let numbers = recorded.hits.iter().map(|hit| hit.number);
        assert!(numbers.eq((1..=1000).chain(4901..=5000)));
        assert_eq!(recorded.failures, 500);
    }
}
