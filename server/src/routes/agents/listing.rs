//! Lists, paged by a cursor and filtered as the SDKs ask.

use std::borrow::Cow;

use jiff::Timestamp;
use serde::Serialize;

use super::log::Event;
use crate::framing::Reply;
use crate::protocol::time::timestamp;
use crate::routes::Call;
use crate::routes::error::ApiError;
use crate::rules::catalog::RuleId;

/// The default, and the most that one page holds. The real figures are not known.
const PAGE_SIZE: usize = 1000;

pub(super) struct Page<'a, T> {
    pub items: Vec<&'a T>,
    next: Option<String>,
}

impl<T> Page<'_, T> {
    pub fn reply<S: Serialize>(&self, data: Vec<S>) -> Reply {
        #[derive(Serialize)]
        struct Body<'a, S> {
            data: Vec<S>,
            next_page: &'a Option<String>,
        }

        Reply::json(&Body {
            data,
            next_page: &self.next,
        })
    }
}

/// A cursor is a position in the whole list, which only grows, so it holds while events arrive.
pub(super) fn page<'a, T>(
    call: &Call,
    all: &'a [T],
    wanted: impl Fn(&T) -> bool,
) -> Result<Page<'a, T>, ApiError> {
    let positive = |limit: &str| limit.parse().ok().filter(|limit| *limit > 0);
    let limit = read(call, "limit", "an integer greater than 0", positive)?
        .unwrap_or(PAGE_SIZE)
        .min(PAGE_SIZE);
    let position = |cursor: &str| {
        cursor
            .strip_prefix("page_")?
            .parse()
            .ok()
            .filter(|start| *start < all.len())
    };
    let start = read(
        call,
        "page",
        "the `next_page` of an earlier response",
        position,
    )?;
    let is_descending = |order: &str| ["asc", "desc"].contains(&order).then_some(order == "desc");
    let positions: Box<dyn Iterator<Item = usize>> =
        match read(call, "order", "'asc' or 'desc'", is_descending)? {
            Some(true) => Box::new((0..start.map_or(all.len(), |start| start + 1)).rev()),
            _ => Box::new(start.unwrap_or(0)..all.len()),
        };
    let mut positions = positions.filter(|position| wanted(&all[*position]));
    let items = positions
        .by_ref()
        .take(limit)
        .map(|position| &all[position])
        .collect();
    Ok(Page {
        items,
        next: positions.next().map(|position| format!("page_{position}")),
    })
}

pub(super) fn events<'a>(
    call: &Call,
    all: &'a [Event],
    thread: usize,
) -> Result<Page<'a, Event>, ApiError> {
    let kinds = repeated(call, "types");
    let bound = |comparison: &str| {
        read(
            call,
            &format!("created_at[{comparison}]"),
            "an RFC 3339 time",
            |time| time.parse::<Timestamp>().ok(),
        )
    };
    let (after, from, before, until) = (bound("gt")?, bound("gte")?, bound("lt")?, bound("lte")?);
    page(call, all, |event| {
        let at = timestamp(event.at_ms);
        event.threads.contains(&thread)
            && (kinds.is_empty() || kinds.iter().any(|kind| *kind == event.kind))
            && after.is_none_or(|after| at > after)
            && from.is_none_or(|from| at >= from)
            && before.is_none_or(|before| at < before)
            && until.is_none_or(|until| at <= until)
    })
}

/// The values of a parameter that is sent as `name[]=a&name[]=b`, with or without the brackets.
pub(super) fn repeated<'a>(call: &Call<'a>, name: &str) -> Vec<Cow<'a, str>> {
    let pairs = form_urlencoded::parse(call.query.as_bytes());
    pairs
        .filter(|(key, _)| key.trim_end_matches("[]") == name)
        .map(|(_, value)| value)
        .collect()
}

fn read<T>(
    call: &Call,
    name: &str,
    expected: &str,
    parse: impl Fn(&str) -> Option<T>,
) -> Result<Option<T>, ApiError> {
    let invalid = || {
        ApiError::at(
            RuleId::FieldInvalid,
            name,
            format!("Input should be {expected}"),
        )
    };
    let sent = call.parameter(name).filter(|sent| !sent.is_empty());
    sent.map(|sent| parse(&sent).ok_or_else(invalid))
        .transpose()
}
