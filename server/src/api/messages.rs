//! `POST /v1/messages`, and its token count.

use serde_json::json;

use super::error::ApiError;
use super::{Account, Call, parse, threads};
use crate::engine::{Engine, Served};
use crate::json::Json;
use crate::message::Content;
use crate::script::step::Break;
use crate::wire::head::{Head, Media};
use crate::wire::{Reply, sse};

pub(super) fn create(
    engine: Engine,
    call: &Call,
    account: &mut Account,
) -> Result<Reply, ApiError> {
    let betas = call.betas();
    let (served, streams) = with_full_request(engine, call, account, |body, notes| {
        let served = engine.answer(body, &betas, false, notes)?;
        threads::keep(engine, body, &served.message);
        Ok((served, body.is_true("stream")))
    })?;
    let Served {
        message,
        cut,
        pings,
        gauges,
    } = served;
    let wire = engine.script.file().wire;
    let error = cut
        .filter(|(cut, _)| cut.how == Break::Error)
        .map(|(cut, _)| ApiError::of_cut(cut));
    let cut = cut.map(|(cut, mark)| (cut.how, mark));
    let how = cut.map(|(how, _)| how);
    let mut reply = if streams {
        // A clean close and an error event both end the body in good order.
        let broken = how.filter(|how| matches!(how, Break::Reset | Break::Hang));
        let frames = sse::frames(
            &message,
            wire,
            cut,
            error.map(|error| error.event()),
            &pings,
        );
        Reply {
            head: Head::new(Media::EventStream),
            delay_ms: 0,
            frames,
            broken,
            wire,
        }
    } else if let Some(error) = error {
        return Err(error);
    } else {
        let texts = message.blocks.iter().map(|block| match &block.content {
            Content::Text(text) => text.len(),
            Content::Other(_) => 0,
        });
        let delay_ms = message.total_wait_ms() + sse::pace_ms(wire, texts.sum());
        let mut reply = Reply {
            delay_ms,
            wire,
            ..Reply::json(&message)
        };
        how.inspect(|how| reply.break_off(*how));
        reply
    };
    reply.head.gauges = Some(gauges);
    (account.message, account.cut) = (Some(Box::new(message)), cut);
    Ok(reply)
}

pub(super) fn count_tokens(
    engine: Engine,
    call: &Call,
    account: &mut Account,
) -> Result<Reply, ApiError> {
    let betas = call.betas();
    let tokens = with_full_request(engine, call, account, |body, notes| {
        engine.count_tokens(body, &betas, notes)
    })?;
    Ok(Reply::json(&json!({ "input_tokens": tokens })))
}

/// Parses the body and expands a thread's continuation, so that no rule or script has to know of threads.
fn with_full_request<T>(
    engine: Engine,
    call: &Call,
    account: &mut Account,
    then: impl FnOnce(&Json, &mut Vec<String>) -> Result<T, ApiError>,
) -> Result<T, ApiError> {
    let sent = call.json()?;
    account.expanded = threads::expand(engine, &sent, &mut account.notes)?;
    match &account.expanded {
        Some(expanded) => then(&parse(expanded)?, &mut account.notes),
        None => then(&sent, &mut account.notes),
    }
}
