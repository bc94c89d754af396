//! The features of the Claude API that a platform may lack, and how a request for one is refused.
//!
//! Bedrock has been seen to refuse the advisor, web search and URL sources. The other words are inferred.

use mockvisor_script::rule_catalog::RuleId;

use crate::protocol::ADVISOR_TYPE;
use crate::protocol::json::Json;
use crate::rules::Violation;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Feature {
    /// The tools whose type starts so.
    Tool(&'static str),
    /// A key of the body, with the keys that lead to it, as in `container.skills`.
    Field(&'static str),
    /// Images and documents with this type of source, and its name in the error.
    Source(&'static str, &'static str),
    /// Tools that the model's code may call.
    ProgrammaticCalls,
}

pub(super) const ADVISOR: Feature = Feature::Tool(ADVISOR_TYPE);
pub(super) const WEB_SEARCH: Feature = Feature::Tool("web_search_");
pub(super) const WEB_FETCH: Feature = Feature::Tool("web_fetch_");
pub(super) const CODE_EXECUTION: Feature = Feature::Tool("code_execution_");
pub(super) const MCP_TOOLSET: Feature = Feature::Tool("mcp_toolset");
pub(super) const COMPUTER_TOOLSET: Feature = Feature::Tool("computer_toolset_");
pub(super) const BROWSER_TOOLSET: Feature = Feature::Tool("browser_toolset_");
pub(super) const MCP_SERVERS: Feature = Feature::Field("mcp_servers");
pub(super) const SKILLS: Feature = Feature::Field("container.skills");
pub(super) const FALLBACKS: Feature = Feature::Field("fallbacks");
pub(super) const URL_SOURCES: Feature = Feature::Source("url", "URL");
pub(super) const FILE_SOURCES: Feature = Feature::Source("file", "File");

/// The tool types that an error lists. Every platform has these.
const COMMON_TOOLS: &str = "'bash_20250124', 'custom', 'memory_20250818', 'text_editor_20250124', \
                            'text_editor_20250429', 'text_editor_20250728'";

impl Feature {
    /// The refusal of a body that uses this feature on a platform of this name, which lacks it.
    pub fn refusal(self, body: &Json, platform: &str) -> Option<Violation> {
        let mut tools = body.list("tools").iter().enumerate();
        match self {
            Self::Tool(start) => {
                let (index, kind) = tools.find_map(|(index, tool)| {
                    Some((
                        index,
                        tool.text("type").filter(|kind| kind.starts_with(start))?,
                    ))
                })?;
                let message = if self == ADVISOR {
                    format!("tool type '{kind}' is not supported for this model")
                } else {
                    format!(
                        "tools.{index}: Input tag '{kind}' found using 'type' does not match any of the expected tags: {COMMON_TOOLS}"
                    )
                };
                Some(Violation::new(
                    RuleId::PlatformTool,
                    format_args!("tools.{index}"),
                    message,
                ))
            }
            Self::Field(path) => {
                let value = path
                    .split('.')
                    .try_fold(body, |holder, key| holder.get(key))?;
                let is_empty = matches!(value, Json::List(items) if items.is_empty());
                (!is_empty).then(|| extra_input(path))
            }
            Self::Source(kind, name) => {
                let index = body
                    .list("messages")
                    .iter()
                    .position(|message| has_source(message, kind))?;
                let message = format_args!("{name} sources are not supported on {platform}.");
                Some(Violation::new(
                    RuleId::PlatformField,
                    format_args!("messages.{index}"),
                    message,
                ))
            }
            Self::ProgrammaticCalls => {
                let (index, _) = tools.find(|(_, tool)| {
                    tool.list("allowed_callers")
                        .iter()
                        .any(|caller| caller.as_text() != Some("direct"))
                })?;
                let path = format!("tools.{index}.allowed_callers");
                let message = format_args!(
                    "{path}: Programmatic tool calling is not supported on {platform}."
                );
                Some(Violation::new(RuleId::PlatformField, &path, message))
            }
        }
    }
}

/// The refusal of a key that the platform does not know.
pub(super) fn extra_input(path: &str) -> Violation {
    Violation::new(
        RuleId::PlatformField,
        path,
        format_args!("{path}: Extra inputs are not permitted"),
    )
}

/// `holder` is a message or a block.
fn has_source(holder: &Json, kind: &str) -> bool {
    let source = holder.get("source");
    source.is_some_and(|source| source.text("type") == Some(kind))
        || source
            .unwrap_or(holder)
            .list("content")
            .iter()
            .any(|block| has_source(block, kind))
}
