//! The docs' generated pages are current, and their examples run.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::{BINARY, Folder, finish};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn pages() -> Vec<(PathBuf, String)> {
    let docs = std::fs::read_dir(Path::new(ROOT).join("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let paths = docs.filter(|path| path.extension().unwrap() == "md").chain(
        ["README.md", "CHANGELOG.md", "CONTRIBUTING.md"].map(|name| Path::new(ROOT).join(name)),
    );
    paths
        .map(|path| (path.clone(), std::fs::read_to_string(path).unwrap()))
        .collect()
}

/// Each fenced block's language and text.
fn blocks(page: &str) -> impl Iterator<Item = (&str, &str)> {
    page.split("```")
        .skip(1)
        .step_by(2)
        .map(|block| block.split_once('\n').unwrap())
}

/// A block whose first line is a comment with a file's name stands for that file.
fn file_name(block: &str) -> Option<&str> {
    let name = block.lines().next()?.strip_prefix("# ")?;
    (name.contains('.') && !name.contains(' ')).then_some(name)
}

#[test]
fn the_generated_pages_are_current() {
    for name in ["rules", "checks"] {
        let page = std::fs::read_to_string(format!("{ROOT}/docs/{name}.md")).unwrap();
        let generated = Folder::new()
            .run(&format!("{name} --markdown"))
            .expect(0, &[])
            .text;
        assert!(
            page == generated,
            "run: cargo run -- {name} --markdown > docs/{name}.md"
        );
    }
}

#[test]
fn every_script_in_the_docs_runs_as_a_case() {
    let is_script = |text: &str| {
        text.lines()
            .any(|line| line == "turns:" || line == "otherwise:")
    };
    let (folder, mut count) = (Folder::new(), 0);
    for (path, page) in pages() {
        for (_, script) in
            blocks(&page).filter(|(language, text)| *language == "yaml" && is_script(text))
        {
            count += 1;
            folder.write(
                &format!("{}-{count}.yaml", path.file_stem().unwrap().display()),
                script,
            );
        }
    }
    assert!(count >= 4);
    folder.run("run .").expect(0, &[]);
}

#[test]
fn every_console_example_prints_what_it_shows() {
    let mut count = 0;
    for (path, page) in pages() {
        let folder = Folder::new();
        for (language, block) in blocks(&page) {
            file_name(block).inspect(|name| folder.write(name, block));
            for example in format!("\n{block}")
                .split("\n$ ")
                .skip(1)
                .filter(|_| language == "console")
            {
                let (line, shown) = example.split_once('\n').unwrap_or((example, ""));
                let mut shell = Command::new("sh");
                shell.args([
                    "-c",
                    &format!("mockvisor() {{ \"$0\" \"$@\"; }}; {line}"),
                    BINARY,
                ]);
                assert_eq!(
                    finish(shell.current_dir(folder.path(""))).text.trim(),
                    shown.trim(),
                    "{}: {line}",
                    path.display()
                );
                count += 1;
            }
        }
    }
    assert!(count >= 3);
}

/// The anchor that GitHub gives to each heading of a page.
fn anchors(page: &str) -> impl Iterator<Item = String> {
    let prose = page.split("```").step_by(2).flat_map(str::lines);
    prose.filter(|line| line.starts_with('#')).map(|heading| {
        let words = heading.trim_start_matches(['#', ' ']).to_lowercase();
        let is_kept = |letter: &char| letter.is_alphanumeric() || "-_".contains(*letter);
        words.replace(' ', "-").chars().filter(is_kept).collect()
    })
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    for (path, page) in pages() {
        let links = page
            .split("](")
            .skip(1)
            .filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.starts_with("https://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() {
                path.clone()
            } else {
                path.parent().unwrap().join(file)
            };
            assert!(target.exists(), "{}: {link}", path.display());
            if !anchor.is_empty() {
                let target = std::fs::read_to_string(target).unwrap();
                assert!(
                    anchors(&target).any(|found| found == anchor),
                    "{}: {link}",
                    path.display()
                );
            }
        }
    }
}

#[test]
fn the_readme_links_to_every_page() {
    let readme = std::fs::read_to_string(format!("{ROOT}/README.md")).unwrap();
    for (path, _) in pages() {
        let name = path.strip_prefix(ROOT).unwrap().to_str().unwrap();
        assert!(
            name == "README.md" || readme.contains(&format!("]({name}")),
            "{name}"
        );
    }
}
