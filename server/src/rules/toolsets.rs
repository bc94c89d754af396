//! The computer and browser toolsets: their entries in `tools`, and the state of a browser in a result.

use std::collections::HashSet;

use mockvisor_script::rule_catalog::RuleId;

use super::headers::STREAMING_BETA;
use super::{Review, shape};
use crate::protocol::json::Json;
use crate::request::{Choice, Request};

struct Toolset {
    name: &'static str,
    kind: &'static str,
    /// The type in the table of shapes whose keys are its members.
    configs: &'static str,
}

const TOOLSETS: [Toolset; 2] = [
    Toolset {
        name: "browser",
        kind: "browser_toolset_20260801",
        configs: "BrowserToolsetConfigs",
    },
    Toolset {
        name: "computer",
        kind: "computer_toolset_20260801",
        configs: "ComputerToolsetConfigs",
    },
];
const OFF_BY_DEFAULT: [&str; 4] = [
    "file_upload",
    "javascript_exec",
    "read_console",
    "read_network",
];
/// The API writes the result of these members from the browser's state.
const TAB_MEMBERS: [&str; 4] = ["close_tab", "list_tabs", "new_tab", "switch_tab"];

/// The tool type of the toolset with this name.
pub(super) fn kind_of(name: &str) -> Option<&'static str> {
    TOOLSETS
        .iter()
        .find(|toolset| toolset.name == name)
        .map(|toolset| toolset.kind)
}

pub(super) fn entries(request: &Request, review: &mut Review) {
    for toolset in &TOOLSETS {
        if let Some(index) = request
            .tools
            .iter()
            .position(|tool| tool.kind == toolset.kind)
            && let Some(problem) = toolset.fault(request.tools[index].json, request)
        {
            let message = format_args!("tools.{index}.{}: {problem}", toolset.kind);
            review.refuse(RuleId::ToolsetEntry, format_args!("tools.{index}"), message);
        }
    }
}

impl Toolset {
    fn fault(&self, entry: &Json, request: &Request) -> Option<String> {
        let name = self.name;
        let setting = |member: &str, key: &str| entry.get("configs")?.get(member)?.get(key);
        let members = shape::keys_of(self.configs);
        let enabled = members
            .clone()
            .filter(|member| match setting(member, "enabled") {
                Some(enabled) => matches!(enabled, Json::Bool(true)),
                None => !OFF_BY_DEFAULT.contains(member),
            });
        let deferred: Vec<bool> = enabled
            .map(|member| matches!(setting(member, "defer_loading"), Some(Json::Bool(true))))
            .collect();
        let declared = &request.tools[..request.body.list("tools").len()];
        let namesakes = declared
            .iter()
            .filter(|tool| tool.kind == self.kind || tool.name == name);
        // A tool of the client's own may share a member's name, and may be forced.
        let is_forced = matches!(request.tool_choice(), Choice::Tool(forced)
            if (forced == name || members.clone().any(|member| member == forced))
                && request.tools.iter().all(|tool| tool.name != forced));
        Some(if deferred.is_empty() {
            "`configs` disables every member. Omit the entry instead.".into()
        } else if deferred.contains(&true) && deferred.contains(&false) {
            "`defer_loading` must resolve to the same value on every enabled member of the toolset."
                .into()
        } else if namesakes.count() > 1 {
            format!("the toolset cannot be declared twice, or beside another tool named '{name}'.")
        } else if request.has_beta(STREAMING_BETA) {
            format!("a toolset cannot be used with the `{STREAMING_BETA}` beta.")
        } else if is_forced {
            "`tool_choice` cannot name a toolset or one of its members. Use `auto`, `any` or `none`.".into()
        } else {
            return None;
        })
    }
}

/// What is wrong with the `browser_state` blocks of a result, or with their absence. `member` is the browser's
/// member that the result answers, if it answers one.
pub(super) fn browser_state_fault(result: &Json, member: Option<&str>) -> Option<&'static str> {
    let parts = result.get("content").map_or(&[][..], Json::blocks);
    let states: Vec<&Json> = parts
        .iter()
        .filter(|part| part.text("type") == Some("browser_state"))
        .collect();
    let is_error = result.is_true("is_error") || result.text("status") == Some("failed");
    let needs_state = !is_error && member.is_some_and(|member| TAB_MEMBERS.contains(&member));
    match states[..] {
        [_, ..] if member.is_none() => Some(
            "a browser_state block is only accepted on a tool_result answering a browser toolset member tool_use",
        ),
        [_, ..] if is_error => Some("a browser_state block is not accepted if `is_error` is true"),
        [_, _, ..] => Some("a tool_result may hold at most one browser_state block"),
        _ if needs_state && (states.is_empty() || parts.len() > 1) => {
            Some("the result of a tab management member must be exactly one browser_state block")
        }
        [state] => state_fault(state, member == Some("new_tab")),
        [] => None,
    }
}

fn state_fault(state: &Json, opens_tab: bool) -> Option<&'static str> {
    fn ids<'a>(items: &'a [Json], key: &str) -> Vec<&'a str> {
        items.iter().filter_map(|item| item.text(key)).collect()
    }
    let is_repeated = |ids: &[&str]| ids.iter().collect::<HashSet<_>>().len() < ids.len();
    let (tabs, changes) = (state.list("tabs"), state.list("state_changes"));
    let active = tabs.iter().filter(|tab| tab.is_true("active"));
    let active: Vec<&str> = active.filter_map(|tab| tab.text("tab_id")).collect();
    let (open, opened) = (ids(tabs, "tab_id"), ids(changes, "tab_id"));
    let known: HashSet<&&str> = open.iter().collect();
    if !tabs.is_empty() && active.len() != 1 {
        Some("exactly one entry of a browser_state block's `tabs` must be active")
    } else if known.len() < open.len() {
        Some("each `tab_id` in a browser_state block must be unique")
    } else if !opened.iter().all(|id| known.contains(id)) {
        Some("the `tab_id` of a tab_opened state change must be in `tabs`")
    } else if is_repeated(&ids(changes, "download_id")) {
        Some("a browser_state block may hold at most one state change per `download_id`")
    } else if opens_tab && (opened.is_empty() || opened != active) {
        Some("a new_tab result must carry exactly one tab_opened state change, for the active tab")
    } else {
        None
    }
}
