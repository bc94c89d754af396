//! The request's shape: its keys, types, enums and ranges, and which beta admits what.
//!
//! The facts are in `table.json`, which `tools/refresh_shapes.py` makes from the vendor's OpenAPI file, and
//! in `overlay.yaml`, which corrects it. [`table`] joins the two into [`node`]s, and [`validator`] walks a
//! request against them. What the fake itself [`served`] is taken back whatever its shape.

mod node;
mod path;
mod served;
pub(super) mod table;
mod validator;

use mockvisor_script::Script;
use mockvisor_script::rule_catalog::RuleId;

use self::path::Path;
use self::table::TABLE;
use self::validator::Validator;
use super::headers::Declared;
use super::{Context, Purpose, Review};
use crate::protocol::json::Json;

/// What an agent's custom tool has in common with one of the Messages API.
pub(super) fn custom_tool(tool: &Json, index: usize, review: &mut Review) {
    let declared = Declared::default();
    let script = Script::default();
    let mut validator = Validator::new(&declared, &script, review);
    let tools = Path::Key(&Path::Root, "tools");
    let path = Path::Index(&tools, index);
    let path = Path::Tag(&path, "custom");
    for key in ["name", "description", "input_schema"] {
        validator.key(TABLE.get("Tool"), tool, key, &path);
    }
}

/// The keys of one of the table's types.
pub(super) fn keys_of(name: &str) -> impl Iterator<Item = &'static str> + Clone {
    TABLE.get(name).keys.0.iter().map(|(key, _)| key.as_str())
}

/// The types of the vendor's own tools that the request's betas admit.
pub(super) fn vendor_tools<'d>(declared: &'d Declared) -> impl Iterator<Item = &'static str> + 'd {
    let variants = TABLE.get("ToolUnion").variants.0.iter();
    variants
        .filter(|(kind, tool)| {
            kind != "custom" && (tool.betas.is_empty() || declared.has_any(&tool.betas))
        })
        .map(|(kind, _)| kind.as_str())
}

pub(super) fn check(body: &Json, declared: &Declared, context: Context, review: &mut Review) {
    if !matches!(body, Json::Object(_)) {
        return review.refuse(
            RuleId::FieldInvalid,
            "",
            "The request body must be a JSON object.",
        );
    }
    let root = match context.purpose {
        Purpose::TokenCount => TABLE.count_tokens(),
        Purpose::Message | Purpose::BatchItem => TABLE.create_message(),
    };
    Validator::new(declared, context.script, review).request(root, body);
}
