//! The exact evaluation of an expression, revealed one operation a call.

use core_store::{Session, Transaction, retry_on_conflict};
use serde::{Deserialize, Serialize};

use crate::records::{HINT, SINGLE};
use crate::{Error, Result, Thoughts, arithmetic};

/// As much of an evaluation as has been revealed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Hint {
    /// The expression.
    pub expression: String,
    /// The operations so far, such as `3 * 4 = 12`.
    pub operations: Vec<String>,
    /// What is left of the expression; after the last operation, its value.
    pub rest: String,
    /// How many operations there are in all.
    pub total: usize,
}

#[derive(Default, Serialize, Deserialize)]
struct Place {
    expression: String,
    shown: usize,
}

impl Thoughts {
    /// Reveals the next operation of `expression`, by default the session's latest. Another
    /// expression, or `reset`, starts from the first.
    pub async fn hint(
        &self,
        session: &Session,
        expression: Option<&str>,
        reset: bool,
    ) -> Result<Hint> {
        let records = self.records(session);
        let given = expression.map(str::trim).filter(|text| !text.is_empty());
        retry_on_conflict(|| async {
            let stored = records.single::<Place>(HINT).await?;
            let expression = given.unwrap_or(&stored.value.expression).to_owned();
            if expression.is_empty() {
                return Err(Error::Invalid(
                    "give the expression as `text`, such as 2 + 3 * 4".into(),
                ));
            }
            let mut steps = arithmetic::reductions(&expression).map_err(Error::Invalid)?;
            let is_same = !reset && expression == stored.value.expression;
            let total = steps.len();
            steps.truncate(if is_same { stored.value.shown + 1 } else { 1 });

            let place = Place { expression, shown: steps.len() };
            let mut transaction = Transaction::new(session);
            transaction.put(SINGLE, HINT, stored.version, &place)?;
            records.store.commit(transaction).await?;
            Ok(Hint {
                rest: steps.last().map_or(&place.expression, |last| &last.rest).clone(),
                operations: steps.into_iter().map(|step| step.operation).collect(),
                expression: place.expression,
                total,
            })
        })
        .await
    }
}
