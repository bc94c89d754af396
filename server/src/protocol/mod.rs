//! The API's words as types.

pub(crate) mod cut;
pub(crate) mod exchange;
