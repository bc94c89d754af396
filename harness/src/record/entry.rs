//! One exchange as an entry of HAR 1.2.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hyper::HeaderMap;
use hyper::header::{CONTENT_ENCODING, CONTENT_TYPE, HeaderName, LOCATION};
use mockvisor_script::credentials::{is_credential, public_url};
use serde_json::{Value, json};

use super::secrets::{self, Secrets};
use crate::proxy::{Capture, Ending, Kept, MAX_BODY_BYTES};
use crate::traffic::Unpacker;

/// The entry, and what the user should know about it.
pub(super) fn of(capture: &Capture) -> (Value, Vec<String>) {
    let no_headers = HeaderMap::new();
    let answered = capture.answered.as_ref();
    let response_headers = answered.map_or(&no_headers, |answered| &answered.headers);
    let secrets = Secrets::in_request(&capture.url, &capture.request_headers);

    let mut request = head(&capture.request_headers, &secrets);
    request["method"] = capture.method.as_str().into();
    request["url"] = secrets
        .remove_from(&public_url(&capture.url.to_string()))
        .into();
    let pair = |(name, value)| json!({ "name": secrets.remove_from(name), "value": secrets.remove_from(value) });
    let public_query = secrets::query(&capture.url).filter(|(name, _)| !is_credential(name));
    request["queryString"] = public_query.map(pair).collect();
    if capture.request_body.whole() != Some(&[]) {
        request["postData"] = content(&capture.request_body, &capture.request_headers, &secrets);
    }

    let mut response = head(response_headers, &secrets);
    response["status"] = answered
        .map_or(0, |answered| answered.status.as_u16())
        .into();
    let reason = answered.and_then(|answered| answered.status.canonical_reason());
    response["statusText"] = reason.unwrap_or_default().into();
    response["redirectURL"] = secrets
        .remove_from(header(response_headers, LOCATION))
        .into();
    response["content"] = content(&capture.response_body, response_headers, &secrets);
    if let Some(answered) = answered {
        let pauses = answered.pauses.iter();
        response["_pauses"] = pauses
            .map(|pause| json!({ "after_lines": pause.after_lines, "ms": ms(pause.length) }))
            .collect();
    }
    match &capture.ending {
        Ending::Whole => {}
        Ending::Broken(_) => response["_cut"] = "reset".into(),
        Ending::Abandoned => response["_cut"] = "hang".into(),
        Ending::Unreachable(cause) => response["comment"] = cause.as_str().into(),
    }

    let comments = [
        &request["postData"]["comment"],
        &response["content"]["comment"],
    ];
    let comments = comments.into_iter().filter_map(Value::as_str);
    let warnings = comments
        .map(|comment| format!("{}: {comment}", capture.url.path()))
        .collect();
    let wait = ms(answered.map_or(capture.sent.elapsed(), |answered| {
        answered.at - capture.sent
    }));
    let receive = answered.map_or(0, |answered| ms(answered.last_data_at - answered.at));
    let mut entry = json!({
        "startedDateTime": format!("{:.3}", capture.started),
        "time": wait + receive,
        "timings": { "send": 0, "wait": wait, "receive": receive },
        "cache": {},
    });
    entry["request"] = request;
    entry["response"] = response;
    (entry, warnings)
}

fn ms(duration: Duration) -> u64 {
    duration.as_millis() as u64
}

fn header(headers: &HeaderMap, name: HeaderName) -> &str {
    let value = headers.get(name).and_then(|value| value.to_str().ok());
    value.unwrap_or_default()
}

/// What HAR asks of a request and a response alike.
fn head(headers: &HeaderMap, secrets: &Secrets) -> Value {
    let public = headers
        .iter()
        .filter(|(name, _)| !is_credential(name.as_str()));
    let listed = public.map(|(name, value)| {
        let value = secrets.remove_from(&String::from_utf8_lossy(value.as_bytes()));
        json!({ "name": name.as_str(), "value": value })
    });
    json!({
        "httpVersion": "HTTP/1.1",
        "headers": listed.collect::<Value>(),
        "cookies": [],
        "headersSize": -1,
        "bodySize": -1,
    })
}

fn content(body: &Kept, headers: &HeaderMap, secrets: &Secrets) -> Value {
    let mut content = json!({ "mimeType": header(headers, CONTENT_TYPE), "size": 0 });
    match unpacked(body, header(headers, CONTENT_ENCODING)) {
        Ok(bytes) => {
            content["size"] = bytes.len().into();
            match text_of(&bytes) {
                Some(text) => content["text"] = secrets.remove_from_body(text).into(),
                None => {
                    content["encoding"] = "base64".into();
                    content["text"] = STANDARD.encode(secrets.remove_from_bytes(&bytes)).into();
                }
            }
        }
        Err(cause) => {
            content["comment"] = format!("The body was passed on but not kept: {cause}.").into()
        }
    }
    content
}

fn unpacked(body: &Kept, coding: &str) -> Result<Vec<u8>, String> {
    let too_large = || {
        format!(
            "it is over the limit of {} MB, or too many large ones came at once",
            MAX_BODY_BYTES >> 20
        )
    };
    let bytes = body.whole().ok_or_else(too_large)?.to_vec();
    if coding.is_empty() {
        return Ok(bytes);
    }
    let bytes = Unpacker::default().unpack(bytes, coding)?;
    if bytes.len() > MAX_BODY_BYTES {
        return Err(too_large());
    }
    Ok(bytes)
}

/// `None` for bytes that are no text, or that JSON would spell at six times their size.
fn text_of(bytes: &[u8]) -> Option<&str> {
    if bytes
        .iter()
        .any(|byte| *byte < b' ' && !b"\t\n\r".contains(byte))
    {
        return None;
    }
    match std::str::from_utf8(bytes) {
        Ok(text) => Some(text),
        // A cut may fall inside a character.
        Err(error) if error.error_len().is_none() => {
            std::str::from_utf8(&bytes[..error.valid_up_to()]).ok()
        }
        Err(_) => None,
    }
}
