//! The rules that a user has let go.

use crate::rule_catalog::RuleId;
use crate::text::did_you_mean;

/// Which refusals become notes.
#[derive(Clone, Debug, Default)]
pub struct Leniency {
    /// The rules that only note.
    pub allowed: Vec<RuleId>,
    /// Every unknown key, type and beta only notes.
    pub allows_unknown: bool,
    /// A recorder stripped the betas, so none counts as missing.
    pub assumes_betas: bool,
}

impl Leniency {
    /// The rule with this id, or a sentence on why it cannot be let go.
    pub fn rule(id: &str) -> Result<RuleId, String> {
        match RuleId::named(id) {
            Some(rule) if rule.can_be_allowed() => Ok(rule),
            Some(_) => Err(format!(
                "the rule `{id}` cannot be allowed, since the fake would have nothing to answer."
            )),
            None => {
                let hint = did_you_mean(id, RuleId::ALL.iter().map(|rule| rule.as_str()));
                Err(format!(
                    "there is no rule `{id}`.{hint} `mockvisor rules` lists them."
                ))
            }
        }
    }

    /// What either of the two lets go.
    pub fn and(&self, other: &Self) -> Self {
        Self {
            allowed: [&self.allowed[..], &other.allowed].concat(),
            allows_unknown: self.allows_unknown || other.allows_unknown,
            assumes_betas: self.assumes_betas || other.assumes_betas,
        }
    }
}
