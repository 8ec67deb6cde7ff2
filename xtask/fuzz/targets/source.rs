//! Each language reads any text as a source file, a condition and a debugger's value.
#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    let lines = Vec::from_iter(text.lines().map(String::from));
    let Some(first) = lines.first() else { return };
    let index = text.len() % lines.len();
    for policy in policies::Policies::builtin().iter() {
        policy.flaw(first);
        policy.native_condition(first);
        policy.value(first.clone(), &lines[index]);
        policy.breakable_line(&lines, index);
        policy.statement_start(&lines, index);
        policy.frame_name(first, &lines, index);
        let workarounds = policy.workarounds();
        workarounds.statement(&lines, index as u32 + 1);
        workarounds.missed_hits(&lines, index as u32 + 1);
        workarounds.logged(first);
    }
});
