//! Checks that a client used the features which its greeting claims and the case turned on. Otherwise the run would
//! pass without having tested them.

use mockvisor_server::Exchange;
use serde_json::Value;

use super::blocks::{self, list};
use super::catalog::FEATURE_USED;
use super::finding::Finding;
use super::judgement::Judgement;
use super::reply;
use super::user_side::says;
use crate::protocol::Task;

/// `turns` holds the requests of each turn.
pub(super) fn check(task: &Task, turns: &[Vec<&Exchange>], judgement: &mut Judgement) {
    let requests = || turns.iter().flatten();
    let Some(first) = requests().next() else {
        return;
    };
    let unused = |feature, what: &str| {
        let message =
            format!("The adapter supports `{feature}`, and the case turned it on, but {what}.");
        Finding::new(&FEATURE_USED, feature, message).on(first)
    };
    if task.threads == Some(true) {
        let has_thread = requests().any(|one| one.request.body["thread"].is_object());
        judgement.require(&FEATURE_USED, has_thread, |_| {
            unused("threads", "no request has a `thread`")
        });
    }
    // These two only warn, since a client may find a history too short to be worth it.
    if task.cache {
        let is_marked = requests().any(|one| has_cache_mark(&one.request.body));
        judgement.require(&FEATURE_USED, is_marked, |_| {
            unused("cache_marks", "no request has a cache mark").warning()
        });
    }
    for (index, requests) in turns.iter().enumerate().skip(2) {
        let keep_last = task.turns[index]
            .compact
            .as_ref()
            .and_then(|compact| compact["keep_last"].as_u64());
        if let (Some(keep_last), Some(last), Some(opening)) =
            (keep_last, turns[index - 1].last(), requests.first())
        {
            let holds = !is_left_long(last, opening, &task.turns[1].user, keep_last as usize);
            judgement.require(&FEATURE_USED, holds, |_| {
                unused("compaction", "the history was not shortened")
                    .on(opening)
                    .warning()
            });
        }
    }
}

fn has_cache_mark(value: &Value) -> bool {
    match value {
        Value::Object(fields) => {
            value["cache_control"].is_object() || fields.values().any(has_cache_mark)
        }
        Value::Array(items) => items.iter().any(has_cache_mark),
        _ => false,
    }
}

/// Whether `opening` still holds all that `last` did, though it could drop the first turn and keep enough.
fn is_left_long(
    last: &Exchange,
    opening: &Exchange,
    second_question: &str,
    keep_last: usize,
) -> bool {
    let sent = blocks::history(opening);
    let messages = list(&opening.request.full_body()["messages"]).len();
    let second_turn = sent.iter().find(|sent| says(sent, second_question));
    sent.len() > blocks::history(last).len() + reply::blocks(last).len()
        && second_turn
            .is_some_and(|start| start.message > 0 && messages - start.message > keep_last)
}
