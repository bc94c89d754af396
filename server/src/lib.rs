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

use mockvisor_script::{
    self as script, credentials, document, leniency, models, rule_catalog, text,
};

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

/// What the harness and the binary share with this crate. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::fake::Fake;
    pub use crate::http::control::names_loopback;
    pub use crate::http::fixtures::{Explorer, FixtureSupport, VerdictOptions};
    pub use crate::http::sandbox::transcript::SandboxLog;
    pub use crate::pages::{page_script, page_style};
    pub use crate::platforms::event_stream::{is_bedrock_stream, to_sse as bedrock_stream_as_sse};
    pub use crate::play::shorten_stock_answers;
    pub use crate::protocol::error::error_type;
    pub use crate::protocol::exchange::{CutAt, Provenance, Wait};
    pub use crate::protocol::redaction::{redact_deltas, redact_stream, remove_keys_from};
    pub use crate::protocol::sse::event_data;
    pub use crate::routes::saved::SavedRequest;
    pub use crate::rules::{ExampleRequest, KNOWLEDGE_DATE, RuleExample, every_beta};
    pub use crate::rules::{Purpose, Review, Violation, is_identifier};
    pub use mockvisor_script::api::block::{BlockKind, Family};
    pub use mockvisor_script::api::stop_reason::StopReason;
    pub use mockvisor_script::api::{ADVISOR_BETA, ADVISOR_TYPE};
    pub use mockvisor_script::credentials::{is_credential, public_url};
    pub use mockvisor_script::document::{Document, built_in_table, read_file};
    pub use mockvisor_script::leniency::Leniency;
    pub use mockvisor_script::models::{Model, Models, Pair};
    pub use mockvisor_script::rule_catalog::{Evidence, RULES, Rule, RuleId};
    pub use mockvisor_script::text::{KEY_REMOVED, did_you_mean, excerpt, printable, redact_keys};
    pub use mockvisor_script::unplayed::{PlayedSteps, UnplayedStep};
    pub use mockvisor_script::{ScriptFile, Turn, When, case, settings, step, variation};
    pub use regex;
}
