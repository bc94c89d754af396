//! Spells the commands that messages suggest, so that they can be pasted into a shell.

use std::path::Path;

/// The words, each quoted if it needs to be.
pub fn shell_line(words: &[String]) -> String {
    shlex::try_join(words.iter().map(String::as_str)).expect("arguments and file names hold no NUL")
}

/// A path as an argument that cannot be taken for a flag.
pub fn path_argument(path: impl AsRef<Path>) -> String {
    let path = path.as_ref().display().to_string();
    if path.starts_with('-') {
        format!("./{path}")
    } else {
        path
    }
}
