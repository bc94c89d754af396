//! The further request parameters of a case: which feature each needs, and what must go with it.

use serde_json::{Value, json};

use super::Case;
use crate::feature::{
    EFFORT, MCP_SERVERS, OUTPUT_FORMAT, PARAMETERS, SERIAL_CALLS, STOP_SEQUENCES,
};
use crate::protocol::Features;

/// The parameters that have a feature of their own, for clients that cannot pass on just any. Each row has the
/// parameter, a JSON pointer into it, and the feature.
const NAMED: [(&str, &str, &str); 5] = [
    ("stop_sequences", "", STOP_SEQUENCES),
    ("output_config", "/effort", EFFORT),
    ("output_config", "/format", OUTPUT_FORMAT),
    ("tool_choice", "/disable_parallel_tool_use", SERIAL_CALLS),
    ("mcp_servers", "", MCP_SERVERS),
];

impl Case {
    /// The first feature that the parameters need and the client lacks.
    pub(super) fn lacked_for_parameters(&self, features: &Features) -> Option<&'static str> {
        if features.has(PARAMETERS) {
            return None;
        }
        self.client().parameters.iter().find_map(|(key, value)| {
            let rows = NAMED
                .iter()
                .filter(|(name, pointer, _)| name == key && value.pointer(pointer).is_some());
            let needed: Vec<&str> = rows.map(|(.., feature)| *feature).collect();
            if needed.is_empty() {
                return Some(PARAMETERS);
            }
            needed.into_iter().find(|feature| !features.has(feature))
        })
    }

    /// The API wants one toolset for each MCP server.
    pub(super) fn mcp_toolsets(&self) -> Vec<Value> {
        let servers = self
            .client()
            .parameters
            .get("mcp_servers")
            .and_then(Value::as_array);
        let toolset =
            |server: &Value| json!({ "type": "mcp_toolset", "mcp_server_name": server["name"] });
        servers.into_iter().flatten().map(toolset).collect()
    }
}
