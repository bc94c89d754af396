//! Sandboxes: each is one script with its own state and transcript.
//!
//! [`registry`] finds them by id. [`record`] keeps exchanges cheaply as they happen, and
//! [`exchange`] is the form in which they are read.

pub(crate) mod exchange;
pub(crate) mod record;
pub(crate) mod registry;

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use jiff::Timestamp;

use self::record::Records;
use crate::api::{self, Answer, Call};
use crate::engine::Engine;
use crate::fake::{Fake, lock};
use crate::script::Script;
use crate::state::State;

pub(crate) struct SandboxCore {
    pub id: String,
    /// What scripted waits are divided by.
    pub speed: f64,
    /// Real time, by which the inspector tells a sandbox from an earlier one with its id. No answer reads it.
    pub opened: Timestamp,
    pub script: Mutex<Script>,
    pub state: Mutex<State>,
    pub records: Mutex<Records>,
    requests: AtomicU64,
}

impl SandboxCore {
    pub fn new(id: String, script: Script, speed: f64, records: Records) -> Self {
        let (script, records) = (Mutex::new(script), Mutex::new(records));
        Self {
            id,
            speed,
            opened: Timestamp::now(),
            script,
            state: Mutex::default(),
            records,
            requests: AtomicU64::new(0),
        }
    }

    pub fn answer(&self, fake: &Fake, call: &Call) -> Answer {
        let script = lock(&self.script).clone();
        let number = self.requests.fetch_add(1, Ordering::Relaxed);
        api::answer(
            Engine {
                fake,
                script: &script,
                state: &self.state,
            },
            call,
            number,
        )
    }
}
