//! Judges clients of Anthropic's Messages API against a fake, on written and on generated cases.
//!
//! A [`Case`] is a script for the fake and a [`Task`] for the client. [`cases`] generates them for proptest, and
//! [`Case::judge`] plays one with a client in this process. A correct client gets no [`Finding`] that fails.
//!
//! ```
//! use mockvisor_harness::{Case, TurnReport};
//! use mockvisor_server::{Script, Server};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let case = Case::new("hello", Script::parse("otherwise: [say: Hello.]")?);
//! let server = Server::builder().start().await?;
//! // This client claims an answer without asking for one.
//! let findings = case.judge(&server, &[], async |_task| vec![TurnReport::default()]).await?;
//! assert_eq!(findings[0].check, "request-sent");
//! # Ok(()) }
//! ```
//!
//! For an app, [`Verdict::of`] judges a sandbox's transcript, and [`snapshot()`] writes it as text to keep.
//! `tests/fuzz_your_client.rs` in this package fuzzes a whole client inside `proptest!`.

mod adapter;
mod built_in;
mod case;
mod check;
mod clients;
mod explore;
pub mod feature;
mod files;
mod fuzz;
mod import;
mod in_process;
mod inspection;
mod judge;
mod lock;
mod loopback;
mod program;
mod protocol;
mod proxy;
mod record;
mod reference;
mod report;
mod run;
mod snapshot;
mod suite;
mod traffic;
mod verdict;
mod verify;

pub use case::Case;
pub use fuzz::cases;
pub use judge::Finding;
pub use judge::catalog::Level;
pub use protocol::{Outcome, ReportedError, Task, TaskTool, TaskTurn, TurnReport};
pub use snapshot::render::snapshot;
pub use verdict::{Status, Verdict};

/// What the binary uses of this crate, grouped by purpose. It may change in any release.
#[doc(hidden)]
pub mod internal {
    /// The built-in scripts.
    pub mod built_in {
        pub use crate::built_in::{Fixture, all, find};
    }

    /// Starts a user's program so that it reaches only the fake, and does not outlive this process.
    pub mod child {
        pub use crate::adapter::environment::{
            PRODUCTION_ADDRESSES, REMOVED_PREFIXES, bypass_proxies, client_variables, isolate,
        };
        pub use crate::adapter::lifeline::Lifeline;
    }

    /// Installs real clients, and starts a fake with a client to play against it.
    pub mod clients {
        pub use crate::adapter::Launch;
        pub use crate::clients::{install, names as client_names, write_adapter};
        pub use crate::run::{Runner, Setup, Target};
    }

    /// `mockvisor run`, and the snapshots and known failures that runs are held against.
    pub mod suite {
        pub use crate::snapshot::{Origin, Snapshots};
        pub use crate::suite::{Results, Scope, Suite, SuiteCase};
        pub use crate::verdict::known::KnownFailures;
    }

    /// `mockvisor fuzz`.
    pub mod fuzz {
        pub use crate::fuzz::search::{Fault, Progress, Search, Tally};
    }

    /// `mockvisor explore`, and the fixtures that explore a test.
    pub mod explore {
        pub use crate::explore::{
            Exploration, ExploreError, ExploreOptions, Program, SharedInput, TestExploration,
            Trial, calling, shell_exit_code,
        };
    }

    /// Judges a program under `exec`, a test with a fixture, or a sandbox in the inspector.
    pub mod judging {
        pub use crate::inspection::{findings_to_show, replaying_script};
        pub use crate::judge::catalog::CHECKS;
        pub use crate::program::{ProgramRun, judge_sandbox};
        pub use crate::verdict::{Excuse, Excuses};
    }

    /// `mockvisor record`, `check`, `import` and `verify`.
    pub mod traffic {
        pub use crate::check::{Checked, Checker, Counts};
        pub use crate::import::{Imported, Order, import, import_folder};
        pub use crate::proxy::Upstream;
        pub use crate::record::Recorder;
        pub use crate::traffic::{count_items, holds_traffic};
        pub use crate::verify::{KEY_VARIABLE, RuleProbes, verify};
    }

    /// The verdicts of many runs, and their views.
    pub mod report {
        pub use crate::report::bug_report::BugReport;
        pub use crate::report::diff::Diff;
        pub use crate::report::{ClientInfo, Report, causes, html, junit, markdown, terminal};
    }

    /// Writes the user's files safely.
    pub mod files {
        pub use crate::files::{is_same_file, resolved, write as write_file};
    }
}
