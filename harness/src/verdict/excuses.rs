//! Excuses: patterns over a finding's key, by which a user lets a failure pass.

use std::fmt;
use std::str::FromStr;

use mockvisor_script::text::{did_you_mean, excerpt};

use crate::judge::Finding;
use crate::judge::catalog::{self, CHECKS, KNOWN_FAILURE_CURRENT, SNAPSHOT_MATCHES};

/// A check, as in `request-settings`, or one of its causes, as in `request-settings:max_tokens`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Excuse {
    check: &'static str,
    cause: Option<String>,
}

impl FromStr for Excuse {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (id, cause) = text
            .split_once(':')
            .map_or((text, None), |(id, cause)| (id, Some(cause.into())));
        let Some(check) = catalog::find(id) else {
            let id = excerpt(id, 100);
            let hint = did_you_mean(&id, CHECKS.iter().map(|check| check.id));
            return Err(format!(
                "there is no check `{id}`.{hint} `mockvisor checks` lists them."
            ));
        };
        Ok(Self {
            check: check.id,
            cause,
        })
    }
}

impl fmt::Display for Excuse {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match &self.cause {
            Some(cause) => write!(formatter, "{}:{cause}", self.check),
            None => formatter.write_str(self.check),
        }
    }
}

impl Excuse {
    pub(super) fn covers(&self, finding: &Finding) -> bool {
        self.check == finding.check
            && self
                .cause
                .as_ref()
                .is_none_or(|cause| *cause == finding.cause)
    }
}

/// All that is excused in one run.
#[derive(Clone, Default)]
pub struct Excuses {
    listed: Vec<Excuse>,
    /// Set by `--write-known-failures`: every failure that the file can list is excused.
    accepts_new: bool,
}

impl FromIterator<Excuse> for Excuses {
    fn from_iter<I: IntoIterator<Item = Excuse>>(excuses: I) -> Self {
        Self {
            listed: Vec::from_iter(excuses),
            accepts_new: false,
        }
    }
}

impl Excuses {
    /// These, and each failure that a file of known failures can list.
    pub(crate) fn and_all_new(self) -> Self {
        Self {
            accepts_new: true,
            ..self
        }
    }

    pub(super) fn cover(&self, finding: &Finding) -> bool {
        // An outdated snapshot or known failure must be updated, and cannot be listed as known.
        let is_listable = finding.is_must()
            && !finding.is(&SNAPSHOT_MATCHES)
            && !finding.is(&KNOWN_FAILURE_CURRENT);
        self.accepts_new && is_listable || self.listed.iter().any(|excuse| excuse.covers(finding))
    }

    pub(super) fn cover_check_of(&self, finding: &Finding) -> bool {
        self.listed
            .iter()
            .any(|excuse| excuse.cause.is_none() && excuse.covers(finding))
    }
}
