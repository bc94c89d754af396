//! `POST /v1/messages`, and its token count.

use std::sync::Arc;

use axum::http::HeaderName;

use super::engine::Headers;
use super::error::ApiError;
use super::threads::Membership;
use super::{Call, Context, parse};
use crate::framing::head::Tier;
use crate::framing::{Reply, stream, whole};
use crate::play::events::Delivery;
use crate::play::{Caller, Served};
use crate::prompt::thread;
use crate::protocol::cut::Break;
use crate::protocol::event::Event;
use crate::protocol::ids::Digest;
use crate::protocol::json::Json;
use crate::protocol::time::real_time;
use crate::rules::Purpose;
use crate::state::Change;

pub(super) fn create(context: &mut Context, call: &Call) -> Result<Reply, ApiError> {
    let betas = call.betas();
    let headers = call.meaningful_headers(&betas);
    let sent = call.json()?;
    let membership = context.join_thread(&sent, headers, call.now.at)?;
    let Some(continued) = membership
        .as_ref()
        .and_then(|membership| membership.continued.as_ref())
    else {
        return answer(context, call, &sent, headers, membership);
    };
    let expanded = thread::expand(&continued.conversation, &sent);
    let reply = parse(&expanded).and_then(|body| answer(context, call, &body, headers, membership));
    context.annotations.expanded = Some(expanded);
    reply
}

/// `body` is the whole request, also where the client sent only a thread's new messages.
fn answer(
    context: &mut Context,
    call: &Call,
    body: &Json,
    headers: Headers,
    membership: Option<Membership>,
) -> Result<Reply, ApiError> {
    const RETRY_COUNT: HeaderName = HeaderName::from_static("x-stainless-retry-count");
    let retries = call
        .header(RETRY_COUNT)
        .and_then(|count| count.parse().ok());
    let idle_since_ms = |membership: &Membership| {
        membership
            .continued
            .as_ref()
            .map_or(0, |thread| thread.stored_ms)
    };
    let caller = Caller {
        arrived: call.now,
        retries: retries.unwrap_or(0),
        thread_idle_since_ms: membership.as_ref().map(idle_since_ms),
    };
    let Served {
        mut response,
        quotas,
        fingerprint,
    } = context.create_message(body, headers, Purpose::Message, Some(caller))?;
    // Inferred: a response that breaks off is not stored, so that a retry can go on from the same id.
    let membership = membership.filter(|_| response.cut.is_none());
    let storing =
        membership.map(|membership| (membership, context.give_own_id(&mut response.message)));

    let delivery = if body.is_true("stream") {
        Delivery::Streamed
    } else {
        Delivery::Whole
    };
    let wire = response.wire;
    let events = response.events(delivery);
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
    if let Some((membership, plain_id)) = storing {
        let finished =
            call.now.at + real_time(events.iter().map(Event::duration_ms).sum(), call.now.speed);
        context.store_thread(membership, body, &response.message, plain_id, finished);
    }
    drop(events);
    if let Some(fingerprint) = fingerprint {
        context.state.change(Change::KeepFingerprint {
            message_id: response.message.id.clone(),
            fingerprint: Arc::new(fingerprint),
        });
    }
    reply.head.quotas = Some(quotas);
    reply.head.tier = Tier::of(&response.message.usage);
    context.annotations.cut = response.cut;
    context.annotations.message = Some(Box::new(response.message));
    Ok(reply)
}

pub(super) fn count_tokens(context: &mut Context, call: &Call) -> Result<Reply, ApiError> {
    let betas = call.betas();
    let count = context.count_tokens(&call.json()?, call.meaningful_headers(&betas))?;
    Ok(Reply::json(&count))
}
