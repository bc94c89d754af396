//! Holds the fake against recorded traffic, or against a live server.
//!
//! [`acceptance`] compares acceptances and errors, [`tokens`] the counts, and [`replay`] an imported response with
//! its original. [`report`] keeps the figures. [`upstream`] sends the rules' examples.

mod acceptance;
mod replay;
mod report;
#[cfg(test)]
mod tests;
mod tokens;
mod upstream;

use std::path::PathBuf;

use serde_json::Value;
use tokio::sync::mpsc;

use self::acceptance::Acceptance;
pub use self::report::Proof;
pub use self::upstream::{KEY_VARIABLE, RuleProbes};
use crate::files::FileError;
use crate::loopback::Loopback;
use crate::traffic::files::{self, File};
use crate::traffic::{self, Problem, Route, Saved, TrafficItem, request};

/// Compares the fake with every exchange in these files and folders.
pub async fn verify(paths: &[PathBuf]) -> Result<Proof, FileError> {
    let files = files::find(paths)?;
    let loopback = Loopback::start().await.map_err(FileError)?;
    // Reading blocks, and stays one exchange ahead.
    let (sender, mut exchanges) = mpsc::channel(1);
    let reading = tokio::task::spawn_blocking(move || read_all(&files, &sender));

    let mut proof = Proof::default();
    let mut acceptance = Acceptance::default();
    let mut count = 0;
    while let Some((name, saved)) = exchanges.recv().await {
        if !is_for_the_api(&saved) {
            proof.other_exchanges += 1;
            continue;
        }
        count += 1;
        let failed = |problem| FileError(format!("{name}: {problem}"));
        acceptance
            .compare(&loopback, &name, &saved, &mut proof)
            .await
            .map_err(failed)?;
        if let Some(miss) = tokens::compare(&loopback, &saved).await.map_err(failed)? {
            proof.add_tokens(&name, miss);
        }
        if let Some(replay) = replay::compare(&loopback, &saved).await.map_err(failed)? {
            let tally = if replay.has_target {
                &mut proof.replays
            } else {
                &mut proof.other_replays
            };
            tally.add(&name, replay.likeness);
        }
    }
    proof.other_files = reading
        .await
        .map_err(|error| FileError(error.to_string()))??;
    acceptance.finish(&mut proof);
    if count == 0 {
        let names: Vec<String> = paths
            .iter()
            .map(|path| path.display().to_string())
            .collect();
        return Err(FileError(format!(
            "{}: it holds no recorded exchange with the API",
            names.join(", ")
        )));
    }
    Ok(proof)
}

/// Sends each exchange with its name in the report, and gives the number of files that are no traffic.
fn read_all(
    files: &[File],
    sender: &mpsc::Sender<(String, Box<Saved>)>,
) -> Result<usize, FileError> {
    let mut other_files = 0;
    for file in files {
        let mut sink = |item| {
            let TrafficItem::Exchange(saved) = item else {
                return Ok(());
            };
            let name = match saved.place.as_str() {
                "" => file.short_name.display().to_string(),
                place => format!("{}, {place}", file.short_name.display()),
            };
            sender
                .blocking_send((name, saved))
                .map_err(|error| error.to_string())
        };
        match traffic::read_file(&file.path, &mut sink) {
            Ok(()) => {}
            Err(Problem::NotTraffic(_)) if !file.is_named => other_files += 1,
            Err(problem) => return Err(FileError::at(&file.path)(problem)),
        }
    }
    Ok(other_files)
}

/// Other vendors have routes under `/v1` too.
fn is_for_the_api(saved: &Saved) -> bool {
    if saved.route() != Route::OtherApi {
        return saved.is_messages_traffic();
    }
    let request = &saved.exchange.request;
    let is_ours = !request::has_lost_headers(request)
        || request.path.starts_with('/')
        || request.path.contains("anthropic");
    let path = request::path(request);
    is_ours && (path.contains("/v1/messages") || path.contains("/v1/models"))
}

/// Whether any object inside has this text under this key.
fn holds(json: &Value, key: &str, text: &str) -> bool {
    match json {
        Value::Object(entries) => {
            json[key] == text || entries.values().any(|inner| holds(inner, key, text))
        }
        Value::Array(items) => items.iter().any(|inner| holds(inner, key, text)),
        _ => false,
    }
}
