//! Snapshots in insta's file format. Insta itself needs a Cargo project at run time, so they are compared here.

pub mod render;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use similar::TextDiff;

use crate::files::{self, FileError, safe_name};
use crate::judge::Finding;
use crate::judge::catalog::SNAPSHOT_MATCHES;

/// Where the transcripts come from. Runs of different origin can share a folder without calling
/// each other's snapshots stale.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    BuiltIn,
    CaseFile,
    Program,
}

impl Origin {
    fn header_line(self) -> &'static str {
        match self {
            Origin::BuiltIn => "source: built-in case",
            Origin::CaseFile => "source: case file",
            Origin::Program => "source: program",
        }
    }
}

pub struct Snapshots {
    pub folder: PathBuf,
    pub update: bool,
}

impl Snapshots {
    pub(crate) fn of_client(&self, name: &str) -> Self {
        Self {
            folder: self.folder.join(safe_name(name)),
            update: self.update,
        }
    }

    fn path(&self, id: &str) -> PathBuf {
        self.folder.join(format!("{}.snap", safe_name(id)))
    }

    /// Compares the text with its snapshot, or when updating makes the snapshot match.
    pub fn check(
        &self,
        id: &str,
        origin: Origin,
        text: &str,
    ) -> Result<Option<Finding>, FileError> {
        const MOST_DIFF_LINES: usize = 200;
        let path = self.path(id);
        let stored = files::read(&path)?.map(|file| body(&file));
        let text = format!("{}\n", text.trim_end());
        if stored.as_ref() == Some(&text) {
            return Ok(None);
        }
        if self.update {
            let header = format!(
                "---\n{}\nexpression: transcript\n---\n",
                origin.header_line()
            );
            return files::write(&path, &(header + &text)).map(|()| None);
        }
        let message = match stored {
            None => format!("There is no snapshot at {}.", path.display()),
            Some(stored) => {
                let diff = TextDiff::from_lines(&stored, &text)
                    .unified_diff()
                    .context_radius(2)
                    .to_string();
                let lines: Vec<&str> = diff.lines().take(MOST_DIFF_LINES).collect();
                format!(
                    "The transcript (+) differs from {} (-):\n{}",
                    path.display(),
                    lines.join("\n")
                )
            }
        };
        Ok(Some(Finding::new(&SNAPSHOT_MATCHES, message)))
    }

    /// Snapshots of this origin that belong to none of `ids`, each by its id. Updating removes them.
    pub(crate) fn left_over(
        &self,
        origin: Origin,
        ids: &[&str],
    ) -> Result<Vec<(String, Finding)>, FileError> {
        if !self.folder.is_dir() {
            return Ok(Vec::new());
        }
        let current: HashSet<PathBuf> = ids.iter().map(|id| self.path(id)).collect();
        let listing = std::fs::read_dir(&self.folder)
            .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let mut paths: Vec<PathBuf> = listing.map_err(FileError::at(&self.folder))?;
        paths.retain(|path| {
            path.extension().is_some_and(|ending| ending == "snap") && !current.contains(path)
        });
        paths.sort();
        let mut findings = Vec::new();
        for path in paths {
            if has_other_origin(&path, origin)? {
                continue;
            }
            if self.update {
                std::fs::remove_file(&path).map_err(FileError::at(&path))?;
            } else {
                let message = format!(
                    "The snapshot {} is stale: no case goes with it.",
                    path.display()
                );
                let id = path
                    .file_stem()
                    .unwrap_or_default()
                    .to_string_lossy()
                    .into_owned();
                findings.push((id, Finding::new(&SNAPSHOT_MATCHES, message)));
            }
        }
        Ok(findings)
    }
}

fn has_other_origin(path: &Path, own: Origin) -> Result<bool, FileError> {
    let file = files::read(path)?.unwrap_or_default();
    let others = [Origin::BuiltIn, Origin::CaseFile, Origin::Program]
        .into_iter()
        .filter(|origin| *origin != own);
    Ok(others
        .map(Origin::header_line)
        .any(|other| file.lines().nth(1) == Some(other)))
}

/// What follows the header, whatever a checkout or an editor has done to the line ends.
fn body(file: &str) -> String {
    let lines: Vec<&str> = file.lines().collect();
    let header_end = lines
        .iter()
        .skip(1)
        .position(|line| *line == "---")
        .map_or(0, |index| index + 2);
    format!("{}\n", lines[header_end..].join("\n").trim_end())
}
