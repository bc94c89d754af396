//! Rewrites a case for a client that lacks something by design, so that it still plays what the case is about.

use mockvisor_script::step::{Advisor, If, SearchResult, Step, WebSearch, While};
use mockvisor_script::{ScriptFile, When};
use mockvisor_server::Script;

use super::{Case, stand_in, task};
use crate::protocol::Features;

impl Case {
    /// Whether the case is about the advisor itself, and so cannot be rewritten for a client without it.
    pub(super) fn needs_advisor(&self) -> bool {
        let file = self.file();
        let is_advisors = |step: &Step| match step {
            Step::Advisor(call) => call.unreadable,
            Step::Raw(block) => {
                block
                    .get("type")
                    .is_some_and(|kind| kind == "advisor_tool_result")
                    || block.get("name").is_some_and(|name| name == "advisor")
            }
            _ => false,
        };
        let mut choices = file
            .turns
            .iter()
            .filter_map(|turn| turn.tool_choice.as_ref()?.get("name"));
        file.client.needs_advisor
            || file.client.expects_refusal && task::offers_advisor(self)
            || choices.any(|name| name == "advisor")
            || self.steps().any(is_advisors)
    }

    pub(super) fn adapted_to(&self, features: &Features) -> Self {
        let stand_in = stand_in::pick(self, features);
        let has_advisor =
            features.has("advisor") && stand_in.as_ref().is_none_or(|other| other.takes_advisor);
        let drops_advisor = !has_advisor && task::offers_advisor(self) && !self.needs_advisor();
        let trims = !features.has("whole_history") && self.file().turns.len() > 1;
        if !drops_advisor && !trims && stand_in.is_none() {
            return self.clone();
        }
        let mut file = self.file().clone();
        if let Some(stand_in) = stand_in {
            file.client.model = Some(stand_in.model);
            file.client.thinking = stand_in.thinking;
        }
        if drops_advisor {
            remove_advisor(&mut file);
        }
        if trims {
            match_turns_by_text(&mut file);
        }
        let script = Script::from_file(file).unwrap_or_else(|_| self.script.clone());
        Self {
            name: self.name.clone(),
            script,
        }
    }
}

fn remove_advisor(file: &mut ScriptFile) {
    file.client.advisor = Some(None);
    for turn in &mut file.turns {
        turn.advisor = None;
        turn.steps = without_consultations(&turn.steps);
    }
    file.otherwise = file.otherwise.as_deref().map(without_consultations);
}

/// A consultation that only adds content is left out. One that pauses or waits, or that the next step refers to,
/// becomes a web search.
fn without_consultations(steps: &[Step]) -> Vec<Step> {
    let mut kept = Vec::new();
    for (index, step) in steps.iter().enumerate() {
        let is_referred_to = matches!(
            steps.get(index + 1),
            Some(Step::Cut(_) | Step::Stop(_) | Step::Ping(_))
        );
        match step {
            Step::Advisor(call) if call.pause || call.takes_ms > 0 || is_referred_to => {
                kept.push(search(call))
            }
            Step::Advisor(_) => {}
            Step::Together(calls) => {
                let replace = |call: &Step| match call {
                    Step::Advisor(call) => search(call),
                    other => other.clone(),
                };
                kept.push(Step::Together(calls.iter().map(replace).collect()));
            }
            Step::If(branch) => kept.push(Step::If(If {
                then: without_consultations(&branch.then),
                otherwise: without_consultations(&branch.otherwise),
                ..branch.clone()
            })),
            Step::While(repeat) => kept.push(Step::While(While {
                steps: without_consultations(&repeat.steps),
                ..repeat.clone()
            })),
            other => kept.push(other.clone()),
        }
    }
    kept
}

fn search(call: &Advisor) -> Step {
    let page = SearchResult {
        title: "A page".into(),
        url: "https://example.com/".into(),
    };
    Step::WebSearch(WebSearch {
        query: "worker pools".into(),
        results: vec![page],
        takes_ms: call.takes_ms,
        pause: call.pause,
        ..WebSearch::default()
    })
}

/// The fake counts the turns in a history to find its place, which fails once a client leaves some out.
fn match_turns_by_text(file: &mut ScriptFile) {
    if file.turns.iter().any(|turn| turn.when.is_some()) {
        return;
    }
    for (index, turn) in file.turns.iter_mut().enumerate() {
        let label = format!("Task {}.", index + 1);
        let text = turn.user.take();
        turn.user = Some(text.map_or_else(|| label.clone(), |text| format!("{label} {text}")));
        turn.when = Some(When {
            user_says: Some(label),
            ..When::default()
        });
    }
}
