//! The Messages API as a client meets it, over real HTTP. One binary, since each costs a link.

mod acceptance;
mod advisor;
mod batches;
mod caching;
mod constraints;
mod determinism;
mod faults;
mod files;
mod http;
mod inspector;
mod leniency;
mod long_conversations;
mod models;
mod parallel;
mod place;
mod platforms;
mod quotas;
mod refusals;
mod rule_examples;
mod steps;
mod support;
mod threads;
mod transcripts;
mod wire;
