//! What one adapter says unasked.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use dap_client::{Event, Events};
use in_target::protocol::{Hello, Message};
use policies::{Chatter, Policy};
use tokio::sync::mpsc;

use super::recording::Recording;
use super::{MAX_NOTE_BYTES, Shared};
use crate::observe::{self, Context};
use crate::{Process, Stop, Stream, shorten};

/// An event that needs a reaction, with the number of resumptions before it.
pub(super) type Signal = (Event, u64);

/// The other end of one conversation: an adapter, or one of the run's processes.
pub(super) struct Peer {
    /// Its index in the run's decoder.
    pub(super) index: usize,
    pub(super) policy: Arc<dyn Policy>,
    pub(super) process: Option<Process>,
    /// Counts its `continued` events, which outdate the stops reported before them.
    resumptions: AtomicU64,
    next_stop: Mutex<StopDetails>,
    recording: Mutex<Recording>,
    /// It has said [`Message::Holding`], and not yet [`Message::Flushed`].
    pub(super) is_holding: AtomicBool,
}

/// What has been said ahead of a stop.
#[derive(Default)]
pub(super) struct StopDetails {
    pub(super) condition_error: Option<String>,
    pub(super) failed_test: Option<String>,
    pub(super) test: Option<String>,
    /// Where the tasks are that wait without a thread.
    pub(super) tasks: Vec<Stop>,
}

impl Peer {
    pub(super) fn join(
        shared: &Shared,
        policy: Arc<dyn Policy>,
        hello: Option<&Hello>,
    ) -> Arc<Self> {
        let (index, process) = shared.decoder().join(hello, &shared.masker);
        if let Some(process) = process {
            shared.record(observe::Event::Process(process));
        }
        let process = shared.decoder().process(index);
        let resumptions = AtomicU64::new(0);
        let is_holding = AtomicBool::new(false);
        Arc::new(Self {
            index,
            policy,
            process,
            resumptions,
            next_stop: Mutex::default(),
            recording: Mutex::default(),
            is_holding,
        })
    }

    /// Whether the program has resumed since a signal was sent.
    pub(super) fn is_outdated(&self, (_, resumptions): &Signal) -> bool {
        *resumptions < self.resumptions.load(Ordering::Relaxed)
    }

    pub(super) fn next_stop(&self) -> MutexGuard<'_, StopDetails> {
        self.next_stop.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn recording(&self) -> MutexGuard<'_, Recording> {
        self.recording.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether it runs on behalf of a test that has not failed. That test may expect it to crash.
    pub(super) fn is_a_tests_child(&self) -> bool {
        let details = self.next_stop();
        self.process.as_ref().is_some_and(|process| process.is_child)
            && details.test.is_some()
            && details.failed_test.is_none()
    }

    pub(super) fn condition_raised(&self, shared: &Shared, error: &str) {
        self.next_stop().condition_error = Some(clean(shared, error));
    }

    /// Output is dealt with here and never waits for the lock, so a flood of it cannot hold up the
    /// response that the lock's holder is waiting for.
    pub(super) async fn listen(
        self: Arc<Self>,
        shared: Arc<Shared>,
        mut events: Events,
        signals: mpsc::Sender<Signal>,
    ) {
        while let Some(event) = events.recv().await {
            match event {
                Event::Output { text, .. } if self.take_logged(&shared, &text) => {}
                Event::Output { category, text, .. } => match self.policy.chatter(&category, &text)
                {
                    Chatter::Output(text) => {
                        let stream =
                            if category == "stderr" { Stream::Stderr } else { Stream::Stdout };
                        shared.output.write_to(stream, &text);
                    }
                    Chatter::Gap(reason) => shared.gap(&reason),
                    Chatter::Note(text) => shared.note(&text),
                    Chatter::ConditionRaised(error) => self.condition_raised(&shared, &error),
                    Chatter::Loaded(files) => self.take(&shared, Message::Loaded(files)),
                    Chatter::Exit(code) => drop(signals.try_send((Event::Exited(code), 0))),
                    _ => {}
                },
                Event::Report(body) => match serde_json::from_value(body) {
                    Ok(message) => self.take(&shared, message),
                    Err(_) => shared.gap("the debugger sent a report that cannot be read"),
                },
                Event::Continued => drop(self.resumptions.fetch_add(1, Ordering::Relaxed)),
                event => drop(signals.try_send((event, self.resumptions.load(Ordering::Relaxed)))),
            }
        }
    }

    pub(super) fn take(&self, shared: &Shared, message: Message) {
        let masked = |text: Option<String>| text.map(|text| clean(shared, &text));
        match message {
            Message::InTest(test) => self.next_stop().test = masked(test),
            // Under a debugger, the stop that follows has the rest.
            Message::Raised(scene) => self.next_stop().failed_test = masked(scene.failed_test),
            Message::Note(text) => shared.note(&text),
            Message::Holding => self.is_holding.store(true, Ordering::Relaxed),
            Message::Flushed => self.is_holding.store(false, Ordering::Relaxed),
            message => {
                let mut sources = shared.sources();
                let mut context = Context {
                    policies: &shared.policies,
                    policy: &*self.policy,
                    sources: &mut sources,
                    masker: &shared.masker,
                    tests: &shared.tests,
                };
                if let Message::Threads(scenes) = message {
                    let stop = |scene| shared.decoder().stop(self.index, scene, &mut context);
                    let tasks = scenes.into_iter().map(stop).collect();
                    self.next_stop().tasks = tasks;
                    return;
                }
                let event = shared.decoder().decode(self.index, message, &mut context);
                match event {
                    Some(observe::Event::Gap(reason)) => shared.gap(&reason),
                    Some(event) => shared.record(event),
                    None => {}
                }
            }
        }
    }
}

fn clean(shared: &Shared, text: &str) -> String {
    shorten(&shared.masker.text(text), MAX_NOTE_BYTES).into_owned()
}
