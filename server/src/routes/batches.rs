//! `/v1/messages/batches`.

use std::collections::HashSet;
use std::sync::Arc;

use mockvisor_script::rule_catalog::RuleId;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::engine::Headers;
use super::error::ApiError;
use super::page::page;
use super::{Call, Context, parse, refusal};
use crate::framing::Reply;
use crate::framing::head::Media;
use crate::limits::{MAX_BATCH_REQUESTS, MAX_BATCH_RESULT_BYTES, MAX_BATCHES, MB};
use crate::protocol::ids::{self, Digest};
use crate::protocol::json::{self, Json, WriteJson};
use crate::protocol::time::timestamp;
use crate::rules::{Purpose, is_identifier};
use crate::state::batches::{Batch, Ending, Item, LIFETIME_MS};
use crate::state::{Change, State};

/// The `retry-after` on an unfinished batch. It moves the clock, so polling is what ends a batch.
const POLL_MS: u64 = 10_000;

/// Each request stays text until its turn, so that only one is a tree at a time.
#[derive(Deserialize)]
struct Submission<'a> {
    #[serde(borrow)]
    requests: Vec<SubmittedItem<'a>>,
}

#[derive(Deserialize)]
struct SubmittedItem<'a> {
    custom_id: String,
    #[serde(borrow)]
    params: &'a RawValue,
}

pub(super) fn create(context: &mut Context, call: &Call) -> Result<Reply, ApiError> {
    let Submission { requests } = serde_json::from_slice(call.body).map_err(|error| {
        if error.is_data() {
            ApiError::at(RuleId::BatchInvalid, "requests", error)
        } else {
            refusal::not_json(error).into()
        }
    })?;
    validate(&requests)?;
    let full = || {
        let limit = format!(
            "{MAX_BATCHES} batches and {} MB of results",
            MAX_BATCH_RESULT_BYTES / MB
        );
        ApiError::new(
            RuleId::Capacity,
            format!("mockvisor: a sandbox holds at most {limit}. Delete some."),
        )
    };
    let identity = context.identity(call);
    let betas = call.betas();
    let mut weight = 0;
    let mut items = Vec::new();
    let script = context.script;
    for (index, entry) in requests.into_iter().enumerate() {
        let own_script = context.item_scripts.get(index).and_then(Option::as_ref);
        context.script = own_script.unwrap_or(script);
        let item = play(context, call.meaningful_headers(&betas), entry, identity);
        context.script = script;
        let item = item?;
        weight += item.custom_id.len() + item.result.len();
        if !context.state.batches.has_room_for(weight) {
            return Err(full());
        }
        items.push(item);
    }

    let batch = Batch {
        id: ids::plain("msgbatch", identity.with(call.body).0),
        created_ms: context.state.now_ms,
        takes_ms: context.script.file().batch_takes_ms.unwrap_or(POLL_MS),
        canceled_ms: None,
        items: items.into(),
        weight,
    };
    let reply = Reply::json(&describe(&batch, call, None));
    context.state.change(Change::AddBatch(Arc::new(batch)));
    Ok(reply)
}

fn validate(requests: &[SubmittedItem]) -> Result<(), ApiError> {
    if !(1..=MAX_BATCH_REQUESTS).contains(&requests.len()) {
        let problem = format!("List should have from 1 to {MAX_BATCH_REQUESTS} items");
        return Err(ApiError::at(RuleId::BatchInvalid, "requests", problem));
    }
    let mut seen = HashSet::new();
    for (index, SubmittedItem { custom_id, params }) in requests.iter().enumerate() {
        let refuse = |key: &str, problem: &str| {
            Err(ApiError::at(
                RuleId::BatchInvalid,
                &format!("requests.{index}.{key}"),
                problem,
            ))
        };
        if custom_id.chars().count() > 64 {
            return refuse("custom_id", "String should have at most 64 characters");
        }
        if !is_identifier(custom_id) {
            return refuse(
                "custom_id",
                "String should match pattern '^[a-zA-Z0-9_-]{1,64}$'",
            );
        }
        if !seen.insert(custom_id) {
            return refuse("custom_id", "`custom_id`s must be unique within a batch");
        }
        if parse(params.get().as_bytes())?
            .get("max_tokens")
            .and_then(Json::as_integer)
            == Some(0)
        {
            return refuse(
                "params.max_tokens",
                "Input should be greater than or equal to 1",
            );
        }
    }
    Ok(())
}

/// An item that breaks a rule fails alone, as at the API.
fn play(
    context: &mut Context,
    headers: Headers,
    entry: SubmittedItem,
    identity: Digest,
) -> Result<Item, ApiError> {
    const MOST_NOTES: usize = 100;
    let SubmittedItem { custom_id, params } = entry;
    let earlier_notes = context.annotations.notes.len();
    let served = context.create_message(
        &parse(params.get().as_bytes())?,
        headers,
        Purpose::BatchItem,
        None,
    );
    let served = served.and_then(|served| match served.response.cut {
        Some(cut) => Err(ApiError::of_cut(cut)),
        None => Ok(served.response),
    });
    let mut notes = context.annotations.notes.split_off(earlier_notes);
    let result = match &served {
        Ok(served) => {
            let message: Value =
                serde_json::from_slice(&served.message.to_json()).unwrap_or_default();
            json!({ "type": "succeeded", "message": message })
        }
        Err(error) => {
            json!({ "type": "errored", "error": error.envelope(identity.with(&custom_id)) })
        }
    };
    let succeeded = served.is_ok();
    let refusal = served.err().and_then(ApiError::into_violation);
    notes.extend(refusal.map(|violation| {
        format!(
            "Refused by {}: {}",
            violation.rule.as_str(),
            violation.message
        )
    }));
    let room = MOST_NOTES.saturating_sub(earlier_notes);
    context.annotations.notes.extend(
        notes
            .iter()
            .take(room)
            .map(|note| format!("{custom_id}: {note}")),
    );
    Ok(Item {
        custom_id,
        succeeded,
        result: result.to_string().into(),
    })
}

fn find<'s>(state: &'s State, id: &str) -> Result<&'s Batch, ApiError> {
    let found = state.batches.iter().find(|batch| batch.id == id);
    found.ok_or_else(|| {
        ApiError::new(
            RuleId::NotFound,
            format!("Message Batch {id} was not found."),
        )
    })
}

pub(super) fn list(context: &mut Context, call: &Call) -> Result<Reply, ApiError> {
    let state = &context.state;
    let newest_first: Vec<&Batch> = state.batches.iter().rev().collect();
    page(
        call,
        &newest_first,
        |batch| &batch.id,
        |batch| describe(batch, call, Some(state.now_ms)),
    )
}

pub(super) fn get(context: &mut Context, call: &Call, id: &str) -> Result<Reply, ApiError> {
    let state = &mut context.state;
    let batch = find(state, id)?;
    let mut reply = Reply::json(&describe(batch, call, Some(state.now_ms)));
    if batch.end(state.now_ms).is_none() {
        reply.head.retry_after_ms = Some(POLL_MS);
        state.change(Change::AdvanceClock { ms: POLL_MS });
    }
    Ok(reply)
}

pub(super) fn cancel(context: &mut Context, call: &Call, id: &str) -> Result<Reply, ApiError> {
    let state = &mut context.state;
    let already_ended = find(state, id)?.end(state.now_ms).is_some();
    state.change(Change::CancelBatch { id: id.into() });
    let batch = find(state, id)?;
    Ok(Reply::json(&describe(
        batch,
        call,
        already_ended.then_some(state.now_ms),
    )))
}

pub(super) fn results(context: &mut Context, id: &str) -> Result<Reply, ApiError> {
    let state = &context.state;
    let batch = find(state, id)?;
    let Some((_, ending)) = batch
        .end(state.now_ms)
        .filter(|_| batch.archived_ms(state.now_ms).is_none())
    else {
        return Err(ApiError::new(
            RuleId::BatchNoResults,
            format!("Message Batch {id} has no available results."),
        ));
    };
    let mut lines = Vec::new();
    for item in batch.items.iter() {
        lines.extend(br#"{"custom_id":"#);
        json::write(&mut lines, &item.custom_id);
        lines.extend(br#","result":"#);
        lines.extend(match ending {
            Ending::Finished => &item.result[..],
            Ending::Canceled => br#"{"type":"canceled"}"#,
            Ending::Expired => br#"{"type":"expired"}"#,
        });
        lines.extend(b"}\n");
    }
    Ok(Reply::whole(Media::JsonLines, lines))
}

pub(super) fn delete(context: &mut Context, id: &str) -> Result<Reply, ApiError> {
    let state = &mut context.state;
    if find(state, id)?.end(state.now_ms).is_none() {
        let message =
            format!("Message Batch {id} cannot be deleted until it has finished processing.");
        return Err(ApiError::new(RuleId::BatchNotEnded, message));
    }
    state.change(Change::DeleteBatch { id: id.into() });
    Ok(Reply::json(
        &json!({ "id": id, "type": "message_batch_deleted", "message_batch_id": id }),
    ))
}

/// With no `now_ms` it shows as unfinished, as it must in the answer that creates or cancels it.
fn describe(batch: &Batch, call: &Call, now_ms: Option<u64>) -> Value {
    let time = |unix_ms: u64| {
        timestamp(unix_ms)
            .strftime("%Y-%m-%dT%H:%M:%S%.6f+00:00")
            .to_string()
    };
    let end = now_ms.and_then(|now_ms| batch.end(now_ms));
    let ending = end.map(|(_, ending)| ending);
    let count = |wanted: Option<Ending>, items: usize| if ending == wanted { items } else { 0 };
    let (all, succeeded) = (
        batch.items.len(),
        batch.items.iter().filter(|item| item.succeeded).count(),
    );
    json!({
        "id": batch.id,
        "type": "message_batch",
        "processing_status": match (end, batch.canceled_ms) {
            (Some(_), _) => "ended",
            (None, Some(_)) => "canceling",
            (None, None) => "in_progress",
        },
        "request_counts": {
            "processing": count(None, all),
            "succeeded": count(Some(Ending::Finished), succeeded),
            "errored": count(Some(Ending::Finished), all - succeeded),
            "canceled": count(Some(Ending::Canceled), all),
            "expired": count(Some(Ending::Expired), all),
        },
        "ended_at": end.map(|(ended_ms, _)| time(ended_ms)),
        "created_at": time(batch.created_ms),
        "expires_at": time(batch.created_ms + LIFETIME_MS),
        "archived_at": now_ms.and_then(|now_ms| batch.archived_ms(now_ms)).map(time),
        "cancel_initiated_at": batch.canceled_ms.map(time),
        "results_url": end.map(|_| format!("{}/v1/messages/batches/{}/results", call.base_url(), batch.id)),
    })
}
