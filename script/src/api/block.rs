//! The kinds of content block.

macro_rules! block_kinds {
    ($($variant:ident $name:literal $family:ident,)*) => {
        /// A block's `type`. The block itself keeps the name, so an unknown kind still travels whole.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum BlockKind {
            $(#[doc = concat!("`", $name, "`")] $variant,)*
            /// The result of a server tool that has no variant of its own.
            OtherServerResult,
            /// Any other type.
            Unknown,
        }

        impl BlockKind {
            /// The kind that a `type` names.
            #[inline]
            pub fn of(type_name: &str) -> Self {
                match type_name {
                    $($name => Self::$variant,)*
                    other if other.ends_with("_tool_result") => Self::OtherServerResult,
                    _ => Self::Unknown,
                }
            }

            /// The part that it plays in a conversation.
            #[inline]
            pub fn family(self) -> Family {
                match self {
                    $(Self::$variant => Family::$family,)*
                    Self::OtherServerResult => Family::ServerResult,
                    Self::Unknown => Family::Other,
                }
            }
        }
    };
}

block_kinds! {
    Text "text" Text,
    Thinking "thinking" Thinking,
    RedactedThinking "redacted_thinking" Thinking,
    ToolUse "tool_use" ClientCall,
    ToolResult "tool_result" ClientResult,
    ServerToolUse "server_tool_use" ServerCall,
    McpToolUse "mcp_tool_use" ServerCall,
    AdvisorToolResult "advisor_tool_result" ServerResult,
    McpToolResult "mcp_tool_result" ServerResult,
    WebSearchToolResult "web_search_tool_result" ServerResult,
    WebFetchToolResult "web_fetch_tool_result" ServerResult,
    Image "image" Other,
    Document "document" Other,
    SearchResult "search_result" Other,
    ContainerUpload "container_upload" Other,
    Compaction "compaction" Other,
    Fallback "fallback" Other,
    ToolReference "tool_reference" Other,
    ToolAddition "tool_addition" Other,
    ToolRemoval "tool_removal" Other,
    McpToolListing "mcp_tool_listing" Other,
}

/// Kinds of block that are treated alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Family {
    /// Text.
    Text,
    /// Thinking, readable or redacted.
    Thinking,
    /// A call that the client runs.
    ClientCall,
    /// The client's answer to a call.
    ClientResult,
    /// A call that the server runs.
    ServerCall,
    /// The server's answer to a call.
    ServerResult,
    /// Anything else.
    Other,
}

impl Family {
    /// Whether it is a call, whoever runs it.
    pub fn is_call(self) -> bool {
        matches!(self, Self::ClientCall | Self::ServerCall)
    }
}

/// The kind of a block that is held as a JSON value.
pub fn kind_of(block: &serde_json::Value) -> BlockKind {
    BlockKind::of(block["type"].as_str().unwrap_or_default())
}

/// The type of the block that answers a server call of this name.
pub fn result_type(call_name: &str) -> String {
    let family = if call_name.starts_with("tool_search_tool") {
        "tool_search"
    } else {
        call_name
    };
    [family, "_tool_result"].concat()
}
