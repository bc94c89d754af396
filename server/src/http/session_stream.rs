//! Plays a session's events as they happen. The body is all that there is of a stream: no task or
//! timer outlives it, so a client that disconnects frees everything.

use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use axum::body::Body;
use futures_util::{StreamExt, stream};
use tokio::task::spawn_blocking;
use tokio::time::{Instant, timeout_at};

use super::{Shared, body};
use crate::routes::agents::subscription::{Poll, Subscription};

use crate::http::lock::lock;
use crate::http::sandbox::SandboxState;
use crate::protocol::time::Moment;

/// In real time, since an idle session has no script time and its client's timeout still runs.
const PING_INTERVAL: Duration = Duration::from_secs(30);

struct SessionStream {
    shared: Arc<Shared>,
    /// Weak, so that an open stream does not keep a deleted sandbox.
    sandbox: Weak<SandboxState>,
    subscription: Arc<Mutex<Subscription>>,
}

pub(super) fn body(
    shared: Arc<Shared>,
    sandbox: &Arc<SandboxState>,
    subscription: Arc<Mutex<Subscription>>,
) -> Body {
    let speed = sandbox.speed;
    let stream = Arc::new(SessionStream {
        shared,
        sandbox: Arc::downgrade(sandbox),
        subscription,
    });
    let replies = stream::unfold(stream, |stream| async {
        let bytes = stream.clone().next().await?;
        let reply = lock(&stream.subscription).reply(bytes);
        Some((reply, stream))
    });
    Body::from_stream(replies.flat_map(move |reply| body::timed(&reply, speed).into_data_stream()))
}

impl SessionStream {
    async fn next(self: Arc<Self>) -> Option<Vec<u8>> {
        // Subscribing comes before looking, so that no change falls between the two.
        let mut changes = self.sandbox.upgrade()?.agents_changed.subscribe();
        let ping_at = Instant::now() + PING_INTERVAL;
        loop {
            // Polling waits for the sandbox's other calls, and may ask the engine.
            let stream = self.clone();
            let wake_at = match spawn_blocking(move || stream.poll()).await.ok()?? {
                Poll::Events(bytes) => return Some(bytes),
                Poll::QuietUntil(_) if Instant::now() >= ping_at => {
                    return Some(lock(&self.subscription).ping());
                }
                Poll::QuietUntil(due) => due.map_or(ping_at, |due| ping_at.min(due.into())),
            };
            timeout_at(wake_at, changes.changed())
                .await
                .unwrap_or(Ok(()))
                .ok()?;
        }
    }

    fn poll(&self) -> Option<Poll> {
        let sandbox = self.sandbox.upgrade()?;
        let now = Moment {
            at: std::time::Instant::now(),
            speed: sandbox.speed,
        };
        sandbox.poll(&self.shared.fake, &self.subscription, now)
    }
}
