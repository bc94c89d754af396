//! `POST /v1/messages`, and its token count.

use std::sync::Arc;

use serde_json::json;

use super::error::ApiError;
use super::{Call, Context, parse};
use crate::framing::{Reply, stream, whole};
use crate::play::Served;
use crate::play::events::Delivery;
use crate::prompt::thread;
use crate::protocol::cut::Break;
use crate::protocol::ids::Digest;
use crate::protocol::json::Json;
use crate::rules::catalog::RuleId;
use crate::rules::{Purpose, Violation};
use crate::state::Change;

pub(super) fn create(context: &mut Context, call: &Call) -> Result<Reply, ApiError> {
    let betas = call.betas();
    let (Served { response, quotas }, delivery) =
        with_full_request(context, call, |context, body| {
            let served =
                context.create_message(body, call.meaningful_headers(&betas), Purpose::Message)?;
            if body.get("thread").is_some() {
                let message = &served.response.message;
                let thread = Arc::new(thread::after(body, message));
                context.state.change(Change::StoreThread {
                    id: message.id.clone(),
                    thread,
                });
            }
            let delivery = if body.is_true("stream") {
                Delivery::Streamed
            } else {
                Delivery::Whole
            };
            Ok((served, delivery))
        })?;

    let wire = context.script.file().wire;
    let events = response.events(wire, delivery);
    let mut reply = match (delivery, response.cut) {
        (Delivery::Streamed, _) => stream::reply(
            &events,
            call.framing,
            wire,
            Digest::default().with(&response.message.id),
        ),
        (Delivery::Whole, Some(cut)) if cut.how == Break::Error => {
            return Err(ApiError::of_cut(cut));
        }
        (Delivery::Whole, _) => whole::reply(&events, wire),
    };
    drop(events);
    reply.head.quotas = Some(quotas);
    context.annotations.cut = response.cut;
    context.annotations.message = Some(Box::new(response.message));
    Ok(reply)
}

pub(super) fn count_tokens(context: &mut Context, call: &Call) -> Result<Reply, ApiError> {
    let betas = call.betas();
    let tokens = with_full_request(context, call, |context, body| {
        context.count_tokens(body, call.meaningful_headers(&betas))
    })?;
    Ok(Reply::json(&json!({ "input_tokens": tokens })))
}

/// Parses the body, and expands it if it continues a thread.
fn with_full_request<T>(
    context: &mut Context,
    call: &Call,
    then: impl FnOnce(&mut Context, &Json) -> Result<T, ApiError>,
) -> Result<T, ApiError> {
    let sent = call.json()?;
    let Some(expanded) = expand(context, &sent)? else {
        return then(context, &sent);
    };
    let result = parse(&expanded).and_then(|body| then(context, &body));
    context.annotations.expanded = Some(expanded);
    result
}

/// The whole request that a continuation stands for, or `None` for any other request.
fn expand(context: &mut Context, body: &Json) -> Result<Option<Vec<u8>>, ApiError> {
    let Some(setting) = body.get("thread") else {
        return Ok(None);
    };
    match setting.text("type") {
        Some("create") => return Ok(None),
        Some("continue") => {}
        _ => {
            return Err(ApiError::at(
                RuleId::FieldInvalid,
                "thread.type",
                "Input should be 'create' or 'continue'",
            ));
        }
    }
    let Some(id) = setting.text("previous_message_id") else {
        return Err(ApiError::at(
            RuleId::FieldMissing,
            "thread.continue.previous_message_id",
            "Field required",
        ));
    };
    let Some(held) = context.state.threads.get(id) else {
        let path = "thread.previous_message_id";
        let message = format_args!("{path}: no thread found for {id}");
        return Err(Violation::new(RuleId::ThreadNotFound, path, message)
            .with_code("thread_not_found")
            .into());
    };
    for key in thread::KEPT_FIELDS
        .iter()
        .filter(|key| body.get(key).is_some())
    {
        context.annotations.notes.push(format!(
            "A thread keeps the `{key}` it was created with. The real API may refuse a repeat."
        ));
    }
    Ok(Some(thread::expand(held, body)))
}
