//! Plays a session's events as they happen. The body is all that there is of a stream: no task or
//! timer outlives it, so a client that disconnects frees everything.

use std::sync::{Arc, Weak};
use std::time::Duration;

use axum::body::Body;
use futures_util::{StreamExt, stream};
use tokio::time::{Instant, timeout_at};

use super::{Shared, body};
use crate::agents::feed::{Feed, News};
use crate::engine::Engine;
use crate::fake::lock;
use crate::pace::Moment;
use crate::sandbox::SandboxCore;

/// In real time, since an idle session has no script time and its client's timeout still runs.
const PING_INTERVAL: Duration = Duration::from_secs(30);

struct Live {
    shared: Arc<Shared>,
    /// Weak, so that an open stream does not keep a deleted sandbox.
    sandbox: Weak<SandboxCore>,
    feed: Arc<Feed>,
}

pub(super) fn body(shared: Arc<Shared>, sandbox: &Arc<SandboxCore>, feed: Arc<Feed>) -> Body {
    let speed = sandbox.speed;
    let live = Live {
        shared,
        sandbox: Arc::downgrade(sandbox),
        feed,
    };
    let replies = stream::unfold(live, |live| async {
        Some((live.feed.reply(live.next().await?), live))
    });
    Body::from_stream(replies.flat_map(move |reply| body::timed(&reply, speed).into_data_stream()))
}

impl Live {
    async fn next(&self) -> Option<Vec<u8>> {
        // Subscribing comes before looking, so that no change falls between the two.
        let mut changes = self.feed.changes()?;
        let ping_at = Instant::now() + PING_INTERVAL;
        loop {
            let wake_at = match self.poll()? {
                News::Events(bytes) => return Some(bytes),
                News::QuietUntil(_) if Instant::now() >= ping_at => return Some(self.feed.ping()),
                News::QuietUntil(due) => due.map_or(ping_at, |due| ping_at.min(due.into())),
            };
            timeout_at(wake_at, changes.changed())
                .await
                .unwrap_or(Ok(()))
                .ok()?;
        }
    }

    fn poll(&self) -> Option<News> {
        let sandbox = self.sandbox.upgrade()?;
        let script = lock(&sandbox.script).clone();
        let engine = Engine {
            fake: &self.shared.fake,
            script: &script,
            state: &sandbox.state,
        };
        self.feed.poll(
            engine,
            Moment {
                at: std::time::Instant::now(),
                speed: sandbox.speed,
            },
        )
    }
}
