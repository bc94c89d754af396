//! Editions of the built-in suite, by which an upgrade is told from a client's fault.
//!
//! A snapshot records the edition that wrote it. A case or adapter that came or changed later cannot be held against
//! it. At a release, list that edition's cases beside `1.txt`, add the list to [`RELEASED`], and raise `CURRENT`.

use xxhash_rust::xxh3::xxh3_64;

use crate::case::Run;

/// The cases of each released edition, as lines of a name and a [`digest`].
const RELEASED: [(Edition, &str); 1] = [(Edition::FIRST, include_str!("1.txt"))];

/// The checks that once accused correct clients, each with the edition that corrected it.
const CORRECTED_CHECKS: [(&str, Edition); 3] = [
    ("no-empty-content", Edition(2)),
    ("permanent-not-retried", Edition(2)),
    ("should-retry-obeyed", Edition(2)),
];

/// The rules that once refused what the API accepts, each with the edition that corrected it.
const CORRECTED_RULES: [(&str, Edition); 4] = [
    ("content-empty", Edition(2)),
    ("tool-id-repeated", Edition(2)),
    ("thinking-edited", Edition(2)),
    ("cache-marks", Edition(2)),
];

/// The real clients whose adapter or default release changed what they send, each with the edition that did.
const CHANGED_CLIENTS: [(&str, Edition); 2] =
    [("ai-sdk", Edition(2)), ("langchain-js", Edition(2))];

/// A state of the built-in cases, checks and adapters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Edition(pub(crate) u32);

impl Edition {
    /// That of the first release.
    pub const FIRST: Self = Self(1);
    /// That of this build.
    pub const CURRENT: Self = Self(2);

    /// The edition since which a built-in case has been as it is.
    pub fn of_case(name: &str, yaml: &str) -> Self {
        let line = format!("{name} {}", digest(yaml));
        let mut released = RELEASED.iter();
        released
            .find(|(_, cases)| cases.lines().any(|listed| listed == line))
            .map_or(Self::CURRENT, |(edition, _)| *edition)
    }

    /// The edition since which the fake has played a run of this kind as it does, whoever wrote the case.
    pub(crate) fn of_run(run: &Run) -> Self {
        let turns = &run.case.file().turns;
        // The first edition let `tool_choice` change within a thread, which the API refuses.
        if run.threads && turns.iter().any(|turn| turn.tool_choice.is_some()) {
            Self(2)
        } else {
            Self::FIRST
        }
    }

    /// The edition since which `--client NAME` or `NAME@VERSION` has played as it does.
    pub fn of_client(spec: &str) -> Self {
        let name = spec.split('@').next().unwrap_or_default();
        Self::listed(&CHANGED_CLIENTS, name)
    }

    /// The edition that last corrected a check, so that an older known failure of it may be stale.
    pub(crate) fn of_check(id: &str) -> Self {
        Self::listed(&CORRECTED_CHECKS, id)
    }

    /// The edition that last corrected a rule, so that an older snapshot of its refusal may be stale.
    pub(crate) fn of_rule(id: &str) -> Self {
        Self::listed(&CORRECTED_RULES, id)
    }

    fn listed(changes: &[(&str, Self)], name: &str) -> Self {
        let change = changes.iter().find(|(changed, _)| *changed == name);
        change.map_or(Self::FIRST, |(_, edition)| *edition)
    }
}

/// Covers what plays, and no description.
fn digest(yaml: &str) -> String {
    let played: String = yaml
        .lines()
        .filter(|line| !line.starts_with("about:") && !line.trim_start().starts_with('#'))
        .collect();
    format!("{:08x}", xxh3_64(played.as_bytes()) >> 32)
}
