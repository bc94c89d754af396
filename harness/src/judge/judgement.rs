//! Collects findings, so that one cause gives one finding and no finding hides another.

use std::collections::BTreeSet;

use serde_json::Value;

use super::blocks::Kind;
use super::catalog::{self, Check, Level};
use super::finding::Finding;

/// What a client did to content, wherever that shows. A client that misreads a block gets it wrong both in its
/// history and in its report, and the two findings then share a defect.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Defect {
    Lost(Kind),
    Altered(Kind),
    Repeated,
    Moved,
    /// A whole message is gone, with blocks of every kind.
    MessageLost,
    /// Characters beyond ASCII were changed, in blocks of any kind.
    Encoding,
    /// A large integer went through a float.
    Precision,
    Citations,
}

impl Defect {
    pub fn lost(kind: Kind) -> Self {
        Self::Lost(pair(kind))
    }

    pub fn altered(kind: Kind, expected: &Value, actual: &Value) -> Self {
        if expected.is_number() && expected.as_f64() == actual.as_f64() {
            return Self::Precision;
        }
        let expected = expected.to_string();
        let actual = actual.to_string();
        let first_change = expected
            .chars()
            .zip(actual.chars())
            .find(|(left, right)| left != right);
        match first_change {
            Some((character, _)) if !character.is_ascii() => Self::Encoding,
            _ => Self::Altered(pair(kind)),
        }
    }
}

/// A server call and its result fare alike.
fn pair(kind: Kind) -> Kind {
    match kind {
        Kind::ServerCall => Kind::ServerResult,
        other => other,
    }
}

/// A finding, with what tells whether another has the same cause.
pub(super) struct Symptom {
    pub finding: Finding,
    pub defects: Vec<Defect>,
    /// No app could mean to do this: its user loses something for sure.
    pub is_sure_loss: bool,
}

impl From<Finding> for Symptom {
    fn from(finding: Finding) -> Self {
        Self {
            finding,
            defects: Vec::new(),
            is_sure_loss: false,
        }
    }
}

impl Finding {
    pub(super) fn caused_by(self, defect: Defect) -> Symptom {
        Symptom {
            defects: vec![defect],
            ..self.into()
        }
    }

    pub(super) fn sure_loss(self) -> Symptom {
        Symptom {
            is_sure_loss: true,
            ..self.into()
        }
    }
}

impl Symptom {
    pub fn is_fault(&self) -> bool {
        self.finding.level == Level::Must
    }
}

/// The verdict on some exchanges.
#[derive(Default)]
pub(crate) struct Judgement {
    /// In the order that they showed.
    pub findings: Vec<Finding>,
    /// The checks that had something to look at.
    pub exercised: BTreeSet<&'static str>,
    /// For each finding, the defects behind it.
    causes: Vec<Vec<Defect>>,
}

impl Judgement {
    pub(super) fn exercise(&mut self, check: &'static Check) {
        self.exercised.insert(check.id);
    }

    pub(super) fn has_fault(&self) -> bool {
        self.findings.iter().any(Finding::fails)
    }

    /// The first finding of a cause stands for it. A fault replaces a warning, which was its first sign.
    pub(super) fn add(&mut self, symptom: impl Into<Symptom>) {
        let Symptom {
            mut finding,
            defects,
            ..
        } = symptom.into();
        if defects.contains(&Defect::Encoding) {
            finding.message += " The damage starts at a character beyond ASCII, as when each read is decoded by itself.";
        }
        self.exercised
            .extend(catalog::find(&finding.check).map(|check| check.id));
        for index in (0..self.findings.len()).rev() {
            let earlier = &self.findings[index];
            let shares_defect = defects
                .iter()
                .any(|defect| self.causes[index].contains(defect));
            let is_same_check =
                earlier.check == finding.check && earlier.subject() == finding.subject();
            if finding.fails() && !earlier.fails() && (shares_defect || is_same_check) {
                self.findings.remove(index);
                self.causes.remove(index);
            } else if is_same_check || earlier.fails() && shares_defect {
                let known = &mut self.causes[index];
                for defect in defects {
                    if is_same_check && !known.contains(&defect) {
                        known.push(defect);
                    }
                }
                return;
            }
        }
        self.findings.push(finding);
        self.causes.push(defects);
    }

    /// Exercises the check, and makes the finding only if it does not hold.
    pub(super) fn require<S: Into<Symptom>>(
        &mut self,
        check: &'static Check,
        holds: bool,
        finding: impl FnOnce(&'static Check) -> S,
    ) {
        self.exercise(check);
        if !holds {
            self.add(finding(check));
        }
    }

    /// Takes in the judgement of an exchange that may belong to another conversation, and so to another cause.
    pub(super) fn merge(&mut self, other: Self) {
        self.exercised.extend(other.exercised);
        for (finding, defects) in other.findings.into_iter().zip(other.causes) {
            let is_same = |earlier: &Finding| {
                earlier.check == finding.check
                    && earlier.rule == finding.rule
                    && earlier.level == finding.level
            };
            if !self.findings.iter().any(is_same) {
                self.findings.push(finding);
                self.causes.push(defects);
            }
        }
    }
}
