//! What is known of a rule, and how it is known.

use std::fmt;

/// How something is known.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Evidence {
    /// Seen in recorded traffic.
    Recorded,
    /// Seen by a public probe of the live API.
    Probed,
    /// In the vendor's documentation, API specification or SDKs.
    Documented,
    /// Quoted by others, in public issues or code.
    Reported,
    /// A guess by analogy.
    Inferred,
    /// Not the API's: the fake cannot answer.
    Own,
}

impl fmt::Display for Evidence {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Recorded => "recorded",
            Self::Probed => "probed",
            Self::Documented => "documented",
            Self::Reported => "reported",
            Self::Inferred => "inferred",
            Self::Own => "mockvisor's own",
        })
    }
}

/// What is known of one rule.
#[derive(Debug)]
pub struct Rule {
    /// Its stable id.
    pub id: &'static str,
    /// The HTTP status of its refusal.
    pub status: u16,
    /// For the refusal itself.
    pub evidence: Evidence,
    /// For the words of the message.
    pub wording: Evidence,
    /// The month or year of the newest evidence, as `2026-10` or `2026`. Empty for the fake's own rules.
    pub as_of: &'static str,
    /// What it refuses.
    pub refuses: &'static str,
    /// What the sender should do.
    pub fix: &'static str,
}
