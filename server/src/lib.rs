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

mod agents;
mod api;
mod document;
mod engine;
mod fake;
mod http;
mod ids;
mod json;
mod limits;
mod message;
mod models;
mod pace;
mod pages;
mod play;
mod protocol;
mod request;
mod rules;
mod sandbox;
mod script;
mod seal;
mod state;
mod text;
mod wire;

pub use document::LoadError;
pub use http::server::{Builder, Sandbox, Server};
pub use protocol::exchange::{Exchange, Refusal, SentRequest, ServedResponse, Transcript};
pub use sandbox::registry::TooManySandboxes;
pub use script::Script;

/// What the harness and the binary share with this crate. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::document::{Document, read_file, to_yaml};
    pub use crate::fake::Fake;
    pub use crate::message::{OUT_OF_ROOM, STOP_REASONS};
    pub use crate::models::{Model, Models, Pair};
    pub use crate::pages::{page_script, page_style};
    pub use crate::protocol::exchange::{CutAt, Wait};
    pub use crate::request::{ADVISOR_BETA, ADVISOR_TYPE};
    pub use crate::rules::catalog::{Evidence, RULES, Rule};
    pub use crate::rules::{Review, Violation, is_identifier};
    pub use crate::script::{ScriptFile, Turn, When, case, settings, step};
    pub use crate::text::{did_you_mean, excerpt, printable, redact_keys};
}
