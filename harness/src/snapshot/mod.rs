//! Snapshots: transcripts that a person has reviewed, against which later runs are compared.
//!
//! [`render`] writes a transcript as text, with [`placeholders`] for what the fake makes up. [`Snapshots`] keeps
//! each as a [`file`] in insta's format. Insta itself needs a Cargo project at run time, so they are compared here.
//! [`ClientSnapshots`] adds what a whole suite needs, and [`program`] what a program under `exec` does.

mod client;
mod differences;
mod file;
mod format;
mod lines;
mod placeholders;
mod program;
pub mod render;
mod token_counts;

use std::path::{Path, PathBuf};

use mockvisor_script::ScriptFile;
use mockvisor_server::Script;
use similar::TextDiff;
use xxhash_rust::xxh3::xxh3_64;

pub(crate) use self::client::ClientSnapshots;
pub use self::file::Origin;
use self::file::SnapshotFile;
use self::format::Format;
use self::lines::Part;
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

/// The run that a snapshot is of.
pub(crate) struct Subject<'a> {
    pub id: &'a str,
    pub origin: Origin,
    /// The file of the user's case or script, after which the run is named.
    pub file: Option<&'a Path>,
    /// The script, if it is Mockvisor's own, and so may be played differently after an upgrade.
    pub built_in_script: Option<&'a Script>,
}

/// Whether the fake has no steps to play, and gives its stock answers.
pub(crate) fn is_stock(script: &Script) -> bool {
    script.file().turns.is_empty() && script.file().otherwise.is_none()
}

impl Snapshots {
    fn path(&self, id: &str) -> PathBuf {
        self.folder.join(format!("{}.snap", safe_name(id)))
    }

    /// The path of a snapshot, and what is stored there. If another case of the same name already has the usual path,
    /// this one's gets an `@` and a hash of its folder.
    fn find(
        &self,
        subject: &Subject,
        own: &SnapshotFile,
    ) -> Result<(PathBuf, Option<SnapshotFile>), FileError> {
        let home = own.case_folder.as_deref().unwrap_or(Path::new(""));
        let hash = xxh3_64(home.to_string_lossy().replace('\\', "/").as_bytes()) >> 32;
        let apart = self
            .folder
            .join(format!("{}@{hash:08x}.snap", safe_name(subject.id)));
        let usual = self.path(subject.id);
        let stored = SnapshotFile::load(&usual)?;
        // A snapshot from another folder is this case's, after a move, unless that folder still has a case of this
        // name.
        let has_namesake = |folder: &PathBuf| {
            let stem = subject.file.and_then(Path::file_stem);
            let mut files = std::fs::read_dir(files::resolved(&self.folder.join(folder)))
                .into_iter()
                .flatten()
                .flatten();
            stem.is_some()
                && files.any(|file| file.path().is_file() && file.path().file_stem() == stem)
        };
        let is_anothers = stored.as_ref().is_some_and(|stored| {
            stored.origin != own.origin
                || stored.case_folder != own.case_folder
                    && stored.case_folder.as_ref().is_some_and(has_namesake)
        });
        if is_anothers || apart.exists() {
            let stored = SnapshotFile::load(&apart)?;
            return Ok((apart, stored));
        }
        Ok((usual, stored))
    }

    /// Compares a transcript with its snapshot, or when updating makes the snapshot match. `render` writes the
    /// transcript in a given format, so that an earlier one is compared on what it holds.
    fn check(
        &self,
        subject: &Subject,
        render: impl Fn(Format) -> String,
    ) -> Result<Option<Finding>, FileError> {
        let mut new = SnapshotFile {
            origin: Some(subject.origin),
            case_folder: subject
                .file
                .and_then(Path::parent)
                .map(|folder| files::relative(folder, &self.folder)),
            case_digest: subject
                .built_in_script
                .filter(|script| !is_stock(script))
                .map(digest),
            format: Format::CURRENT,
            transcript: String::new(),
        };
        let (path, stored) = self.find(subject, &new)?;
        if self.update {
            new.transcript = render(Format::CURRENT);
            if stored.is_none_or(|stored| stored.text() != new.text()) {
                files::write(&path, new.text())?;
            }
            return Ok(None);
        }
        let Some(stored) = stored else {
            let message = format!("There is no snapshot at {}.", path.display());
            return Ok(Some(Finding::new(&SNAPSHOT_MATCHES, "missing", message)));
        };
        let (before, after) = stored.comparable_with(&render(stored.format));
        let Some((part, label)) = lines::first_difference(&before, &after) else {
            return Ok(None);
        };
        let finding = mismatch(&path, &format!("{}.{label}", part.name()), &before, &after);
        let has_case_changed =
            stored.case_digest.is_some() && stored.case_digest != new.case_digest;
        // If a response is the first thing to differ, the client sent what it did before, and the fake has changed.
        let is_played_differently =
            subject.built_in_script.is_some() && (part == Part::Response || has_case_changed);
        Ok(Some(if is_played_differently {
            softened(finding, "this Mockvisor plays it differently")
        } else {
            finding
        }))
    }
}

/// A hash of a case without its `about` line, so that rewording it changes nothing.
fn digest(script: &Script) -> String {
    let played = ScriptFile {
        about: String::new(),
        ..script.file().clone()
    };
    format!(
        "{:08x}",
        xxh3_64(serde_json::json!(played).to_string().as_bytes()) >> 32
    )
}

/// Turns a mismatch into a warning, for when an upgrade of Mockvisor caused it.
fn softened(mut finding: Finding, why: &str) -> Finding {
    finding.message += &format!("\nThis only warns, since {why}.");
    finding.warning()
}

fn mismatch(path: &Path, cause: &str, stored: &str, new: &str) -> Finding {
    const MOST_DIFF_LINES: usize = 200;
    let diff = TextDiff::from_lines(stored, new);
    let diff = diff.unified_diff().context_radius(2).to_string();
    let lines: Vec<&str> = diff.lines().take(MOST_DIFF_LINES).collect();
    let message = format!(
        "The transcript (+) differs from {} (-):\n{}",
        path.display(),
        lines.join("\n")
    );
    Finding::new(&SNAPSHOT_MATCHES, cause, message)
}
