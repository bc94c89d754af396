//! Blocks whose shape a script chose. The API takes back whatever it serves, and so does the fake.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::protocol::block::{BlockKind, Family, result_type};
use crate::protocol::ids::Digest;
use crate::protocol::json::{self, Json};
use crate::request::digest::{means_nothing, with_json};
use crate::script::Script;
use crate::script::program::{Op, Outcome};

pub(super) struct Served(HashSet<Digest>);

impl Served {
    pub fn by(script: &Script) -> Self {
        let mut blocks: Vec<Value> = Vec::new();
        for op in script.0.programs.iter().flat_map(|program| &program.ops) {
            match op {
                Op::Raw(block) => blocks.push(block.clone()),
                Op::Server(call) => {
                    let kind = result_type(&call.name);
                    blocks.push(json!({ "type": "server_tool_use", "name": call.name }));
                    match &call.outcome {
                        Outcome::Content(content) => {
                            blocks.push(json!({ "type": kind, "content": content }))
                        }
                        Outcome::Error(code) => {
                            let content =
                                json!({ "type": format!("{kind}_error"), "error_code": code });
                            blocks.push(json!({ "type": kind, "content": content }));
                        }
                        _ => {}
                    }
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

/// Leaves out what the fake fills in itself, and the differences that clients add without harm.
fn identity(block: &Json) -> Digest {
    let kind = BlockKind::of(block.text("type").unwrap_or_default());
    let filled_in: &[&str] = match kind.family() {
        Family::ServerCall => &["id", "input"],
        Family::ServerResult => &["tool_use_id"],
        _ => &[],
    };
    let chosen = block
        .entries()
        .iter()
        .filter(|(key, value)| !filled_in.contains(&key.as_ref()) && !means_nothing(key, value));
    Digest::default().with_set(
        chosen.map(|(key, value)| with_json(Digest::default().with(key.as_bytes()), value)),
    )
}
