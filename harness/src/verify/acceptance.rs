//! Whether the fake accepts what the API accepted, and refuses the rest in the API's words.

use std::collections::HashSet;

use mockvisor_script::ScriptFile;
use mockvisor_script::rule_catalog::RuleId;
use mockvisor_script::settings::Refuse;
use mockvisor_server::internal::traffic::error_type;
use mockvisor_server::{Script, SentRequest};
use serde_json::Value;

use super::report::{Likeness, Proof};
use crate::loopback::{self, Loopback};
use crate::traffic::review::{self, AsOf};
use crate::traffic::{Route, Saved, redaction, request};

const SUCCESS: &str = "with success";

/// Some differences are settled only once every recording has been seen.
#[derive(Default)]
pub(super) struct Acceptance {
    /// Each model with the roles that it took.
    accepted_roles: HashSet<(String, String)>,
    /// Errors that say that a model lacks a role: the recording's name, the model and role, and the difference.
    doubtful: Vec<(String, (String, String), String)>,
}

impl Acceptance {
    pub async fn compare(
        &mut self,
        loopback: &Loopback,
        name: &str,
        saved: &Saved,
        proof: &mut Proof,
    ) -> Result<(), String> {
        let likeness = compare_one(loopback, saved).await?;
        let model = saved.asked()["model"].as_str().unwrap_or_default();
        if saved.is_success() {
            let messages = saved.asked()["messages"].as_array().into_iter().flatten();
            for role in messages.filter_map(|message| message["role"].as_str()) {
                self.accepted_roles.insert((model.into(), role.into()));
            }
            proof.accepted.add(name, likeness);
            return Ok(());
        }
        let lacking = saved.error_message().strip_prefix("role '");
        let lacking =
            lacking.and_then(|rest| rest.strip_suffix("' is not supported on this model"));
        match (likeness, lacking) {
            (Likeness::Differs(how), Some(role)) => {
                self.doubtful
                    .push((name.into(), (model.into(), role.into()), how))
            }
            (likeness, _) => proof.errors.add(name, likeness),
        }
        Ok(())
    }

    pub fn finish(self, proof: &mut Proof) {
        for (name, claim, how) in self.doubtful {
            let likeness = if self.accepted_roles.contains(&claim) {
                Likeness::Excluded(
                    "another recording shows the same model accepting what this error says it lacks",
                )
            } else {
                Likeness::Differs(how)
            };
            proof.errors.add(&name, likeness);
        }
    }
}

async fn compare_one(loopback: &Loopback, saved: &Saved) -> Result<Likeness, String> {
    let Some(request) = loopback::restored(saved) else {
        return Ok(Likeness::Excluded("the request was not recorded"));
    };
    if let Some(reason) = undecidable(&request, saved.status()) {
        return Ok(Likeness::Excluded(reason));
    }
    let real = answer(saved);
    let needs_only_rules = matches!(saved.route(), Route::Messages | Route::CountTokens)
        && !saved.has_note("host-is-bedrock");
    let review =
        review::exchange(&loopback.fake, saved, AsOf::Recording, None).filter(|_| needs_only_rules);
    let ours = match review.as_ref().map(|review| review.violations.first()) {
        None => {
            let served = loopback.send(platform_script(saved)?, &request).await?;
            // A model that has been retired since the recording was made is no difference.
            let was_served_then =
                saved.is_success() && served.rule() == Some(RuleId::ModelRetired.as_str());
            if was_served_then {
                SUCCESS.into()
            } else {
                answer(&served)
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
    let claimed_tokens = saved.error_message().strip_prefix("prompt is too long: ");
    let claimed_tokens = claimed_tokens.and_then(|rest| rest.split(' ').next()?.parse().ok());
    Ok(if real == ours {
        Likeness::Same
    } else if claimed_tokens.is_some_and(|tokens: usize| tokens > saved.asked().to_string().len()) {
        Likeness::Excluded(
            "the recorder shortened the request: it has fewer bytes than the error counts tokens",
        )
    } else if !saved.is_success() && request::is_for_platform(&request) && needs_only_rules {
        Likeness::Excluded("a cloud platform words its errors in its own way")
    } else {
        Likeness::Differs(format!("the API answered {real}, and the fake {ours}"))
    })
}

fn answer(response: &Saved) -> String {
    if response.is_success() {
        return SUCCESS.into();
    }
    let kind = response.body.json()["error"]["type"]
        .as_str()
        .unwrap_or_default();
    refusal(response.status(), kind, response.error_message())
}

fn refusal(status: u16, kind: &str, message: &str) -> String {
    format!("{status} {kind} {}", Value::from(message))
}

/// Why the request alone does not decide the answer.
fn undecidable(request: &SentRequest, status: u16) -> Option<&'static str> {
    let path = request::path(request);
    if status < 200 || (300..400).contains(&status) {
        Some("it got a redirect or no response")
    } else if matches!(status, 401..=403 | 429 | 500..) {
        Some("a 401, 402, 403, 429 or 5xx depends on the account or the load, not on the request")
    } else if path.contains("/batches/") || request.body["thread"]["type"] == "continue" {
        Some("it names a batch or thread that only the recorded account holds")
    } else if request.method == "POST" && request.body.is_null() && !path.ends_with("/cancel") {
        Some("the request's body was not recorded")
    } else {
        None
    }
}

/// The script that plays the platform on which the exchange was recorded.
fn platform_script(saved: &Saved) -> Result<Script, String> {
    if !saved.has_note("host-is-bedrock") {
        return Ok(Script::default());
    }
    let file = ScriptFile {
        refuse: Some(Refuse::AdvisorTool),
        otherwise: Some(Vec::new()),
        ..ScriptFile::default()
    };
    Script::from_file(file).map_err(|error| error.to_string())
}
