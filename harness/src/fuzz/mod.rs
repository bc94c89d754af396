//! Generated cases. [`strategy`] draws a [`plan`], [`build`] and [`steps`] make a case of it, and [`search`] plays and
//! shrinks them. The suite's own judge decides.

mod build;
mod coverage;
mod plan;
#[cfg(test)]
mod properties;
pub mod search;
mod steps;
mod strategy;

use mockvisor_script::models::Models;
use proptest::strategy::Strategy;

use crate::case::Case;
use crate::protocol::Features;

/// Generates whole valid cases for a client with these features, named as for [`Case::judge`].
///
/// A case has up to four turns, with any valid pair of models, every kind of step in any legal order,
/// faults at any point, awkward text and any framing. It shrinks to a few steps.
pub fn cases(supports: &[&str]) -> impl Strategy<Value = Case> + use<> {
    let (features, models) = (Features::new(supports), Models::built_in());
    strategy::plan().prop_map(move |plan| build::case(&plan, &features, &models))
}
