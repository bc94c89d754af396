//! One request to a sandbox that lasts only for it, with no socket.

use std::time::Instant;

use axum::http::{HeaderName, HeaderValue, Method};
use mockvisor_script::Script;

use crate::fake::Fake;
use crate::framing::{Frame, sse};
use crate::protocol::time::Moment;
use crate::routes::{self, Call, Context};
use crate::rules::Review;
use crate::state::State;

impl Fake {
    /// The body of the answer to a Messages request in a new sandbox. For fuzzers.
    pub fn answer(&self, script: &Script, betas: &str, body: &[u8]) -> Vec<u8> {
        let headers = [
            ("x-api-key", "key"),
            ("anthropic-version", "2023-06-01"),
            ("anthropic-beta", betas),
        ];
        let headers = headers.map(|(name, value)| {
            (
                HeaderName::from_static(name),
                HeaderValue::from_str(value).expect("the betas fit in a header"),
            )
        });
        let call = Call {
            method: &Method::POST,
            route: "/messages",
            query: "",
            headers: &headers.into_iter().collect(),
            body,
            review: &Review::default(),
            sandbox_path: "",
            now: Moment {
                at: Instant::now(),
                speed: 1.0,
            },
            number: 0,
            framing: sse::SSE,
        };
        let state = State::default();
        Frame::join(
            &routes::answer(Context::new(self, script, &state), &call)
                .reply
                .frames,
        )
    }
}
