//! Traffic saved from the real API: turning it into scripts, and holding the fake against it.
//!
//! `saved` reads every file format into one kind of exchange, and `stream` puts a streamed message
//! back together. `steps` writes one response as steps, and `turns` arranges those in a script.
//! `proof` sends recorded requests to the fake and compares its answers with the API's.

mod proof;
mod saved;
mod steps;
mod stream;
#[cfg(test)]
mod tests;
mod turns;

use std::fmt::Display;
use std::path::Path;

pub use proof::{Proof, prove};
pub use turns::Imported;

/// Why a file could not be imported, or a folder not be verified.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct RecordingError(String);

impl RecordingError {
    fn at(path: &Path, problem: impl Display) -> Self {
        Self(format!("{}: {problem}", path.display()))
    }
}

/// Makes a script that serves the responses in a saved response, a recording or a cassette.
pub fn import(path: &Path) -> Result<Imported, RecordingError> {
    turns::script(&saved::read(path)?).map_err(|problem| RecordingError::at(path, problem))
}
