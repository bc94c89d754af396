//! Remembers the steps that were given, so that a retry, a resume and a tool's result need not ask again.

use std::sync::{Arc, Mutex, Weak};

use mockvisor_script::Script;

use super::record::Record;
use crate::given::Standing;
use crate::http::lock::lock;
use crate::limits::MAX_GIVEN_STEPS_BYTES;
use crate::protocol::ids::Digest;
use crate::state::bounded::Bounded;

/// Roughly what an entry takes besides its scripts.
const ENTRY_BYTES: usize = 512;

/// The steps that were given for one request, after those that its turn had before.
#[derive(Clone)]
pub(crate) struct Given {
    pub script: Script,
    /// No request has played these steps yet, so they answer the request even if the list is empty.
    pub is_fresh: bool,
}

impl Given {
    pub fn new(script: Script) -> Self {
        Self {
            script,
            is_fresh: true,
        }
    }
}

pub(crate) struct GivenSteps {
    by_request: Mutex<Bounded<Digest, Rounds>>,
    /// Under the keys of [`Standing::keys_after`].
    by_response: Mutex<Bounded<Digest, Script>>,
}

/// What has become of the requests that are identical to one another.
#[derive(Clone, Default)]
struct Rounds {
    count: u64,
    /// Steps whose response failed, was cut, or found its client gone.
    awaiting_retry: Vec<Given>,
    /// The steps of the latest whole response.
    served: Option<(Script, Weak<Record>)>,
}

impl Default for GivenSteps {
    fn default() -> Self {
        Self {
            by_request: Mutex::new(Bounded::new(MAX_GIVEN_STEPS_BYTES / 2)),
            by_response: Mutex::new(Bounded::new(MAX_GIVEN_STEPS_BYTES / 2)),
        }
    }
}

impl GivenSteps {
    pub fn next_round(&self, request: Digest) -> u64 {
        self.change(request, |rounds| {
            rounds.count += 1;
            rounds.count
        })
    }

    pub fn keep_for_retry(&self, request: Digest, given: Given) {
        self.change(request, |rounds| rounds.awaiting_retry.push(given));
    }

    pub fn keep_served(&self, request: Digest, script: Script, record: &Arc<Record>) {
        let served = Some((script, Arc::downgrade(record)));
        self.change(request, |rounds| rounds.served = served);
    }

    /// The steps of the attempt that this request repeats. After a whole response the same request is a
    /// new question, unless its client hung up or says that it is retrying.
    pub fn take_for_retry(&self, request: Digest, says_retry: bool) -> Option<Given> {
        self.change(request, |rounds| {
            if !rounds.awaiting_retry.is_empty() {
                return Some(rounds.awaiting_retry.remove(0));
            }
            let (script, record) = rounds.served.as_ref()?;
            let hung_up = |record: Arc<Record>| record.bytes_before_hangup.get().is_some();
            let is_retry = says_retry || record.upgrade().is_some_and(hung_up);
            is_retry.then(|| Given::new(script.clone()))
        })
    }

    pub fn keep_for_turn(&self, keys: Vec<Digest>, script: &Script) {
        let mut by_response = lock(&self.by_response);
        // The keys share one script, and so its weight.
        let weight = ENTRY_BYTES + script.0.size / keys.len().max(1);
        for key in keys {
            by_response.insert(key, script.clone(), weight);
        }
    }

    /// The script of the response that this request goes on from.
    pub fn of_turn(&self, standing: &Standing) -> Option<Script> {
        let by_response = lock(&self.by_response);
        let mut keys = standing.keys().into_iter();
        keys.find_map(|key| by_response.get(&key).cloned())
    }

    fn change<T>(&self, request: Digest, change: impl FnOnce(&mut Rounds) -> T) -> T {
        let mut by_request = lock(&self.by_request);
        let mut rounds = by_request.get(&request).cloned().unwrap_or_default();
        let result = change(&mut rounds);
        let scripts = rounds.awaiting_retry.iter().map(|given| &given.script);
        let scripts = scripts.chain(rounds.served.iter().map(|(script, _)| script));
        let weight = ENTRY_BYTES + scripts.map(|script| script.0.size).sum::<usize>();
        by_request.insert(request, rounds, weight);
        result
    }
}
