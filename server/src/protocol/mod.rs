//! The API's words as types. Nothing here knows of scripts, rules or state.
//!
//! A request body is parsed into a [`json`] tree. The answer is a [`message`] of [`block`]s, with a
//! [`stop_reason`] and [`usage`], and is delivered as [`event`]s, which a [`cut`] may break off.
//! An [`exchange`] is the record of both.

pub(crate) mod container;
pub(crate) mod cut;
pub(crate) mod error;
pub(crate) mod event;
pub(crate) mod exchange;
pub(crate) mod explanation;
pub(crate) mod fields;
pub(crate) mod ids;
pub(crate) mod json;
pub(crate) mod message;
pub(crate) mod redaction;
pub(crate) mod sse;
pub(crate) mod time;
pub(crate) mod usage;

pub(crate) use mockvisor_script::api::{ADVISOR, ADVISOR_BETA, ADVISOR_TYPE, block, stop_reason};
