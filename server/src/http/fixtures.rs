//! What a test fixture or the inspector asks of the server and only the harness knows. The command that starts
//! the server hands it these functions, so a fixture in any language is a few HTTP calls.

use std::sync::Arc;
use std::time::Duration;

use mockvisor_script::Script;
use mockvisor_script::models::Models;
use serde_json::Value;

use crate::protocol::exchange::{Exchange, Transcript};

/// The functions behind a sandbox's `environment`, its `verdict` and `script` routes, and the inspector's findings.
#[derive(Clone, Copy)]
pub struct FixtureSupport {
    /// Given a base URL and a key, the changes to a client's environment that lead it there.
    pub environment: fn(&str, &str) -> Value,
    /// The verdict on one sandbox, or why the options are wrong.
    pub verdict: fn(&Script, &Transcript, &Models, &VerdictOptions) -> Result<Value, String>,
    /// The findings to show at a transcript's requests, given whether a further request may be waiting.
    pub findings: fn(Transcript, bool) -> Value,
    /// YAML that replays what a sandbox with this script has played, or why there is none.
    pub script: fn(&Script, Transcript) -> Result<String, String>,
    /// Starts to explore a test.
    pub explorer: StartExplorer,
}

/// Takes the patterns of `only` and the tools of `call`, and may say why they are wrong.
type StartExplorer = fn(&[String], Vec<String>, Arc<Models>) -> Result<Box<dyn Explorer>, String>;

/// Leads one test through the variations of its scripts.
pub trait Explorer: Send {
    /// What to play in place of the script with which the test makes its next sandbox.
    fn script_for(&mut self, script: &Script) -> Script;

    /// Takes each sandbox of the run that has ended, and the test's error or the time after which it was stopped.
    /// Gives the route's answer.
    fn finish_run(
        &mut self,
        sandboxes: Vec<(Script, Vec<Exchange>)>,
        error: Option<String>,
        stopped_after: Option<Duration>,
        options: &VerdictOptions,
    ) -> Result<Value, String>;
}

/// What may fail a test.
pub struct VerdictOptions {
    /// The ids of checks that the test breaks on purpose.
    pub allowed: Vec<String>,
    /// Whether a broken `must` does.
    pub check_requests: bool,
    /// Whether a step that never played does, or a request that the script has no answer for.
    pub check_script: bool,
}
