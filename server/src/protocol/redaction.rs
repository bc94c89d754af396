//! Takes credentials out of an exchange, before it is shown or stored.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use mockvisor_script::credentials::{BODY_KEYS, find_in_url, is_credential, public_url};
use mockvisor_script::text::{KEY_REMOVED, blank_out, find_keys, redact_keys};
use regex::Regex;
use serde_json::Value;

use super::exchange::{Exchange, Transcript};
use super::sse::event_data;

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
    #[doc(hidden)]
    pub fn remove_keys(&mut self) {
        let Self {
            request, response, ..
        } = self;
        let platform_path = request.platform.as_mut().map(|platform| &mut platform.path);
        for path in platform_path.into_iter().chain([&mut request.path]) {
            *path = public_url(path);
        }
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
        for headers in [&mut request.headers, &mut response.headers] {
            headers.retain(|name, _| !is_credential(name) && find_keys(name).is_empty());
        }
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

/// Removes API keys from every text and name in a value, and the values of its credentials.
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
            for (name, value) in object {
                if BODY_KEYS.contains(&name.as_str())
                    && value.as_str().is_some_and(|text| !text.is_empty())
                {
                    *value = KEY_REMOVED.into();
                } else if let Some(url) = value.as_str().filter(|_| name == "url") {
                    *value = blank_out(url, find_in_url(url)).into();
                }
                remove_keys_from(value);
            }
        }
        _ => {}
    }
}

/// Removes keys from an event stream, where one may be spread over several deltas. Every event stays.
pub fn redact_stream(stream: &str) -> String {
    redact_keys(&redact_deltas(stream, find_keys)).into_owned()
}

/// Removes from each block of an event stream what `find` finds in its deltas' joined text.
pub fn redact_deltas(stream: &str, find: impl Fn(&str) -> Vec<Range<usize>>) -> String {
    // The text is matched, not parsed, since a stream may be cut in the middle of an event.
    static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        let piece = r#""delta":\s*\{.*?"(?:text|thinking|partial_json|content|signature)":\s*"((?:[^"\\]|\\.)*)"#;
        [r#""index":\s*[0-9]+"#, piece]
            .map(|pattern| Regex::new(pattern).expect("the pattern is valid"))
    });
    let [index, piece] = &*PATTERNS;
    let mut joined = String::new();
    // Where each delta's piece is in the stream, and where it starts in `joined`.
    let mut pieces: Vec<(Range<usize>, usize)> = Vec::new();
    let mut block = None;
    for data in event_data(stream) {
        let Some(piece) = piece.captures(data).and_then(|found| found.get(1)) else {
            continue;
        };
        let index = index.find(data).map(|found| found.as_str());
        if std::mem::replace(&mut block, index) != index {
            joined.push('\n');
        }
        let start = data.as_ptr().addr() - stream.as_ptr().addr() + piece.start();
        pieces.push((start..start + piece.len(), joined.len()));
        joined.push_str(piece.as_str());
    }

    let mut clean = String::with_capacity(stream.len());
    let mut copied = 0;
    for key in find(&joined) {
        let first = pieces
            .partition_point(|(_, start)| *start <= key.start)
            .saturating_sub(1);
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
    clean
}
