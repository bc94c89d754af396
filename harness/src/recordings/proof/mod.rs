//! Holds the fake against recorded traffic, over HTTP on loopback.
//!
//! `verdict` compares acceptances and errors, `tokens` the counts, and `replay` an imported
//! response with its original. `report` keeps the figures, and `bench` carries the requests.

pub(super) mod bench;
mod replay;
mod report;
mod tokens;
mod verdict;

use std::path::Path;

use self::bench::Bench;
pub use self::report::Proof;
use super::{RecordingError, saved};

/// Checks every `.json` recording in a folder.
pub async fn prove(folder: &Path) -> Result<Proof, RecordingError> {
    let entries = folder
        .read_dir()
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<_> = entries.map_err(|error| RecordingError::at(folder, error))?;
    paths.retain(|path| {
        path.extension()
            .is_some_and(|ending| ending.eq_ignore_ascii_case("json"))
    });
    paths.sort();
    let mut recordings = Vec::new();
    for path in &paths {
        recordings.extend(saved::read(path)?.into_iter().map(|saved| (path, saved)));
    }
    if recordings.is_empty() {
        return Err(RecordingError::at(folder, "it holds no .json recording"));
    }

    let bench = Bench::start()
        .await
        .map_err(|problem| RecordingError::at(folder, problem))?;
    let all: Vec<_> = recordings.iter().map(|(_, saved)| saved).collect();
    let mut proof = Proof::default();
    for (path, saved) in &recordings {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let failed = |problem| RecordingError::at(path, problem);
        let verdicts = if saved.response.status < 300 {
            &mut proof.accepted
        } else {
            &mut proof.errors
        };
        verdicts.add(
            &name,
            verdict::compare(&bench, saved, &all)
                .await
                .map_err(failed)?,
        );
        if let Some(outcome) = tokens::compare(&bench, saved).await.map_err(failed)? {
            proof.add_tokens(&name, outcome);
        }
        if let Some((has_target, outcome)) = replay::compare(&bench, saved).await.map_err(failed)? {
            if has_target {
                &mut proof.replays
            } else {
                &mut proof.other_replays
            }
            .add(&name, outcome);
        }
    }
    Ok(proof)
}
