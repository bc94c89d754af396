//! A snapshot file: a header in insta's format, and a transcript.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use mockvisor_script::text::redact_keys;
use regex::Regex;

use super::format::Format;
use super::placeholders::{self, DIGEST};
use super::{lines, render};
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
    /// The folder of the case's file, from the snapshot's folder. The first format lacks it.
    pub case_folder: Option<PathBuf>,
    /// A hash of a built-in case, which tells whether it has changed since. Only the current format has it.
    pub case_digest: Option<String>,
    pub format: Format,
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
        // The second format called its number an edition.
        let format = value("format: ")
            .or(value("edition: "))
            .and_then(|number| number.parse().ok());
        Ok(Some(Self {
            origin: source.map(|(origin, _)| *origin),
            case_folder: value("case_folder: ").and_then(|path| serde_json::from_str(path).ok()),
            case_digest: value("case: ").map(|digest| digest.trim_matches('"').into()),
            format: format.map_or(Format::FIRST, Format),
            // An earlier release kept some credentials, and a new transcript has none to match them.
            transcript: redact_keys(&body.join("\n")).into(),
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
        header += &format!("  format: {}\n", self.format.0);
        if let Some(digest) = &self.case_digest {
            header += &format!("  case: \"{digest}\"\n");
        }
        if let Some(path) = &self.case_folder {
            let path = path
                .to_string_lossy()
                .replace(std::path::MAIN_SEPARATOR, "/");
            header += &format!("  case_folder: {}\n", serde_json::Value::from(path));
        }
        format!("---\n{header}---\n{}\n", self.transcript.trim_end())
    }

    /// The stored transcript and a new one, ready to compare by line. In a file of an earlier format, a line that
    /// differs only because Mockvisor has changed since is replaced by the new line.
    pub fn comparable_with(&self, new: &str) -> (String, String) {
        let is_first = self.format == Format::FIRST;
        let (stored, new) = if is_first {
            // The first format holds ids, blobs and token counts as they were served, and sorts sandboxes by them.
            let stored = self.transcript.split(BETWEEN_SANDBOXES);
            let stored = stored.map(|page| placeholders::insert(page, self.format));
            (
                sorted(stored),
                sorted(new.split(BETWEEN_SANDBOXES).map(String::from)),
            )
        } else {
            (lines::compared(&self.transcript), lines::compared(new))
        };
        if self.format >= Format::CURRENT || stored.lines().count() != new.lines().count() {
            return (stored, new);
        }
        let mut migrated = String::new();
        for (old_line, new_line) in stored.lines().zip(new.lines()) {
            let is_same = is_as_earlier_fakes_served(old_line, new_line)
                || (is_first && is_as_first_format_wrote(old_line, new_line));
            migrated += if is_same { new_line } else { old_line };
            migrated.push('\n');
        }
        (migrated, new)
    }
}

/// Whether two lines differ only in what the first format wrote otherwise.
fn is_as_first_format_wrote(old_line: &str, new_line: &str) -> bool {
    // The first format hashed a long text with its ids, so the two hashes cannot be compared.
    new_line.contains(render::IDS_ASIDE)
        && DIGEST.replace_all(old_line, "") == DIGEST.replace_all(new_line, "")
}

/// Whether two lines differ only in what earlier releases of the fake got wrong about the API.
fn is_as_earlier_fakes_served(old_line: &str, new_line: &str) -> bool {
    /// A pattern for what they served, and its replacement today.
    const CORRECTIONS: [(&str, &str); 4] = [
        (r#""thinking":"(?:[^"\\]|\\.)*""#, NO_THINKING),
        (
            r#"^(  \{"type":|  status: 503, type: |  error event: )"api_error""#,
            r#"$1"overloaded_error""#,
        ),
        // On Bedrock.
        (r"^(response \d+: |  status: )529\b", "${1}503"),
        (
            r#"^(  tool_use \{.*)\}$"#,
            r#"$1,"toolset_name":"computer"}"#,
        ),
    ];
    static PATTERNS: LazyLock<[Regex; 4]> =
        LazyLock::new(|| CORRECTIONS.map(|(old, _)| placeholders::pattern(old)));
    // Resumption tokens hold more now, so an old one and a new one never match.
    let has_token = |line: &str| line.starts_with(r#"  resumption: {"token":"#);
    let mut corrections = PATTERNS.iter().zip(CORRECTIONS);
    (has_token(old_line) && has_token(new_line))
        || corrections.any(|(old, (_, now))| old.replace_all(old_line, now) == new_line)
}

fn sorted(sandboxes: impl Iterator<Item = String>) -> String {
    let mut sandboxes: Vec<String> = sandboxes.map(|text| lines::compared(&text)).collect();
    sandboxes.sort();
    sandboxes.join(BETWEEN_SANDBOXES)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_earlier_snapshot_matches_what_the_fake_has_since_corrected() {
        let matches = |format: Format, old: &str, new: &str| {
            let file = SnapshotFile {
                origin: None,
                case_folder: None,
                case_digest: None,
                format,
                transcript: old.into(),
            };
            let (before, after) = file.comparable_with(new);
            before == after
        };
        for (old, new) in [
            (
                r#"  thinking {"thinking":"Hm."}"#,
                r#"  thinking {"thinking":""}"#,
            ),
            (
                r#"  {"type":"api_error"}"#,
                r#"  {"type":"overloaded_error"}"#,
            ),
            ("response 1: 529", "response 1: 503"),
            (
                r#"  tool_use {"name":"zoom"}"#,
                r#"  tool_use {"name":"zoom","toolset_name":"computer"}"#,
            ),
            (
                r#"  resumption: {"token":"a"}"#,
                r#"  resumption: {"token":"b"}"#,
            ),
        ] {
            assert!(matches(Format(2), old, new), "{new}");
            assert!(!matches(Format::CURRENT, old, new), "{new}");
            assert!(!matches(Format(2), old, "  text \"Other.\""), "{old}");
        }
    }
}
