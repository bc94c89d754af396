//! Snapshots: transcripts that a person has reviewed, against which later runs are compared.
//!
//! [`render`] writes a transcript as text, with [`placeholders`] for what the fake makes up. [`Snapshots`] keeps
//! each as a [`file`] in insta's format. Insta itself needs a Cargo project at run time, so they are compared here.
//! [`ClientSnapshots`] adds what a whole suite needs, and [`program`] what a program under `exec` does.

mod client;
mod differences;
mod file;
mod lines;
mod placeholders;
mod program;
pub mod render;
mod token_counts;

use std::path::{Path, PathBuf};

use similar::TextDiff;

pub(crate) use self::client::ClientSnapshots;
pub use self::file::Origin;
use self::file::SnapshotFile;
use crate::edition::Edition;
use crate::files::{self, FileError, safe_name};
use crate::judge::Finding;
use crate::judge::catalog::SNAPSHOT_MATCHES;

/// A folder of snapshots.
pub struct Snapshots {
    /// It need not exist yet.
    pub folder: PathBuf,
    /// Whether to make the snapshots match, in place of comparing.
    pub update: bool,
}

impl Snapshots {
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
        self.check_case(id, origin, None, text)
    }

    fn check_case(
        &self,
        id: &str,
        origin: Origin,
        case_file: Option<&Path>,
        text: &str,
    ) -> Result<Option<Finding>, FileError> {
        let path = self.path(id);
        let stored = SnapshotFile::load(&path)?;
        if self.update {
            let new = SnapshotFile {
                origin: Some(origin),
                case_folder: case_file
                    .and_then(Path::parent)
                    .map(|folder| files::relative(folder, &self.folder)),
                edition: Edition::CURRENT,
                transcript: text.into(),
            };
            if stored.is_none_or(|stored| stored.text() != new.text()) {
                files::write(&path, &new.text())?;
            }
            return Ok(None);
        }
        let Some(stored) = stored else {
            let message = format!("There is no snapshot at {}.", path.display());
            return Ok(Some(Finding::new(&SNAPSHOT_MATCHES, message)));
        };
        let (old, new) = stored.beside(text);
        let Some(mut finding) = mismatch(&path, &old, &new) else {
            return Ok(None);
        };
        if let Some(change) = stored.change_of_the_fake(text) {
            finding.message += &format!("\nThis only warns, since Mockvisor {change}.");
            finding = finding.warning();
        }
        Ok(Some(finding))
    }
}

fn mismatch(path: &Path, stored: &str, new: &str) -> Option<Finding> {
    const MOST_DIFF_LINES: usize = 200;
    if stored == new {
        return None;
    }
    let diff = TextDiff::from_lines(stored, new);
    let diff = diff.unified_diff().context_radius(2).to_string();
    let lines: Vec<&str> = diff.lines().take(MOST_DIFF_LINES).collect();
    let message = format!(
        "The transcript (+) differs from {} (-):\n{}",
        path.display(),
        lines.join("\n")
    );
    Some(Finding::new(&SNAPSHOT_MATCHES, message))
}
