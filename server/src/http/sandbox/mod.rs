//! Sandboxes: each is one script with its own state and transcript.
//!
//! [`registry`] finds them by id. [`record`] keeps exchanges cheaply as they happen, and
//! [`transcript`] reads them back. [`activity`] is what only the inspector needs.
//!
//! Where a function or a person gives the steps, [`asking`] finds whether a request has any left,
//! [`waiting`] holds those that have none, and [`given_steps`] remembers what they got.

pub(crate) mod activity;
pub(crate) mod asking;
mod given_steps;
pub(crate) mod record;
pub(crate) mod registry;
mod thread_limit;
mod throwaway;
pub(crate) mod transcript;
pub(crate) mod waiting;

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use jiff::Timestamp;
use mockvisor_script::Script;
use tokio::sync::watch;

use self::record::Records;
use self::waiting::WaitingRoom;
use super::lock::lock;
use crate::fake::Fake;
use crate::protocol::time::Moment;
use crate::routes::agents::store::Store;
use crate::routes::agents::subscription::{Poll, Subscription};
use crate::routes::{self, Annotations, Answer, Call, Context};
use crate::state::{Change, State};

/// After so many tries a request is answered under the lock, so that it ends however busy its sandbox is.
const MOST_TRIES: usize = 32;

pub(crate) struct SandboxState {
    pub id: String,
    /// What scripted waits are divided by.
    pub speed: f64,
    /// Real time, by which the inspector tells a sandbox from an earlier one with its id. No answer reads it.
    pub opened: Timestamp,
    pub script: Mutex<Script>,
    pub records: Mutex<Records>,
    /// How many clients have hung up before the end of a response.
    pub hangups: Arc<AtomicU64>,
    /// Set if a request that has no steps left waits for more.
    pub waiting_room: Option<Arc<WaitingRoom>>,
    /// Locked to take a copy or to apply changes. Requests work on their copies.
    state: Mutex<Arc<State>>,
    /// A session is a sequence of events, so the calls of Managed Agents take turns.
    agents: Mutex<Store>,
    /// Wakes the sessions' streams.
    pub agents_changed: watch::Sender<()>,
    requests: AtomicU64,
}

impl SandboxState {
    pub fn new(id: String, script: Script, speed: f64, records: Records) -> Self {
        Self {
            id,
            speed,
            opened: Timestamp::now(),
            script: Mutex::new(script),
            records: Mutex::new(records),
            hangups: Arc::default(),
            waiting_room: None,
            state: Mutex::default(),
            agents: Mutex::default(),
            agents_changed: watch::Sender::new(()),
            requests: AtomicU64::new(0),
        }
    }

    pub fn next_request_number(&self) -> u64 {
        self.requests.fetch_add(1, Ordering::Relaxed)
    }

    pub fn state(&self) -> Arc<State> {
        lock(&self.state).clone()
    }

    pub fn answer(&self, fake: &Fake, call: &Call) -> Answer {
        let script = lock(&self.script).clone();
        if routes::agents::is_route(call.route) {
            return self.answer_agents(fake, &script, call);
        }
        self.answer_if(fake, &script, &[], call, |_| true)
            .expect("any answer is wanted")
    }

    /// Answers from a copy of the state. If another request has meanwhile changed something that the
    /// answer rests on, such as the count of a `fail` step, it is worked out again. An answer that is not
    /// wanted changes nothing.
    fn answer_if(
        &self,
        fake: &Fake,
        script: &Script,
        item_scripts: &[Option<Script>],
        call: &Call,
        mut is_wanted: impl FnMut(&Annotations) -> bool,
    ) -> Option<Answer> {
        let mut answer_from = |state: &State| {
            let context = Context::new(fake, script, state).with_item_scripts(item_scripts);
            let answer = routes::answer(context, call);
            is_wanted(&answer.annotations).then_some(answer)
        };
        for _ in 0..MOST_TRIES {
            let mut answer = answer_from(&self.state())?;
            if self.apply_unless_stale(std::mem::take(&mut answer.changes)) {
                return Some(answer);
            }
        }
        let state = &mut lock(&self.state);
        let mut answer = answer_from(state)?;
        for change in answer.changes.drain(..) {
            Arc::make_mut(state).apply(change);
        }
        Some(answer)
    }

    fn answer_agents(&self, fake: &Fake, script: &Script, call: &Call) -> Answer {
        let store = &mut lock(&self.agents);
        let mut answer =
            routes::answer_agents(Context::new(fake, script, &self.state()), call, store);
        self.apply(std::mem::take(&mut answer.changes));
        self.agents_changed.send_replace(());
        answer
    }

    /// What a session's stream has to send, or `None` if the session is gone.
    pub fn poll(
        &self,
        fake: &Fake,
        subscription: &Mutex<Subscription>,
        now: Moment,
    ) -> Option<Poll> {
        let script = lock(&self.script).clone();
        let store = &mut lock(&self.agents);
        let state = self.state();
        let mut context = Context::new(fake, &script, &state);
        let polled = lock(subscription).poll(&mut context, store, now);
        self.apply(context.into_changes());
        polled
    }

    pub fn apply(&self, changes: Vec<Change>) {
        let state = &mut lock(&self.state);
        for change in changes {
            Arc::make_mut(state).apply(change);
        }
    }

    /// Applies all of the changes and returns true, or applies none.
    fn apply_unless_stale(&self, changes: Vec<Change>) -> bool {
        if changes.is_empty() {
            return true;
        }
        let mut shared = lock(&self.state);
        let mut state = State::clone(&shared);
        for change in changes {
            if state.has_outdated(&change) {
                return false;
            }
            state.apply(change);
        }
        *shared = Arc::new(state);
        true
    }
}
