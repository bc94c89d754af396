//! How and where a response breaks off.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How a response breaks off.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Break {
    /// The stream ends cleanly, too early.
    Close,
    /// The connection is reset.
    Reset,
    /// An `error` event, or an HTTP error when unstreamed.
    Error,
    /// Nothing more comes, and the connection stays open.
    Hang,
}

/// A place in a stream.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Spot {
    /// Before the response's headers. Only a `hang` can come here.
    Headers,
    /// Before `message_start`.
    FirstEvent,
    /// After the block's `content_block_start`.
    Start,
    /// After half of the block's deltas.
    Middle,
    /// Inside the `data:` line of an event of the block.
    MidEvent,
    /// Where the block's deltas change type: before a signature, or after citations.
    DeltaChange,
    /// Before the block's `content_block_stop`.
    BeforeStop,
    /// Between a server call and its result.
    Wait,
    /// After the step's last event.
    #[default]
    End,
    /// Between `message_delta` and `message_stop`.
    AfterDelta,
    /// Nowhere: `ping: never` leaves a stream without its first ping.
    Never,
}
