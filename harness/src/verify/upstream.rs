//! Holds the rules against a live server, by sending it each rule's example and near miss.

use std::fmt::{self, Display};
use std::time::Duration;

use hyper::HeaderMap;
use hyper::header::HeaderValue;
use mockvisor_script::models::Models;
use mockvisor_script::rule_catalog::{RULES, RuleId};
use mockvisor_script::text::{KEY_REMOVED, excerpt, redact_keys};
use mockvisor_server::internal::review::{ExampleRequest, Fake, RuleExample};
use serde_json::Value;

use crate::proxy::Upstream;

/// The variable that holds the key.
pub const KEY_VARIABLE: &str = "ANTHROPIC_API_KEY";
/// Sent where the user has no key, since a gateway or a fake may take any.
const NO_KEY: &str = "none";
const TIMEOUT: Duration = Duration::from_secs(120);
const MOST_ATTEMPTS: usize = 3;
const LONGEST_WAIT_SECONDS: u64 = 60;
const MAX_ANSWER_BYTES: usize = 1 << 20;
const SHOWN_CHARS: usize = 600;

/// The requests to send, each with the fake's own answer.
pub struct RuleProbes {
    probes: Vec<RuleProbe>,
    /// How many rules they are about.
    rules: usize,
}

struct RuleProbe {
    rule: RuleId,
    request: ExampleRequest,
    ours: ServerAnswer,
}

struct ServerAnswer {
    status: u16,
    /// Empty unless it is an error.
    message: String,
}

/// How the server's answer stands to the fake's.
#[derive(Clone, Copy, PartialEq)]
enum Agreement {
    Same,
    OtherWords,
    OtherVerdict,
    /// The server was busy or failed, which says nothing about the request.
    NotJudged,
}

/// What a server made of the probes.
pub struct Comparison {
    answers: Vec<(RuleProbe, ServerAnswer)>,
    /// Why the rest was not sent, if it was not.
    pub stopped: Option<String>,
}

impl RuleProbes {
    /// For these rules, or for all that have an example if none is named.
    pub fn of(ids: &[String]) -> Result<Self, String> {
        let mut examples = RuleExample::all();
        let has_example =
            |id: &&String| examples.iter().any(|example| example.rule.as_str() == *id);
        if let Some(id) = ids.iter().find(|id| !has_example(id)) {
            return Err(match RuleId::named(id) {
                Some(_) => {
                    format!("the rule `{id}` has no example that one cheap request could show")
                }
                None => format!("there is no rule `{id}`. `mockvisor rules` lists them"),
            });
        }
        examples
            .retain(|example| ids.is_empty() || ids.iter().any(|id| id == example.rule.as_str()));
        let is_tried = |rule: &&RuleId| examples.iter().any(|example| example.rule == **rule);
        let rules = RuleId::ALL.iter().filter(is_tried).count();

        let fake = Fake::new(0, Models::built_in(), false);
        let mut probes: Vec<RuleProbe> = Vec::new();
        for example in examples {
            let near_miss = (!example.is_made_up).then_some(example.accepted);
            for request in [example.refused].into_iter().chain(near_miss) {
                if probes.iter().all(|probe| probe.request != request) {
                    let ours = ServerAnswer::of_fake(&fake, &request);
                    probes.push(RuleProbe {
                        rule: example.rule,
                        request,
                        ours,
                    });
                }
            }
        }
        Ok(Self { probes, rules })
    }

    /// Sends them one at a time, and calls `on_answer` after each.
    pub async fn send(
        self,
        upstream: &Upstream,
        key: Option<&str>,
        on_answer: impl Fn(),
    ) -> Comparison {
        let mut comparison = Comparison {
            answers: Vec::new(),
            stopped: None,
        };
        let hidden = |text: &str| {
            let text = key.map_or_else(|| text.to_owned(), |key| text.replace(key, KEY_REMOVED));
            redact_keys(&text).into_owned()
        };
        for probe in self.probes {
            match ask(upstream, key.unwrap_or(NO_KEY), &probe.request).await {
                Ok(answer) if matches!(answer.status, 401..=403) => {
                    let problem = format!(
                        "the server refuses the key in {KEY_VARIABLE}, with {} {}",
                        answer.status, answer.message
                    );
                    comparison.stopped = Some(excerpt(&hidden(&problem), SHOWN_CHARS).to_string());
                }
                Ok(mut answer) => {
                    // The expected words are left as they are, since a short key such as `test` may be a part of them.
                    if !answer.message.contains(&probe.ours.message)
                        || probe.ours.status != answer.status
                    {
                        answer.message = hidden(&answer.message);
                    }
                    comparison.answers.push((probe, answer));
                }
                Err(problem) => comparison.stopped = Some(hidden(&problem)),
            }
            if comparison.stopped.is_some() {
                break;
            }
            on_answer();
        }
        comparison
    }

    /// How many requests there are.
    pub fn count(&self) -> usize {
        self.probes.len()
    }
}

impl Display for RuleProbes {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let billed = self
            .probes
            .iter()
            .filter(|probe| probe.ours.status == 200)
            .count();
        write!(
            formatter,
            "{} requests, for {} of the {} rules. {billed} should be accepted, and so may be billed.",
            self.count(),
            self.rules,
            RULES.len()
        )
    }
}

/// Tries again while the server is busy.
async fn ask(
    upstream: &Upstream,
    key: &str,
    request: &ExampleRequest,
) -> Result<ServerAnswer, String> {
    let mut headers = HeaderMap::new();
    for (name, value) in [
        ("content-type", "application/json"),
        ("anthropic-version", &request.version),
        ("anthropic-beta", &request.betas),
        ("x-api-key", key),
    ] {
        let value = HeaderValue::from_str(value)
            .map_err(|_| format!("{KEY_VARIABLE} holds a character that no header can"))?;
        if !value.is_empty() {
            headers.insert(name, value);
        }
    }
    let mut attempt = 1;
    loop {
        let sending = upstream.post(
            &request.path,
            headers.clone(),
            request.body.clone(),
            MAX_ANSWER_BYTES,
        );
        let response = tokio::time::timeout(TIMEOUT, sending).await;
        let response = response
            .map_err(|_| format!("the server gave no answer in {} s", TIMEOUT.as_secs()))??;
        let answer = ServerAnswer::read(response.status().as_u16(), response.body());
        if !answer.is_busy() || attempt == MOST_ATTEMPTS {
            return Ok(answer);
        }
        let asked = response
            .headers()
            .get("retry-after")
            .and_then(|seconds| seconds.to_str().ok()?.parse().ok());
        tokio::time::sleep(Duration::from_secs(
            asked.unwrap_or(1).min(LONGEST_WAIT_SECONDS),
        ))
        .await;
        attempt += 1;
    }
}

impl ServerAnswer {
    fn of_fake(fake: &Fake, request: &ExampleRequest) -> Self {
        match fake.review_example(request).violations.into_iter().next() {
            Some(violation) => Self {
                status: violation.rule.facts().status,
                message: violation.message,
            },
            None => Self {
                status: 200,
                message: String::new(),
            },
        }
    }

    fn read(status: u16, body: &[u8]) -> Self {
        let parsed: Value = serde_json::from_slice(body).unwrap_or_default();
        let message = match parsed["error"]["message"].as_str() {
            _ if status == 200 => String::new(),
            Some(message) => message.to_owned(),
            None => String::from_utf8_lossy(body).into_owned(),
        };
        Self { status, message }
    }

    fn is_busy(&self) -> bool {
        self.status == 429 || self.status >= 500
    }

    /// The API often adds advice or a link to the words that the fake has.
    fn agreement(&self, ours: &Self) -> Agreement {
        if self.is_busy() {
            Agreement::NotJudged
        } else if self.status != ours.status {
            Agreement::OtherVerdict
        } else if self.message.contains(&ours.message) {
            Agreement::Same
        } else {
            Agreement::OtherWords
        }
    }
}

impl Display for ServerAnswer {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let message = excerpt(&self.message, SHOWN_CHARS).replace('\n', " ");
        formatter.write_str(format!("{} {message}", self.status).trim_end())
    }
}

impl Comparison {
    fn count(&self, agreement: Agreement) -> usize {
        let answers = self.answers.iter();
        answers
            .filter(|(probe, theirs)| theirs.agreement(&probe.ours) == agreement)
            .count()
    }

    /// Whether every answer had the fake's status and words.
    pub fn is_alike(&self) -> bool {
        self.count(Agreement::Same) == self.answers.len()
    }
}

impl Display for Comparison {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        for (probe, theirs) in &self.answers {
            let (ours, request) = (&probe.ours, &probe.request);
            let how = match theirs.agreement(ours) {
                Agreement::Same => continue,
                Agreement::OtherWords => "other words",
                Agreement::OtherVerdict => "other verdict",
                Agreement::NotJudged => "not judged",
            };
            let side = if ours.status == 200 {
                "near miss"
            } else {
                "example"
            };
            writeln!(formatter, "{how}: the {side} of `{}`", probe.rule.as_str())?;
            writeln!(formatter, "  mockvisor: {ours}\n  upstream:  {theirs}")?;
            let ExampleRequest {
                path,
                version,
                betas,
                body,
            } = request;
            let betas = if betas.is_empty() { "no beta" } else { betas };
            writeln!(
                formatter,
                "  request:   {path}, version {version}, {betas}\n             {body}\n"
            )?;
        }
        write!(
            formatter,
            "{} answers: {} alike, {} with another verdict, {} in other words, {} not judged.",
            self.answers.len(),
            self.count(Agreement::Same),
            self.count(Agreement::OtherVerdict),
            self.count(Agreement::OtherWords),
            self.count(Agreement::NotJudged)
        )
    }
}
