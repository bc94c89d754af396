//! Reading and writing the files that users keep.

use std::fmt::Display;
use std::io::{self, Read, Write};
use std::path::{Component, Path, PathBuf};

const MAX_BYTES: u64 = 500 << 20;

/// An I/O error, or a mistake in a file, with the place in its message.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct FileError(pub(crate) String);

impl FileError {
    /// Puts the path before an error. It returns a function, for `map_err`.
    pub(crate) fn at<E: Display>(path: &Path) -> impl FnOnce(E) -> Self {
        move |error| Self(format!("{}: {error}", path.display()))
    }
}

/// `None` if there is no such file. Drops a byte order mark.
pub(crate) fn read(path: &Path) -> Result<Option<String>, FileError> {
    match read_within_limit(path) {
        Ok(text) => Ok(Some(text.trim_start_matches('\u{feff}').into())),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(FileError::at(path)(error)),
    }
}

fn read_within_limit(path: &Path) -> io::Result<String> {
    let too_large = || io::Error::other(format!("it is over the limit of {} MB.", MAX_BYTES >> 20));
    let file = std::fs::File::open(path)?;
    if file.metadata()?.len() > MAX_BYTES {
        return Err(too_large());
    }
    // A pipe or a device has no length.
    let mut limited = file.take(MAX_BYTES);
    let text = io::read_to_string(&mut limited)?;
    if limited.limit() == 0 {
        return Err(too_large());
    }
    Ok(text)
}

/// Writes a file atomically, and creates its folder if need be. A file keeps its mode, and a link stays a link.
pub fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<(), FileError> {
    replace(path, content.as_ref()).map_err(FileError::at(path))
}

fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    // As many as the system itself would follow.
    const MOST_LINKS: usize = 40;
    let mut path = path.to_owned();
    for _ in 0..MOST_LINKS {
        // These name a file that is open, such as our own stdout.
        let is_open_file = path.starts_with("/dev/fd") || path.starts_with("/proc");
        match path.read_link() {
            Ok(target) if !is_open_file => path.set_file_name(target),
            _ => break,
        }
    }
    let existing = path.symlink_metadata().ok();
    // A device or a pipe must be written to, not replaced.
    if existing.as_ref().is_some_and(|file| !file.is_file()) {
        return std::fs::write(path, content);
    }
    let folder = path
        .parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .unwrap_or(Path::new("."));
    std::fs::create_dir_all(folder)?;
    let mut draft =
        tempfile::Builder::new().make_in(folder, |draft| std::fs::File::create_new(draft))?;
    if let Some(existing) = existing {
        draft.as_file().set_permissions(existing.permissions())?;
    }
    draft.write_all(content)?;
    draft.persist(path)?;
    Ok(())
}

/// Whether writing to `output` would overwrite `input`, by any spelling or link.
pub fn is_same_file(output: &Path, input: &Path) -> bool {
    // `write` makes missing folders, after which `missing/../file` leads somewhere.
    let output = resolved(output);
    #[cfg(unix)]
    if let (Ok(output), Ok(input)) = (output.metadata(), input.metadata()) {
        use std::os::unix::fs::MetadataExt;
        return (output.dev(), output.ino()) == (input.dev(), input.ino());
    }
    output == resolved(input)
}

/// The absolute path, with its links followed as far as it exists.
pub fn resolved(path: &Path) -> PathBuf {
    let absolute = std::env::current_dir().unwrap_or_default().join(path);
    let mut whole = PathBuf::new();
    for component in absolute.components() {
        if component == Component::ParentDir {
            whole.pop();
        } else {
            whole.push(component);
            whole = whole.canonicalize().unwrap_or(whole);
        }
    }
    whole
}

/// The path of `target` relative to the folder `start`.
pub(crate) fn relative(target: &Path, start: &Path) -> PathBuf {
    let target = resolved(target);
    let mut way = PathBuf::new();
    for ancestor in resolved(start).ancestors() {
        if let Ok(rest) = target.strip_prefix(ancestor) {
            way.extend(rest);
            return way;
        }
        way.push("..");
    }
    target
}

/// Escapes any text as the name of one file that is not hidden. Different texts give different names.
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
