//! Durable sessions.

pub mod mask;
