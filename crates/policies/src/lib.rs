//! One [`Policy`] per language: it finds and validates the toolchain, describes the launch, and
//! tells the user's frames and variables from noise.
//!
//! A policy only describes. It opens no socket and knows no store, and it runs commands through a
//! [`Host`], so that whoever owns the run also owns every process.

mod assets;
mod error;
mod host;
mod plan;
mod policy;
mod python;
mod registry;
mod target;

pub use error::{Error, Result};
#[cfg(feature = "mocks")]
pub use host::MockHost;
pub use host::{CommandLine, Finished, Host};
pub use plan::{Plan, Toolchain, Transport};
pub use policy::{Chatter, Detail, Policy, Role};
pub use python::Python;
pub use registry::Policies;
pub use target::{Exceptions, LaunchRequest, Subject, Target};
