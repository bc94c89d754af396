//! Paging through a list with `limit`, `order` and the cursor `page`.

use serde::Serialize;

use super::Call;
use super::error::ApiError;
use crate::framing::Reply;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Order {
    OldestFirst,
    NewestFirst,
}

/// How one list is paged.
#[derive(Clone, Copy)]
pub(super) struct Paging {
    /// The size of a page, unless the request has a `limit`.
    pub usual: usize,
    pub most: usize,
    /// Unless the request has an `order`.
    pub order: Order,
}

pub(super) struct Page<T> {
    pub items: Vec<T>,
    pub next: Option<String>,
    pub previous: Option<String>,
}

impl<T> Page<T> {
    /// `data` is the items as clients see them.
    pub fn reply<S: Serialize>(&self, data: impl Iterator<Item = S>) -> Reply {
        #[derive(Serialize)]
        struct Body<'a, S> {
            data: Vec<S>,
            next_page: &'a Option<String>,
        }

        Reply::json(&Body {
            data: data.collect(),
            next_page: &self.next,
        })
    }
}

/// `all` is oldest first, each item with a number that never changes. A cursor holds that number, so
/// it stays good while items come and go.
pub(super) fn page<T>(
    call: &Call,
    paging: Paging,
    all: impl Iterator<Item = (u64, T)>,
) -> Result<Page<T>, ApiError> {
    let in_range = |limit: &str| {
        limit
            .parse()
            .ok()
            .filter(|limit| (1..=paging.most).contains(limit))
    };
    let limit = call
        .read("limit", &format!("from 1 to {}", paging.most), in_range)?
        .unwrap_or(paging.usual);
    let number = |cursor: &str| cursor.strip_prefix("page_")?.parse::<u64>().ok();
    let first = call.read("page", "the `next_page` of an earlier response", number)?;
    let order = |order: &str| match order {
        "asc" => Some(Order::OldestFirst),
        "desc" => Some(Order::NewestFirst),
        _ => None,
    };
    let order = call
        .read("order", "'asc' or 'desc'", order)?
        .unwrap_or(paging.order);

    let mut all: Vec<(u64, T)> = all.collect();
    if order == Order::NewestFirst {
        all.reverse();
    }
    let start = all.partition_point(|(number, _)| match (first, order) {
        (None, _) => false,
        (Some(first), Order::OldestFirst) => *number < first,
        (Some(first), Order::NewestFirst) => *number > first,
    });
    let cursor = |index: usize| all.get(index).map(|(number, _)| format!("page_{number}"));
    let next = cursor(start + limit);
    let previous = cursor(start.saturating_sub(limit)).filter(|_| start > 0);
    let items = all
        .into_iter()
        .skip(start)
        .take(limit)
        .map(|(_, item)| item)
        .collect();
    Ok(Page {
        items,
        next,
        previous,
    })
}
