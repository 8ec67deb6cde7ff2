//! Project jobs.

fn main() {}
