//! Answers a fixture that explores a test: what to run next, and at the end what was found.

use std::sync::Arc;
use std::time::Duration;

use globset::{Glob, GlobSet};
use mockvisor_harness::internal::explore::TestExploration;
use mockvisor_harness::internal::report::{ClientInfo, Report, causes};
use mockvisor_script::models::Models;
use mockvisor_server::internal::hosting::{Explorer, VerdictOptions};
use mockvisor_server::{Exchange, Script};
use serde_json::{Value, json};

use super::switches::excuses;
use crate::output::explanation;

struct TestExplorer {
    exploration: TestExploration,
    models: Arc<Models>,
}

pub fn explorer(
    only: &[String],
    call_tools: Vec<String>,
    models: Arc<Models>,
) -> Result<Box<dyn Explorer>, String> {
    let globs: Result<Vec<Glob>, _> = only.iter().map(|pattern| Glob::new(pattern)).collect();
    let only = globs
        .and_then(GlobSet::new)
        .map_err(|error| format!("`only`: {error}"))?;
    Ok(Box::new(TestExplorer {
        exploration: TestExploration::new(only, call_tools),
        models,
    }))
}

impl Explorer for TestExplorer {
    fn script_for(&mut self, script: &Script) -> Script {
        self.exploration.script_for(script)
    }

    fn finish_run(
        &mut self,
        sandboxes: Vec<(Script, Vec<Exchange>)>,
        error: Option<String>,
        stopped_after: Option<Duration>,
        options: &VerdictOptions,
    ) -> Result<Value, String> {
        let exploration = &mut self.exploration;
        exploration.finish_run(
            sandboxes,
            error,
            stopped_after,
            &self.models,
            &excuses(options)?,
        );
        if let Some((next, left)) = exploration.next_trial() {
            let timeout_ms = exploration.time_limit().map(|limit| limit.as_millis());
            return Ok(
                json!({ "done": false, "next": next, "left": left, "timeout_ms": timeout_ms }),
            );
        }
        let report = Report::new(
            ClientInfo::default(),
            std::mem::take(&mut exploration.verdicts),
        );
        let causes = causes::of(&report.cases, |_, finding| !finding.known);
        let (failing, warning): (Vec<_>, Vec<_>) = causes.iter().partition(|cause| cause.fails());
        let findings = causes.iter().map(|cause| {
            let (case, findings) = &cause.runs[0];
            let mut finding = json!(findings[0]);
            finding["variation"] = json!(case.id);
            finding
        });
        let explain = |causes: Vec<_>| Vec::from_iter(causes.into_iter().map(explanation));
        Ok(json!({
            "done": true,
            "runs": report.cases.len() + 1,
            "passed": failing.is_empty(),
            "message": explain(failing).join("\n\n"),
            "warnings": explain(warning),
            "findings": Vec::from_iter(findings),
        }))
    }
}
