//! The recordings of Rust's httpmock: a YAML document for each exchange, with the request under `when`
//! and the response under `then`.

use serde_json::{Value, json};

pub(super) fn is_mock(document: &Value) -> bool {
    document["when"].is_object() && document["then"].is_object()
}

/// The same exchange as other recorders write it.
pub(super) fn as_interaction(mut mock: Value) -> Value {
    let mut request = message(&mut mock["when"]);
    let mut response = message(&mut mock["then"]);
    let (when, then) = (&mock["when"], &mock["then"]);
    let path = when["path"].as_str().unwrap_or("/");
    request["uri"] = match when["host"].as_str() {
        Some(host) => format!(
            "{}://{host}{path}",
            when["scheme"].as_str().unwrap_or("https")
        )
        .into(),
        None => path.into(),
    };
    request["method"] = when["method"].clone();
    response["status"] = then["status"].as_u64().unwrap_or(200).into();
    response["duration"] = json!(then["delay"].as_u64().map(|ms| format!("{ms}ms")));

    // It keeps only the headers that it is asked for, so a missing beta says nothing of the client.
    let mut headers = request["headers"].as_array().into_iter().flatten();
    let has_betas = headers.any(|header| {
        header["name"]
            .as_str()
            .is_some_and(|name| name.eq_ignore_ascii_case("anthropic-beta"))
    });
    let mut interaction =
        json!({ "notes": Vec::from_iter((!has_betas).then_some("request-headers-stripped")) });
    interaction["request"] = request;
    interaction["response"] = response;
    interaction
}

/// Takes the headers and the body out of one side.
fn message(side: &mut Value) -> Value {
    let bodies = ["body", "body_base64", "json_body"].map(|key| side[key].take());
    let mut message = json!({ "headers": side["header"] });
    message["body"] = bodies
        .into_iter()
        .find(|body| !body.is_null())
        .unwrap_or_default();
    message
}
