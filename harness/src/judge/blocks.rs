//! Reads content blocks and histories from plain JSON, as loosely as the API does.

use mockvisor_script::api::block::BlockKind;
pub(crate) use mockvisor_script::api::block::Family as Kind;
use mockvisor_server::Exchange;
use serde_json::Value;

/// A string stands for one text block.
pub(crate) fn type_name(block: &Value) -> &str {
    if block.is_string() {
        "text"
    } else {
        block["type"].as_str().unwrap_or_default()
    }
}

pub(crate) fn block_kind(block: &Value) -> BlockKind {
    BlockKind::of(type_name(block))
}

pub(crate) fn kind(block: &Value) -> Kind {
    block_kind(block).family()
}

pub(crate) fn text(block: &Value) -> Option<&str> {
    block
        .as_str()
        .or_else(|| block["text"].as_str().filter(|_| block["type"] == "text"))
}

pub(crate) fn is_blank(block: &Value) -> bool {
    text(block).is_some_and(|text| text.trim().is_empty())
}

/// The id of a call or of the call that a result answers, or the seal of a thinking block.
pub(crate) fn id(block: &Value) -> &str {
    ["tool_use_id", "id", "signature", "data"]
        .iter()
        .find_map(|key| block[key].as_str())
        .unwrap_or_default()
}

/// What tells a block from the others of a conversation.
pub(crate) fn identity(block: &Value) -> (Kind, &str) {
    (kind(block), text(block).unwrap_or(id(block)))
}

pub(crate) fn is_compaction(block: &Value) -> bool {
    block_kind(block) == BlockKind::Compaction
}

pub(crate) fn is_advice(block: &Value) -> bool {
    block_kind(block) == BlockKind::AdvisorToolResult
}

/// Whether it is a call of the advisor, or its result.
pub(crate) fn is_advisors(block: &Value) -> bool {
    is_advice(block) || kind(block) == Kind::ServerCall && block["name"] == "advisor"
}

/// The sealed text of redacted advice.
pub(crate) fn blob(block: &Value) -> Option<&str> {
    block["content"]["encrypted_content"]
        .as_str()
        .filter(|_| is_advisors(block))
}

/// The items of a list, or a lone string.
pub(crate) fn list(content: &Value) -> &[Value] {
    match content {
        Value::Array(items) => items,
        Value::String(_) => std::slice::from_ref(content),
        _ => &[],
    }
}

pub(crate) fn joined_text(content: &Value) -> String {
    list(content).iter().filter_map(text).collect()
}

/// Whether this block is a server call whose result is not among the blocks of its response.
pub(crate) fn is_pending(block: &Value, response: &[Value]) -> bool {
    let result = (Kind::ServerResult, id(block));
    kind(block) == Kind::ServerCall && response.iter().all(|other| identity(other) != result)
}

pub(crate) fn has_pending_call(response: &[Value]) -> bool {
    response.iter().any(|block| is_pending(block, response))
}

/// Whether a client should drop this block of a response, because the model that wrote it handed over to a fallback.
/// Text stays, and so do server calls that have their results.
pub(crate) fn is_abandoned(block: &Value, response: &[Value]) -> bool {
    let Some(handover) = response
        .iter()
        .rposition(|block| block_kind(block) == BlockKind::Fallback)
    else {
        return false;
    };
    response[..handover].contains(block)
        && match kind(block) {
            Kind::Thinking | Kind::ClientCall => true,
            Kind::ServerCall => is_pending(block, response),
            _ => type_name(block) == "connector_text",
        }
}

/// One block of a request's history.
#[derive(Clone, Copy)]
pub(crate) struct Sent<'a> {
    pub block: &'a Value,
    pub from_user: bool,
    pub message: usize,
    position: usize,
}

impl Sent<'_> {
    pub fn path(&self) -> String {
        match self.block {
            Value::String(_) => format!("messages.{}.content", self.message),
            _ => format!("messages.{}.content.{}", self.message, self.position),
        }
    }

    pub fn user_text(&self) -> Option<&str> {
        text(self.block).filter(|_| self.from_user)
    }
}

/// Whether the history has a block with this [`identity`].
pub(crate) fn holds(history: &[Sent], wanted: (Kind, &str)) -> bool {
    history.iter().any(|sent| identity(sent.block) == wanted)
}

/// Every block but blank text, whose loss is harmless. A thread's earlier part is filled in.
pub(crate) fn history(exchange: &Exchange) -> Vec<Sent<'_>> {
    let mut blocks = Vec::new();
    for (message, sent) in list(&exchange.request.full_body()["messages"])
        .iter()
        .enumerate()
    {
        let from_user = sent["role"] != "assistant";
        let content = list(&sent["content"])
            .iter()
            .enumerate()
            .filter(|(_, block)| !is_blank(block));
        blocks.extend(content.map(|(position, block)| Sent {
            block,
            from_user,
            message,
            position,
        }));
    }
    blocks
}
