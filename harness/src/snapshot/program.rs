//! The snapshot of a program under `exec`, which may hold many conversations that arrive in any order.

use std::collections::HashMap;

use mockvisor_script::text::excerpt;
use mockvisor_server::Exchange;
use mockvisor_server::internal::traffic::SandboxLog;
use regex::{Captures, Regex};
use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_64;

use super::file::BETWEEN_SANDBOXES;
use super::format::Format;
use super::render::{self, SystemMessages};
use super::{Snapshots, Subject, placeholders};
use crate::files::FileError;
use crate::judge::Finding;
use crate::judge::blocks::{self, text};

const MASKED: &str = "<masked>";
/// No mask applies to these keys. They say what a block is, or get placeholders of their own.
const UNMASKED_KEYS: [&str; 4] = ["type", "role", "signature", "encrypted_content"];

/// Where an exchange stands in a snapshot. It depends on the request alone, and on nothing that the fake made up.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Position {
    /// The start of what the user said first, so that conversations are in the order of the alphabet.
    opening: String,
    system_prompt: u64,
    /// A hash of each block on the user's side. A request sorts before those that go on from it.
    user_side: Vec<u64>,
    blocks: usize,
    /// For requests that are alike in all of the above.
    rest: u64,
    /// Set for a request about a file, a batch or another resource: the resource's kind, and the hash and index of the
    /// request that created it. Requests about one resource so stay together, in their order of arrival.
    resource: (String, u64, usize),
}

/// Gives the exchanges of one sandbox their positions, in the order of arrival.
struct ExchangeSorter {
    format: Format,
    /// The position of the request that created each resource, by the resource's id.
    made: HashMap<String, Position>,
}

impl Snapshots {
    /// Compares a program's sandboxes with their snapshot, or when updating makes the snapshot match.
    pub(crate) fn check_program(
        &self,
        subject: &Subject,
        sandboxes: &[&SandboxLog],
        masks: &[Regex],
    ) -> Result<Option<Finding>, FileError> {
        self.check(subject, |format| {
            let page = |log: &&SandboxLog| {
                if format == Format::FIRST && masks.is_empty() {
                    render::sandbox(log.exchanges(), &[], SystemMessages::AsUser, format)
                } else {
                    let sorted = by_conversation(log, masks, format);
                    render::sandbox(sorted, &[], SystemMessages::AsSystem, format)
                }
            };
            let mut pages: Vec<String> = sandboxes.iter().map(page).collect();
            // Parallel tests create their sandboxes in any order.
            pages.sort();
            pages.join(BETWEEN_SANDBOXES)
        })
    }
}

/// The masked exchanges, sorted and numbered anew. Equal requests keep their order.
fn by_conversation(
    log: &SandboxLog,
    masks: &[Regex],
    format: Format,
) -> impl Iterator<Item = Exchange> {
    let mut sorter = ExchangeSorter {
        format,
        made: HashMap::new(),
    };
    let positions = log
        .exchanges()
        .enumerate()
        .map(|(index, exchange)| sorter.position(index, &masked(exchange, masks, format)));
    let mut order: Vec<(Position, usize)> = positions.zip(0..).collect();
    order.sort();
    // Each is read again when its turn comes, since all of them together may not fit in memory.
    (1..).zip(order).map(move |(number, (_, index))| {
        let mut exchange = masked(log.exchange(index), masks, format);
        exchange.number = number;
        exchange
    })
}

impl ExchangeSorter {
    fn position(&mut self, index: usize, exchange: &Exchange) -> Position {
        let history = blocks::history(exchange);
        let mut settings = render::settings(exchange, self.format);
        let route = render::route(exchange);
        if history.is_empty() {
            // Earlier formats kept these in the order of arrival.
            if self.format < Format::CURRENT {
                return Position::default();
            }
            let maker = route
                .split('/')
                .find_map(|segment| self.made.get(segment))
                .cloned();
            let position = maker.unwrap_or_else(|| {
                let kind = route.split('/').nth(2).unwrap_or_default().into();
                let hash = self.hash(&json!([exchange.request.method, route, settings]));
                Position {
                    resource: (kind, hash, index),
                    ..Position::default()
                }
            });
            if let Some(id) = exchange.response.body["id"]
                .as_str()
                .filter(|_| exchange.request.method == "POST")
            {
                self.made
                    .entry(id.into())
                    .or_insert_with(|| position.clone());
            }
            return position;
        }
        let user_side = history.iter().filter(|sent| sent.from_user);
        let opening = user_side.clone().find_map(|sent| text(sent.block));
        let system_prompt = settings.remove("system").unwrap_or_default();
        let assistant_side = history.iter().filter(|sent| !sent.from_user);
        let said: Vec<&str> = assistant_side.filter_map(|sent| text(sent.block)).collect();
        Position {
            opening: excerpt(
                &placeholders::without_ids(opening.unwrap_or_default(), self.format),
                200,
            )
            .into(),
            system_prompt: self.hash(&system_prompt),
            user_side: user_side.map(|sent| self.hash(sent.block)).collect(),
            blocks: history.len(),
            rest: self.hash(&json!([route, settings, said])),
            ..Position::default()
        }
    }

    /// Hashes a value so that ids do not matter. A resource's id counts as the hash of the request that created it, and
    /// any other id is left out.
    fn hash(&self, value: &Value) -> u64 {
        let shown = text(value).map_or_else(|| self.format.shown(value), String::from);
        let maker = |_: &str, id: &str| {
            self.made
                .get(id)
                .map(|made| made.resource.1.to_string())
                .unwrap_or_default()
        };
        xxh3_64(placeholders::replace_ids(&shown, self.format, maker).as_bytes())
    }
}

fn masked(mut exchange: Exchange, masks: &[Regex], format: Format) -> Exchange {
    if masks.is_empty() {
        return exchange;
    }
    let request = &mut exchange.request;
    mask(
        request.expanded.as_mut().unwrap_or(&mut request.body),
        masks,
        format,
    );
    // A script's templates may repeat what the request says.
    if let Some(content) = exchange.response.body.get_mut("content") {
        mask(content, masks, format);
    }
    if let Some(name) = exchange.response.body.get_mut("filename") {
        mask(name, masks, format);
    }
    for advice in exchange.response.advice.values_mut() {
        mask_text(advice, masks);
    }
    exchange
}

fn mask(value: &mut Value, masks: &[Regex], format: Format) {
    match value {
        Value::String(text) => mask_text(text, masks),
        Value::Number(number) => {
            let mut text = number.to_string();
            mask_text(&mut text, masks);
            if text.contains(MASKED) {
                *value = text.into();
            }
        }
        Value::Array(items) => {
            for item in items {
                mask(item, masks, format);
            }
        }
        Value::Object(entries) => {
            for (key, value) in entries {
                let is_our_id = key.ends_with("id")
                    && value
                        .as_str()
                        .is_some_and(|id| placeholders::without_ids(id, format) != id);
                let is_kept = value.is_string() && UNMASKED_KEYS.contains(&key.as_str());
                if !is_our_id && !is_kept {
                    mask(value, masks, format);
                }
            }
        }
        _ => {}
    }
}

fn mask_text(text: &mut String, masks: &[Regex]) {
    // A pattern such as `\d*` also matches nothing, everywhere.
    let replacement = |found: &Captures| if found[0].is_empty() { "" } else { MASKED };
    for mask in masks {
        *text = mask.replace_all(text, replacement).into_owned();
    }
}
