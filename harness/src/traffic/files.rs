//! Finds the files that arguments name.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::files::FileError;

/// Folders that hold other people's files by the thousand.
const PASSED_OVER: [&str; 5] = [".git", "node_modules", ".venv", "__pycache__", ".tox"];

pub(crate) struct File {
    pub path: PathBuf,
    /// Its path within the folder in which it was found.
    pub short_name: PathBuf,
    /// The user named it, and so expects it to be traffic. Otherwise it was found in a folder.
    pub is_named: bool,
}

/// Each file once, and a folder's files by name.
pub(crate) fn find(arguments: &[PathBuf]) -> Result<Vec<File>, FileError> {
    let mut files = Vec::new();
    for argument in arguments {
        if argument != Path::new("-") {
            let unreadable =
                |error| FileError(format!("cannot read {}: {error}", argument.display()));
            argument.metadata().map_err(unreadable)?;
        }
        if !argument.is_dir() {
            files.push(File {
                path: argument.clone(),
                short_name: argument.clone(),
                is_named: true,
            });
            continue;
        }
        let is_wanted = |entry: &DirEntry| {
            entry.depth() == 0 || !PASSED_OVER.iter().any(|name| entry.file_name() == *name)
        };
        let entries = WalkDir::new(argument)
            .follow_links(true)
            .sort_by_file_name();
        for entry in entries.into_iter().filter_entry(is_wanted) {
            match entry {
                // Reading a pipe or a device might never end.
                Ok(entry) if entry.file_type().is_file() => files.push(File {
                    short_name: entry
                        .path()
                        .strip_prefix(argument)
                        .unwrap_or(entry.path())
                        .into(),
                    path: entry.into_path(),
                    is_named: false,
                }),
                Ok(_) => {}
                // A link that leads nowhere, or in a circle, hides no file.
                Err(error) if error.path().is_some_and(Path::is_symlink) => {}
                Err(error) => return Err(FileError(error.to_string())),
            }
        }
    }
    let mut seen = HashSet::new();
    files.retain(|file| {
        seen.insert(
            file.path
                .canonicalize()
                .unwrap_or_else(|_| file.path.clone()),
        )
    });
    Ok(files)
}
