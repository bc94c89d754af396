//! One client's snapshots, through a run of many cases.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::differences::{self, Differences};
use super::file::SnapshotFile;
use super::format::Format;
use super::{Origin, Snapshots, Subject, mismatch, softened};
use crate::files::{self, FileError, safe_name};
use crate::judge::Finding;
use crate::judge::catalog::SNAPSHOT_MATCHES;
use crate::protocol::Features;

/// A client's folder that has this file keeps built-in cases there, as [`Differences`].
const DIFFERENCES_FILE: &str = "differences.txt";
const NEW_CASE: &str = "the case is new to this folder";

pub(crate) struct ClientSnapshots {
    own: Snapshots,
    reference: Snapshots,
    features: Features,
    differences: Option<Differences>,
    /// The snapshots that the client's folder held before the run, sorted by path.
    stored: Vec<(PathBuf, SnapshotFile)>,
}

impl ClientSnapshots {
    pub fn open(all: &Snapshots, client: &str, features: &Features) -> Result<Self, FileError> {
        let of_client = |name: &str| Snapshots {
            folder: all.folder.join(safe_name(name)),
            update: all.update,
        };
        let own = of_client(client);
        let differences = files::read(&own.folder.join(DIFFERENCES_FILE))?;
        Ok(Self {
            stored: load_all(&own.folder)?,
            own,
            reference: of_client("reference"),
            features: features.clone(),
            differences: differences.as_deref().map(Differences::read),
        })
    }

    /// Compares a run's transcript, or when updating stores it.
    pub fn check(
        &mut self,
        subject: &Subject,
        render: impl Fn(Format) -> String,
    ) -> Result<Option<Finding>, FileError> {
        let is_built_in = subject.origin == Origin::BuiltIn;
        let Some(Differences(stored)) = self.differences.as_mut().filter(|_| is_built_in) else {
            let finding = self.own.check(subject, render)?;
            // A missing snapshot only warns in a folder that has others of the suite. Any other is likely a wrong path.
            let has_suite = || {
                self.stored
                    .iter()
                    .any(|(_, file)| file.origin == Some(Origin::BuiltIn))
            };
            return Ok(match finding {
                Some(finding) if is_built_in && finding.cause == "missing" && has_suite() => {
                    Some(softened(finding, NEW_CASE))
                }
                other => other,
            });
        };
        let reference = SnapshotFile::load(&self.reference.path(subject.id))?;
        let is_new = reference.is_none() && self.reference.folder.is_dir();
        let text = render(
            reference
                .as_ref()
                .map_or(Format::CURRENT, |file| file.format),
        );
        let reference = reference.map(|file| file.transcript).unwrap_or_default();
        let found = differences::between(&reference, &text, &self.features);
        if self.own.update {
            stored.insert(subject.id.into(), found);
            return Ok(None);
        }
        let expected = stored
            .get(subject.id)
            .map(|own| own.concat())
            .unwrap_or_default();
        if expected == found.concat() {
            return Ok(None);
        }
        let finding = mismatch(
            &self.own.folder.join(DIFFERENCES_FILE),
            "differences",
            &expected,
            &found.concat(),
        );
        Ok(Some(if is_new && expected.is_empty() {
            softened(finding, NEW_CASE)
        } else {
            finding
        }))
    }

    /// Finds the snapshots that no run uses any more, and returns each with its run's id. Updating removes them
    /// instead. `ids` are all the runs of the cases in `folders`, or of the built-in suite if `folders` is empty.
    pub fn left_over(
        &mut self,
        folders: &[PathBuf],
        ids: &[&str],
    ) -> Result<Vec<(String, Finding)>, FileError> {
        let folders: Vec<PathBuf> = folders.iter().map(|path| files::resolved(path)).collect();
        let own_folder = files::resolved(&self.own.folder);
        let is_of_this_run = |file: &SnapshotFile| match &file.case_folder {
            Some(home) if file.origin == Some(Origin::CaseFile) => {
                let home = files::resolved(&own_folder.join(home));
                folders.iter().any(|folder| home.starts_with(folder))
            }
            _ => folders.is_empty() && file.origin == Some(Origin::BuiltIn),
        };
        let current: HashSet<String> = ids.iter().map(|id| safe_name(id)).collect();
        let mut stale = Vec::new();
        for (path, file) in &self.stored {
            let stem = path.file_stem().unwrap_or_default().to_string_lossy();
            let id = stem.split('@').next().unwrap_or_default();
            if current.contains(id) || !is_of_this_run(file) {
                continue;
            }
            if self.own.update {
                std::fs::remove_file(path).map_err(FileError::at(path))?;
            }
            stale.push((id.to_owned(), path.display().to_string()));
        }
        if let Some(Differences(stored)) = self.differences.as_mut().filter(|_| folders.is_empty())
        {
            for (id, _) in stored.extract_if(.., |id, _| !ids.contains(&id.as_str())) {
                stale.push((id.clone(), format!("of {id} in {DIFFERENCES_FILE}")));
            }
        }
        if self.own.update {
            stale.clear();
        }
        let finding = |(id, place)| {
            let message = format!("The snapshot {place} is stale: no case goes with it.");
            (id, Finding::new(&SNAPSHOT_MATCHES, "stale", message))
        };
        Ok(stale.into_iter().map(finding).collect())
    }

    /// Writes what an update has not written yet.
    pub fn close(self) -> Result<(), FileError> {
        match self.differences {
            Some(differences) if self.own.update => {
                files::write(&self.own.folder.join(DIFFERENCES_FILE), differences.text())
            }
            _ => Ok(()),
        }
    }
}

fn load_all(folder: &Path) -> Result<Vec<(PathBuf, SnapshotFile)>, FileError> {
    let mut all = Vec::new();
    if !folder.is_dir() {
        return Ok(all);
    }
    for entry in std::fs::read_dir(folder).map_err(FileError::at(folder))? {
        let path = entry.map_err(FileError::at(folder))?.path();
        if path.extension().is_some_and(|ending| ending == "snap")
            && let Some(file) = SnapshotFile::load(&path)?
        {
            all.push((path, file));
        }
    }
    all.sort_by(|left, right| left.0.cmp(&right.0));
    Ok(all)
}
