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

    /// The word for it in a finding's cause.
    pub fn name(self) -> &'static str {
        match self {
            Self::Lost(_) | Self::MessageLost => "missing",
            Self::Repeated => "repeated",
            Self::Encoding => "encoding",
            Self::Precision => "precision",
            Self::Altered(_) | Self::Moved | Self::Citations => "changed",
        }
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

/// A server call and its result count as one kind, since one bug loses or changes both.
fn pair(kind: Kind) -> Kind {
    match kind {
        Kind::ServerCall => Kind::ServerResult,
        other => other,
    }
}

/// A finding with its defects. Two findings that share a defect come from the same bug.
pub(super) struct Symptom {
    pub finding: Finding,
    pub defects: Vec<Defect>,
    /// The user surely loses something, so this is a `must` even for an app without a task.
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

    /// Keeps `other` as an echo of this finding if it fails, so that an excuse for this one does not hide it.
    fn absorb(&mut self, mut other: Self) {
        let echoes = std::mem::take(&mut other.echoes);
        for echo in std::iter::once(other).chain(echoes) {
            let is_kept = self
                .echoes
                .iter()
                .chain([&*self])
                .any(|kept| kept.key() == echo.key());
            if echo.fails() && !is_kept {
                self.echoes.push(echo);
            }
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

/// What the judge found in some exchanges, before anything is excused.
#[derive(Default)]
pub(crate) struct Judgement {
    /// In the order that they showed.
    pub findings: Vec<Finding>,
    /// The checks that had something to look at.
    pub exercised: BTreeSet<&'static str>,
    /// For each finding, the defects behind it.
    defects: Vec<Vec<Defect>>,
}

impl Judgement {
    pub(crate) fn exercise(&mut self, check: &'static Check) {
        self.exercised.insert(check.id);
    }

    pub(super) fn has_fault(&self) -> bool {
        self.findings.iter().any(Finding::fails)
    }

    /// Only the first finding of a bug is listed, and later ones become its echoes. A `must` replaces an earlier
    /// warning about the same bug.
    pub(super) fn add(&mut self, symptom: impl Into<Symptom>) {
        let Symptom {
            mut finding,
            defects,
            ..
        } = symptom.into();
        if defects.contains(&Defect::Encoding) {
            finding.cause = Defect::Encoding.name().into();
            finding.message += " The damage starts at a character beyond ASCII, as when each read is decoded by itself.";
        } else if defects.contains(&Defect::Precision) {
            finding.cause = Defect::Precision.name().into();
        }
        self.exercised
            .extend(catalog::find(&finding.check).map(|check| check.id));
        for index in (0..self.findings.len()).rev() {
            let earlier = &mut self.findings[index];
            let behind = &mut self.defects[index];
            let shares_defect = defects.iter().any(|defect| behind.contains(defect));
            let is_same = earlier.key() == finding.key();
            let is_same_check = earlier.check == finding.check;
            if finding.fails() && !earlier.fails() && (shares_defect || is_same) {
                self.findings.remove(index);
                self.defects.remove(index);
            } else if is_same || shares_defect && (earlier.fails() || is_same_check) {
                for defect in defects {
                    if is_same_check && !behind.contains(&defect) {
                        behind.push(defect);
                    }
                }
                return earlier.absorb(finding);
            }
        }
        self.findings.push(finding);
        self.defects.push(defects);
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

    /// Takes in the judgement of other conversations. A defect links findings only within one.
    pub(crate) fn merge(&mut self, other: Self) {
        self.exercised.extend(other.exercised);
        for finding in other.findings {
            let is_same = |earlier: &&mut Finding| {
                earlier.key() == finding.key() && earlier.level == finding.level
            };
            match self.findings.iter_mut().find(is_same) {
                Some(earlier) => earlier.absorb(finding),
                None => {
                    self.findings.push(finding);
                    self.defects.push(Vec::new());
                }
            }
        }
    }
}
