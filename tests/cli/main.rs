//! Drives the real binary in a temporary folder. The adapters and programs here are shell scripts.

#![cfg(unix)]

mod adapters;
mod baselines;
mod check;
mod docs;
mod exec;
mod findings;
mod gateway;
#[cfg(target_os = "linux")]
mod limits;
mod run;
mod safety;
mod scripts;
mod serve;
mod support;
mod traffic;
mod upstream;
mod verdicts;
