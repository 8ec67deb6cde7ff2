//! Reading a run: threads, stacks, values, source and output. Nothing here writes to the store.

use super::{RunHandle, unexpected_reply};
use crate::{
    Command, Error, Excerpt, Focus, OutputPage, Reply, Result, Scope, Stack, Thread, Transcript,
    Variable, Window, output,
};

const MAX_EXPRESSION_BYTES: usize = 64 << 10;
const MAX_SOURCE_LINES: usize = 2000;
const MAX_OUTPUT_BYTES: usize = 1 << 20;

/// Sends a command and unwraps the one kind of reply that it has.
macro_rules! ask {
    ($handle:expr, $command:expr, $reply:path) => {
        match $handle.ask($command).await? {
            $reply(answer) => Ok(answer),
            _ => Err(unexpected_reply()),
        }
    };
}

impl RunHandle<'_> {
    /// The program's threads; if it is paused, with where each one is.
    pub async fn threads(&self) -> Result<Vec<Thread>> {
        ask!(self, Command::Threads, Reply::Threads)
    }

    /// A page of a thread's frames in the user's code, from `offset` on.
    pub async fn stack(&self, thread: Option<i64>, offset: usize) -> Result<Stack> {
        ask!(self, Command::Stack { thread, offset, all: false }, Reply::Stack)
    }

    /// Like [`stack`](Self::stack), with the frames of libraries and the runtime too.
    pub async fn full_stack(&self, thread: Option<i64>, offset: usize) -> Result<Stack> {
        ask!(self, Command::Stack { thread, offset, all: true }, Reply::Stack)
    }

    /// A frame's scopes.
    pub async fn scopes(&self, focus: Focus) -> Result<Vec<Scope>> {
        ask!(self, Command::Scopes { focus }, Reply::Scopes)
    }

    /// The variables of a scope or the parts of a value, as the children of the result.
    pub async fn variables(&self, reference: i64, window: Window) -> Result<Variable> {
        ask!(self, Command::Variables { reference, window }, Reply::Value)
    }

    /// A frame's own variables, as the children of the result.
    pub async fn locals(&self, focus: Focus, window: Window) -> Result<Variable> {
        ask!(self, Command::Locals { focus, window }, Reply::Value)
    }

    /// The value of an expression. One that raises gives a value marked as `failed`.
    pub async fn evaluate(
        &self,
        focus: Focus,
        expression: &str,
        window: Window,
    ) -> Result<Variable> {
        if expression.trim().is_empty() || expression.len() > MAX_EXPRESSION_BYTES {
            return Err(Error::Invalid("an expression must have between 1 byte and 64 KiB".into()));
        }
        let expression = expression.trim().to_owned();
        ask!(self, Command::Evaluate { focus, expression, window }, Reply::Value)
    }

    /// Up to `count` lines of a frame's file, as the program has it: from line `first`, or else
    /// around the frame.
    pub async fn source(&self, focus: Focus, first: Option<u32>, count: usize) -> Result<Excerpt> {
        let count = count.min(MAX_SOURCE_LINES);
        ask!(self, Command::Source { focus, first, count }, Reply::Source)
    }

    /// Up to `limit` bytes of the latest launch's output, from `offset`. It works after the end too.
    pub async fn output(&self, offset: u64, limit: usize) -> Result<OutputPage> {
        let (_, link) = self.open().await?;
        let total = link.peek().await?.output_length;
        Ok(output::read(&link.folder, total, offset, limit.min(MAX_OUTPUT_BYTES)))
    }

    /// Up to `limit` entries of the latest launch's transcript that follow the one numbered `after`.
    /// It works after the end too.
    pub async fn transcript(&self, after: u64, limit: usize) -> Result<Transcript> {
        let (_, link) = self.open().await?;
        match link.call(Command::Transcript { after, limit }).await {
            Ok(Reply::Transcript(transcript)) => Ok(transcript),
            Ok(_) => Err(unexpected_reply()),
            Err(Error::Ended(_)) => Ok(Transcript::left_in(&link.folder).page(after, limit)),
            Err(error) => Err(error),
        }
    }

    async fn ask(&self, command: Command) -> Result<Reply> {
        let (run, link) = self.open().await?;
        match link.call(command).await {
            Err(error) => Err(link.explain(&run, error).await),
            reply => reply,
        }
    }
}
