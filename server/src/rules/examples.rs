//! For each rule that a body and its headers decide: a request that breaks it, and a near miss that passes.
//!
//! The tests hold the fake to them, and `mockvisor verify --upstream` sends them to another server.

use mockvisor_script::document::built_in_table;
use mockvisor_script::rule_catalog::RuleId;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::Purpose;

/// Two requests that differ little, on either side of one rule.
pub struct RuleExample {
    /// The only rule that `refused` breaks.
    pub rule: RuleId,
    /// The request that breaks the rule.
    pub refused: ExampleRequest,
    /// The near miss.
    pub accepted: ExampleRequest,
    /// The near miss names a URL, an id, a version or a file that is made up, so only a fake takes it.
    pub is_made_up: bool,
}

/// One request of an example.
#[derive(Clone, PartialEq)]
pub struct ExampleRequest {
    /// Its route.
    pub path: String,
    /// Its `anthropic-version` header.
    pub version: String,
    /// Its `anthropic-beta` header, which may be empty.
    pub betas: String,
    /// Its JSON.
    pub body: String,
}

/// An example as `examples.yaml` has it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    rule: String,
    #[serde(default)]
    made_up: bool,
    #[serde(default)]
    both: Map<String, Value>,
    #[serde(default)]
    refused: Map<String, Value>,
    #[serde(default)]
    accepted: Map<String, Value>,
}

impl RuleExample {
    /// Every example that is cheap to send.
    pub fn all() -> Vec<Self> {
        let written: Vec<Written> = built_in_table("examples.yaml", include_str!("examples.yaml"));
        let written = written.into_iter().map(|example| Self {
            rule: RuleId::named(&example.rule).expect("each example names a rule"),
            refused: ExampleRequest::with([&example.both, &example.refused].into_iter().flatten()),
            accepted: ExampleRequest::with(
                [&example.both, &example.accepted].into_iter().flatten(),
            ),
            is_made_up: example.made_up,
        });
        written.chain(Self::too_long_to_write()).collect()
    }

    /// An example from the keys in which each request differs from a greeting.
    pub fn new(rule: RuleId, refused: &Value, accepted: &Value) -> Self {
        let [refused, accepted] = [refused, accepted]
            .map(|keys| ExampleRequest::with(keys.as_object().into_iter().flatten()));
        Self {
            rule,
            refused,
            accepted,
            is_made_up: false,
        }
    }

    fn too_long_to_write() -> [Self; 5] {
        let strict = |tools: usize, properties: usize, kind: Value, is_required: bool| {
            let names: Vec<String> = (0..properties).map(|index| format!("p{index}")).collect();
            let properties: Map<_, _> = names
                .iter()
                .map(|name| (name.clone(), json!({ "type": kind })))
                .collect();
            let required = if is_required { names } else { Vec::new() };
            let schema = json!({ "type": "object", "additionalProperties": false, "properties": properties, "required": required });
            let tool = |index| json!({ "name": format!("t{index}"), "strict": true, "input_schema": schema });
            json!({ "tools": (0..tools).map(tool).collect::<Value>() })
        };
        let required = |tools| strict(tools, 0, json!("string"), true);
        let optional = |properties| strict(1, properties, json!("string"), false);
        let unions = |tools, properties| strict(tools, properties, json!(["string", "null"]), true);
        let stop_sequence = |length| json!({ "stop_sequences": ["a".repeat(length)] });
        [
            Self::new(RuleId::StrictLimits, &required(21), &required(20)),
            Self::new(RuleId::StrictLimits, &optional(25), &optional(24)),
            Self::new(RuleId::StrictLimits, &unions(17, 1), &unions(16, 1)),
            Self::new(RuleId::StrictLimits, &unions(1, 16), &unions(2, 8)),
            Self::new(
                RuleId::StopSequences,
                &stop_sequence(2501),
                &stop_sequence(2500),
            ),
        ]
    }
}

impl ExampleRequest {
    /// A greeting that asks for one token, with these keys laid over it.
    fn with<'a>(keys: impl Iterator<Item = (&'a String, &'a Value)>) -> Self {
        let mut body = Map::new();
        body.insert("model".into(), "claude-sonnet-5".into());
        body.insert("max_tokens".into(), 1.into());
        body.insert(
            "messages".into(),
            json!([{ "role": "user", "content": "Hello" }]),
        );
        body.extend(
            keys.filter(|(key, _)| !key.starts_with('.'))
                .map(|(key, value)| (key.clone(), value.clone())),
        );
        let mut take = |key, usual: &str| {
            body.shift_remove(key)
                .as_ref()
                .and_then(Value::as_str)
                .unwrap_or(usual)
                .to_owned()
        };
        let mut request = Self {
            path: take("path", "/v1/messages"),
            version: take("version", "2023-06-01"),
            betas: take("betas", ""),
            body: String::new(),
        };
        if request.purpose() == Purpose::TokenCount {
            body.shift_remove("max_tokens");
        }
        request.body = Value::Object(body).to_string();
        request
    }

    /// What it is sent for.
    pub fn purpose(&self) -> Purpose {
        if self.path.ends_with("count_tokens") {
            Purpose::TokenCount
        } else {
            Purpose::Message
        }
    }
}
