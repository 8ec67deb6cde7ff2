//! How much of the processor some processes have used.

use std::time::Duration;

use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessesToUpdate, System};

/// The time that `pids` have run, in the program and in the kernel, or `None` if all are gone.
pub(crate) fn cpu_time(pids: &[u32]) -> Option<Duration> {
    let pids: Vec<_> = pids.iter().copied().map(Pid::from_u32).collect();
    let system =
        snapshot(ProcessesToUpdate::Some(&pids), ProcessRefreshKind::nothing().with_cpu())?;
    let times = system.processes().values().map(Process::accumulated_cpu_time);
    times.reduce(u64::saturating_add).map(Duration::from_millis)
}

/// Reads processes afresh, so that nothing is stale and nothing is kept while idle.
pub(crate) fn snapshot(
    which: ProcessesToUpdate<'_>,
    details: ProcessRefreshKind,
) -> Option<System> {
    let mut system = System::new().ok()?;
    system.refresh_processes_specifics(which, true, details.without_tasks());
    Some(system)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_adds_to_the_time_of_a_process() {
        let own = [std::process::id()];
        let before = cpu_time(&own).unwrap();
        // Asking is work too.
        assert!((0..100_000).any(|_| cpu_time(&own).unwrap() > before));
        assert_eq!(cpu_time(&[]), None);
    }
}
