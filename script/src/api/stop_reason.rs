//! Why a response ended.

use std::fmt;

use serde::{Serialize, Serializer};

macro_rules! stop_reasons {
    ($($variant:ident $name:literal,)*) => {
        /// A message's `stop_reason`.
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub enum StopReason {
            $(#[doc = concat!("`", $name, "`")] $variant,)*
            /// One that is newer than the fake, as it was written.
            Other(String),
        }

        impl StopReason {
            /// The names of the known ones.
            pub const NAMES: &[&str] = &[$($name),*];

            /// The reason of this name.
            pub fn of(name: &str) -> Self {
                match name {
                    $($name => Self::$variant,)*
                    other => Self::Other(other.into()),
                }
            }

            /// Its name in the API.
            pub fn as_str(&self) -> &str {
                match self {
                    $(Self::$variant => $name,)*
                    Self::Other(name) => name,
                }
            }
        }
    };
}

stop_reasons! {
    EndTurn "end_turn",
    MaxTokens "max_tokens",
    PauseTurn "pause_turn",
    StopSequence "stop_sequence",
    ToolUse "tool_use",
    Refusal "refusal",
    ContextWindowExceeded "model_context_window_exceeded",
    SchemaEnforcementFailed "schema_enforcement_failed",
    Compaction "compaction",
    ServerTimeout "server_timeout",
}

impl StopReason {
    /// Whether it can fall in the middle of a block. For the context window, that is inferred.
    pub fn is_out_of_room(&self) -> bool {
        matches!(self, Self::MaxTokens | Self::ContextWindowExceeded)
    }
}

impl fmt::Display for StopReason {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.as_str())
    }
}

impl Serialize for StopReason {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}
