//! Answers a request from the steps that its turn has left, or finds that it must wait for more.

use std::sync::Arc;

use mockvisor_script::Script;
use mockvisor_script::rule_catalog::RuleId;

use super::SandboxState;
use super::given_steps::Given;
use super::record::Record;
use super::waiting::WaitingRoom;
use crate::fake::Fake;
use crate::given::{self, Question, Standing};
use crate::http::lock::lock;
use crate::protocol::ids::Digest;
use crate::protocol::json::{self, Json};
use crate::request::Request;
use crate::routes::{self, Annotations, Answer, Call, Context};

/// The official SDKs count their attempts in this header.
const RETRY_COUNT: &str = "x-stainless-retry-count";

pub(crate) enum Attempt {
    Answered(Box<Answer>, Option<WholeResponse>),
    NeedsSteps(Box<Question>),
}

/// A response that played the steps which were given for its very request, and neither failed nor was cut.
pub(crate) struct WholeResponse {
    request: Digest,
    script: Script,
}

impl WholeResponse {
    pub fn keep(self, room: &WaitingRoom, record: &Arc<Record>) {
        room.given.keep_served(self.request, self.script, record);
    }
}

impl SandboxState {
    /// `own` are the steps that the request has waited for. Given those, it never waits again.
    pub fn attempt(
        &self,
        room: &WaitingRoom,
        fake: &Fake,
        call: &Call,
        own: Option<Given>,
    ) -> Attempt {
        let base = given::without_stock_answer(&lock(&self.script));
        let expanded = self.expanded(fake, &base, call);
        let Ok(body) = Json::parse(expanded.as_deref().unwrap_or(call.body)) else {
            return Attempt::Answered(Box::new(self.answer(fake, call)), None);
        };
        let betas = call.betas();
        let standing = Standing::of(&Request::read(&body, &betas, &fake.models, &fake.sealer));
        let says_retry = call.header(RETRY_COUNT).is_some_and(|count| count != "0");
        let own = own.or_else(|| room.given.take_for_retry(standing.request, says_retry));
        let mut earlier = match &own {
            Some(own) => Some(own.script.clone()),
            None => room.given.of_turn(&standing),
        };
        let script = earlier.clone().unwrap_or_else(|| base.clone());

        // A summary on demand needs no steps, and only the script that paused can resume.
        let plays_as_it_is = own.as_ref().is_some_and(|own| own.is_fresh)
            || body.get("compaction").is_some()
            || earlier.is_none() && standing.resumes && given::has_steps(&base);
        let mut starts_over = false;
        let answer = self.answer_if(fake, &script, &[], call, |told| {
            // The player takes this for a new turn, so the steps of the last one are not for it.
            starts_over = own.is_none()
                && earlier.is_some()
                && standing.steps_passed > 0
                && told
                    .played
                    .first()
                    .is_some_and(|part| part.steps.start == 0);
            !has_no_answer(told) && (plays_as_it_is || !starts_over && !has_run_out(&script, told))
        });
        let Some(mut answer) = answer else {
            earlier.take_if(|_| starts_over);
            let question = Question {
                standing,
                base,
                earlier,
                body: json::to_vec(&body).into(),
            };
            return Attempt::NeedsSteps(Box::new(question));
        };

        let told = &mut answer.annotations;
        if earlier.is_some() {
            if let Some(account) = &mut told.account {
                let has_conditions = !base.0.conditional.is_empty();
                let declined =
                    has_conditions.then(|| self.trial(fake, &base, call).annotations.account);
                account.credit(room.giver.words(), &told.played, &base, declined.flatten());
            }
            // These are no steps of the sandbox's script, so they count under an entry that it does not have.
            // An exploration still needs to know that steps played, and what varied them.
            for part in &mut told.played {
                part.entry = base.file().turns.len() + 1;
                part.steps = 0..0;
                part.skipped.clear();
            }
            if let Some(message) = &told.message {
                let keys = standing.keys_after(message, told.cut.is_some());
                room.given.keep_for_turn(keys, &script);
            }
        }
        let request = standing.request;
        let is_whole = told.message.is_some() && told.cut.is_none();
        let is_unplayable = told
            .violation
            .as_ref()
            .is_some_and(|broken| broken.rule.as_str().starts_with("script-"));
        if own.is_some() && !is_whole && !is_unplayable {
            let spoiled = Given {
                script: script.clone(),
                is_fresh: false,
            };
            room.given.keep_for_retry(request, spoiled);
        }
        let whole = (own.is_some() && is_whole).then_some(WholeResponse { request, script });
        Attempt::Answered(Box::new(answer), whole)
    }

    /// The full request, if this one continues a thread.
    fn expanded(&self, fake: &Fake, script: &Script, call: &Call) -> Option<Vec<u8>> {
        call.json().ok()?.get("thread")?;
        self.trial(fake, script, call).annotations.expanded
    }

    /// For each request of a batch, its question if the script has no steps for it. Empty if the batch is refused.
    pub fn batch_questions(&self, fake: &Fake, call: &Call) -> Vec<Option<Question>> {
        let base = given::without_stock_answer(&lock(&self.script));
        let is_accepted = self.trial(fake, &base, call).reply.head.status == 200;
        let batch = call.json().ok().filter(|_| is_accepted);
        let betas = call.betas();
        let question = |item: &Json| {
            let params = item.get("params")?;
            let body = json::to_vec(params);
            let alone = Call {
                route: "/messages",
                body: &body,
                ..*call
            };
            let told = self.trial(fake, &base, &alone).annotations;
            (has_no_answer(&told) || has_run_out(&base, &told)).then(|| Question {
                standing: Standing::of(&Request::read(params, &betas, &fake.models, &fake.sealer)),
                base: base.clone(),
                earlier: None,
                body: body.into(),
            })
        };
        let items = batch.iter().flat_map(|batch| batch.list("requests"));
        items.map(question).collect()
    }

    /// Makes a batch in which these scripts stand in for the sandbox's.
    pub fn answer_batch(&self, fake: &Fake, call: &Call, scripts: &[Option<Script>]) -> Answer {
        let base = given::without_stock_answer(&lock(&self.script));
        self.answer_if(fake, &base, scripts, call, |_| true)
            .expect("any answer is wanted")
    }

    /// An answer that changes nothing.
    fn trial(&self, fake: &Fake, script: &Script, call: &Call) -> Answer {
        routes::answer(Context::new(fake, script, &self.state()), call)
    }
}

fn has_no_answer(told: &Annotations) -> bool {
    let rule = told.violation.as_ref().map(|broken| broken.rule);
    rule == Some(RuleId::ScriptNoAnswer)
}

fn has_run_out(script: &Script, told: &Annotations) -> bool {
    told.message.is_some() && given::has_run_out(script, &told.played, told.cut.is_some())
}
