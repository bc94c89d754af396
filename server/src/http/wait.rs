//! Serves a request in a sandbox where it may have to wait for its steps, with pings if it is streamed.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::Body;
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use mockvisor_script::Script;
use mockvisor_script::settings::Wire;
use mockvisor_script::text::printable;
use tokio::time::timeout;

use super::Shared;
use super::arrival::{Arrival, Recorded, answer_of};
use crate::fake::Fake;
use crate::framing::head::{Head, Media};
use crate::framing::sse;
use crate::given::Question;
use crate::http::sandbox::SandboxState;
use crate::http::sandbox::asking::Attempt;
use crate::http::sandbox::waiting::{Giver, Resolution, Ticket, WaitingRoom};
use crate::platforms::Target;
use crate::protocol::ids::Digest;
use crate::protocol::time::real_time;
use crate::routes::Call;
use crate::rules::Violation;

/// The headers wait for the first ping, so that until then a `fail` can still be an HTTP error.
const PING_INTERVAL_MS: u64 = 10_000;
const SHORTEST_PING_INTERVAL: Duration = Duration::from_millis(100);
/// How many requests of one batch wait at a time.
const BATCH_REQUESTS_AT_ONCE: usize = 32;

#[derive(Clone)]
struct Visit {
    shared: Arc<Shared>,
    sandbox: Arc<SandboxState>,
    room: Arc<WaitingRoom>,
    arrival: Arrival,
}

/// Why an attempt gave no reply.
enum Unanswered {
    Waits {
        ticket: Ticket,
        takes_pings: bool,
    },
    /// Some requests of a batch need steps.
    BatchWaits(Vec<Option<Question>>),
    Panicked,
}

/// What has come of waiting.
enum Waited {
    NotYet,
    Message(Resolution),
    Batch(Result<Vec<Option<Script>>, Violation>),
}

/// `unpacked` is the room that a compressed body takes, which a waiting request must not keep from others.
pub(super) async fn answer(
    shared: Arc<Shared>,
    sandbox: Arc<SandboxState>,
    room: Arc<WaitingRoom>,
    arrival: Arrival,
    unpacked: impl Send,
) -> Response {
    let visit = Visit {
        shared,
        sandbox,
        room,
        arrival,
    };
    let first = visit.attempt(Waited::NotYet).await;
    drop(unpacked);
    let (mut ticket, takes_pings) = match first {
        Err(Unanswered::Waits {
            ticket,
            takes_pings,
        }) => (ticket, takes_pings),
        Err(Unanswered::BatchWaits(questions)) => {
            let scripts = visit.batch_scripts(questions).await;
            return visit
                .respond(visit.attempt(Waited::Batch(scripts)).await)
                .await;
        }
        first => return visit.respond(first).await,
    };
    visit.log_wait();
    let resolution = match timeout(visit.ping_interval(), visit.room.wait(&mut ticket)).await {
        Ok(resolution) => resolution,
        Err(_) if takes_pings && visit.room.start_pings(ticket.number) => {
            return visit.pinging(ticket);
        }
        Err(_) => visit.room.wait(&mut ticket).await,
    };
    visit
        .respond(visit.attempt(Waited::Message(resolution)).await)
        .await
}

impl Visit {
    async fn attempt(&self, waited: Waited) -> Result<Recorded, Unanswered> {
        let visit = self.clone();
        let attempt = tokio::task::spawn_blocking(move || visit.play(waited)).await;
        attempt.unwrap_or(Err(Unanswered::Panicked))
    }

    fn play(self, waited: Waited) -> Result<Recorded, Unanswered> {
        let Self {
            shared,
            sandbox,
            room,
            mut arrival,
        } = self;
        // A transcript is in the order of the answers, and its times must not run backwards.
        if !matches!(waited, Waited::NotYet) {
            arrival.received = Instant::now();
        }
        let mut whole_response = None;
        let answer = |fake: &Fake, call: &Call| {
            let route = (call.method == Method::POST).then(|| call.route.trim_matches('/'));
            let own = match (waited, route) {
                (Waited::NotYet, Some("messages")) => None,
                (Waited::NotYet, Some("messages/batches")) if room.giver == Giver::Function => {
                    return Err(Unanswered::BatchWaits(sandbox.batch_questions(fake, call)));
                }
                (Waited::NotYet, _) => return Ok(sandbox.answer(fake, call)),
                (Waited::Message(Ok(own)), _) => Some(own),
                (Waited::Batch(Ok(scripts)), _) => {
                    return Ok(sandbox.answer_batch(fake, call, &scripts));
                }
                (Waited::Message(Err(violation)) | Waited::Batch(Err(violation)), _) => {
                    return Ok(answer_of(violation.into()));
                }
            };
            match sandbox.attempt(&room, fake, call, own) {
                Attempt::Answered(answer, whole) => {
                    whole_response = whole;
                    Ok(*answer)
                }
                Attempt::NeedsSteps(question) => match room.enter(*question) {
                    Ok(ticket) => Err(Unanswered::Waits {
                        ticket,
                        takes_pings: takes_pings(call),
                    }),
                    Err(violation) => Ok(answer_of(violation.into())),
                },
            }
        };
        let uri = arrival.parts.uri.clone();
        let target = Target::of(uri.path(), &arrival.parts.headers);
        let recorded = arrival.play_with(&shared, &sandbox, target, answer)?;
        if let Some(whole) = whole_response {
            whole.keep(&room, &recorded.record);
        }
        Ok(recorded)
    }

    /// The first failure fails the whole batch.
    async fn batch_scripts(
        &self,
        questions: Vec<Option<Question>>,
    ) -> Result<Vec<Option<Script>>, Violation> {
        let ask = |question: Option<Question>| async move {
            let Some(question) = question else {
                return Ok(None);
            };
            let given = self.room.wait(&mut self.room.enter(question)?).await?;
            Ok(Some(given.script))
        };
        let asking = stream::iter(questions).map(ask);
        asking.buffered(BATCH_REQUESTS_AT_ONCE).try_collect().await
    }

    async fn respond(&self, attempt: Result<Recorded, Unanswered>) -> Response {
        match attempt {
            Ok(recorded) => recorded.respond(&self.shared, &self.sandbox).await,
            Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
        }
    }

    fn log_wait(&self) {
        if let Some(log) = &self.shared.log
            && self.room.giver == Giver::Person
        {
            let (id, url) = (printable(&self.sandbox.id), self.shared.base_url());
            log(&format!("{id}: a request waits for you at {url}/_mock/"));
        }
    }

    /// The time between pings. It is real time, since the sandbox's speed does not make a function or a person
    /// faster.
    fn ping_interval(&self) -> Duration {
        let speed = match self.room.giver {
            Giver::Function => 1.0,
            Giver::Person => self.sandbox.speed,
        };
        real_time(PING_INTERVAL_MS, speed).max(SHORTEST_PING_INTERVAL)
    }

    /// A stream of pings, and then of the reply.
    fn pinging(self, ticket: Ticket) -> Response {
        let ping = || event("ping", r#"{"type": "ping"}"#);
        let later = stream::unfold(Some((self, ticket)), move |waiting| async move {
            let (visit, mut ticket) = waiting?;
            match timeout(visit.ping_interval(), visit.room.wait(&mut ticket)).await {
                Ok(resolution) => Some((visit.rest_of_stream(resolution).await, None)),
                Err(_) => Some((ping(), Some((visit, ticket)))),
            }
        });
        let bodies = stream::iter([ping()]).chain(later);
        let mut response =
            Response::new(Body::from_stream(bodies.flat_map(Body::into_data_stream)));
        let mut head = Head::new(Media::EventStream);
        head.identity = Digest::default().with("waiting");
        *response.headers_mut() = head.headers();
        response
    }

    async fn rest_of_stream(&self, resolution: Resolution) -> Body {
        match self.attempt(Waited::Message(resolution)).await {
            Ok(Recorded { reply, record }) if !reply.head.media.is_stream() => {
                event("error", &String::from_utf8_lossy(record.response_body()))
            }
            attempt => self.respond(attempt).await.into_body(),
        }
    }
}

/// Bedrock's framing has no pings.
fn takes_pings(call: &Call) -> bool {
    call.framing.media == Media::EventStream && call.json().is_ok_and(|body| body.is_true("stream"))
}

fn event(name: &str, data: &str) -> Body {
    Bytes::from(sse::lines(Wire::default(), [(name, data)])).into()
}
