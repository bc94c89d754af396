//! How far each of a script's variations has got.

use crate::protocol::ids::Digest;

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct VariationCount {
    /// How many of the responses that it counts have been served whole.
    pub responses: u32,
    /// How many attempts it has varied.
    pub attempts: u32,
    /// The request that it first varied, so that a retry can be told from another request.
    pub request: Option<Digest>,
}
