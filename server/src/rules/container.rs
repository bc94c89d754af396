//! A container that is too old to be used again.

use super::{Context, Review};
use crate::protocol::container::{self, LIFETIME_MS};
use crate::request::Request;
use crate::rule_catalog::RuleId;

pub(super) fn check(request: &Request, context: Context, review: &mut Review) {
    if let Some(id) = request.container_id()
        && let Some(created_ms) = container::created_ms(id)
        && context
            .now_ms
            .is_some_and(|now_ms| now_ms >= created_ms + LIFETIME_MS)
    {
        let problem = format_args!("`{id}` has expired. Leave `container` out to get a new one.");
        review.refuse_at(RuleId::ContainerExpired, "container", problem);
    }
}
