//! The refusals of a body that cannot be read at all.

use mockvisor_script::rule_catalog::RuleId;

use crate::limits::MB;
use crate::rules::Violation;

pub(crate) fn too_large(limit: usize) -> Violation {
    let message = format_args!(
        "Request exceeds the maximum allowed size of {} MB",
        limit / MB
    );
    Violation::new(RuleId::BodySize, "", message)
}

pub(crate) fn not_json(error: serde_json::Error) -> Violation {
    Violation::new(
        RuleId::JsonSyntax,
        "",
        format_args!("The request body is not valid JSON: {error}"),
    )
}
