//! The container that a response's code ran in.

use serde_json::{Value, json};

use super::context::Context;
use super::player::Player;
use crate::protocol::block::Family;
use crate::protocol::container;
use crate::protocol::json::Json;
use crate::protocol::message::Block;
use crate::protocol::time::timestamp;

/// How far ahead `expires_at` lies in recorded responses.
const IDLE_LIFETIME_MS: u64 = 60 * 60_000;

impl Player<'_> {
    /// Null if no code ran. The request's own container is used again.
    pub(super) fn container(&self) -> Value {
        let Context {
            request,
            state,
            conversation,
            ..
        } = self.context;
        if !self.output.blocks().iter().any(shows_running_code) {
            return Value::Null;
        }
        let id = request
            .container_id()
            .map_or_else(|| container::id(state.now_ms, conversation), str::to_owned);
        let expires_at = timestamp(state.now_ms + self.output.elapsed_ms() + IDLE_LIFETIME_MS);
        let mut container = json!({ "id": id, "expires_at": format!("{expires_at:.6}") });
        let skills = request
            .body
            .get("container")
            .map_or(&[][..], |setting| setting.list("skills"));
        if !skills.is_empty() {
            let loaded = |skill: &Json| {
                let version = skill.text("version").unwrap_or("latest");
                json!({ "type": skill.text("type"), "skill_id": skill.text("skill_id"), "version": version })
            };
            container["skills"] = skills.iter().map(loaded).collect();
        }
        container
    }
}

fn shows_running_code(block: &Block) -> bool {
    let content = &block.content;
    let name = match content.kind().family() {
        Family::ServerCall => content.field("name"),
        Family::ServerResult => content.field("type"),
        Family::ClientCall => &content.field("caller")["type"],
        _ => return false,
    };
    name.as_str()
        .is_some_and(|name| name.contains("code_execution"))
}
