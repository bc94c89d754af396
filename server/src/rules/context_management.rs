//! The list of context edits, and the compaction blocks that need one of them.

use mockvisor_script::rule_catalog::RuleId;

use super::Review;
use crate::protocol::block::BlockKind;
use crate::protocol::json::Json;
use crate::request::Request;

const CLEAR_THINKING: &str = "clear_thinking_20251015";
const CLEAR_TOOL_USES: &str = "clear_tool_uses_20250919";
const COMPACT: &str = "compact_20260112";
const MIN_COMPACTION_TRIGGER: u64 = 50_000;

pub(super) fn check(request: &Request, review: &mut Review) {
    let edits = request
        .body
        .get("context_management")
        .map_or(&[][..], |setting| setting.list("edits"));
    for (index, edit) in edits.iter().enumerate() {
        if let Some(message) = fault(request, index, edit) {
            review.refuse(
                RuleId::ContextEdit,
                format_args!("context_management.edits.{index}"),
                message,
            );
        }
        if edit.text("type") == Some(CLEAR_TOOL_USES) && involves_advisor(request) {
            review.note(
                "`clear_tool_uses` is not fully compatible with advisor blocks, says the vendor."
                    .into(),
            );
        }
    }

    // A signed block comes from compaction on demand, which has no edit.
    let mut blocks = request.history.blocks.iter();
    let unsigned = blocks
        .find(|block| block.kind == BlockKind::Compaction && block.json.get("signature").is_none());
    if let Some(block) = unsigned.filter(|_| request.context_edit("compact").is_none()) {
        let problem = format_args!(
            "`compaction` blocks require a `{COMPACT}` strategy in `context_management.edits`."
        );
        review.refuse_at(RuleId::CompactionWithoutEdit, block.path(), problem);
    }
}

fn fault(request: &Request, index: usize, edit: &Json) -> Option<String> {
    let trigger = edit
        .get("trigger")
        .and_then(|trigger| trigger.count("value"));
    let has_no_thinking = !request.thinks() && request.thinking_type() != Some("between_tools");
    match edit.text("type")? {
        CLEAR_THINKING if index > 0 => Some(format!(
            "`{CLEAR_THINKING}` must be the first strategy in `context_management.edits` when provided"
        )),
        CLEAR_THINKING if has_no_thinking => Some(format!(
            "`{CLEAR_THINKING}` strategy requires `thinking` to be enabled or adaptive"
        )),
        COMPACT if trigger.is_some_and(|value| value < MIN_COMPACTION_TRIGGER) => Some(format!(
            "context_management.edits.{index}.{COMPACT}: trigger.value must be at least {MIN_COMPACTION_TRIGGER}"
        )),
        COMPACT => {
            let model = request.model.filter(|model| !model.compaction)?;
            Some(format!(
                "'{}' does not support the '{COMPACT}' context management strategy.",
                model.id
            ))
        }
        _ => None,
    }
}

fn involves_advisor(request: &Request) -> bool {
    request.advisor().is_some()
        || request
            .history
            .blocks
            .iter()
            .any(|block| block.kind == BlockKind::AdvisorToolResult)
}
