//! A deterministic fake of Anthropic's Messages API and its advisor tool, to run inside a test.
//!
//! A [`Script`] says what the models do, and the [`Server`] works out the protocol: ids, stop
//! reasons, redaction, usage, streams, and the errors that the real API would give.
//!
//! ```
//! use mockvisor_server::{Script, Server};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let script = Script::parse("otherwise: [advisor: {advice: Keep it simple.}, say: Done.]")?;
//! let server = Server::start(script).await?;
//! let base_url = server.base_url(); // Give this to the client under test, with any key.
//! assert!(server.transcript().exchanges.is_empty());
//! # Ok(()) }
//! ```

// Each module uses only those above it. A test holds that there is no cycle.
mod limits;

mod protocol;

mod schema;
mod seal;

mod fake;
mod request;
mod state;

mod given;
mod prompt;

mod rules;

mod framing;
mod play;

mod pages;
mod routes;

mod platforms;

mod http;

pub use http::sandbox::registry::TooManySandboxes;
pub use http::server::{Builder, Sandbox, Server};
pub use mockvisor_script::Script;
pub use mockvisor_script::document::LoadError;
pub use protocol::exchange::{
    Exchange, PlatformCall, Refusal, SentRequest, ServedResponse, Transcript,
};

/// What the harness and the binary use of this crate, grouped by purpose. It may change in any release.
#[doc(hidden)]
pub mod internal {
    /// Applies the rules to a request with no socket.
    pub mod review {
        pub use crate::fake::Fake;
        pub use crate::routes::saved::SavedRequest;
        pub use crate::rules::{ExampleRequest, KNOWLEDGE_DATE, RuleExample, every_beta};
        pub use crate::rules::{Purpose, Review, Violation, is_identifier};
    }

    /// Reads exchanges and streams, and takes credentials out of them.
    pub mod traffic {
        pub use crate::http::sandbox::transcript::SandboxLog;
        pub use crate::platforms::event_stream::{
            is_bedrock_stream, to_sse as bedrock_stream_as_sse,
        };
        pub use crate::play::shorten_stock_answers;
        pub use crate::protocol::error::error_type;
        pub use crate::protocol::exchange::{CutAt, Provenance, Wait};
        pub use crate::protocol::redaction::{redact_deltas, redact_stream, remove_keys_from};
        pub use crate::protocol::sse::event_data;
    }

    /// Adds the harness's functions to a server's control routes, and shares its pages' parts.
    pub mod hosting {
        pub use crate::http::control::names_loopback;
        pub use crate::http::fixtures::{Explorer, FixtureSupport, VerdictOptions};
        pub use crate::pages::{page_script, page_style};
    }
}
