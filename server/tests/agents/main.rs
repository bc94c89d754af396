//! Managed Agents over HTTP. The official SDKs go through the same flow in `tests/agents` at the root.

mod client;
mod consultations;
mod lifecycle;
mod resources;
mod streams;
mod turns;
