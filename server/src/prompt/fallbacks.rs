//! The requests that a request's `fallbacks` stand for: the same body, for another model.

use mockvisor_script::models::{Model, Models};

use crate::protocol::json::Json;
use crate::request::Request;

/// What an entry may set for its own attempt.
pub(crate) const OVERRIDES: [&str; 4] = ["max_tokens", "thinking", "output_config", "speed"];
const MAX_FALLBACKS: usize = 3;

/// One body for each fallback, in order, up to the first whose model does not exist.
pub(crate) fn bodies<'a>(request: &Request<'a>, models: &'a Models) -> Vec<Json<'a>> {
    let Some(setting) = request.body.get("fallbacks") else {
        return Vec::new();
    };
    if setting.as_text() == Some("default") {
        let name = request
            .model
            .and_then(|model| model.default_fallback.as_deref());
        let model = name.and_then(|name| models.get(name));
        return Vec::from_iter(model.map(|model| body_for(request, model, &Json::Null)));
    }
    let entries = setting.items().iter().take(MAX_FALLBACKS);
    entries
        .map_while(|entry| Some(body_for(request, models.get(entry.text("model")?)?, entry)))
        .collect()
}

fn body_for<'a>(request: &Request<'a>, model: &'a Model, entry: &Json<'a>) -> Json<'a> {
    // Of two entries with one key, the later counts.
    let mut fields = request.body.entries().to_vec();
    fields.push(("model".into(), Json::Text(model.id.clone().into())));
    if request
        .thinking_type()
        .is_some_and(|kind| !model.takes_thinking(kind))
    {
        fields.push(("thinking".into(), Json::Null));
    }
    if !model.fast_mode {
        fields.push(("speed".into(), Json::Null));
    }
    for (key, value) in entry.entries() {
        match (key.as_ref(), value) {
            ("max_tokens", Json::Null) => {}
            ("output_config", Json::Object(own)) => {
                let inherited = request.body.get(key).map_or(&[][..], Json::entries);
                fields.push((key.clone(), Json::Object([inherited, own].concat())));
            }
            (name, _) if OVERRIDES.contains(&name) => fields.push((key.clone(), value.clone())),
            _ => {}
        }
    }
    Json::Object(fields)
}
