//! The commands in the README and in `docs/examples` print what those pages show.

use std::path::Path;

use crate::support::Project;

/// A line that is only `…` stands for lines that the page leaves out.
fn fits(printed: &str, shown: &str) -> bool {
    match shown.split_once("\n…\n") {
        None => printed == shown,
        Some((head, tail)) => printed.strip_prefix(head).is_some_and(|rest| {
            rest.match_indices('\n').any(|(index, _)| fits(&rest[index + 1..], tail))
        }),
    }
}

/// Each `console` block is a command after `$ `, and its output.
async fn check(page: &str) {
    let repository = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let page = std::fs::read_to_string(repository.join(page)).unwrap();
    let blocks: Vec<_> = page
        .split("```console\n$ casebook ")
        .skip(1)
        .map(|rest| rest.split("```").next().unwrap())
        .collect();
    assert!(!blocks.is_empty());
    for block in blocks {
        let project = Project::new(&[]).with_env("CASEBOOK_SESSION", "demo");
        for example in std::fs::read_dir(repository.join("docs/examples"))
            .unwrap()
            .flatten()
            .filter(|entry| entry.path().is_file())
        {
            project.write(
                &format!("docs/examples/{}", example.file_name().display()),
                std::fs::read(example.path()).unwrap(),
            );
        }
        let (command, shown) = block.split_once('\n').unwrap();
        let pieces = command.split('\'').enumerate();
        let words = pieces.flat_map(|(index, piece)| {
            if index % 2 == 1 { vec![piece] } else { piece.split_whitespace().collect() }
        });
        let ran = project.cli(&words.collect::<Vec<_>>()).await;
        // The first use of a debugger also tells of its installation.
        let printed: String = ran
            .stdout
            .split_inclusive('\n')
            .filter(|line| !line.starts_with("note: installing"))
            .collect();
        assert!(fits(&printed, shown), "{command} printed:\n{printed}{}", ran.stderr);
    }
}

#[tokio::test]
async fn the_readme_is_true() {
    check("README.md").await;
}

#[tokio::test]
async fn the_manual_is_true() {
    check("docs/thoughts.md").await;
}

#[tokio::test]
async fn the_examples_are_true() {
    check("docs/examples/README.md").await;
}
