//! Repeating a read-modify-write that lost a race.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::Error;

const TIME_LIMIT: Duration = Duration::from_secs(10);
const FIRST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(32);

/// An error that may stand for a lost race. Implement it for errors that wrap [`Error`].
pub trait MaybeConflict {
    /// Whether reading again and repeating the write could succeed.
    fn is_conflict(&self) -> bool;
}

impl MaybeConflict for Error {
    fn is_conflict(&self) -> bool {
        matches!(self, Self::Conflict { .. })
    }
}

/// Calls `attempt` until it gives something other than a conflict, for up to 10 seconds; after
/// that, returns the last conflict.
///
/// Each attempt must read afresh what it writes. Attempts are a random pause apart, of up to 1 ms
/// at first and 32 ms at most, so the Tokio runtime needs its timer enabled.
pub async fn retry_on_conflict<T, E, F, Fut>(attempt: F) -> Result<T, E>
where
    F: FnMut() -> Fut,
    Fut: Future<Output = Result<T, E>>,
    E: MaybeConflict,
{
    retry_until(Instant::now() + TIME_LIMIT, attempt).await
}

async fn retry_until<T, E, F, Fut>(deadline: Instant, mut attempt: F) -> Result<T, E>
where
    F: FnMut() -> Fut,
    Fut: Future<Output = Result<T, E>>,
    E: MaybeConflict,
{
    let mut ceiling = FIRST_PAUSE;
    loop {
        match attempt().await {
            Err(error) if error.is_conflict() && Instant::now() < deadline => {}
            outcome => return outcome,
        }
        // Every `RandomState` has new keys, which is random enough to part two rivals.
        let share = u32::from(RandomState::new().hash_one(()) as u8);
        sleep(ceiling * share / u32::from(u8::MAX)).await;
        ceiling = LONGEST_PAUSE.min(ceiling * 2);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn returns_the_conflict_once_time_is_up() {
        let outcome: Result<(), Error> =
            retry_until(Instant::now(), || async { Err(Error::Conflict { what: "it".into() }) })
                .await;
        assert!(outcome.is_err_and(|error| error.is_conflict()));
    }
}
