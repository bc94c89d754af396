//! What the fake and the harness have in common: scripts, and the models, rules and API terms that scripts name.
//!
//! Nothing here knows of requests in flight. Depend on `mockvisor-server` for [`Script`], since all else in this
//! crate may change in any release.

// Each module uses only those above it. A test holds that there is no cycle.
pub mod credentials;
pub mod limits;
pub mod text;

pub mod api;
mod digest;
pub mod document;
pub mod rule_catalog;

pub mod leniency;
pub mod models;

mod script;

pub use digest::Digest;
pub use script::{Decision, Script, ScriptFile, Turn, When};
pub use script::{
    answers, branch, case, pattern, program, settings, step, template, unplayed, variation,
};
