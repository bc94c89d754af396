//! What the rules make of a request: violations, and notes on what passed.

use std::fmt::Display;

use mockvisor_script::leniency::Leniency;
use mockvisor_script::rule_catalog::RuleId;

/// A body can break a rule a million times, and nobody reads that far.
const MOST_REPORTED: usize = 200;

/// One broken rule.
#[derive(Clone, Debug)]
pub struct Violation {
    /// Which one.
    pub rule: RuleId,
    /// The error's `details`, with its `error_code`, if it has one.
    pub details: Option<Box<serde_json::Value>>,
    /// In the API's words.
    pub message: String,
    /// Where in the body as sent, such as `messages.3.content.0`. Empty if nowhere in particular.
    pub path: String,
    /// It is about a key, a type or a beta that the fake does not know.
    is_about_unknown: bool,
}

impl Violation {
    pub(crate) fn new(rule: RuleId, path: impl Display, message: impl Display) -> Self {
        Self {
            rule,
            details: None,
            message: message.to_string(),
            path: path.to_string(),
            is_about_unknown: false,
        }
    }

    pub(crate) fn with_code(self, error_code: &str) -> Self {
        self.with_details(serde_json::json!({ "error_code": error_code }))
    }

    pub(super) fn with_details(self, details: serde_json::Value) -> Self {
        Self {
            details: Some(Box::new(details)),
            ..self
        }
    }

    /// A sentence on the flags that would let the request pass, if any would.
    pub fn way_out(&self) -> Option<String> {
        let lenient = if self.is_about_unknown {
            " or --lenient"
        } else {
            ""
        };
        let rule = self.rule.as_str();
        self.rule
            .can_be_allowed()
            .then(|| format!("To let it pass, use --allow-rule {rule}{lenient}."))
    }
}

/// What the rules make of one request.
#[derive(Debug, Default)]
pub struct Review {
    /// In the API's order, so the first is the one that it answers with.
    pub violations: Vec<Violation>,
    /// What passed, but deserves a word.
    pub notes: Vec<String>,
    leniency: Leniency,
    /// How many messages, from the first on, the model will not read.
    ignored_messages: usize,
}

impl Review {
    pub(crate) fn with(leniency: Leniency) -> Self {
        Self {
            leniency,
            ..Self::default()
        }
    }

    pub(crate) fn add(&mut self, violation: Violation) {
        if self.leniency.allowed.contains(&violation.rule) {
            self.note(format!(
                "The rule `{}` is allowed. The API would say: {}",
                violation.rule.as_str(),
                violation.message
            ));
        } else if self.is_about_ignored_message(&violation) {
            self.note(format!(
                "A fault before the last summary passed, since the API ignores that part: {}",
                violation.message
            ));
        } else if !self.is_full() {
            self.violations.push(violation);
        }
    }

    /// From here on, a fault in the messages before this one is only noted.
    pub(super) fn ignore_before(&mut self, message: usize) {
        self.ignored_messages = message;
    }

    fn is_about_ignored_message(&self, violation: &Violation) -> bool {
        let rest = violation.path.strip_prefix("messages.");
        let index = rest.and_then(|rest| rest.split('.').next()?.parse().ok());
        index.is_some_and(|index: usize| index < self.ignored_messages)
    }

    /// `newer` is a beta or version in the request which may be what brings the unknown thing.
    pub(super) fn add_unknown(&mut self, violation: Violation, newer: Option<&str>) {
        let reason = match newer {
            Some(newer) => format!("it may come with `{newer}`"),
            None if self.leniency.allows_unknown => "the fake is lenient".into(),
            None => {
                return self.add(Violation {
                    is_about_unknown: true,
                    ..violation
                });
            }
        };
        let message = mockvisor_script::text::excerpt(&violation.message, 200);
        self.note(format!(
            "Something unknown to Mockvisor passed, since {reason}: {message}"
        ));
    }

    /// Refuses with a message that is complete as it is.
    pub(super) fn refuse(&mut self, rule: RuleId, path: impl Display, message: impl Display) {
        if !self.is_full() {
            self.add(Violation::new(rule, path, message));
        }
    }

    /// Refuses with a message that starts with the path.
    pub(super) fn refuse_at(&mut self, rule: RuleId, path: impl Display, problem: impl Display) {
        self.refuse(rule, &path, format_args!("{path}: {problem}"));
    }

    pub(super) fn note(&mut self, note: String) {
        if self.notes.len() < MOST_REPORTED && !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    pub(super) fn is_full(&self) -> bool {
        self.violations.len() >= MOST_REPORTED
    }

    pub(super) fn has_advisor_beta_fault(&self) -> bool {
        self.violations.iter().any(|violation| {
            matches!(
                violation.rule,
                RuleId::AdvisorBeta | RuleId::AdvisorBetaHistory
            )
        })
    }
}
