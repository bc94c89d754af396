//! Holds the fake against recorded traffic, or against a live server.
//!
//! [`verdict`] compares acceptances and errors, [`tokens`] the counts, and [`replay`] an imported response with
//! its original. [`report`] keeps the figures. [`upstream`] sends the rules' examples.

mod replay;
mod report;
#[cfg(test)]
mod tests;
mod tokens;
mod upstream;
mod verdict;

use std::path::PathBuf;

use tokio::sync::mpsc;

pub use self::report::Proof;
pub use self::upstream::{KEY_VARIABLE, Probes};
use self::verdict::Verdicts;
use crate::loopback::Loopback;
use crate::traffic::files::{self, File};
use crate::traffic::{self, Problem, Route, Saved, TrafficError, TrafficItem};

/// Compares the fake with every exchange in these files and folders.
pub async fn verify(paths: &[PathBuf]) -> Result<Proof, TrafficError> {
    let files = files::find(paths)?;
    let loopback = Loopback::start().await.map_err(TrafficError)?;
    // Reading blocks, and stays one exchange ahead.
    let (sender, mut exchanges) = mpsc::channel(1);
    let reading = tokio::task::spawn_blocking(move || read_all(&files, &sender));

    let mut proof = Proof::default();
    let mut verdicts = Verdicts::default();
    let mut count = 0;
    while let Some((name, saved)) = exchanges.recv().await {
        if !is_for_the_api(&saved) {
            proof.other_exchanges += 1;
            continue;
        }
        count += 1;
        let failed = |problem| TrafficError(format!("{name}: {problem}"));
        verdicts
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
            tally.add(&name, replay.outcome);
        }
    }
    proof.other_files = reading
        .await
        .map_err(|error| TrafficError(error.to_string()))??;
    verdicts.finish(&mut proof);
    if count == 0 {
        let names: Vec<String> = paths
            .iter()
            .map(|path| path.display().to_string())
            .collect();
        return Err(TrafficError(format!(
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
) -> Result<usize, TrafficError> {
    let mut other_files = 0;
    for file in files {
        let mut sink = |entry| {
            let TrafficItem::Exchange(saved) = entry else {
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
            Err(problem) => return Err(TrafficError::at(&file.path, problem)),
        }
    }
    Ok(other_files)
}

/// Other vendors have routes under `/v1` too.
fn is_for_the_api(saved: &Saved) -> bool {
    let Some(request) = saved
        .request
        .as_ref()
        .filter(|_| saved.route() == Route::OtherApi)
    else {
        return saved.is_messages_traffic();
    };
    let is_ours = !request.has_lost_headers()
        || request.target.starts_with('/')
        || request.target.contains("anthropic");
    is_ours
        && ["/v1/messages", "/v1/models"]
            .iter()
            .any(|route| request.path().contains(route))
}
