//! Answers that follow one another, as one list of steps.

use mockvisor_script::step::{Fail, Step};

use super::call::{Answer, Reply};
use super::steps;
use crate::traffic::message::Broken;

#[derive(Default)]
pub(super) struct Sequence<'a> {
    steps: Vec<Step>,
    /// The attempts that broke off since the last whole response. `partial` is the latest of them.
    breaks: Vec<Broken>,
    partial: Option<&'a Reply>,
    follows_call: bool,
}

impl<'a> Sequence<'a> {
    pub fn add(&mut self, answer: &'a Answer) {
        match answer {
            Answer::Failure(fail) => self.fail(fail),
            Answer::Reply(reply) => match &reply.message.broken {
                Some(broken) => {
                    self.breaks.push(broken.clone());
                    self.partial = Some(reply);
                }
                None => self.write(reply),
            },
        }
    }

    /// Whether the last answer was a whole response.
    pub fn is_answered(&self) -> bool {
        self.partial.is_none() && !matches!(self.steps.last(), Some(Step::Fail(_)))
    }

    pub fn finish(mut self) -> Vec<Step> {
        if let Some(reply) = self.partial {
            self.write(reply);
        }
        self.steps
    }

    fn fail(&mut self, fail: &Fail) {
        let is_alike = |last: &Fail| {
            *fail
                == Fail {
                    times: 1,
                    ..last.clone()
                }
        };
        match self.steps.last_mut() {
            Some(Step::Fail(last)) if is_alike(last) => last.times += 1,
            _ => self.steps.push(Step::Fail(fail.clone())),
        }
    }

    fn write(&mut self, reply: &Reply) {
        let steps = steps::of_reply(reply, &std::mem::take(&mut self.breaks));
        // Straight after a tool call, any other step would count as part of that call's response.
        let stands_alone = matches!(
            steps.first(),
            None | Some(Step::Say(_) | Step::Raw(_) | Step::Together(_) | Step::Wait(_))
        );
        if self.follows_call && !stands_alone {
            self.steps.push(Step::Wait(0));
        }
        self.steps.extend(steps);
        self.partial = None;
        self.follows_call = reply.message.stop_reason() == "tool_use";
    }
}
