//! The manual is true: its commands print what it shows, its reference is current and whole, and
//! its links lead somewhere.

use std::path::{Path, PathBuf};

use crate::support::{Project, walk};

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn read(path: impl AsRef<Path>) -> String {
    std::fs::read_to_string(repository().join(path)).unwrap()
}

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
    let page = read(page);
    let blocks: Vec<_> = page
        .split("```console\n$ casebook ")
        .skip(1)
        .map(|rest| rest.split("```").next().unwrap())
        .collect();
    assert!(!blocks.is_empty());
    for block in blocks {
        let project = Project::new(&[]).with_env("CASEBOOK_SESSION", "demo");
        for example in std::fs::read_dir(repository().join("docs/examples"))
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
    check("docs/why.md").await;
}

#[tokio::test]
async fn the_examples_are_true() {
    check("docs/examples/README.md").await;
}

#[tokio::test]
async fn the_reference_is_current_on_any_machine() {
    let plain = Project::without_tools(&[]);
    let odd = [("COLUMNS", "20"), ("CLICOLOR_FORCE", "1"), ("CASEBOOK_STORE", "other.db")];
    let odd = odd
        .into_iter()
        .fold(Project::without_tools(&[]), |project, (name, value)| project.with_env(name, value));
    for project in [plain, odd] {
        let is_current = project.cli(&["reference"]).await.stdout == read("docs/reference.md");
        assert!(is_current, "the page is stale; run: cargo run -- reference > docs/reference.md");
    }
}

#[tokio::test]
async fn the_reference_has_every_command_and_flag_of_the_help() {
    let (project, page) = (Project::without_tools(&[]), read("docs/reference.md"));
    let mut commands = vec![String::new()];
    let mut flags = 0;
    while let Some(command) = commands.pop() {
        let words: Vec<_> = command.split_whitespace().chain(["-h"]).collect();
        let help = project.cli(&words).await.stdout;
        let (title, list) = match command.trim() {
            "" => ("## Global flags".to_owned(), "\nGlobal options:\n"),
            name => (format!("### `{name}`"), "\nOptions:\n"),
        };
        let (_, rest) = page.split_once(&title).unwrap_or_else(|| panic!("no {title}"));
        let section = rest.split("\n##").next().unwrap();
        let lines = |title| {
            let block = help.split_once(title).map_or("", |(_, rest)| rest);
            // A description that has been wrapped is indented further.
            block
                .lines()
                .take_while(|line| !line.is_empty())
                .filter(|line| !line.starts_with("       "))
        };
        for line in lines(list).filter(|line| !line.contains("--help")) {
            let flag = line[line.find("--").unwrap()..].split([' ', '[']).next().unwrap();
            assert!(section.contains(&format!("`{flag}")), "{title} lacks {flag}");
            flags += 1;
        }
        let names = lines("\nCommands:\n").filter_map(|line| line.split_whitespace().next());
        commands
            .extend(names.filter(|name| *name != "help").map(|name| format!("{command} {name}")));
    }
    assert!(flags > 100, "only {flags} flags were found in the help");
}

#[test]
fn the_reference_has_every_variable_in_the_code() {
    let page = read("docs/reference.md");
    let crates = std::fs::read_dir(repository().join("crates")).unwrap();
    let files = crates.flat_map(|entry| walk(&entry.unwrap().path().join("src")));
    let mut found = 0;
    for file in files.filter(|file| file.extension().is_some_and(|end| end == "rs")) {
        for rest in read(&file).split("\"CASEBOOK_").skip(1) {
            let name = rest.split(|c: char| !c.is_ascii_uppercase() && c != '_').next().unwrap();
            assert!(
                page.contains(&format!("`CASEBOOK_{name}")),
                "{} has CASEBOOK_{name}; describe it in src/reference.rs",
                file.display()
            );
            found += 1;
        }
    }
    assert!(found > 0);
}

/// The lines of a page that are not in a block of code.
fn prose(page: &str) -> impl Iterator<Item = &str> {
    page.split("\n```").step_by(2).flat_map(str::lines)
}

/// The fragment by which GitHub knows a heading.
fn anchor(heading: &str) -> String {
    let title = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
    title.chars().filter(|letter| letter.is_alphanumeric() || "-_".contains(*letter)).collect()
}

#[test]
fn every_link_leads_somewhere() {
    let top = std::fs::read_dir(repository()).unwrap().map(|entry| entry.unwrap().path());
    let pages = top.chain(walk(&repository().join("docs")));
    let (mut links, mut broken) = (0, Vec::new());
    for page in pages.filter(|file| file.extension().is_some_and(|end| end == "md")) {
        let text = read(&page);
        let targets = prose(&text)
            .flat_map(|line| line.split("](").skip(1))
            .filter_map(|rest| Some(rest.split_once(')')?.0));
        for target in targets.filter(|target| !target.contains("://")) {
            let (file, fragment) = target.split_once('#').unwrap_or((target, ""));
            let file = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_heading = || {
                prose(&read(&file)).any(|line| line.starts_with('#') && anchor(line) == fragment)
            };
            if !file.exists() || !(fragment.is_empty() || has_heading()) {
                broken.push(format!("{}: {target}", page.display()));
            }
            links += 1;
        }
    }
    assert!(links > 0 && broken.is_empty(), "of {links} links, these are broken: {broken:#?}");
}
