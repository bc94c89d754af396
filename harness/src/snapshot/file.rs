//! A snapshot file: a header in insta's format, and a transcript.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use mockvisor_server::internal::regex::Regex;

use super::placeholders::{self, DIGEST};
use super::{lines, render};
use crate::edition::Edition;
use crate::files::{self, FileError};

/// What stands between the transcripts of a program's sandboxes.
pub(super) const BETWEEN_SANDBOXES: &str = "\n=== another sandbox\n\n";

const NO_THINKING: &str = r#""thinking":"""#;

/// Where a transcript comes from. Runs of different origin can share a folder without calling
/// each other's snapshots stale.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    /// A case of the built-in suite.
    BuiltIn,
    /// A user's case.
    CaseFile,
    /// A program under `exec`.
    Program,
}

const SOURCES: [(Origin, &str); 3] = [
    (Origin::BuiltIn, "built-in case"),
    (Origin::CaseFile, "case file"),
    (Origin::Program, "program"),
];

pub(super) struct SnapshotFile {
    /// `None` in a file that another tool wrote.
    pub origin: Option<Origin>,
    /// The folder of the case's file, from the snapshot's folder. The first edition did not record it.
    pub case_folder: Option<PathBuf>,
    /// That of the release which wrote it.
    pub edition: Edition,
    pub transcript: String,
}

impl SnapshotFile {
    /// `None` if there is no such file. The line ends may be any that a checkout or an editor leaves.
    pub fn load(path: &Path) -> Result<Option<Self>, FileError> {
        let Some(text) = files::read(path)? else {
            return Ok(None);
        };
        let lines: Vec<&str> = text.lines().collect();
        let header_end = lines.iter().skip(1).position(|line| *line == "---");
        let (header, body) = lines.split_at(header_end.map_or(0, |index| index + 2));
        let value = |key: &str| header.iter().find_map(|line| line.trim().strip_prefix(key));
        let source = SOURCES
            .iter()
            .find(|(_, name)| value("source: ") == Some(name));
        let edition = value("edition: ").and_then(|number| number.parse().ok());
        Ok(Some(Self {
            origin: source.map(|(origin, _)| *origin),
            case_folder: value("case_folder: ").and_then(|path| serde_json::from_str(path).ok()),
            edition: edition.map_or(Edition::FIRST, Edition),
            transcript: body.join("\n"),
        }))
    }

    pub fn text(&self) -> String {
        let mut header = String::new();
        for (origin, name) in SOURCES {
            if self.origin == Some(origin) {
                header += &format!("source: {name}\n");
            }
        }
        header += "expression: transcript\ninfo:\n";
        header += &format!("  edition: {}\n", self.edition.0);
        if let Some(path) = &self.case_folder {
            let path = path
                .to_string_lossy()
                .replace(std::path::MAIN_SEPARATOR, "/");
            header += &format!("  case_folder: {}\n", serde_json::Value::from(path));
        }
        format!("---\n{header}---\n{}\n", self.transcript.trim_end())
    }

    /// A change of the fake since this was written, which may be why a client's new transcript differs.
    pub fn change_of_the_fake(&self, new: &str) -> Option<String> {
        fn rules(transcript: &str) -> impl Iterator<Item = &str> {
            transcript
                .lines()
                .filter_map(|line| line.strip_prefix("  x-mockvisor-rule: "))
        }
        let is_corrected = |rule: &&str| {
            Edition::of_rule(rule) > self.edition && rules(new).all(|other| other != *rule)
        };
        let is_new = |text: &str| {
            self.edition == Edition::FIRST && new.contains(text) && !self.transcript.contains(text)
        };
        if let Some(rule) = rules(&self.transcript).find(is_corrected) {
            Some(format!("has corrected the rule `{rule}`"))
        } else if is_new("\n  container: ") {
            Some("now serves containers".into())
        } else if is_new(NO_THINKING) && new.contains("\n  cut: ") {
            // Some clients send thinking that was cut off back as text.
            Some("now leaves the text of thinking out".into())
        } else {
            None
        }
    }

    /// The stored transcript and a new one, each as far as it is compared.
    pub fn beside(&self, new: &str) -> (String, String) {
        if self.edition > Edition::FIRST {
            return (lines::compared(&self.transcript), lines::compared(new));
        }
        // The first edition holds ids, blobs and token counts as they were served, and sorts sandboxes by them.
        let stored = self.transcript.split(BETWEEN_SANDBOXES);
        let stored = sorted(stored.map(placeholders::insert));
        let new = sorted(new.split(BETWEEN_SANDBOXES).map(String::from));
        if stored.lines().count() != new.lines().count() {
            return (stored, new);
        }
        let mut migrated = String::new();
        for (old_line, new_line) in stored.lines().zip(new.lines()) {
            let is_same = is_as_first_edition_wrote(old_line, new_line);
            migrated += if is_same { new_line } else { old_line };
            migrated.push('\n');
        }
        (migrated, new)
    }
}

/// Whether two lines differ only in what the fake itself has changed since the first edition.
fn is_as_first_edition_wrote(old_line: &str, new_line: &str) -> bool {
    static THINKING: LazyLock<Regex> =
        LazyLock::new(|| placeholders::pattern(r#""thinking":"(?:[^"\\]|\\.)*""#));
    // Its digest of a long text covers the ids in that text.
    if new_line.contains(render::IDS_ASIDE) {
        return DIGEST.replace_all(old_line, "") == DIGEST.replace_all(new_line, "");
    }
    // It showed the text of thinking even on the models that leave it out.
    THINKING.replace_all(old_line, NO_THINKING) == new_line
}

fn sorted(sandboxes: impl Iterator<Item = String>) -> String {
    let mut sandboxes: Vec<String> = sandboxes.map(|text| lines::compared(&text)).collect();
    sandboxes.sort();
    sandboxes.join(BETWEEN_SANDBOXES)
}
