//! The sanitizers of GCC and Clang: their options under a debugger, and their reports.
//!
//! lldb stops by itself where a sanitizer reports, and lldb-dap calls that stop a breakpoint.

use std::fmt::Write;

use crate::host::target_var;
use crate::{Fault, Host, Target};

/// What the embedded evaluator answers with the report that lldb has read.
pub(super) const REPORT: &str = "<report>";

pub(super) const NO_LEAK_CHECK: &str =
    "leaks are not looked for, since LeakSanitizer cannot run under a debugger";

/// The variables for a program that checks for leaks. Under ptrace that fails even a correct one.
pub(super) fn environment(host: &dyn Host, target: &Target) -> [(String, String); 2] {
    let own = |name| target_var(host, target, name).unwrap_or_default();
    [
        ("ASAN_OPTIONS".into(), format!("color=never:print_legend=0:{}", own("ASAN_OPTIONS"))),
        ("LSAN_OPTIONS".into(), format!("{}:detect_leaks=0", own("LSAN_OPTIONS"))),
    ]
}

/// Whether a stop in `function` is at a report.
pub(super) fn reports_in(function: &str) -> bool {
    ["__asan", "__ubsan", "__tsan"].iter().any(|start| function.starts_with(start))
}

/// The error's name and description. UBSan stops before it prints, so lldb has its report.
pub(super) fn exception(fault: &Fault<'_>) -> (String, String) {
    let read: String =
        fault.value.and_then(|value| serde_json::from_str(value).ok()).unwrap_or_default();
    let told = read.split_once('\n').map(|(kind, text)| (kind.to_owned(), text.to_owned()));
    told.or_else(|| printed(fault.output)).unwrap_or_else(|| {
        ("sanitizer".into(), "its report is not in the output; check `log_path`".into())
    })
}

/// The last report in `output`, with each of its stacks cut down to the first frame of the program.
fn printed(output: &str) -> Option<(String, String)> {
    let lines: Vec<_> = output.lines().map(str::trim).collect();
    let is_head = |line: &&str| {
        line.contains("Sanitizer: ") && (line.contains("ERROR: ") || line.starts_with("WARNING: "))
    };
    let (head, rest) = lines[lines.iter().rposition(is_head)?..].split_first()?;
    let (tool, title) = head.split_once(": ")?.1.split_once(": ")?;
    let end = rest.iter().position(|line| line.starts_with("SUMMARY: "));
    let summary = end.and_then(|end| rest[end].splitn(3, ": ").nth(2));
    let kind = match tool {
        "AddressSanitizer" => summary.unwrap_or(title).split(' ').next()?,
        _ => title.split(" (pid=").next()?,
    };
    let (mut message, mut wants_frame) = (format!("found by {tool}"), true);
    for line in &rest[..end.unwrap_or(rest.len())] {
        if !line.starts_with('#') {
            let is_noise = line.is_empty() || line.starts_with(['(', '=']) || line.contains("HINT");
            if !is_noise {
                let _ = write!(message, "\n{line}");
                wants_frame = true;
            }
        } else if let Some(place) = own_frame(line).filter(|_| wants_frame) {
            let _ = write!(message, " in {place}");
            wants_frame = false;
        }
    }
    Some((kind.to_owned(), message.replace(" here: in ", " in ")))
}

/// `FUNCTION FILE:LINE`, from a frame such as `#1 0x51 in main /src/a.c:3`.
fn own_frame(line: &str) -> Option<&str> {
    let frame = line.split_once(" in ").or_else(|| line.split_once(' '))?.1;
    let frame = frame.rsplit_once(" (").filter(|_| frame.ends_with(')')).map_or(frame, |cut| cut.0);
    let (_, path) = frame.split_once(" /")?;
    let is_runtime = ["libsanitizer/", "compiler-rt/"].iter().any(|part| path.contains(part));
    (!is_runtime && super::is_user_path(format!("/{path}").as_ref())).then_some(frame)
}

#[test]
fn a_report_keeps_the_access_and_the_allocation() {
    let output = "==9==ERROR: AddressSanitizer: attempting double-free on 0x10 in thread T0:
    #0 0x7f in __interceptor_free ../../src/libsanitizer/asan/asan_malloc_linux.cpp:52
    #1 0x55 in drop /shop/a.c:9
    #2 0x56 in main /shop/a.c:20

0x10 is located 0 bytes inside of 4-byte region [0x10,0x14)
previously allocated by thread T0 here:
    #0 0x7e in malloc (/shop/a+0x10)
    #1 0x54 in allocate /usr/include/c++/12/bits/new_allocator.h:137
    #2 0x55 in main /shop/a.c:3

SUMMARY: AddressSanitizer: double-free ../asan_malloc_linux.cpp:52 in __interceptor_free
==9==ABORTING";
    let expected = "found by AddressSanitizer in drop /shop/a.c:9
0x10 is located 0 bytes inside of 4-byte region [0x10,0x14)
previously allocated by thread T0 in main /shop/a.c:3";
    assert_eq!(printed(output), Some(("double-free".into(), expected.into())));
}
