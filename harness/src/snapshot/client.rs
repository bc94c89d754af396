//! One client's snapshots, through a run of many cases.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::differences::{self, Differences};
use super::file::SnapshotFile;
use super::{Origin, Snapshots, mismatch};
use crate::edition::Edition;
use crate::files::{self, FileError, safe_name};
use crate::judge::Finding;
use crate::judge::catalog::SNAPSHOT_MATCHES;
use crate::protocol::Features;

/// A client's folder that has this file keeps built-in cases there, as [`Differences`].
const DIFFERENCES_FILE: &str = "differences.txt";

pub(crate) struct ClientSnapshots {
    own: Snapshots,
    reference: Snapshots,
    features: Features,
    differences: Option<Differences>,
    /// What was there at the start, by path.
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

    /// The edition that the snapshots of this origin were made with: the oldest, if they were updated in part.
    pub fn edition(&self, origin: Origin) -> Edition {
        let stored = self.stored.iter().map(|(_, file)| file);
        let editions = stored
            .filter(|file| file.origin == Some(origin))
            .map(|file| file.edition);
        editions.min().unwrap_or(Edition::CURRENT)
    }

    /// Compares a run's transcript, or when updating stores it.
    pub fn check(
        &mut self,
        id: &str,
        origin: Origin,
        case_file: Option<&Path>,
        text: &str,
    ) -> Result<Option<Finding>, FileError> {
        let (Some(Differences(stored)), Origin::BuiltIn) = (&mut self.differences, origin) else {
            return self.own.check_case(id, origin, case_file, text);
        };
        let reference = SnapshotFile::load(&self.reference.path(id))?;
        let reference = reference.map(|file| file.transcript).unwrap_or_default();
        let found = differences::between(&reference, text, &self.features);
        if self.own.update {
            stored.insert(id.into(), found);
            return Ok(None);
        }
        let expected = stored.get(id).map(|own| own.concat()).unwrap_or_default();
        let path = self.own.folder.join(DIFFERENCES_FILE);
        Ok(mismatch(&path, &expected, &found.concat()))
    }

    /// Finds the snapshots that go with none of `ids`, which are all the runs of the cases in `folders`, or with no
    /// folder of the built-in suite. Gives each with its run's id. Updating removes them instead.
    pub fn left_over(
        &mut self,
        folders: &[PathBuf],
        ids: &[&str],
    ) -> Result<Vec<(String, Finding)>, FileError> {
        let folders: Vec<PathBuf> = folders.iter().map(|path| files::resolved(path)).collect();
        let own_folder = files::resolved(&self.own.folder);
        let is_of_this_run = |file: &SnapshotFile| match &file.case_folder {
            Some(home) => {
                let home = files::resolved(&own_folder.join(home));
                folders.iter().any(|folder| home.starts_with(folder))
            }
            None => folders.is_empty() && file.origin.is_none_or(|it| it == Origin::BuiltIn),
        };
        let current: HashSet<PathBuf> = ids.iter().map(|id| self.own.path(id)).collect();
        let mut stale = Vec::new();
        for (path, file) in &self.stored {
            if current.contains(path) || !is_of_this_run(file) {
                continue;
            }
            if self.own.update {
                std::fs::remove_file(path).map_err(FileError::at(path))?;
            }
            let id = path.file_stem().unwrap_or_default().to_string_lossy();
            stale.push((id.into_owned(), path.display().to_string()));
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
            (id, Finding::new(&SNAPSHOT_MATCHES, message))
        };
        Ok(stale.into_iter().map(finding).collect())
    }

    /// Writes what an update has not written yet.
    pub fn close(self) -> Result<(), FileError> {
        match self.differences {
            Some(differences) if self.own.update => {
                files::write(&self.own.folder.join(DIFFERENCES_FILE), &differences.text())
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
