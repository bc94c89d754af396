//! Vertex AI's paths: `/projects/P/locations/L/publishers/anthropic/models/MODEL:rawPredict`.

use super::invocation::{COUNT_TOKENS, Invocation, MESSAGES};

pub(super) fn invocation(path: &str) -> Option<Invocation<'_>> {
    let (_, call) = path
        .strip_prefix("/projects/")?
        .split_once("/publishers/anthropic/models/")?;
    // The body's `stream` decides whether the answer is one.
    let model = call
        .strip_suffix(":rawPredict")
        .or(call.strip_suffix(":streamRawPredict"))?;
    Some(match model {
        "count-tokens" => Invocation {
            route: COUNT_TOKENS,
            model: None,
            streams: false,
        },
        _ => Invocation {
            route: MESSAGES,
            model: Some(model),
            streams: false,
        },
    })
}
