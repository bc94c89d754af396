//! HAR files, as browsers, proxies and `mockvisor record` write them.
//!
//! The last adds two keys to a response: `_cut`, for how it broke off, and `_pauses`, each with the number of lines
//! that came before it and its length.

use mockvisor_script::step::{Break, Spot};
use mockvisor_server::internal::traffic::{CutAt, Wait};
use serde::Deserialize;
use serde_json::Value;

use super::cassette::{headers, request};
use super::stream::{self, MIN_WAIT_MS};
use super::{Body, Route, Saved, Unpacker};

pub(super) fn entry(mut entry: Value, unpacker: &mut Unpacker) -> Result<Saved, String> {
    let sent = entry["request"].take();
    let answered = entry["response"].take();
    let target = sent["url"].as_str().ok_or("the request has no `url`")?;
    let request = request(target, &sent);
    // Browsers write 0 or -1 for a request that got no response.
    let status = u16::deserialize(&answered["status"]).unwrap_or(0);
    let mut saved = Saved::new(Some(request), status, headers(&answered), Body::missing());
    if saved.route() == Route::Other {
        return Ok(saved);
    }
    if let Some(text) = sent["postData"]["text"].as_str() {
        let request = &mut saved.exchange.request;
        request.body = unpacker.request_body(text, &request.headers)?;
    }
    drop(sent);
    let content = &answered["content"];
    let text = content["text"].as_str().unwrap_or_default();
    // An empty `text` is a response that ended before its body. A browser that has not kept a body leaves `text` out.
    let is_empty = saved.is_success() && content["text"] == "" && content["size"] == 0;
    let response = &mut saved.exchange.response;
    saved.body = unpacker.body(text, &response.headers)?;
    response.waits = waits(&entry["timings"], &answered["_pauses"], text, &saved.body);
    let how = Break::deserialize(&answered["_cut"]).ok();
    response.cut = how.or(is_empty.then_some(Break::Close)).map(|how| CutAt {
        how,
        at: Spot::FirstEvent,
        block: None,
    });
    Ok(saved)
}

/// Gives each pause to the block whose event ended it.
fn waits(timings: &Value, pauses: &Value, text: &str, body: &Body) -> Vec<Wait> {
    let ms = |figure: &Value| figure.as_f64().unwrap_or(0.0) as u64;
    let mut waits = vec![(0, ms(&timings["wait"]))];
    match (pauses.as_array(), body) {
        (Some(pauses), Body::Events(events)) => {
            let blocks = stream::blocks_by_line(text, events);
            for pause in pauses {
                let next = blocks.partition_point(|(line, _)| {
                    Some(*line as u64) <= pause["after_lines"].as_u64()
                });
                if let Some((_, block)) = blocks.get(next) {
                    waits.push((*block, ms(&pause["ms"])));
                }
            }
        }
        // The file does not say where in the body the time went.
        _ => waits.push((0, ms(&timings["receive"]))),
    }
    let wait = |same_block: &[(usize, u64)]| Wait {
        before_block: same_block[0].0,
        ms: same_block
            .iter()
            .map(|(_, ms)| *ms)
            .fold(0, u64::saturating_add),
        pings: 0,
    };
    let waits = waits.chunk_by(|one, next| one.0 == next.0).map(wait);
    waits.filter(|wait| wait.ms >= MIN_WAIT_MS).collect()
}
