//! Sorts out what came after a response, and hands it to [`super::after_whole`] or [`super::after_error`].

use mockvisor_script::step::Break;
use mockvisor_server::Exchange;

use super::Judge;
use super::continuation::{adds_to, is_continued};
use super::judgement::Symptom;
use super::reply::{self, Reply};
use super::report::Scope;

impl<'a> Judge<'a> {
    /// With a task, `next` is the turn's next request. Without one, it is the request that repeats this one or holds
    /// its response.
    pub(super) fn follow_up(&mut self, exchange: &'a Exchange, next: Option<&'a Exchange>) {
        let reply = Reply::of(exchange);
        let mut may_be_late = false;
        if let Some(turn) = &mut self.turn {
            if self.new_threads.contains(&exchange.number) {
                turn.attempts.forgive();
            }
            turn.attempts.count(reply);
            // These cases have a short timeout, so on a busy machine a client may rightly give up on any response.
            let case = &turn.assignment.run.case;
            may_be_late =
                case.hangs() || case.is_about_pings() && !reply::has_pings_in_a_wait(exchange);
        }
        // The client did not take the response: it asked again without it, or ended the turn in an error.
        let is_dropped = match (next, &self.turn) {
            (Some(next), _) => !adds_to(exchange, next),
            (None, turn) => turn
                .as_ref()
                .is_some_and(|turn| turn.reported.ended_in_error()),
        };
        match reply {
            Reply::Unrecorded => {}
            Reply::Failed => self.after_failure(exchange, next),
            Reply::NearlyWhole if next.is_some_and(|next| is_continued(exchange, next)) => {
                self.after_break(exchange, Break::Close, next, is_dropped)
            }
            Reply::Broken(how) => self.after_break(exchange, how, next, is_dropped),
            _ if is_dropped && (reply == Reply::NearlyWhole || may_be_late) => {
                self.discard(exchange)
            }
            Reply::Whole | Reply::NearlyWhole => self.after_whole(exchange, next, is_dropped),
        }
    }

    pub(super) fn discard(&mut self, exchange: &'a Exchange) {
        if let Some(turn) = &mut self.turn {
            turn.reported.discarded.push(exchange);
        }
    }

    /// The client did something that the script does not foresee. From here on, any valid history will do for what
    /// was said so far, and the turn's report is compared only within `scope`.
    pub(super) fn leave_script(&mut self, scope: Scope) {
        self.ledger.forget();
        self.is_off_script = true;
        if let Some(turn) = &mut self.turn {
            turn.is_off_script = true;
            turn.reported.narrow_to(scope);
        }
    }

    /// Reports a fault after which the conversation cannot follow the script. Its consequences are not reported.
    pub(super) fn derail(&mut self, fault: impl Into<Symptom>, scope: Scope) {
        self.add(fault);
        self.leave_script(scope);
        self.is_history_spoiled = self.turn.is_some();
    }
}
