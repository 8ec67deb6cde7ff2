//! One suite for both tables, on real processes.

use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use rustix::process::{WaitId, WaitIdOptions, waitid};

use super::{Elder, Followed, Membership};
use crate::os::as_pid;

const ROLE: &str = "PROCESS_TREE_TEST_ROLE";

/// This test program again, as a process that waits until its input closes. The system's own
/// programs would not do, since macOS hides their environment.
fn stand_in(role: &str) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", "os::table::tests::stand_in_main", "--ignored", "--nocapture"]);
    command.env(ROLE, role).process_group(0);
    command
}

#[test]
#[ignore = "the other tests run it as their process"]
fn stand_in_main() {
    let Ok(role) = std::env::var(ROLE) else { return };
    // The child has neither the group nor the environment, so only its ancestry gives it away.
    let child = (role == "parent").then(|| stand_in("leaf").env_clear().env(ROLE, "leaf").spawn());
    println!("ready {}", std::process::id());
    let _ = std::io::stdin().read_line(&mut String::new());
    if let Some(child) = child {
        child.unwrap().wait().unwrap();
    }
}

/// A marked process and its child, which end when this is dropped.
struct Family {
    process: Child,
    parent: u32,
    child: u32,
    marker: String,
}

impl Family {
    fn start() -> Self {
        let marker = format!("MARK_{}", uuid::Uuid::new_v4().simple());
        let mut command = stand_in("parent");
        command.env(&marker, "1").stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut process = command.spawn().unwrap();
        let lines = BufReader::new(process.stdout.as_mut().unwrap()).lines();
        let ready = lines.filter_map(|line| line.unwrap().rsplit_once("ready ")?.1.parse().ok());
        let ready: Vec<u32> = ready.take(2).collect();
        let parent = process.id();
        let child = ready.into_iter().find(|pid| *pid != parent).unwrap();
        Self { process, parent, child, marker }
    }

    /// Waits for the parent's end, and leaves it unreaped.
    fn await_end(&self) {
        let parent = WaitId::Pid(as_pid(self.parent).unwrap());
        waitid(parent, WaitIdOptions::EXITED | WaitIdOptions::NOWAIT).unwrap();
    }
}

impl Drop for Family {
    fn drop(&mut self) {
        let _ = self.process.wait();
    }
}

macro_rules! suite {
    ($table:ident) => {
        mod $table {
            use super::super::$table as table;
            use super::*;

            #[test]
            fn members_are_found_by_group_or_marker_and_then_by_ancestry() {
                let older = Family::start();
                let started = table::start_time(older.parent).unwrap();
                let known = Elder { started, ..Elder::new(older.parent) };
                let (family, _strangers) = (Family::start(), Family::start());
                for elder in [known, Elder::default()] {
                    let by_marker = Membership { marker: &family.marker, groups: &[], elder };
                    let by_group =
                        Membership { marker: "NO_SUCH_MARK", groups: &[family.parent], elder };
                    assert_eq!(table::members(by_marker), [family.parent, family.child]);
                    assert_eq!(table::members(by_group), [family.parent, family.child]);
                    let elder = Elder { started: u64::MAX, ..elder };
                    assert!(table::members(Membership { elder, ..by_marker }).is_empty());
                }
            }

            #[test]
            fn a_process_is_described_until_it_ends() {
                let mut family = Family::start();
                let (pid, own) = (family.parent, std::env::current_exe().unwrap());
                let own = own.canonicalize().unwrap();
                let program = table::program(pid).unwrap();
                assert_eq!((program.parent, &program.executable), (std::process::id(), &own));
                assert_eq!(program.command[1], "--exact");
                assert_eq!(table::readable_executable(pid), Some(own));
                assert!(table::environment(pid).unwrap().contains(&format!("{}=1", family.marker)));
                let (name, parent) = table::name_and_parent(family.child).unwrap();
                assert!(name.starts_with("process_tree") && parent == pid, "{name} {parent}");
                assert!(!table::is_bare_fork(pid));
                let user_signal = 1 << (rustix::process::Signal::USR1.as_raw() - 1);
                assert_eq!(table::caught_signals(pid).unwrap_or(0) & user_signal, 0);
                assert!(table::start_time(pid) >= table::start_time(std::process::id()));
                assert!(table::space().contains(' '));

                drop(family.process.stdin.take());
                family.await_end();
                assert_eq!(table::start_time(pid), None);
                assert_eq!(table::program(pid), None);
                assert_eq!(table::executable(pid), None);
                assert_eq!(table::environment(pid), None);
            }

            #[test]
            fn a_census_admits_descendants_and_no_others() {
                let (family, _strangers) = (Family::start(), Family::start());
                let mut members = Followed::from([(family.parent, None)]);
                table::Newcomers::under(family.parent).admit(&mut members);
                let expected = Followed::from([(family.parent, None), (family.child, None)]);
                assert_eq!(members, expected);
            }

            #[test]
            fn the_watchdog_ends_marked_processes_and_their_children() {
                let (mut family, strangers) = (Family::start(), Family::start());
                let script = [table::SHELL_FUNCTIONS, crate::tree::WATCHDOG].concat();
                let mut watchdog = Command::new("/bin/sh");
                watchdog
                    .args(["-c", &script, "watchdog", &family.marker, "0"])
                    .stdin(Stdio::null());
                assert!(watchdog.output().unwrap().status.success());
                // The output closes when both have gone.
                std::io::read_to_string(family.process.stdout.take().unwrap()).unwrap();
                family.await_end();
                assert!(table::start_time(strangers.child).is_some());
            }
        }
    };
}

suite!(library);
#[cfg(target_os = "linux")]
suite!(linux);
