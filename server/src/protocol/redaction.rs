//! Takes API keys out of an exchange, before it is shown or stored.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::exchange::{Exchange, Transcript};
use crate::text::{KEY_REMOVED, find_keys, redact_keys};

impl Transcript {
    #[doc(hidden)]
    pub fn without_keys(mut self) -> Self {
        for exchange in &mut self.exchanges {
            exchange.remove_keys();
        }
        self
    }
}

impl Exchange {
    pub(crate) fn remove_keys(&mut self) {
        let Self {
            request, response, ..
        } = self;
        let texts = [&mut request.method, &mut request.path]
            .into_iter()
            .chain(request.platform.as_mut().map(|platform| &mut platform.path))
            .chain(request.headers.values_mut())
            .chain(response.advice.values_mut())
            .chain(&mut self.notes)
            .chain(self.refusal.as_mut().map(|refusal| &mut refusal.path));
        for text in texts {
            remove_from_text(text);
        }
        request.headers.retain(|name, _| find_keys(name).is_empty());
        for body in [&mut request.body, &mut response.body]
            .into_iter()
            .chain(&mut request.expanded)
        {
            remove_keys_from(body);
        }
        response.stream = response.stream.as_deref().map(redact_stream);
    }
}

fn remove_from_text(text: &mut String) {
    if let Cow::Owned(clean) = redact_keys(text) {
        *text = clean;
    }
}

/// Removes API keys from every text and name in a value.
pub fn remove_keys_from(value: &mut Value) {
    match value {
        Value::String(text) => remove_from_text(text),
        Value::Array(items) => {
            for item in items {
                remove_keys_from(item);
            }
        }
        Value::Object(object) => {
            if object.keys().any(|name| !find_keys(name).is_empty()) {
                let entries = std::mem::take(object).into_iter();
                *object = entries
                    .map(|(name, value)| (redact_keys(&name).into(), value))
                    .collect();
            }
            for value in object.values_mut() {
                remove_keys_from(value);
            }
        }
        _ => {}
    }
}

/// Removes keys from an event stream, where one may be spread over several deltas. Every event stays.
pub fn redact_stream(stream: &str) -> String {
    // The text is matched, not parsed, since a stream may be cut in the middle of an event.
    static DELTA: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r#"("index":\s*[0-9]+,\s*"delta":\s*\{"type":\s*"[a-z_]+",\s*"[a-z_]+":\s*")((?:[^"\\\r\n]|\\.)*)"#;
        Regex::new(pattern).expect("the pattern is valid")
    });
    let mut joined = String::new();
    // Where each delta's piece is in the stream, and where it starts in `joined`.
    let mut pieces: Vec<(Range<usize>, usize)> = Vec::new();
    let mut block = "";
    for delta in DELTA.captures_iter(stream) {
        let (_, [opening, piece]) = delta.extract();
        if std::mem::replace(&mut block, opening) != opening {
            joined.push('\n');
        }
        let end = delta.get_match().end();
        pieces.push((end - piece.len()..end, joined.len()));
        joined.push_str(piece);
    }

    let mut clean = String::with_capacity(stream.len());
    let mut copied = 0;
    for key in find_keys(&joined) {
        let first = pieces.partition_point(|(_, start)| *start <= key.start) - 1;
        let mut marker = KEY_REMOVED;
        for (place, start) in pieces[first..]
            .iter()
            .take_while(|(_, start)| *start < key.end)
        {
            clean.push_str(&stream[copied..place.start + key.start.saturating_sub(*start)]);
            clean.push_str(std::mem::take(&mut marker));
            copied = place.end.min(place.start + (key.end - start));
        }
    }
    clean.push_str(&stream[copied..]);
    remove_from_text(&mut clean);
    clean
}
