//! Reading and writing the files that users keep.

use std::io::{self, Write};
use std::path::Path;

/// An I/O error, or a mistake in a file, with the place in its message.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct FileError(pub(crate) String);

impl FileError {
    /// For `map_err`.
    pub(crate) fn at(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |error| Self(format!("{}: {error}", path.display()))
    }
}

/// `None` if there is no such file. Drops a byte order mark.
pub(crate) fn read(path: &Path) -> Result<Option<String>, FileError> {
    match std::fs::read_to_string(path) {
        Ok(text) => Ok(Some(text.trim_start_matches('\u{feff}').into())),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(FileError::at(path)(error)),
    }
}

/// Leaves the file old or new, even if we are killed meanwhile. Makes its folder if need be.
pub fn write(path: &Path, text: &str) -> Result<(), FileError> {
    let attempt = || {
        // A device, pipe or link must be written to, not replaced.
        if path
            .symlink_metadata()
            .is_ok_and(|existing| !existing.is_file())
        {
            return std::fs::write(path, text);
        }
        let folder = path
            .parent()
            .filter(|folder| !folder.as_os_str().is_empty())
            .unwrap_or(Path::new("."));
        std::fs::create_dir_all(folder)?;
        let mut draft =
            tempfile::Builder::new().make_in(folder, |draft| std::fs::File::create_new(draft))?;
        draft.write_all(text.as_bytes())?;
        draft.persist(path).map(drop).map_err(io::Error::from)
    };
    attempt().map_err(FileError::at(path))
}

/// A name that is one visible file or folder, whatever the text. Different texts give different names.
pub(crate) fn safe_name(text: &str) -> String {
    let mut name = String::new();
    for (index, character) in text.char_indices() {
        if character.is_alphanumeric()
            || matches!(character, '-' | '_')
            || character == '.' && index > 0
        {
            name.push(character);
        } else {
            name.extend(
                character
                    .encode_utf8(&mut [0; 4])
                    .bytes()
                    .map(|byte| format!("%{byte:02X}")),
            );
        }
    }
    if name.is_empty() { "%".into() } else { name }
}
