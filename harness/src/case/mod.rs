//! A case is a script for the fake. The client's task, the features that it needs and its time limits are derived from
//! it.

mod adapt;
mod parameters;
pub(crate) mod stand_in;
pub(crate) mod task;

use std::fmt;
use std::time::Duration;

use mockvisor_script::ScriptFile;
use mockvisor_script::case::{Client, Mode};
use mockvisor_script::step::{Break, Step};
use mockvisor_script::text::printable;
use mockvisor_server::Script;

use crate::protocol::Features;

/// A script that also says what the client is asked to do. Its `Debug` form is its YAML.
#[derive(Clone)]
pub struct Case {
    pub(crate) name: String,
    pub(crate) script: Script,
}

/// One way of running a case.
#[derive(Clone)]
pub struct Run {
    /// The case's name and the way, as in `pause-twice.stream`.
    pub id: String,
    pub(crate) case: Case,
    pub(crate) stream: bool,
    pub(crate) threads: bool,
}

impl fmt::Debug for Case {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "\n{}", self.script.to_yaml())
    }
}

impl Case {
    /// Any script is a case. What it leaves unsaid about the client has defaults.
    pub fn new(name: &str, script: Script) -> Self {
        Self {
            name: printable(name).replace('\n', "\\n").replace('\t', "\\t"),
            script,
        }
    }

    /// The case as a script, to save or to serve.
    pub fn script(&self) -> &Script {
        &self.script
    }

    #[doc(hidden)]
    pub fn name(&self) -> &str {
        &self.name
    }

    #[doc(hidden)]
    pub fn runs(&self, features: &Features) -> Vec<Run> {
        let case = self.adapted_to(features);
        let run = |way: &str, stream, threads| Run {
            id: format!("{}.{way}", self.name),
            case: case.clone(),
            stream,
            threads,
        };
        // A case about pings is only streamed. Without a stream, a client cannot tell a long wait from a stall.
        let only = self
            .client()
            .only
            .or(self.is_about_pings().then_some(Mode::Stream));
        let streams = only != Some(Mode::Unstreamed);
        // A thread takes no compaction, and does not store a fallback model's answer.
        let fits_thread = !self.compacts() && !self.falls_back();
        let resends = self.file().turns.len() > 1 || self.steps().any(leads_to_another_request);
        [
            streams.then(|| run("stream", true, false)),
            (only != Some(Mode::Stream)).then(|| run("unstreamed", false, false)),
            (resends && fits_thread && features.has("threads"))
                .then(|| run("threads", streams, true)),
        ]
        .into_iter()
        .flatten()
        .collect()
    }

    pub(crate) fn file(&self) -> &ScriptFile {
        self.script.file()
    }

    pub(crate) fn client(&self) -> &Client {
        &self.file().client
    }

    /// Every step, with parallel calls listed one by one.
    pub(crate) fn steps(&self) -> impl Iterator<Item = &Step> {
        let lists = self
            .file()
            .turns
            .iter()
            .map(|turn| &turn.steps)
            .chain(&self.file().otherwise);
        lists.flatten().flat_map(Step::leaves)
    }

    /// The `type` of the `thinking` that the client is asked to send.
    pub(crate) fn thinking_type(&self) -> Option<&str> {
        self.client().thinking.as_ref()?.get("type")?.as_str()
    }

    pub(crate) fn hangs(&self) -> bool {
        self.steps()
            .any(|step| matches!(step, Step::Cut(cut) if cut.0.how == Break::Hang))
    }

    /// Whether the server compacts the conversation.
    pub(crate) fn compacts(&self) -> bool {
        self.steps().any(|step| matches!(step, Step::Compact(_)))
    }

    /// Whether one model refuses, so that another can take over.
    pub(crate) fn falls_back(&self) -> bool {
        self.refusing_model().is_some()
    }

    fn refusing_model(&self) -> Option<&str> {
        self.steps().find_map(|step| match step {
            Step::Refusal(refusal) => refusal.model.as_deref(),
            _ => None,
        })
    }

    pub(crate) fn is_about_pings(&self) -> bool {
        self.client().timeout_ms.is_some() && self.steps().any(|step| wait_ms(step) > 0)
    }

    pub(crate) fn timeout_ms(&self) -> u64 {
        self.client()
            .timeout_ms
            .unwrap_or(if self.hangs() { 1_000 } else { 10_000 })
    }

    pub(crate) fn max_retries(&self) -> u32 {
        self.client().max_retries.unwrap_or(2)
    }

    /// What scripted waits are divided by.
    pub(crate) fn speed(&self) -> f64 {
        const PING_GAP_MS: f64 = 30_000.0;
        const PINGS_PER_TIMEOUT: f64 = 6.0;
        match self.client().speed {
            Some(speed) => speed.get().into(),
            None if self.is_about_pings() => {
                PING_GAP_MS * PINGS_PER_TIMEOUT / self.timeout_ms().max(1) as f64
            }
            None => 1e6,
        }
    }

    /// The real time that a correct client may spend waiting, its own backoff included.
    pub(crate) fn waiting_time(&self) -> Duration {
        const BACKOFF_MS: u64 = 4_000;
        const RATE_WINDOW_MS: u64 = 60_000;
        let attempts = |times: u32| u64::from(times.min(self.max_retries().saturating_add(1)));
        let step_ms = |step: &Step| match step {
            Step::Fail(fail) => {
                attempts(fail.times) * (BACKOFF_MS + fail.retry_after_ms.unwrap_or(0))
            }
            Step::Cut(cut) if cut.0.how == Break::Hang => {
                attempts(cut.0.times).saturating_mul(BACKOFF_MS.saturating_add(self.timeout_ms()))
            }
            Step::Cut(cut) => attempts(cut.0.times) * BACKOFF_MS,
            other => {
                attempts(u32::MAX).saturating_mul((wait_ms(other) as f64 / self.speed()) as u64)
            }
        };
        let limited = self
            .file()
            .rate_limits
            .keys()
            .any(|model| model == task::executor(self));
        let limits_ms = if limited {
            RATE_WINDOW_MS * self.steps().count() as u64
        } else {
            0
        };
        Duration::from_millis(
            self.steps()
                .map(step_ms)
                .fold(limits_ms, u64::saturating_add),
        )
    }

    /// The names of the server tools besides the advisor that the steps call.
    pub(crate) fn other_server_calls(&self) -> impl Iterator<Item = &str> {
        self.steps().filter_map(|step| match step {
            Step::WebSearch(_) => Some("web_search"),
            Step::ServerTool(call) => Some(call.name.as_str()),
            _ => None,
        })
    }
}

impl Run {
    /// The first feature that this run needs and the client lacks.
    pub(crate) fn lacks(&self, features: &Features) -> Option<&'static str> {
        let (case, client) = (&self.case, self.case.client());
        let turns = || case.file().turns.iter();
        let needs_retry =
            |step: &Step| matches!(step, Step::Fail(fail) if is_transient(fail.status));
        let needs = [
            (
                "advisor",
                task::offers_advisor(case) || case.needs_advisor(),
            ),
            ("stream", self.stream),
            ("unstreamed", !self.stream),
            ("tools", !task::tools(case).is_empty()),
            (
                "thinking",
                client.thinking.is_some()
                    || case.steps().any(|step| matches!(step, Step::Think(_))),
            ),
            (
                "retries",
                case.max_retries() > 0 && case.steps().any(needs_retry),
            ),
            ("timeout", client.timeout_ms.is_some() || case.hangs()),
            ("model_per_turn", turns().any(|turn| turn.model.is_some())),
            (
                "tool_choice",
                turns().any(|turn| turn.tool_choice.is_some()),
            ),
            ("reminder", turns().any(|turn| turn.reminder.is_some())),
            ("prefill", turns().any(|turn| turn.prefill.is_some())),
            ("compaction", turns().any(|turn| turn.compact.is_some())),
            ("continue_after_error", client.continue_after_error),
            ("cache_marks", client.cache),
            ("tool_images", client.tools.iter().any(|tool| tool.image)),
            ("server_tools", !case.mcp_toolsets().is_empty()),
            ("context_management", case.compacts()),
            ("fallbacks", case.falls_back()),
            (
                "documents",
                turns().any(|turn| !task::documents(turn).is_empty()),
            ),
        ];
        let server_tools = task::server_tools(case);
        let declares = |name: &str| server_tools.iter().any(|tool| tool["name"] == name);
        // The API refuses a container beside no tool that runs code, and pending code needs its container.
        let may_leave_code_pending =
            declares("code_execution") && case.steps().any(leads_to_another_request);
        let needs_tools =
            ["web_search", "web_fetch", "code_execution"].map(|name| (name, declares(name)));
        let unsupported = needs
            .into_iter()
            .chain(needs_tools)
            .chain([("server_tools", may_leave_code_pending)])
            .map(|(feature, is_needed)| (feature, is_needed && !features.has(feature)));
        let mut executors = turns()
            .filter_map(|turn| turn.model.as_deref())
            .chain([task::executor(case)]);
        let beyond_limits = [
            (
                "max_requests",
                client.max_requests.is_some() && features.denies("max_requests"),
            ),
            (
                "thinking_types",
                case.thinking_type()
                    .is_some_and(|kind| !features.takes_thinking(kind)),
            ),
            (
                "models",
                !executors.all(|model| features.knows_model(model)),
            ),
        ];
        let mut all = unsupported.chain(beyond_limits);
        all.find(|(_, is_lacking)| *is_lacking)
            .map(|(feature, _)| feature)
            .or_else(|| case.lacked_for_parameters(features))
    }

    /// The script to serve. If the adapter cannot declare server tools other than the advisor, the script assumes them,
    /// so the client still gets their blocks. Findings in such a run only warn.
    pub(crate) fn script_for(&self, features: &Features) -> Script {
        let mut names = self.case.other_server_calls().map(String::from).peekable();
        if features.has("server_tools") || names.peek().is_none() {
            return self.case.script.clone();
        }
        let file = ScriptFile {
            assume_tools: names.collect(),
            ..self.case.file().clone()
        };
        Script::from_file(file).expect("`assume_tools` cannot make a script invalid")
    }

    /// Whether the run plays something that the real API is not known to send.
    pub(crate) fn is_hypothetical(&self) -> bool {
        let wire = self.case.file().wire;
        self.case.client().hypothetical
            || self.stream && (wire.crlf || wire.comments || wire.no_space)
    }
}

/// Whether a request that failed with this status is worth a retry.
pub(crate) fn is_transient(status: u16) -> bool {
    status == 429 || status >= 500
}

fn wait_ms(step: &Step) -> u64 {
    match step {
        Step::Advisor(call) => call.takes_ms,
        Step::WebSearch(call) => call.takes_ms,
        Step::ServerTool(call) => call.takes_ms,
        Step::Wait(ms) => *ms,
        _ => 0,
    }
}

fn leads_to_another_request(step: &Step) -> bool {
    match step {
        Step::Tool(_) => true,
        Step::Advisor(call) => call.pause,
        Step::WebSearch(call) => call.pause,
        Step::ServerTool(call) => call.pause,
        Step::Stop(reason) => reason == "pause_turn",
        _ => false,
    }
}
