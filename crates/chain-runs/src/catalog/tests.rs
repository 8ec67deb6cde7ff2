use std::fs;

use super::*;
use crate::definition::{Rule, Source};

fn names(listing: &Listing) -> Vec<&str> {
    listing.entries.iter().map(|entry| entry.definition.name.as_str()).collect()
}

#[test]
fn built_in_chains_are_valid_and_need_no_arguments() {
    let listing = Catalog::default().load();
    assert_eq!(
        (names(&listing), &listing.faults),
        (vec!["fix-bug", "add-feature", "refactor"], &vec![])
    );
    for Entry { definition, .. } in &listing.entries {
        let args = definition.bind(Default::default()).unwrap();
        assert!(!definition.has_commands());
        for done in 0..definition.steps.len() {
            let prompt = crate::template::tests::render_now(
                definition,
                "r#1",
                &args,
                &vec!["x".into(); done],
            )
            .unwrap();
            assert!(prompt.contains("`submit`"));
        }
    }
    let gates: Vec<_> =
        listing.entries[0].definition.steps.iter().flat_map(|step| step.gates.clone()).collect();
    assert!(gates.iter().all(|gate| !gate.skippable));
    assert_eq!(gates[0].rule, Rule::Evidence { source: Source::Run, passed: false });
    assert_eq!(gates[1].rule, Rule::Evidence { source: Source::Thought, passed: true });
    assert_eq!(gates[2].rule, Rule::Recheck { step: "reproduce".into(), timeout_seconds: 300 });
}

#[test]
fn the_first_folder_wins_even_when_its_file_is_broken() {
    let [project, user] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let catalog =
        Catalog::new(vec![project.path().into(), user.path().into(), user.path().join("absent")]);
    fs::write(user.path().join("Ship.YML"), "steps: user").unwrap();
    assert_eq!(catalog.find("SHIP").unwrap().steps[0].prompt, "user");
    assert!(catalog.find("shpi").unwrap_err().to_string().contains("did you mean `ship`"));
    let file = project.path().join("other.yaml");
    fs::write(&file, "name: ship\nsteps: project").unwrap();
    assert_eq!(catalog.find("ship").unwrap().steps[0].prompt, "project");
    for broken in ["name: ship\nsteps: a: b", "name: ship\nsteps: '{{'"] {
        fs::write(&file, broken).unwrap();
        assert!(catalog.find("ship").unwrap_err().to_string().contains("other.yaml:2: "));
        assert_eq!(names(&catalog.load()), ["fix-bug", "add-feature", "refactor"]);
    }
    fs::write(project.path().join("fix-bug.yaml"), "").unwrap();
    assert!(catalog.find("fix-bug").unwrap_err().to_string().contains("empty"));
}

#[cfg(unix)]
#[test]
fn odd_files_hide_no_others() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    fs::create_dir(path("sub")).unwrap();
    let wide: Vec<_> = "\u{feff}steps: é\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    fs::write(path("sub/good.yaml"), wide).unwrap();
    for name in ["twin.yaml", "twin.yml", ".hidden.yaml", "notes.txt"] {
        fs::write(path(name), "steps: a").unwrap();
    }
    std::os::unix::fs::symlink(folder.path(), path("sub/loop")).unwrap();
    assert!(
        std::process::Command::new("mkfifo").arg(path("pipe.yaml")).status().unwrap().success()
    );
    let listing = Catalog::check(folder.path());
    assert_eq!(names(&listing), ["good"]);
    let [pipe, twin] = listing.faults.as_slice() else { panic!("{:?}", listing.faults) };
    assert!(pipe.message.contains("not a regular file") && twin.message.contains("also defined"));
    assert_eq!(names(&Catalog::check(&path("twin.yml"))), ["twin"]);
    assert_eq!(Catalog::check(&path("absent")).faults.len(), 1);
}
