//! What the lists share: their paging, and the filters that the SDKs send.

use jiff::Timestamp;
use mockvisor_script::rule_catalog::RuleId;
use mockvisor_script::text::excerpt;

use super::AgentsCall;
use crate::limits::MAX_SESSION_EVENTS;
use crate::protocol::time::timestamp;
use crate::routes::Call;
use crate::routes::cursor::{Order, Paging};
use crate::routes::error::ApiError;
use crate::rules::Violation;

/// That agents and environments come newest first, as sessions do, is inferred.
pub(super) const AGENTS: Paging = Paging {
    usual: 20,
    most: 100,
    order: Order::NewestFirst,
};
pub(super) const RESOURCES: Paging = Paging {
    most: 1000,
    ..AGENTS
};
/// For a session's events and threads. The real figures are not known.
pub(super) const HISTORY: Paging = Paging {
    usual: 1000,
    most: MAX_SESSION_EVENTS,
    order: Order::OldestFirst,
};

/// The filters that every list of its kind has.
pub(super) struct Filter {
    includes_archived: bool,
    after: Option<Timestamp>,
    from: Option<Timestamp>,
    before: Option<Timestamp>,
    until: Option<Timestamp>,
}

impl Filter {
    pub fn admits(&self, created_ms: u64, archived_ms: Option<u64>) -> bool {
        let at = timestamp(created_ms);
        (self.includes_archived || archived_ms.is_none())
            && self.after.is_none_or(|after| at > after)
            && self.from.is_none_or(|from| at >= from)
            && self.before.is_none_or(|before| at < before)
            && self.until.is_none_or(|until| at <= until)
    }
}

impl AgentsCall<'_, '_> {
    /// Refuses any parameter but these and those for paging. The names are without their brackets.
    pub(super) fn filter(&mut self, known: &[&str]) -> Result<Filter, ApiError> {
        const ALWAYS: [&str; 4] = ["beta", "bedrock", "limit", "page"];
        let call = self.call;
        for (key, _) in form_urlencoded::parse(call.query.as_bytes()) {
            let name = key.split('[').next().unwrap_or_default();
            if !ALWAYS.contains(&name) && !known.contains(&name) {
                let name = excerpt(name, 80);
                self.context.refuse(Violation::new(
                    RuleId::QueryUnknown,
                    &name,
                    format_args!("{name}: Unknown query parameter"),
                ))?;
            }
        }
        Ok(Filter {
            includes_archived: call
                .read("include_archived", "true or false", |flag| {
                    flag.to_lowercase().parse().ok()
                })?
                .unwrap_or(false),
            after: bound(call, "gt")?,
            from: bound(call, "gte")?,
            before: bound(call, "lt")?,
            until: bound(call, "lte")?,
        })
    }
}

fn bound(call: &Call, comparison: &str) -> Result<Option<Timestamp>, ApiError> {
    call.read(
        &format!("created_at[{comparison}]"),
        "an RFC 3339 time",
        |time| time.parse().ok(),
    )
}

/// Whether a filter that lists values lets this one through. An empty one lets all through.
pub(super) fn is_among(value: &str, wanted: &[impl AsRef<str>]) -> bool {
    wanted.is_empty() || wanted.iter().any(|wanted| wanted.as_ref() == value)
}
