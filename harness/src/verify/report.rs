//! The figures of a proof, their targets, and the report that shows them.

use std::collections::BTreeMap;
use std::fmt;

const MEDIAN_TARGET: f64 = 0.15;

/// The error of a token estimate as a share of the real count, or why the two cannot be compared.
pub(super) type Miss = Result<f64, &'static str>;

/// How the fake's answer compares with a recorded one.
pub(super) enum Likeness {
    Same,
    Differs(String),
    /// With the kind of recording that cannot be judged.
    Excluded(&'static str),
}

#[derive(Default)]
pub(super) struct Tally {
    same: usize,
    differences: Vec<String>,
    /// File names, by reason.
    excluded: BTreeMap<&'static str, Vec<String>>,
}

/// What came of holding the fake against a folder of recordings. It displays as the report.
#[derive(Default)]
pub struct Proof {
    pub(super) accepted: Tally,
    pub(super) errors: Tally,
    pub(super) replays: Tally,
    pub(super) other_replays: Tally,
    /// What was skipped, as no traffic with the API.
    pub(super) other_files: usize,
    pub(super) other_exchanges: usize,
    tokens: Tally,
    /// In ascending order.
    token_misses: Vec<f64>,
}

impl Tally {
    pub fn add(&mut self, name: &str, likeness: Likeness) {
        match likeness {
            Likeness::Same => self.same += 1,
            Likeness::Differs(how) => self.differences.push(format!("{name}: {how}")),
            Likeness::Excluded(reason) => {
                self.excluded.entry(reason).or_default().push(name.into())
            }
        }
    }

    fn share(&self) -> String {
        format!("{} of {}", self.same, self.same + self.differences.len())
    }

    fn mark(&self) -> Option<bool> {
        (self.same + self.differences.len() > 0).then_some(self.differences.is_empty())
    }
}

impl Proof {
    pub(super) fn add_tokens(&mut self, name: &str, miss: Miss) {
        match miss {
            Ok(miss) => self.token_misses.insert(
                self.token_misses.partition_point(|other| *other < miss),
                miss,
            ),
            Err(reason) => self.tokens.add(name, Likeness::Excluded(reason)),
        }
    }

    fn token_miss(&self, percentile: usize) -> Option<f64> {
        self.token_misses
            .get(self.token_misses.len() * percentile / 100)
            .copied()
    }

    /// Each figure, and whether it meets its target if it has one and there was anything to measure.
    fn figures(&self) -> [(&'static str, &Tally, String, Option<bool>); 5] {
        let counted = |title, tally| (title, tally, Tally::share(tally), Tally::mark(tally));
        let tokens = match (self.token_miss(50), self.token_miss(90)) {
            (Some(median), Some(high)) => format!(
                "{:.1}% at the median (target {:.0}%), {:.1}% at the 90th percentile, over {} requests",
                100.0 * median,
                100.0 * MEDIAN_TARGET,
                100.0 * high,
                self.token_misses.len()
            ),
            _ => "nothing to measure".into(),
        };
        [
            counted("Accepted requests that the fake accepts", &self.accepted),
            counted("Errors with the same status, type and text", &self.errors),
            counted(
                "Advisor, pause and mixed-tool responses that replay alike",
                &self.replays,
            ),
            (
                "Other responses that replay alike",
                &self.other_replays,
                self.other_replays.share(),
                None,
            ),
            (
                "Error of input token counts",
                &self.tokens,
                tokens,
                self.token_miss(50).map(|miss| miss <= MEDIAN_TARGET),
            ),
        ]
    }

    /// Whether no figure misses its target.
    pub fn meets_targets(&self) -> bool {
        self.figures().iter().all(|(.., met)| *met != Some(false))
    }
}

impl fmt::Display for Proof {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for (title, tally, ..) in self.figures() {
            if tally.excluded.is_empty() && tally.differences.is_empty() {
                continue;
            }
            writeln!(out, "{title}")?;
            for (reason, names) in &tally.excluded {
                writeln!(out, "  {} excluded: {reason}", names.len())?;
                for name in names {
                    writeln!(out, "    {name}")?;
                }
            }
            for difference in &tally.differences {
                writeln!(out, "  differs: {difference}")?;
            }
            writeln!(out)?;
        }
        if self.other_files + self.other_exchanges > 0 {
            writeln!(
                out,
                "Skipped, as not Messages traffic: files: {}, exchanges: {}\n",
                self.other_files, self.other_exchanges
            )?;
        }
        for (title, _, figure, met) in self.figures() {
            let mark = met.map_or("-", |met| if met { "ok" } else { "MISSED" });
            writeln!(out, "{mark:6} {title}: {figure}")?;
        }
        Ok(())
    }
}
