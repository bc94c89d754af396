//! Flags that several commands share.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use mockvisor_harness::internal::judging::{Excuse, Excuses};
use mockvisor_harness::internal::suite::KnownFailures;
use mockvisor_script::leniency::Leniency;
use mockvisor_script::models::Models;
use mockvisor_script::rule_catalog::RuleId;
use mockvisor_server::{Builder, Server};

use crate::built_in;
use crate::output::log;

pub const DUMMY_KEY: &str = "dummy-key-for-mockvisor";

#[derive(clap::Args)]
pub struct ModelOptions {
    /// Add models and advisor pairs from this file
    #[arg(long, value_name = "FILE")]
    pub models: Option<PathBuf>,
    /// Turn this rule's refusal into a note. `mockvisor rules` lists the ids. Can be repeated
    #[arg(long, value_name = "ID", value_parser = Leniency::rule)]
    allow_rule: Vec<RuleId>,
    /// Let every key, type and beta that Mockvisor does not know pass, with a note
    #[arg(long)]
    lenient: bool,
}

impl ModelOptions {
    pub fn leniency(&self) -> Leniency {
        Leniency {
            allowed: self.allow_rule.clone(),
            allows_unknown: self.lenient,
            ..Leniency::default()
        }
    }

    /// The flags that give the same leniency again.
    pub fn leniency_flags(&self) -> Vec<String> {
        let rules = self
            .allow_rule
            .iter()
            .flat_map(|rule| ["--allow-rule", rule.as_str()]);
        rules
            .chain(self.lenient.then_some("--lenient"))
            .map(Into::into)
            .collect()
    }

    pub fn load(&self) -> Result<Arc<Models>> {
        Ok(match &self.models {
            Some(path) => Arc::new(Models::built_in().extended_by(path)?),
            None => Models::built_in(),
        })
    }
}

#[derive(clap::Args)]
pub struct FakeOptions {
    /// What ids and sealed blobs derive from
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Divide every scripted wait by N
    #[arg(long, value_name = "N", default_value_t = 1.0, value_parser = above_zero)]
    speed: f64,
    /// Accept advice and signatures that were sealed elsewhere, as in a history from the real API
    #[arg(long)]
    accept_foreign_blobs: bool,
    /// Log nothing about requests
    #[arg(long, short)]
    pub quiet: bool,
    #[command(flatten)]
    models: ModelOptions,
}

impl FakeOptions {
    pub fn builder(&self) -> Result<Builder> {
        let builder = Server::builder()
            .seed(self.seed)
            .speed(self.speed)
            .accept_foreign_blobs(self.accept_foreign_blobs)
            .models(self.models.load()?)
            .leniency(&self.models.leniency())
            .library(|name| built_in::find(name).map(|fixture| fixture.script()));
        Ok(if self.quiet {
            builder
        } else {
            builder.log(log)
        })
    }
}

#[derive(clap::Args)]
pub struct AllowOptions {
    /// Excuse a check that is broken on purpose, or with CHECK:CAUSE one of its causes. May be repeated
    #[arg(long, value_name = "CHECK")]
    allow: Vec<Excuse>,
}

impl AllowOptions {
    pub fn excuses(&self) -> Excuses {
        self.allow.iter().cloned().collect()
    }
}

pub fn known_failures(path: Option<&Path>, may_be_new: bool) -> Result<KnownFailures> {
    let Some(path) = path else {
        return Ok(KnownFailures::default());
    };
    let loaded = KnownFailures::load(path)?.or(may_be_new.then(KnownFailures::default));
    loaded.with_context(|| {
        format!(
            "there is no {}. `mockvisor run --write-known-failures` makes it.",
            path.display()
        )
    })
}

pub fn above_zero(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|number| *number > 0.0)
        .ok_or("give a number above 0")
}

/// Seconds, or a number with a unit.
pub fn duration(text: &str) -> Result<Duration, &'static str> {
    let unit = if text.parse::<f64>().is_ok() { "s" } else { "" };
    let signed = format!("{text}{unit}").parse::<jiff::SignedDuration>().ok();
    signed
        .and_then(|signed| signed.try_into().ok())
        .ok_or("give a time such as 30, 90s or 5m")
}
