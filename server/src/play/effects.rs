//! What comes out of playing a response, besides its message. It is kept only if the response is served.

use mockvisor_script::step::{CutOptions, Fail};

use super::variation::Added;
use crate::protocol::cut::Position;
use crate::state::cache::Writes;
use crate::state::fingerprints::Fingerprint;
use crate::state::rate_limit::Limiter;

#[derive(Default)]
pub(crate) struct Effects {
    /// Each `fail` and `cut` that the response came past, with its step.
    pub faults: Vec<(usize, Fault)>,
    /// Empty unless the script places pings itself.
    pub pings: Vec<Position>,
    pub notes: Vec<String>,
    pub cache_writes: Writes,
    pub limiter: Limiter,
    /// The id of the fallback model that took over in this response.
    pub taken_over_by: Option<String>,
    /// Set if the request has opted in to cache diagnostics.
    pub fingerprint: Option<Fingerprint>,
    pub added: Added,
}

pub(crate) enum Fault {
    Fail(Fail),
    Cut(CutOptions, Position),
}

impl Fault {
    /// How many attempts in a row it spoils.
    pub fn times(&self) -> u32 {
        match self {
            Fault::Fail(fail) => fail.times,
            Fault::Cut(cut, _) => cut.times,
        }
    }
}
