//! Whether the fake accepts what the API accepted, and refuses the rest in the API's words.

use std::collections::HashSet;

use mockvisor_server::internal::RuleId;
use serde_json::Value;

use super::report::{Likeness, Proof};
use crate::loopback::{self, Loopback};
use crate::traffic::review::{self, AsOf};
use crate::traffic::{Request, Response, Route, Saved, error_type, redaction};

const SUCCESS: &str = "with success";

/// Some differences are settled only once every recording has been seen.
#[derive(Default)]
pub(super) struct Verdicts {
    /// Each model with the roles that it took.
    accepted_roles: HashSet<(String, String)>,
    /// Errors that say that a model lacks a role: the recording's name, the model and role, and the difference.
    doubtful: Vec<(String, (String, String), String)>,
}

impl Verdicts {
    pub async fn compare(
        &mut self,
        loopback: &Loopback,
        name: &str,
        saved: &Saved,
        proof: &mut Proof,
    ) -> Result<(), String> {
        let outcome = outcome(loopback, saved).await?;
        let model = saved.asked()["model"].as_str().unwrap_or_default();
        if saved.response.is_success() {
            let messages = saved.asked()["messages"].as_array().into_iter().flatten();
            for role in messages.filter_map(|message| message["role"].as_str()) {
                self.accepted_roles.insert((model.into(), role.into()));
            }
            proof.accepted.add(name, outcome);
            return Ok(());
        }
        let lacking = saved.response.error_message().strip_prefix("role '");
        let lacking =
            lacking.and_then(|rest| rest.strip_suffix("' is not supported on this model"));
        match (outcome, lacking) {
            (Likeness::Differs(how), Some(role)) => {
                self.doubtful
                    .push((name.into(), (model.into(), role.into()), how))
            }
            (outcome, _) => proof.errors.add(name, outcome),
        }
        Ok(())
    }

    pub fn finish(self, proof: &mut Proof) {
        for (name, claim, how) in self.doubtful {
            let outcome = if self.accepted_roles.contains(&claim) {
                Likeness::Excluded(
                    "another recording shows the same model accepting what this error says it lacks",
                )
            } else {
                Likeness::Differs(how)
            };
            proof.errors.add(&name, outcome);
        }
    }
}

async fn outcome(loopback: &Loopback, saved: &Saved) -> Result<Likeness, String> {
    let Some(request) = loopback::restored(saved) else {
        return Ok(Likeness::Excluded("the request was not recorded"));
    };
    if let Some(reason) = undecidable(&request, &saved.response) {
        return Ok(Likeness::Excluded(reason));
    }
    let real = verdict(&saved.response);
    let needs_only_rules = matches!(request.route(), Route::Messages | Route::CountTokens)
        && !saved.has_note("host-is-bedrock");
    let review =
        review::exchange(&loopback.fake, saved, AsOf::Recording, None).filter(|_| needs_only_rules);
    let ours = match review.as_ref().map(|review| review.violations.first()) {
        None => {
            let served = loopback.send(loopback::platform(saved)?, &request).await?;
            // The fake knows the model, which is all that an old recording can ask of it.
            let was_served_then =
                saved.response.is_success() && served.rule() == Some(RuleId::ModelRetired.as_str());
            if was_served_then {
                SUCCESS.into()
            } else {
                verdict(&served)
            }
        }
        Some(None) => SUCCESS.into(),
        Some(Some(violation)) if redaction::explains(violation, saved) => {
            return Ok(Likeness::Excluded(
                "the recorder replaced or shortened what the fake refuses",
            ));
        }
        Some(Some(violation)) => {
            let status = violation.rule.facts().status;
            refusal(status, error_type(status), &violation.message)
        }
    };
    let claimed_tokens = saved
        .response
        .error_message()
        .strip_prefix("prompt is too long: ");
    let claimed_tokens = claimed_tokens.and_then(|rest| rest.split(' ').next()?.parse().ok());
    Ok(if real == ours {
        Likeness::Same
    } else if claimed_tokens.is_some_and(|tokens: usize| tokens > saved.asked().to_string().len()) {
        Likeness::Excluded(
            "the recorder shortened the request: it has fewer bytes than the error counts tokens",
        )
    } else if !saved.response.is_success() && request.is_for_platform() && needs_only_rules {
        Likeness::Excluded("a cloud platform words its errors in its own way")
    } else {
        Likeness::Differs(format!("the API answered {real}, and the fake {ours}"))
    })
}

fn verdict(response: &Response) -> String {
    if response.is_success() {
        return SUCCESS.into();
    }
    let kind = response.body.json()["error"]["type"]
        .as_str()
        .unwrap_or_default();
    refusal(response.status, kind, response.error_message())
}

fn refusal(status: u16, kind: &str, message: &str) -> String {
    format!("{status} {kind} {}", Value::from(message))
}

/// Why the request alone does not decide the answer.
fn undecidable(request: &Request, response: &Response) -> Option<&'static str> {
    if response.status < 200 || (300..400).contains(&response.status) {
        Some("it got a redirect or no response")
    } else if matches!(response.status, 401..=403 | 429 | 500..) {
        Some("a 401, 402, 403, 429 or 5xx depends on the account or the load, not on the request")
    } else if request.path().contains("/batches/") || request.body["thread"]["type"] == "continue" {
        Some("it names a batch or thread that only the recorded account holds")
    } else if request.method == "POST"
        && request.body.is_null()
        && !request.path().ends_with("/cancel")
    {
        Some("the request's body was not recorded")
    } else {
        None
    }
}

/// Whether any object inside has this text under this key.
pub(super) fn holds(json: &Value, key: &str, text: &str) -> bool {
    match json {
        Value::Object(entries) => {
            json[key] == text || entries.values().any(|inner| holds(inner, key, text))
        }
        Value::Array(items) => items.iter().any(|inner| holds(inner, key, text)),
        _ => false,
    }
}
