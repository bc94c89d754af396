//! Paging through a list with `limit`, `after_id` and `before_id`.

use mockvisor_script::rule_catalog::RuleId;
use serde_json::{Value, json};

use super::Call;
use super::error::ApiError;
use crate::framing::Reply;

const DEFAULT_LIMIT: usize = 20;
const MAX_LIMIT: usize = 1000;

pub(super) fn page<T>(
    call: &Call,
    items: &[T],
    id: impl Fn(&T) -> &str,
    describe: impl Fn(&T) -> Value,
) -> Result<Reply, ApiError> {
    let limit = call.parameter("limit").map_or(Ok(DEFAULT_LIMIT), |limit| {
        let in_range = limit
            .parse()
            .ok()
            .filter(|limit| (1..=MAX_LIMIT).contains(limit));
        in_range.ok_or_else(|| {
            ApiError::at(
                RuleId::FieldInvalid,
                "limit",
                format!("Input should be from 1 to {MAX_LIMIT}"),
            )
        })
    })?;
    let position = |name: &str| {
        let found = call.parameter(name).map(|wanted| {
            items
                .iter()
                .position(|item| id(item) == wanted)
                .ok_or_else(|| ApiError::at(RuleId::NotFound, name, wanted))
        });
        found.transpose()
    };
    let (shown, has_more) = match (position("after_id")?, position("before_id")?) {
        (None, Some(end)) => (&items[end.saturating_sub(limit)..end], end > limit),
        (after, _) => {
            let rest = &items[after.map_or(0, |after| after + 1)..];
            (&rest[..limit.min(rest.len())], rest.len() > limit)
        }
    };
    Ok(Reply::json(&json!({
        "data": shown.iter().map(describe).collect::<Vec<_>>(),
        "has_more": has_more,
        "first_id": shown.first().map(&id),
        "last_id": shown.last().map(&id),
    })))
}
