//! What goes into playing a response.

use mockvisor_script::Script;
use mockvisor_script::models::Model;

use super::place::Place;
use super::rendered::Rendered;
use super::variation::DueVariations;
use crate::fake::Fake;
use crate::prompt::Prompt;
use crate::protocol::ids::Digest;
use crate::request::Request;
use crate::state::State;

/// Everything that a response depends on.
#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub fake: &'a Fake,
    pub script: &'a Script,
    pub state: &'a State,
    pub prompt: &'a Prompt<'a>,
    pub request: &'a Request<'a>,
    pub model: &'a Model,
    /// The request as it came. After a handover, the three above are the fallback's.
    pub sent: &'a Request<'a>,
    /// The attempts that are left if the model refuses.
    pub fallbacks: &'a [Prompt<'a>],
    /// How many models are not asked, since a fallback took the conversation over in an earlier turn.
    pub skipped_models: usize,
    pub place: Place,
    pub program: usize,
    pub rendered: &'a Rendered,
    pub conversation: Digest,
    pub in_batch: bool,
    pub variations: &'a DueVariations,
}
