//! What the judge says, and the sheet on which it collects that.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::ControlFlow;

use mockvisor_server::Exchange;
use mockvisor_server::internal::{excerpt, printable, redact_keys};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::catalog::{self, Check, Level};

/// One fault. Its `Display` form tells the place and the fix.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finding {
    /// The check's id, as `mockvisor checks` lists it.
    pub check: String,
    pub level: Level,
    pub message: String,
    /// The request that shows it, counted from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request: Option<u64>,
    /// Where in that request, as in `messages.1.content.2`, or in the report, as in `report.turns.0.text`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expected: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub actual: Option<String>,
    /// The rule by which the API refuses the request, if it does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
    /// Whether it is excused as a known failure.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub known: bool,
}

impl Finding {
    pub(crate) fn new(check: &Check, message: impl AsRef<str>) -> Self {
        Self {
            check: check.id.into(),
            level: check.level,
            message: redact_keys(message.as_ref()).into(),
            request: None,
            path: None,
            expected: None,
            actual: None,
            rule: None,
            known: false,
        }
    }

    pub(crate) fn on(self, exchange: &Exchange) -> Self {
        Self {
            request: Some(exchange.number),
            ..self
        }
    }

    pub(crate) fn at(self, path: impl Into<String>) -> Self {
        Self {
            path: Some(path.into()).filter(|path| !path.is_empty()),
            ..self
        }
    }

    pub(crate) fn comparing(self, expected: &Value, actual: &Value) -> Self {
        let (expected, actual) = (shown(expected), shown(actual));
        let common = expected
            .chars()
            .zip(actual.chars())
            .take_while(|(left, right)| left == right)
            .count();
        let window = |text: &str| {
            const BEFORE: usize = 60;
            let rest: String = text.chars().skip(common.saturating_sub(BEFORE)).collect();
            format!(
                "{}{}",
                if common > BEFORE { "…" } else { "" },
                excerpt(&rest, 4 * BEFORE)
            )
        };
        Self {
            expected: Some(window(&expected)),
            actual: Some(window(&actual)),
            ..self
        }
    }

    pub(crate) fn is(&self, check: &Check) -> bool {
        self.check == check.id
    }

    /// Whether it fails a run.
    pub fn fails(&self) -> bool {
        self.level == Level::Must && !self.known
    }
}

fn shown(value: &Value) -> String {
    if value.is_null() {
        "nothing".into()
    } else {
        redact_keys(&value.to_string()).into()
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let known = if self.known { ", known" } else { "" };
        let mut text = format!("{} ({}{known}): {}", self.check, self.level, self.message);
        let request = self.request.map(|number| format!("request {number}"));
        let place = request
            .into_iter()
            .chain(self.path.clone())
            .reduce(|request, path| request + ", " + &path);
        let fix = catalog::find(&self.check).map(|check| check.fix.to_owned());
        let details = [
            ("at", &place),
            ("expected", &self.expected),
            ("actual", &self.actual),
            ("fix", &fix),
        ];
        for (label, value) in details {
            if let Some(value) = value {
                text += &format!("\n  {:<9} {value}", format!("{label}:"));
            }
        }
        formatter.write_str(&printable(&text))
    }
}

/// `Break` once a `must` has failed. What follows a fault is no fair test, so judging stops there.
pub(super) type Flow = ControlFlow<()>;

#[derive(Default)]
pub(crate) struct Judgement {
    pub findings: Vec<Finding>,
    /// The checks that had something to look at.
    pub exercised: BTreeSet<&'static str>,
}

impl Judgement {
    pub(super) fn exercise(&mut self, check: &'static Check) {
        self.exercised.insert(check.id);
    }

    pub(super) fn add(&mut self, finding: Finding) -> Flow {
        let flow = if finding.level == Level::Must {
            Flow::Break(())
        } else {
            Flow::Continue(())
        };
        self.exercised
            .extend(catalog::find(&finding.check).map(|check| check.id));
        // A loss that came before a fault is often its first sign.
        if flow.is_break() {
            self.findings.clear();
        }
        if self
            .findings
            .iter()
            .all(|earlier| earlier.check != finding.check)
        {
            self.findings.push(finding);
        }
        flow
    }

    /// Exercises the check, and makes the finding only if it does not hold.
    pub(super) fn require(
        &mut self,
        check: &'static Check,
        holds: bool,
        finding: impl FnOnce(&'static Check) -> Finding,
    ) -> Flow {
        self.exercise(check);
        if holds {
            Flow::Continue(())
        } else {
            self.add(finding(check))
        }
    }
}
