//! What a client cannot say about server tools, so that it is never asked to.

use serde::Deserialize;
use serde_json::Value;

use crate::protocol::Task;

/// The part of a greeting that says so.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct ToolLimits {
    /// Keys of a server tool's definition, such as `max_uses`, for which the client has no option.
    lacks_options: Vec<String>,
    /// The client cannot add, change or remove the advisor once a conversation has begun.
    fixed_advisor: bool,
}

impl ToolLimits {
    /// The fake follows the request and the judge the task, so the rest of the case still plays.
    pub fn fit(&self, task: &mut Task) {
        if self.fixed_advisor {
            let first = task.turns.iter().find_map(|turn| turn.advisor.clone());
            for turn in &mut task.turns {
                turn.advisor = first.clone();
            }
        }
        let advisors = task.turns.iter_mut().flat_map(|turn| &mut turn.advisor);
        for tool in advisors.chain(&mut task.server_tools) {
            if let Value::Object(options) = tool {
                options.retain(|key, _| !self.lacks_options.contains(key));
            }
        }
    }
}
