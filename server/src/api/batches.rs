//! `/v1/messages/batches`.

use std::collections::HashSet;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::error::ApiError;
use super::page::page;
use super::{Account, Call, not_json, parse};
use crate::engine::Engine;
use crate::fake::lock;
use crate::ids::{self, Digest};
use crate::json::{self, Json};
use crate::limits::{MAX_BATCH_REQUESTS, MAX_BATCH_RESULT_BYTES, MAX_BATCHES, MB};
use crate::rules::catalog::{
    BATCH_INVALID, BATCH_NO_RESULTS, BATCH_NOT_ENDED, CAPACITY, NOT_FOUND,
};
use crate::rules::is_identifier;
use crate::state::batches::{Batch, Fate, Item, LIFETIME_MS};
use crate::state::{State, timestamp};
use crate::wire::Reply;
use crate::wire::head::Media;

/// The `retry-after` on an unfinished batch. It moves the clock, so polling is what ends a batch.
const POLL_MS: u64 = 10_000;

/// Each request stays text until its turn, so that only one is a tree at a time.
#[derive(Deserialize)]
struct Submission<'a> {
    #[serde(borrow)]
    requests: Vec<Entry<'a>>,
}

#[derive(Deserialize)]
struct Entry<'a> {
    custom_id: String,
    #[serde(borrow)]
    params: &'a RawValue,
}

pub(super) fn create(
    engine: Engine,
    call: &Call,
    identity: Digest,
    account: &mut Account,
) -> Result<Reply, ApiError> {
    let Submission { requests } = serde_json::from_slice(call.bytes()).map_err(|error| {
        if error.is_data() {
            ApiError::at(&BATCH_INVALID, "requests", error)
        } else {
            not_json(error)
        }
    })?;
    validate(&requests)?;
    let full = || {
        let limit = format!(
            "{MAX_BATCHES} batches and {} MB of results",
            MAX_BATCH_RESULT_BYTES / MB
        );
        ApiError::new(
            &CAPACITY,
            format!("mockvisor: a sandbox holds at most {limit}. Delete some."),
        )
    };
    let mut weight: usize = {
        let held = &lock(engine.state).batches.all;
        (held.len() < MAX_BATCHES)
            .then(|| held.iter().map(Batch::weight).sum())
            .ok_or_else(full)?
    };
    let mut items = Vec::new();
    for entry in requests {
        let item = play(engine, &call.betas(), entry, identity, account)?;
        weight += item.result.len();
        if weight > MAX_BATCH_RESULT_BYTES {
            return Err(full());
        }
        items.push(item);
    }
    let state = &mut *lock(engine.state);
    state.batches.created += 1;
    let id = ids::plain(
        "msgbatch",
        Digest::default()
            .with(call.bytes())
            .with_number(state.batches.created)
            .with_number(engine.fake.seed)
            .0,
    );
    let takes_ms = engine.script.file().batch_takes_ms.unwrap_or(POLL_MS);
    let batch = state.batches.all.push_mut(Batch {
        id,
        created_ms: state.now_ms,
        takes_ms,
        canceled_ms: None,
        items,
    });
    Ok(Reply::json(&describe(batch, call, None)))
}

fn validate(requests: &[Entry]) -> Result<(), ApiError> {
    if !(1..=MAX_BATCH_REQUESTS).contains(&requests.len()) {
        let problem = format!("List should have from 1 to {MAX_BATCH_REQUESTS} items");
        return Err(ApiError::at(&BATCH_INVALID, "requests", problem));
    }
    let mut seen = HashSet::new();
    for (index, Entry { custom_id, params }) in requests.iter().enumerate() {
        let refuse = |key: &str, problem: &str| {
            Err(ApiError::at(
                &BATCH_INVALID,
                &format!("requests.{index}.{key}"),
                problem,
            ))
        };
        if !is_identifier(custom_id) || custom_id.len() > 64 {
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
    engine: Engine,
    betas: &str,
    entry: Entry,
    identity: Digest,
    account: &mut Account,
) -> Result<Item, ApiError> {
    const MOST_NOTES: usize = 100;
    let Entry { custom_id, params } = entry;
    let mut notes = Vec::new();
    let served = engine.answer(&parse(params.get().as_bytes())?, betas, true, &mut notes);
    let served = served.and_then(|served| {
        served
            .cut
            .map_or(Ok(served), |(cut, _)| Err(ApiError::of_cut(cut)))
    });
    let result = match &served {
        Ok(served) => json!({ "type": "succeeded", "message": served.message }),
        Err(error) => {
            json!({ "type": "errored", "error": error.envelope(identity.with(&custom_id)) })
        }
    };
    let succeeded = served.is_ok();
    let refusal = served.err().and_then(ApiError::into_violation);
    notes.extend(
        refusal.map(|violation| format!("Refused by {}: {}", violation.rule.id, violation.message)),
    );
    let room = MOST_NOTES.saturating_sub(account.notes.len());
    account.notes.extend(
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

fn find(state: &State, id: &str) -> Result<usize, ApiError> {
    let position = state.batches.all.iter().position(|batch| batch.id == id);
    position.ok_or_else(|| ApiError::new(&NOT_FOUND, format!("Message Batch {id} was not found.")))
}

pub(super) fn list(engine: Engine, call: &Call) -> Result<Reply, ApiError> {
    let state = lock(engine.state);
    let newest_first: Vec<&Batch> = state.batches.all.iter().rev().collect();
    page(
        call,
        &newest_first,
        |batch| &batch.id,
        |batch| describe(batch, call, Some(state.now_ms)),
    )
}

pub(super) fn get(engine: Engine, call: &Call, id: &str) -> Result<Reply, ApiError> {
    let state = &mut *lock(engine.state);
    let batch = &state.batches.all[find(state, id)?];
    let mut reply = Reply::json(&describe(batch, call, Some(state.now_ms)));
    if batch.end(state.now_ms).is_none() {
        reply.head.retry_after_ms = Some(POLL_MS);
        state.advance(POLL_MS);
    }
    Ok(reply)
}

pub(super) fn cancel(engine: Engine, call: &Call, id: &str) -> Result<Reply, ApiError> {
    let state = &mut *lock(engine.state);
    let index = find(state, id)?;
    let batch = &mut state.batches.all[index];
    let already_ended = batch.end(state.now_ms).is_some();
    if !already_ended {
        batch.canceled_ms = Some(state.now_ms);
    }
    Ok(Reply::json(&describe(
        batch,
        call,
        already_ended.then_some(state.now_ms),
    )))
}

pub(super) fn results(engine: Engine, id: &str) -> Result<Reply, ApiError> {
    let state = lock(engine.state);
    let batch = &state.batches.all[find(&state, id)?];
    let Some((_, fate)) = batch
        .end(state.now_ms)
        .filter(|_| batch.archived_ms(state.now_ms).is_none())
    else {
        return Err(ApiError::new(
            &BATCH_NO_RESULTS,
            format!("Message Batch {id} has no available results."),
        ));
    };
    let mut lines = Vec::new();
    for item in &batch.items {
        lines.extend(br#"{"custom_id":"#);
        json::write(&mut lines, &item.custom_id);
        lines.extend(br#","result":"#);
        lines.extend(match fate {
            Fate::Finished => &item.result[..],
            Fate::Canceled => br#"{"type":"canceled"}"#,
            Fate::Expired => br#"{"type":"expired"}"#,
        });
        lines.extend(b"}\n");
    }
    Ok(Reply::whole(Media::JsonLines, lines))
}

pub(super) fn delete(engine: Engine, id: &str) -> Result<Reply, ApiError> {
    let state = &mut *lock(engine.state);
    let index = find(state, id)?;
    if state.batches.all[index].end(state.now_ms).is_none() {
        let message =
            format!("Message Batch {id} cannot be deleted until it has finished processing.");
        return Err(ApiError::new(&BATCH_NOT_ENDED, message));
    }
    state.batches.all.remove(index);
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
    let fate = end.map(|(_, fate)| fate);
    let count = |wanted: Option<Fate>, items: usize| if fate == wanted { items } else { 0 };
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
            "succeeded": count(Some(Fate::Finished), succeeded),
            "errored": count(Some(Fate::Finished), all - succeeded),
            "canceled": count(Some(Fate::Canceled), all),
            "expired": count(Some(Fate::Expired), all),
        },
        "ended_at": end.map(|(ended_ms, _)| time(ended_ms)),
        "created_at": time(batch.created_ms),
        "expires_at": time(batch.created_ms + LIFETIME_MS),
        "archived_at": now_ms.and_then(|now_ms| batch.archived_ms(now_ms)).map(time),
        "cancel_initiated_at": batch.canceled_ms.map(time),
        "results_url": end.map(|_| format!("{}/v1/messages/batches/{}/results", call.base_url(), batch.id)),
    })
}
