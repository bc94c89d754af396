//! What the judge says of one fault.

use std::fmt;

use mockvisor_script::text::{excerpt, printable, redact_keys};
use mockvisor_server::Exchange;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::catalog::{self, Check, Level};

/// One fault. Its `Display` form tells the place and the fix.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finding {
    /// The check's id, as `mockvisor checks` lists it.
    pub check: String,
    /// Which of the mistakes that break the check this is, such as a block's type, a setting or a rule. Findings with
    /// the same check and cause are one fault. It is empty only in reports of early releases.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub cause: String,
    /// Whether it fails a run or only warns. It may be lower than its check's.
    pub level: Level,
    /// What happened, in a sentence or two.
    pub message: String,
    /// The request that shows it, counted from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request: Option<u64>,
    /// Where in that request, as in `messages.1.content.2`, or in the report, as in `report.turns.0.text`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// What should stand at `path`, as JSON, shortened around the first difference.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expected: Option<String>,
    /// What stands there, in the same form.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub actual: Option<String>,
    /// The rule by which the API refuses the request, if it does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
    /// What to change, where that is known better than its check says it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fix: Option<String>,
    /// Whether it is excused as a known failure.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub known: bool,
    /// What else failed in the run, most likely through the same mistake. An excuse for one cause covers none of these.
    #[serde(skip)]
    pub(crate) echoes: Vec<Finding>,
}

impl Finding {
    pub(crate) fn new(check: &Check, cause: &str, message: impl AsRef<str>) -> Self {
        Self {
            check: check.id.into(),
            cause: as_word(cause),
            level: check.level,
            message: redact_keys(message.as_ref()).into(),
            request: None,
            path: None,
            expected: None,
            actual: None,
            rule: None,
            fix: None,
            known: false,
            echoes: Vec::new(),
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

    pub(crate) fn fixed_by(self, fix: &str) -> Self {
        Self {
            fix: Some(fix.into()).filter(|_| !fix.is_empty()),
            ..self
        }
    }

    /// The same, as a `should`.
    pub(crate) fn warning(self) -> Self {
        Self {
            level: Level::Should,
            ..self
        }
    }

    pub(crate) fn is(&self, check: &Check) -> bool {
        self.check == check.id
    }

    /// Its check and its cause. Grouping, comparing reports and excusing all go by this.
    pub fn key(&self) -> (&str, &str) {
        (&self.check, &self.cause)
    }

    /// Whether it fails a run.
    pub fn fails(&self) -> bool {
        self.is_must() && !self.known
    }

    pub(crate) fn is_must(&self) -> bool {
        self.level == Level::Must
    }
}

/// A cause may come from a client's own keys, and has to fit on a line of known failures.
fn as_word(cause: &str) -> String {
    const MOST_CHARS: usize = 80;
    let is_plain =
        |character: &char| character.is_ascii_alphanumeric() || "-_.+".contains(*character);
    let word: String = redact_keys(cause)
        .chars()
        .filter(is_plain)
        .take(MOST_CHARS)
        .collect();
    if word.is_empty() {
        "other".into()
    } else {
        word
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
        let usual_fix = || catalog::find(&self.check).map(|check| check.fix.to_owned());
        let fix = self.fix.clone().or_else(usual_fix);
        let cause = Some(self.cause.clone()).filter(|cause| !cause.is_empty());
        let details = [
            ("cause", &cause),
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
