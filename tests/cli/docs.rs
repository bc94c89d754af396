//! The docs' generated pages are current, and their examples run.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::{BINARY, Folder, finish};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn pages() -> Vec<(PathBuf, String)> {
    let docs = std::fs::read_dir(Path::new(ROOT).join("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let paths = docs
        .filter(|path| path.extension().unwrap() == "md")
        .chain([Path::new(ROOT).join("README.md")]);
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

#[test]
fn every_link_leads_to_a_file() {
    for (path, page) in pages() {
        for link in page
            .split("](")
            .skip(1)
            .filter_map(|rest| rest.split([')', '#']).next())
        {
            let target = path.parent().unwrap().join(link);
            assert!(
                link.starts_with("https://") || target.exists(),
                "{}: {link}",
                path.display()
            );
        }
    }
}
