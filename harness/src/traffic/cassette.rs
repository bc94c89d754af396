//! VCR cassettes and single recordings. Recorders differ mostly in what they call things.

use mockvisor_server::SentRequest;
use mockvisor_server::internal::traffic::Wait;
use serde_json::{Value, json};

use super::stream::MIN_WAIT_MS;
use super::{Body, Headers, Route, Saved, Unpacker, request};
use crate::judge::marks::is_placeholder;

/// Where recorders keep a body, the likeliest first.
const BODY_PLACES: [&str; 6] = [
    "/sse",
    "/parsed_body",
    "/body/base64_string",
    "/body/string",
    "/body",
    "/content",
];
const STATUS_PLACES: [&str; 4] = ["/status/code", "/code", "/status_code", "/status"];

pub(super) fn interaction(mut both: Value, unpacker: &mut Unpacker) -> Result<Saved, String> {
    let notes = both["notes"].as_array().into_iter().flatten();
    let notes = notes.filter_map(Value::as_str).map(Into::into).collect();
    let status = status(&both["response"]).ok_or("the response has no status code")?;
    let mut sent = both["request"].take();
    let mut answered = both["response"].take();

    let target = ["uri", "url", "path"]
        .iter()
        .find_map(|key| sent[key].as_str());
    let has_lost_url = target.is_some_and(|target| !target.contains('/'));
    let request = target.map(|target| request(target, &sent));
    let mut saved = Saved::new(request, status, headers(&answered), Body::missing());
    saved.notes = notes;
    saved.exchange.response.waits.extend(duration(&answered));
    if saved.route() == Route::Other && !has_lost_url {
        return Ok(saved);
    }
    if saved.request().is_some() {
        let request = &mut saved.exchange.request;
        request.body = match take_body(&mut sent) {
            Value::String(text) => unpacker.request_body(&text, &request.headers)?,
            json => json,
        };
        // Where the recorder replaced the URL, the body tells what the request was.
        if has_lost_url && request.body["messages"].is_array() {
            request.path = match request.body.get("max_tokens") {
                Some(_) => "/v1/messages".into(),
                None => "/v1/messages/count_tokens".into(),
            };
        }
    }
    saved.body = match take_body(&mut answered) {
        Value::String(text) => unpacker.body(&text, &saved.exchange.response.headers)?,
        Value::Null => Body::missing(),
        json => Body::of(json),
    };
    Ok(saved)
}

/// A request with the method and the headers of `sent`, and no body yet.
pub(super) fn request(target: &str, sent: &Value) -> SentRequest {
    let mut request = request::post(target, headers(sent), Value::Null);
    if let Some(method) = sent["method"].as_str() {
        request.method = method.to_uppercase();
    }
    request
}

/// Whether it is a recording, though it may lack its request.
pub(super) fn has_status(recording: &Value) -> bool {
    status(&recording["response"]).is_some()
}

/// The interactions of a cassette that keeps `requests` and `responses` apart.
pub(super) fn zip_lists(cassette: &mut Value) -> Option<Vec<Value>> {
    cassette["responses"].as_array()?;
    let mut take = |key: &str| cassette.get_mut(key)?.as_array_mut().map(std::mem::take);
    let pairs = take("requests")?.into_iter().zip(take("responses")?);
    let pair = |(request, response)| {
        let mut both = json!({});
        both["request"] = request;
        both["response"] = response;
        both
    };
    Some(pairs.map(pair).collect())
}

/// go-vcr keeps how long a response took, as in `1.25s`.
fn duration(response: &Value) -> Option<Wait> {
    let duration: jiff::SignedDuration = response["duration"].as_str()?.parse().ok()?;
    let ms = u64::try_from(duration.as_millis()).ok()?;
    (ms >= MIN_WAIT_MS).then_some(Wait {
        before_block: 0,
        ms,
        pings: 0,
    })
}

fn status(response: &Value) -> Option<u16> {
    STATUS_PLACES.iter().find_map(|place| {
        let code = text(response.pointer(place)?)?;
        code.trim_end_matches(".0").parse().ok()
    })
}

fn take_body(message: &mut Value) -> Value {
    let is_filled = |value: &Value| !value.is_null() && value != "";
    // Ruby's recorder and vcrpy wrap even an empty body.
    let is_wrapper = |value: &Value| value.get("string").or(value.get("base64_string")).is_some();
    let place = BODY_PLACES.iter().find(|place| {
        let body = message.pointer(place);
        body.is_some_and(|body| is_filled(body) && !is_wrapper(body))
    });
    place
        .and_then(|place| message.pointer_mut(place))
        .map_or(Value::Null, Value::take)
}

fn text(scalar: &Value) -> Option<String> {
    match scalar {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(scalar.to_string()),
        _ => None,
    }
}

/// Headers are a map to texts or to lists of them, or a list of names with values.
pub(super) fn headers(message: &Value) -> Headers {
    let mapped = message["headers"].as_object().into_iter().flatten();
    let mapped = mapped.map(|(name, value)| (name.as_str(), value));
    let listed = message["headers"].as_array().into_iter().flatten();
    let listed = listed.filter_map(|header| Some((header["name"].as_str()?, &header["value"])));
    let mut headers = Headers::new();
    for (name, values) in mapped.chain(listed) {
        let values = values
            .as_array()
            .map_or(std::slice::from_ref(values), Vec::as_slice);
        // A header whose value was replaced tells nothing, except that there were betas.
        let tells =
            |value: &String| name.eq_ignore_ascii_case("anthropic-beta") || !is_placeholder(value);
        for value in values.iter().filter_map(text).filter(tells) {
            let joined = headers.entry(name.to_lowercase()).or_default();
            if !joined.is_empty() {
                joined.push(',');
            }
            joined.push_str(&value);
        }
    }
    headers
}
