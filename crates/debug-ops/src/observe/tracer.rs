//! Observes a run through the hook in each of its processes, which never stops the program.

use std::os::unix::process::ExitStatusExt;
use std::pin::pin;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use in_target::protocol::{Hello, Message, Place, Watch, Welcome};
use policies::{CommandLine, Plan, Policy, Transport};
use process_tree::ProcessTree;
use process_tree::os::{self, UserSignal};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::process::Child;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::{
    Context, Decoder, Escapes, Event, Outcome, POLL_INTERVAL, STRAGGLER_LIMIT, Sink, Subject,
};
use crate::listener::{self, EMBEDDED_BUFFER_BYTES, Listener};
use crate::live::{RunHost, Sources, process_for};
use crate::output::OutputLog;
use crate::test_recorder::TestRecorder;
use crate::{Cut, End, Error, Look, Result, Stop, Stream, shell_lines};

const MAX_MESSAGE_BYTES: u64 = 16 << 20;
const QUEUED_MESSAGES: usize = 256;

/// How long processes get to send what they hold when the run is being ended.
const LAST_WORDS_LIMIT: Duration = Duration::from_secs(2);

/// How long a leftover process that is no runtime gets to start one.
const LATE_START_LIMIT: Duration = Duration::from_millis(200);

const NO_ANSWER: &str = "the program did not say where it was, so its last steps may be missing: \
    it is inside native code or a blocking call, or handles SIGUSR2 itself; `debug` may see more";

/// What a connection has to tell: a message, or with `None` that it has closed.
type Arrival = (usize, Option<Result<Message>>);

struct Tracer<'a, 'b> {
    subject: &'a mut Subject<'b>,
    sink: &'a mut dyn Sink,
    tree: Arc<ProcessTree>,
    listener: Listener,
    tasks: JoinSet<()>,
    arrivals: (mpsc::Sender<Arrival>, mpsc::Receiver<Arrival>),
    decoder: Decoder,
    /// In the decoder's order.
    processes: Vec<Connected>,
    escapes: Option<Escapes>,
    sources: Sources,
    tests: Arc<TestRecorder>,
    /// The threads that processes have shown, when asked.
    threads: Vec<Stop>,
    /// The last hit has come, and so have the counts that include it.
    is_done: bool,
    search: adapters::Search,
}

struct Connected {
    pid: u32,
    policy: Arc<dyn Policy>,
    connections: usize,
    is_holding: bool,
    owes_answer: bool,
}

pub(super) async fn observe(subject: &mut Subject<'_>, sink: &mut dyn Sink) -> Result<Outcome> {
    let plan = plan(subject).await?;
    let Transport::Hooked(command) = &plan.transport else {
        return Err(Error::Launch("this target has no hook; set `fast_path` to false".into()));
    };
    let settings = subject.debugger.settings();
    let mut listener = Listener::bind().await?;
    let host = RunHost::quiet(settings, &subject.folder);
    let command = listener.hooked(command, subject.debugger.policies(), &host)?;
    let tests = Arc::new(TestRecorder::new(subject.masker.clone()));
    for event in plan.test_events {
        tests.add(event);
    }
    let output = Arc::new(OutputLog::new(&subject.folder, &subject.masker));
    let mut tracer = Tracer {
        sources: Sources::at_launch(settings, &subject.run.recipe, &subject.run.breakpoints),
        decoder: Decoder::new(&subject.watch),
        subject,
        sink,
        tree: Arc::new(ProcessTree::new(Duration::ZERO)),
        listener,
        tasks: JoinSet::new(),
        arrivals: mpsc::channel(QUEUED_MESSAGES),
        processes: Vec::new(),
        escapes: None,
        tests,
        threads: Vec::new(),
        is_done: false,
        search: adapters::Search::default(),
    };
    let child = tracer.spawn(&command, &output).map_err(|error| {
        Error::Launch(format!("cannot start {}: {error}", command.program.display()))
    })?;
    let outcome = tracer.follow(child, &output).await;
    tracer.tree.kill();
    let (length, _) = output.sync(false);
    let mut outcome = outcome?;
    if let Some(end) = &mut outcome.end {
        let Subject { debugger, run, folder, .. } = &*tracer.subject;
        end.complete(debugger.policies(), &run.recipe.target, &tracer.tests, folder, length);
    }
    let policy = tracer.subject.debugger.policy_of(&tracer.subject.run)?;
    outcome.sources = tracer.sources.hashes_so_far(&*policy);
    Ok(outcome)
}

async fn plan(subject: &Subject<'_>) -> Result<Plan> {
    let (settings, recipe) = (subject.debugger.settings(), &subject.run.recipe);
    let planning = async {
        shell_lines::check_port(&recipe.target).await?;
        let policy = subject.debugger.policy_of(&subject.run)?;
        let host = RunHost::quiet(settings, &subject.folder);
        let toolchain = policy.validate(&host, &recipe.target).await?;
        let mut request = recipe.request(&subject.run.breakpoints);
        request.needs_debugger = false;
        Ok(policy.plan(&host, &request, &toolchain).await?)
    };
    timeout(subject.start_limit(), planning).await.map_err(|_| Error::still_building())?
}

impl Tracer<'_, '_> {
    fn spawn(&mut self, command: &CommandLine, output: &Arc<OutputLog>) -> std::io::Result<Child> {
        let (printed, printer) = std::io::pipe()?;
        let mut process = process_for(command, self.subject.debugger.settings());
        process.stdin(Stdio::piped()).stdout(printer.try_clone()?).stderr(printer);
        let mut child = self.tree.spawn(&mut process)?;
        self.tasks.spawn(output.follow(Stream::Stdout, printed.into())?);
        if let (Some(mut pipe), Some(input)) =
            (child.stdin.take(), self.subject.run.recipe.target.stdin.clone())
        {
            self.tasks.spawn(async move { drop(pipe.write_all(input.as_bytes()).await) });
        }
        if self.subject.watches_code() {
            let policies = self.subject.debugger.policies();
            self.escapes = child.id().map(|root| Escapes::new(policies.clone(), root));
        }
        Ok(child)
    }

    async fn follow(&mut self, mut child: Child, output: &OutputLog) -> Result<Outcome> {
        let target = self.subject.run.recipe.target.clone();
        let (settings, wait) = (self.subject.debugger.settings(), self.subject.wait);
        let limit = target.timeout_ms.map(Duration::from_millis);
        let mut deadline = limit.map_or(wait.deadline(), |limit| Instant::now() + limit);
        // Time for its runtime to start does not count against a short wait.
        let mut is_starting = limit.is_none() && !target.subject.is_command();
        if is_starting {
            deadline = Instant::now() + self.subject.start_limit();
        }
        let tree = self.tree.clone();
        let mut driving = pin!(async {
            let end = shell_lines::drive(&target, settings, output).await;
            shell_lines::settle(&tree).await;
            end
        });
        let mut outcome = Outcome::default();
        let mut poll = pin!(sleep(POLL_INTERVAL));
        while !self.is_done {
            tokio::select! {
                biased;
                () = wait.cancel.cancelled() => return self.cut_short(None).await,
                () = sleep_until(deadline) => return self.cut_short(target.timeout_ms).await,
                () = &mut poll, if self.escapes.is_some() => {
                    self.poll_processes();
                    poll.as_mut().reset(Instant::now() + POLL_INTERVAL);
                }
                (hello, stream) = self.listener.accept() => {
                    self.admit(&hello, stream)?;
                    // An adapter beside the process has yet to get ready, and then reports.
                    let hook = self.processes.last().and_then(|process| process.policy.hook());
                    let is_relayed = hook.is_some_and(|hook| hook.needs_relay());
                    if !is_relayed && std::mem::take(&mut is_starting) {
                        deadline = wait.deadline();
                    }
                }
                end = &mut driving => {
                    outcome.end = Some(end?);
                    self.ask_every_process().await?;
                    break;
                }
                status = child.wait() => {
                    let status = status.map_err(|error| Error::System(error.to_string()))?;
                    self.await_stragglers().await?;
                    let own = End::exited(status.code(), status.signal());
                    outcome.end = Some(shell_lines::end_of_server(&target, own, driving).await?);
                    break;
                }
                Some(arrival) = self.arrivals.1.recv() => {
                    self.take(arrival)?;
                    if std::mem::take(&mut is_starting) {
                        deadline = wait.deadline();
                    }
                }
            }
        }
        if self.sink.is_full() {
            return Ok(Outcome { cut: Some(Cut::MaxHits), ..Outcome::default() });
        }
        self.report_gaps()?;
        Ok(outcome)
    }

    /// Ends the run with a look at it. With `timeout_ms`, being late is the program's failure.
    async fn cut_short(&mut self, timeout_ms: Option<u64>) -> Result<Outcome> {
        let cpu_percent = self.tree.cpu_percent().await;
        let programs = self.tree.programs();
        let has_answered = self.ask_every_process().await?;
        let mut look = Look::of(std::mem::take(&mut self.threads), cpu_percent);
        look.name_processes(&programs, &self.subject.masker);
        let silent = (!has_answered).then(|| NO_ANSWER.to_owned());
        let undriven = shell_lines::why_not_driven(&self.subject.run.recipe.target).await;
        for note in silent.into_iter().chain(undriven) {
            self.sink.take(Event::Note(note))?;
        }
        Ok(match timeout_ms {
            _ if self.sink.is_full() => Outcome { cut: Some(Cut::MaxHits), ..Outcome::default() },
            Some(ms) => Outcome { end: Some(End::timed_out(ms, Some(look))), ..Outcome::default() },
            None => Outcome { cut: Some(Cut::TimeUp), look: Some(look), ..Outcome::default() },
        })
    }

    /// Has each process send what it holds and where its threads are. Returns whether all did.
    async fn ask_every_process(&mut self) -> Result<bool> {
        let mut rung = std::collections::BTreeSet::new();
        for process in self.processes.iter_mut().filter(|process| process.connections > 0) {
            // A process in another container has a number that means nothing here.
            let is_ours = || self.tree.programs().iter().any(|one| one.pid == process.pid);
            let has_doorbell = process.policy.hook().is_some_and(|hook| hook.has_doorbell());
            rung.extend(has_doorbell.then_some(process.pid));
            process.owes_answer =
                has_doorbell || (is_ours() && os::signal(process.pid, UserSignal::Second).is_ok());
        }
        for pid in rung {
            self.listener.doorbells.ring(pid);
        }
        let limit = Instant::now() + LAST_WORDS_LIMIT;
        while self.processes.iter().any(|process| process.owes_answer) {
            tokio::select! {
                biased;
                () = sleep_until(limit) => return Ok(false),
                Some(arrival) = self.arrivals.1.recv() => self.take(arrival)?,
                // A doorbell may have yet to connect.
                (hello, stream) = self.listener.accept() => self.admit(&hello, stream)?,
            }
        }
        Ok(true)
    }

    /// The first process has ended. Others may still be running, or have yet to be read.
    async fn await_stragglers(&mut self) -> Result<()> {
        if self.escapes.is_none() {
            self.tree.kill();
        }
        let began = Instant::now();
        let mut limit = began + STRAGGLER_LIMIT;
        let mut poll = pin!(sleep(Duration::ZERO));
        while !self.is_done {
            if self.processes.iter().all(|process| process.connections == 0) {
                self.poll_processes();
                let is_awaited = |escapes: &Escapes| {
                    escapes.has_survivors()
                        && (began.elapsed() < LATE_START_LIMIT || escapes.has_surviving_runtime())
                };
                if !self.escapes.as_ref().is_some_and(is_awaited) {
                    return Ok(());
                }
            }
            tokio::select! {
                biased;
                () = sleep_until(limit) => break,
                (hello, stream) = self.listener.accept() => self.admit(&hello, stream)?,
                Some(arrival) = self.arrivals.1.recv() => {
                    self.take(arrival)?;
                    // What a process wrote before it ended is read to the end, however long it takes.
                    if !self.escapes.as_ref().is_some_and(Escapes::has_survivors) {
                        limit = Instant::now() + STRAGGLER_LIMIT;
                    }
                }
                () = &mut poll, if self.escapes.is_some() => {
                    self.poll_processes();
                    poll.as_mut().reset(Instant::now() + POLL_INTERVAL);
                }
            }
        }
        self.ask_every_process().await?;
        if self.escapes.is_some() {
            let gap = "another process was still running 2 s after the target had ended";
            self.sink.take(Event::Gap(gap.into()))?;
        }
        Ok(())
    }

    fn report_gaps(&mut self) -> Result<()> {
        self.poll_processes();
        for message in self.search.explain() {
            if let Message::Unseen(reason) = message {
                self.sink.take(Event::Unseen(self.subject.masker.text(&reason).into_owned()))?;
            }
        }
        let Some(escapes) = &self.escapes else { return Ok(()) };
        let mut gaps: Vec<_> = escapes.first().map(str::to_owned).into_iter().collect();
        if self.processes.is_empty() {
            gaps.push("no process that casebook can watch was started".into());
        }
        if let Some(process) = self.processes.iter().find(|process| process.is_holding) {
            let pid = process.pid;
            gaps.push(format!("process {pid} ended abruptly, so its last steps are not known"));
        }
        for gap in gaps {
            self.sink.take(Event::Gap(self.subject.masker.text(&gap).into_owned()))?;
        }
        Ok(())
    }

    fn poll_processes(&mut self) {
        if let Some(escapes) = &mut self.escapes {
            escapes.poll();
        }
    }

    fn admit(&mut self, hello: &Hello, mut stream: TcpStream) -> Result<()> {
        let Ok(policy) = self.subject.debugger.policies().named(&hello.language) else {
            return Ok(());
        };
        if let Some(escapes) = &mut self.escapes {
            escapes.connected(hello.pid);
        }
        let earlier = self.processes.iter().rposition(|one| hello.resumes && one.pid == hello.pid);
        let index = match earlier {
            Some(index) => index,
            None => {
                let (index, process) = self.decoder.join(Some(hello), &self.subject.masker);
                let pid = hello.pid;
                let connected = Connected {
                    pid,
                    policy: policy.clone(),
                    connections: 0,
                    is_holding: false,
                    owes_answer: false,
                };
                self.processes.push(connected);
                if let Some(process) = process {
                    self.sink.take(Event::Process(process))?;
                }
                index
            }
        };
        self.processes[index].connections += 1;
        while self.tasks.try_join_next().is_some() {}
        let (watch, arrivals) = (self.watch_for(&*policy), self.arrivals.0.clone());
        let lends_inspector = policy.hook().is_some_and(|hook| hook.lends_inspector());
        let (doorbells, search, hello) =
            (self.listener.doorbells.clone(), self.search.clone(), hello.clone());
        self.tasks.spawn(async move {
            // A process that has gone is noticed when its messages end.
            let _ = listener::welcome(&mut stream, &Welcome::Watch(Box::new(watch.clone()))).await;
            if !lends_inspector {
                return read_messages(index, stream, arrivals).await;
            }
            let (ours, theirs) = tokio::io::duplex(EMBEDDED_BUFFER_BYTES);
            let adapter = doorbells.connection(&hello, stream).observe(watch, theirs, search);
            tokio::join!(adapter, read_messages(index, ours, arrivals));
        });
        Ok(())
    }

    /// A question about another language would not even parse in this one.
    fn watch_for(&self, policy: &dyn Policy) -> Watch {
        let mut watch = self.subject.watch.clone();
        let is_foreign =
            |file: &std::path::Path| self.subject.debugger.policies().is_foreign(policy, file);
        watch.hits.take_if(|hits| {
            hits.places
                .iter()
                .all(|place| matches!(place, Place::Line(file, _) if is_foreign(file)))
        });
        watch.calls.take_if(|calls| calls.file.as_deref().is_some_and(is_foreign));
        watch
    }

    fn take(&mut self, (index, message): Arrival) -> Result<()> {
        let process = &mut self.processes[index];
        let Some(message) = message.transpose()? else {
            process.connections -= 1;
            process.owes_answer &= process.connections > 0;
            return Ok(());
        };
        let mut context = Context {
            policies: self.subject.debugger.policies(),
            policy: &*process.policy,
            sources: &mut self.sources,
            masker: &self.subject.masker,
            tests: &self.tests,
        };
        match message {
            Message::Holding => process.is_holding = true,
            Message::Flushed => process.is_holding = false,
            Message::Found(frame) => {
                let mut places = self.subject.run.breakpoints.iter_mut();
                let place = places.find(|place| place.spec.at.to_string() == frame.function);
                if let Some((place, file)) = place.zip(frame.file) {
                    place.function_at = Some((file.into(), frame.line));
                }
            }
            Message::Threads(scenes) => {
                process.owes_answer = false;
                for scene in scenes {
                    self.threads.push(self.decoder.stop(index, scene, &mut context));
                }
            }
            message => {
                let Some(event) = self.decoder.decode(index, message, &mut context) else {
                    return Ok(());
                };
                if let Event::Counts { places, .. } = &event {
                    for (place, hits) in self.subject.run.breakpoints.iter_mut().zip(places) {
                        place.hits = *hits;
                    }
                    self.is_done = self.sink.is_full();
                }
                self.sink.take(event)?;
            }
        }
        Ok(())
    }
}

async fn read_messages(
    index: usize,
    stream: impl AsyncRead + Unpin,
    arrivals: mpsc::Sender<Arrival>,
) {
    let mut is_open = true;
    let mut stream = BufReader::new(stream);
    let mut line = Vec::new();
    while is_open {
        line.clear();
        let read = (&mut stream).take(MAX_MESSAGE_BYTES).read_until(b'\n', &mut line).await;
        // A process may die in the middle of a line.
        if read.is_err() || !(line.ends_with(b"\n") || line.len() as u64 == MAX_MESSAGE_BYTES) {
            break;
        }
        let message = serde_json::from_slice(&line).map_err(|error| {
            Error::Adapter(format!(
                "the tracer sent something unreadable ({error}); set `fast_path` to false"
            ))
        });
        is_open = arrivals.send((index, Some(message))).await.is_ok();
    }
    let _ = arrivals.send((index, None)).await;
}
