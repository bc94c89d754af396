//! The advisor tool: the platforms that lack it, and the pair that it makes with the executor.
//! Its beta and its keys are a matter of shape.

use mockvisor_script::models::Pair;
use mockvisor_script::rule_catalog::RuleId;
use mockvisor_script::settings::Refuse;

use super::headers::unexpected_betas;
use super::parameters::over_output_limit;
use super::{Context, Review};
use crate::protocol::{ADVISOR_BETA, ADVISOR_TYPE};
use crate::request::{Request, Tool};

fn advisors<'r, 'a>(request: &'r Request<'a>) -> impl Iterator<Item = (usize, &'r Tool<'a>)> {
    request
        .tools
        .iter()
        .enumerate()
        .filter(|(_, tool)| tool.is_advisor())
}

pub(super) fn platform(request: &Request, context: Context, review: &mut Review) {
    match context.script.file().refuse {
        Some(Refuse::AdvisorBeta) if request.beta_names().any(|name| name == ADVISOR_BETA) => {
            review.refuse(RuleId::PlatformBeta, "", unexpected_betas(&[ADVISOR_BETA]));
        }
        Some(Refuse::AdvisorTool) => {
            for (index, _) in advisors(request) {
                let message =
                    format_args!("tool type '{ADVISOR_TYPE}' is not supported for this model");
                review.refuse(RuleId::PlatformTool, format_args!("tools.{index}"), message);
            }
        }
        _ => {}
    }
}

pub(super) fn models(request: &Request, context: Context, review: &mut Review) {
    let models = &context.fake.models;
    for (index, tool) in advisors(request) {
        let Some(name) = tool.json.text("model") else {
            continue;
        };
        let path = format_args!("tools.{index}.model");
        let Some(advisor) = models.get(name) else {
            review.refuse_at(RuleId::AdvisorModel, path, name);
            continue;
        };
        let executor = request.body.text("model").unwrap_or_default();
        match request.model.map(|executor| models.pair(executor, advisor)) {
            _ if advisor.retired => review.refuse_at(RuleId::AdvisorModel, path, name),
            Some(Pair::Invalid) => {
                let problem = format_args!(
                    "'{name}' cannot be used as an advisor when the request model is '{executor}'."
                );
                review.refuse_at(RuleId::AdvisorPair, path, problem);
            }
            Some(Pair::Unlisted) => review.note(unlisted_pair(name, executor)),
            Some(Pair::Valid) | None => {}
        }
        if let Some(cap) = tool
            .json
            .count("max_tokens")
            .filter(|cap| *cap > advisor.output)
        {
            let problem = over_output_limit(cap, advisor.output, advisor);
            review.refuse_at(
                RuleId::AdvisorMaxTokens,
                format_args!("tools.{index}.max_tokens"),
                problem,
            );
        }
    }
}

pub(super) fn unlisted_pair(advisor: &str, executor: &str) -> String {
    format!(
        "The pair table does not cover {advisor} advising {executor}. The real API may refuse this pair."
    )
}
