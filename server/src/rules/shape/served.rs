//! Blocks whose shape a script chose. The API takes back whatever it serves, and so does the fake.

use std::collections::HashSet;

use mockvisor_script::Script;
use mockvisor_script::program::{CallResult, Op};
use serde_json::{Value, json};

use crate::protocol::block::{BlockKind, Family, result_type};
use crate::protocol::ids::Digest;
use crate::protocol::json::{self, Json};
use crate::request::digest::{means_nothing, with_json};

const ANY_ID: &str = "srvtoolu_1";

pub(super) struct Served(HashSet<Digest>);

impl Served {
    pub fn by(script: &Script) -> Self {
        let mut blocks: Vec<Value> = Vec::new();
        for op in script.0.programs.iter().flat_map(|program| &program.ops) {
            match op {
                Op::Raw(block) => blocks.push(block.clone()),
                Op::Server(call) => {
                    let kind = result_type(&call.name);
                    blocks.push(json!({ "type": "server_tool_use", "id": ANY_ID, "name": call.name, "input": {} }));
                    let content = match &call.outcome {
                        CallResult::Content(content) => json!(content),
                        CallResult::Error(code) => {
                            json!({ "type": format!("{kind}_error"), "error_code": code })
                        }
                        _ => continue,
                    };
                    blocks.push(json!({ "type": kind, "tool_use_id": ANY_ID, "content": content }));
                }
                _ => {}
            }
        }
        let bytes = json::to_vec(&blocks);
        let blocks = Json::parse(&bytes).unwrap_or(Json::Null);
        Self(blocks.items().iter().map(identity).collect())
    }

    pub fn includes(&self, block: &Json) -> bool {
        self.0.contains(&identity(block))
    }
}

/// Leaves out the values that the fake fills in itself, and the differences that clients add without harm.
fn identity(block: &Json) -> Digest {
    let family = BlockKind::of(block.text("type").unwrap_or_default()).family();
    let entries = block.entries().iter().filter_map(|(key, value)| {
        let digest = Digest::default().with(key.as_bytes());
        if could_be_filled_in(family, key, value) {
            Some(digest)
        } else {
            (!means_nothing(key, value)).then(|| with_json(digest, value))
        }
    });
    Digest::default().with_set(entries)
}

fn could_be_filled_in(family: Family, key: &str, value: &Json) -> bool {
    match (family, key) {
        (Family::ServerCall, "input") => matches!(value, Json::Object(_)),
        (Family::ServerCall, "id") | (Family::ServerResult, "tool_use_id") => value
            .as_text()
            .and_then(|id| id.strip_prefix("srvtoolu_"))
            .is_some_and(|rest| {
                !rest.is_empty() && rest.bytes().all(|byte| byte.is_ascii_alphanumeric())
            }),
        _ => false,
    }
}
