//! Plays a request in its sandbox, records the exchange, and sends the reply.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Instant;

use axum::http::Method;
use axum::http::request::Parts;
use axum::response::Response;
use bytes::Bytes;
use mockvisor_script::rule_catalog::RuleId;
use mockvisor_script::text::printable;

use super::{Shared, body, compression, log_line, session_stream};
use crate::fake::Fake;
use crate::framing::Reply;
use crate::http::lock::lock;
use crate::http::sandbox::SandboxState;
use crate::http::sandbox::activity::Delivery;
use crate::http::sandbox::record::Record;
use crate::limits::{MAX_ALL_FILES_BYTES, MB};
use crate::platforms::{Target, translate};
use crate::protocol::ids::Digest;
use crate::protocol::time::{Moment, real_time};
use crate::routes::error::ApiError;
use crate::routes::{Annotations, Answer, Call};
use crate::rules::Violation;

/// A request that has been read to its end.
#[derive(Clone)]
pub(super) struct Arrival {
    pub parts: Parts,
    pub body: Result<Bytes, Violation>,
    pub received: Instant,
}

/// An exchange that has been recorded, and whose reply is still to be sent.
pub(super) struct Recorded {
    pub reply: Reply,
    pub record: Arc<Record>,
}

impl Arrival {
    pub fn play(self, shared: &Shared, sandbox: &SandboxState, target: Target) -> Recorded {
        let answer = |fake: &Fake, call: &Call| Ok::<_, Infallible>(sandbox.answer(fake, call));
        let Ok(recorded) = self.play_with(shared, sandbox, target, answer);
        recorded
    }

    /// Nothing is recorded unless `answer` gives one.
    pub fn play_with<E>(
        self,
        shared: &Shared,
        sandbox: &SandboxState,
        mut target: Target,
        answer: impl FnOnce(&Fake, &Call) -> Result<Answer, E>,
    ) -> Result<Recorded, E> {
        let Self {
            mut parts,
            body,
            received,
        } = self;
        let (mut body, unreadable) = match body {
            Ok(body) => (body, None),
            Err(violation) => (Bytes::new(), Some(violation)),
        };
        let mut review = translate(
            &mut target,
            &parts.method,
            &mut parts.headers,
            &mut body,
            &shared.fake.models,
        );
        if let Some(violation) = unreadable {
            review.violations = vec![violation];
        }
        let is_upload =
            parts.method == Method::POST && target.route.trim_end_matches('/') == "/files";
        if is_upload {
            review.violations.extend(too_many_files(shared));
        }
        let call = Call {
            method: &parts.method,
            route: target.route,
            query: parts.uri.query().unwrap_or_default(),
            headers: &parts.headers,
            body: &body,
            review: &review,
            sandbox_path: target.sandbox_path,
            now: Moment {
                at: received,
                speed: sandbox.speed,
            },
            number: sandbox.next_request_number(),
            framing: target.framing(),
        };
        let mut answer = answer(&target.settings(&shared.fake), &call)?;
        target.adapt(&mut answer.reply);
        if let Some(bytes) = answer.annotations.thread_bytes {
            shared.registry.count_thread(bytes);
        }
        if let Some(log) = &shared.log {
            log(&format!(
                "{}: {}",
                printable(&sandbox.id),
                log_line::summary(&parts, &answer)
            ));
        }

        // The response to an upload tells what there is to know about it.
        let kept_body = if is_upload { Bytes::new() } else { body };
        let (record, reply) = Record::new(&parts, &target, kept_body, answer, received);
        let record = Arc::new(record);
        lock(&sandbox.records).push(record.clone());
        shared.registry.trim_transcripts();
        Ok(Recorded { reply, record })
    }
}

impl Recorded {
    pub async fn respond(self, shared: &Arc<Shared>, sandbox: &Arc<SandboxState>) -> Response {
        let Self { reply, record } = self;
        let subscription = record
            .remarks
            .as_ref()
            .and_then(|remarks| remarks.subscription.clone());
        // What goes out at once gives a client no time to hang up, and a session's stream has no end.
        let takes_time = reply.delay_ms > 0 || body::is_timed(&reply);
        let delivery =
            (takes_time && subscription.is_none()).then(|| Delivery::new(sandbox, &record, &reply));
        drop(record);
        if reply.delay_ms > 0 {
            tokio::time::sleep(real_time(reply.delay_ms, sandbox.speed)).await;
        }
        let mut response = body::respond(&reply, sandbox.speed);
        if let Some(subscription) = subscription {
            *response.body_mut() = session_stream::body(shared.clone(), sandbox, subscription);
        } else if let Some(delivery) = delivery {
            if body::is_timed(&reply) {
                response = response.map(|timed| body::counted(timed, delivery));
            } else {
                delivery.finish();
            }
        }
        if reply.wire.gzip {
            response.extensions_mut().insert(compression::Wanted);
        }
        response
    }
}

fn too_many_files(shared: &Shared) -> Option<Violation> {
    let held: usize = shared
        .registry
        .all()
        .iter()
        .map(|sandbox| sandbox.state().files.weight)
        .sum();
    (held >= MAX_ALL_FILES_BYTES).then(|| {
        let most = MAX_ALL_FILES_BYTES / MB;
        let message = format_args!(
            "mockvisor: a server holds at most {most} MB of files. Delete some files or sandboxes."
        );
        Violation::new(RuleId::Capacity, "", message)
    })
}

pub(super) fn answer_of(error: ApiError) -> Answer {
    Answer {
        reply: error.reply(Digest::default()),
        annotations: Annotations {
            violation: error.into_violation(),
            ..Annotations::default()
        },
        changes: Vec::new(),
    }
}
