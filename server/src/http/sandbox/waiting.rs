//! The requests of one sandbox that wait for a function or a person to give them steps.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use bytes::Bytes;
use mockvisor_script::Decision;
use mockvisor_script::rule_catalog::RuleId;
use mockvisor_script::text::{excerpt, printable, redact_keys};
use serde::Serialize;
use serde_json::Value;
use tokio::sync::{oneshot, watch};
use tokio::time::Instant;

use super::given_steps::{Given, GivenSteps};
use crate::given::{self, Question};
use crate::http::lock::lock;
use crate::limits::{MAX_WAITING_BYTES, MAX_WAITING_REQUESTS, MB};
use crate::rules::Violation;

const MOST_FAILURES: usize = 20;
const LONGEST_FAILURE: usize = 20_000;

/// Who gives the steps.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Giver {
    Function,
    Person,
}

impl Giver {
    pub fn words(self) -> &'static str {
        match self {
            Self::Function => "a function",
            Self::Person => "a person",
        }
    }
}

/// The steps for a waiting request, or why it gets none.
pub(crate) type Resolution = Result<Given, Violation>;

pub(crate) struct WaitingRoom {
    pub giver: Giver,
    /// How long a request may wait, in real time.
    timeout: Duration,
    pub given: GivenSteps,
    /// Wakes the polls.
    pub changed: watch::Sender<()>,
    inner: Mutex<Inner>,
}

#[derive(Default)]
struct Inner {
    waiting: BTreeMap<u64, Waiting>,
    last_number: u64,
    /// What went wrong with the function. Each fails the verdict.
    failures: Vec<String>,
    is_closed: bool,
}

struct Waiting {
    question: Question,
    deadline: Instant,
    pinged: bool,
    /// Closed once the client has hung up. The request stays, so that a retry can take its place.
    client: oneshot::Sender<Resolution>,
}

/// What a request holds while it waits.
pub(crate) struct Ticket {
    pub number: u64,
    deadline: Instant,
    resolution: oneshot::Receiver<Resolution>,
}

/// A waiting request, as the control route shows it.
#[derive(Serialize)]
pub(crate) struct Listed {
    pub number: u64,
    /// The whole request as JSON.
    #[serde(skip)]
    pub body: Bytes,
    pub pinged: bool,
    pub client_left: bool,
}

pub(crate) enum NotTaken {
    NotWaiting,
    Mistake(String),
}

impl WaitingRoom {
    pub fn new(giver: Giver, timeout: Duration) -> Self {
        Self {
            giver,
            timeout,
            given: GivenSteps::default(),
            changed: watch::Sender::new(()),
            inner: Mutex::default(),
        }
    }

    pub fn enter(&self, question: Question) -> Result<Ticket, Violation> {
        let (client, resolution) = oneshot::channel();
        let mut inner = lock(&self.inner);
        if inner.is_closed {
            return Err(deleted());
        }
        inner.forget_expired();
        let request = question.standing.request;
        let abandoned = inner.waiting.iter_mut().find(|(_, waiting)| {
            waiting.client.is_closed() && waiting.question.standing.request == request
        });
        if let Some((&number, waiting)) = abandoned {
            (waiting.client, waiting.pinged) = (client, false);
            return Ok(Ticket {
                number,
                deadline: waiting.deadline,
                resolution,
            });
        }

        let held: usize = inner
            .waiting
            .values()
            .map(|other| other.question.body.len())
            .sum();
        if inner.waiting.len() >= MAX_WAITING_REQUESTS
            || held + question.body.len() > MAX_WAITING_BYTES
        {
            let message = format_args!(
                "mockvisor: at most {MAX_WAITING_REQUESTS} requests, and {} MB of them, may wait for steps in a sandbox.",
                MAX_WAITING_BYTES / MB
            );
            return Err(Violation::new(RuleId::Capacity, "", message));
        }
        inner.last_number += 1;
        let (number, deadline) = (inner.last_number, Instant::now() + self.timeout);
        let waiting = Waiting {
            question,
            deadline,
            pinged: false,
            client,
        };
        inner.waiting.insert(number, waiting);
        self.changed.send_replace(());
        Ok(Ticket {
            number,
            deadline,
            resolution,
        })
    }

    /// It may be cancelled and called again.
    pub async fn wait(&self, ticket: &mut Ticket) -> Resolution {
        let in_time = tokio::time::timeout_at(ticket.deadline, &mut ticket.resolution).await;
        let resolution = match in_time {
            Ok(resolution) => resolution,
            Err(_) => {
                let seconds = self.timeout.as_secs_f64();
                let problem = match self.giver {
                    Giver::Function => format!("the function gave no steps within {seconds} s."),
                    Giver::Person => format!("nobody answered the request within {seconds} s."),
                };
                self.fail(&mut lock(&self.inner), ticket.number, &problem);
                (&mut ticket.resolution).await
            }
        };
        resolution.unwrap_or_else(|_| Err(deleted()))
    }

    /// False if the request waits no longer, and so needs no ping.
    pub fn start_pings(&self, number: u64) -> bool {
        let mut inner = lock(&self.inner);
        let waiting = inner.waiting.get_mut(&number);
        waiting.map(|waiting| waiting.pinged = true).is_some()
    }

    /// Those with a higher number, or `None` if the sandbox is gone.
    pub fn list(&self, after: u64) -> Option<Vec<Listed>> {
        let mut inner = lock(&self.inner);
        inner.forget_expired();
        let later = inner.waiting.iter().filter(|(number, _)| **number > after);
        let listed = later.map(|(&number, waiting)| Listed {
            number,
            body: waiting.question.body.clone(),
            pinged: waiting.pinged,
            client_left: waiting.client.is_closed(),
        });
        (!inner.is_closed).then(|| listed.collect())
    }

    /// A person may correct a mistake, so the request goes on waiting. A function's mistake fails it.
    pub fn decide(&self, number: u64, decision: Result<Decision, String>) -> Result<(), NotTaken> {
        let inner = &mut lock(&self.inner);
        let waiting = inner.waiting.get(&number).ok_or(NotTaken::NotWaiting)?;
        let request = waiting.question.standing.request;
        let script = match decision {
            Ok(Decision::Steps(mut steps)) => {
                if waiting.pinged && !waiting.client.is_closed() {
                    given::fail_within_stream(&mut steps);
                }
                let round = self.given.next_round(request);
                waiting.question.script(steps, round)
            }
            Ok(Decision::Error(error)) => {
                self.fail(inner, number, &format!("the function failed:\n{error}"));
                return Ok(());
            }
            Err(mistake) => Err(mistake),
        };
        let script = script.map_err(|mistake| {
            if self.giver == Giver::Function {
                let problem = format!("the function returned a bad step:\n{mistake}");
                self.fail(inner, number, &problem);
            }
            NotTaken::Mistake(mistake)
        })?;
        if let Some(waiting) = inner.waiting.remove(&number)
            && let Err(Ok(given)) = waiting.client.send(Ok(Given::new(script)))
        {
            self.given.keep_for_retry(request, given);
        }
        Ok(())
    }

    fn fail(&self, inner: &mut Inner, number: u64, problem: &str) {
        let Some(waiting) = inner.waiting.remove(&number) else {
            return;
        };
        let problem = printable(&excerpt(&redact_keys(problem), LONGEST_FAILURE));
        let message = format_args!("mockvisor: {problem}");
        let violation = Violation::new(RuleId::ScriptNoAnswer, "", message);
        let _ = waiting.client.send(Err(violation));
        let is_new = inner.failures.len() < MOST_FAILURES && !inner.failures.contains(&problem);
        if self.giver == Giver::Function && is_new {
            inner.failures.push(problem);
        }
    }

    /// A failure of the function fails the test whatever its options, also if no client was left to get it.
    pub fn add_failures_to(&self, verdict: &mut Value) {
        for failure in lock(&self.inner).failures.iter().rev() {
            let message = verdict["message"].as_str().unwrap_or_default();
            if !message.contains(failure) {
                let both = format!("The script is at fault: {failure}\n\n{message}");
                verdict["message"] = both.trim_end().into();
            }
            verdict["passed"] = false.into();
        }
    }

    /// Ends every wait and every poll.
    pub fn close(&self) {
        let mut inner = lock(&self.inner);
        inner.is_closed = true;
        inner.waiting.clear();
        self.changed.send_replace(());
    }
}

impl Inner {
    /// A request that still has its client ends by itself.
    fn forget_expired(&mut self) {
        let now = Instant::now();
        self.waiting
            .retain(|_, waiting| !waiting.client.is_closed() || now < waiting.deadline);
    }
}

fn deleted() -> Violation {
    let message = "mockvisor: the sandbox was deleted while the request waited for steps.";
    Violation::new(RuleId::SandboxUnknown, "", message)
}
