//! The server calls that one request has run, and the counts that its usage shows for them.

use crate::protocol::block::BlockKind;
use crate::protocol::fields::Fields;
use crate::protocol::usage::ServerToolUse;

#[derive(Default)]
pub(super) struct ServerRuns {
    names: Vec<String>,
    counts: Option<ServerToolUse>,
}

impl ServerRuns {
    pub fn total(&self) -> usize {
        self.names.len()
    }

    /// `None` until the response has had to do with a server call.
    pub fn counts(&self) -> Option<ServerToolUse> {
        self.counts
    }

    /// The counts are there as soon as a server call is, even while it is pending.
    pub fn show_counts(&mut self) {
        self.counts.get_or_insert_default();
    }

    /// Returns how often this tool has run before.
    pub fn start(&mut self, name: &str) -> u64 {
        let earlier = self.names.iter().filter(|run| *run == name).count();
        self.names.push(name.into());
        earlier as u64
    }

    /// A call that fails is not billed.
    pub fn bill(&mut self, result: &Fields) {
        let counts = self.counts.get_or_insert_default();
        let count = match result.kind() {
            BlockKind::WebSearchToolResult => &mut counts.web_search_requests,
            BlockKind::WebFetchToolResult => &mut counts.web_fetch_requests,
            _ => return,
        };
        *count += u64::from(result["content"].get("error_code").is_none());
    }
}
