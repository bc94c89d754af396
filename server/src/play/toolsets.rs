//! The vendor's toolsets, each of which is one entry in `tools` and many tools to the model.

use crate::request::Request;

/// The browser's toolset shares some of these, and a request may have both.
const COMPUTER_MEMBERS: [&str; 17] = [
    "cursor_position",
    "double_click",
    "hold_key",
    "key",
    "left_click",
    "left_click_drag",
    "left_mouse_down",
    "left_mouse_up",
    "middle_click",
    "mouse_move",
    "right_click",
    "screenshot",
    "scroll",
    "triple_click",
    "type",
    "wait",
    "zoom",
];

/// The `toolset_name` of a client call of this name, or `None` if it calls an ordinary tool.
pub(super) fn holding<'a>(request: &Request<'a>, name: &str) -> Option<&'a str> {
    if request.tools.iter().any(|tool| tool.name == name) {
        return None;
    }
    let toolsets = request
        .tools
        .iter()
        .filter_map(|tool| Some(tool.kind.split_once("_toolset_")?.0));
    let is_computers = COMPUTER_MEMBERS.contains(&name);
    toolsets.max_by_key(|toolset| (*toolset == "computer") == is_computers)
}
