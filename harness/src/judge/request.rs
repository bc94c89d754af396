//! Judges one request: against the task, against what was said before, and by the API's answer to it.

use mockvisor_server::Exchange;

use super::blocks::{Kind, Sent, blob, is_advisors, kind};
use super::catalog::{
    ADVISOR_BETA_SENT, ADVISOR_TOOL_SENT, CACHE_MARKS_LIMITED, CASE_VALID, NO_EMPTY_CONTENT,
    REFUSED_BLOB_DROPPED, REQUEST_VALID, STALE_THINKING_DROPPED, THINKING_PREFIX_KEPT,
};
use super::judgement::Symptom;
use super::refusal::{Blame, Refusal};
use super::{Assignment, Judge, reply, settings};

impl<'a> Judge<'a> {
    pub(super) fn request(
        &mut self,
        exchange: &'a Exchange,
        sent: &[Sent<'a>],
        next: Option<&Exchange>,
    ) {
        self.exercise(&REQUEST_VALID);
        self.exercise(&NO_EMPTY_CONTENT);
        let offers_advisor = match &self.turn {
            Some(turn) => turn.asked.advisor.is_some(),
            None => settings::advisor_in(exchange.request.full_body()).is_some(),
        };
        if offers_advisor || sent.iter().any(|sent| is_advisors(sent.block)) {
            self.exercise(&ADVISOR_BETA_SENT);
        }
        if sent.iter().any(|sent| kind(sent.block) == Kind::Thinking) {
            self.exercise(&THINKING_PREFIX_KEPT);
        }
        if Refusal::of(exchange).is_some_and(Refusal::is_for_bound_thinking) {
            self.exercise(&STALE_THINKING_DROPPED);
        }
        if !self.refused_blobs.is_empty() {
            self.exercise(&REFUSED_BLOB_DROPPED);
        }

        let mut symptoms = Vec::new();
        if !reply::lacks_history(exchange) {
            symptoms = self.settings(exchange);
            let assignment = self.turn.as_ref().map(|turn| turn.assignment);
            symptoms.extend(self.ledger.compare(
                exchange,
                sent,
                offers_advisor,
                assignment,
                &mut self.judgement,
            ));
        }
        match Refusal::of(exchange) {
            Some(refusal) if refusal.is_mended_by(next) => {
                symptoms.extend(self.recovered_from(refusal))
            }
            Some(refusal) => self.account_for(refusal, sent, &mut symptoms),
            None => {}
        }
        for mut symptom in symptoms {
            symptom.finding = symptom.finding.on(exchange);
            self.add(symptom);
        }
    }

    fn settings(&mut self, exchange: &Exchange) -> Vec<Symptom> {
        let Some(turn) = &self.turn else {
            return Vec::new();
        };
        let Assignment { run, task, .. } = turn.assignment;
        if task.cache {
            self.judgement.exercise(&CACHE_MARKS_LIMITED);
        }
        let progress = settings::Progress {
            has_answer: !turn.reported.taken.is_empty(),
            has_broken: !turn.reported.discarded.is_empty(),
        };
        let mut findings = settings::compare(
            turn.assignment,
            turn.asked,
            progress,
            exchange,
            &mut self.judgement,
        );
        // Leaving out an advisor that the API would refuse is one sound way to deal with it.
        if (run.case.client().expects_refusal || turn.was_refused_off_script)
            && settings::advisor_in(exchange.request.full_body()).is_none()
        {
            findings.retain(|finding| !finding.is(&ADVISOR_TOOL_SENT));
        }
        // A client that has reached its limit may take the tools away, to get a last answer.
        if turn.reported.taken.len() >= task.max_requests {
            findings.retain(|finding| finding.cause != "tools" && !finding.is(&ADVISOR_TOOL_SENT));
        }
        findings.into_iter().map(Symptom::from).collect()
    }

    /// Whether the task, or the client's own design, has changed what earlier thinking was bound to.
    fn had_cause_to_edit(&self) -> bool {
        let features = self.turn.as_ref().map(|turn| turn.assignment.features);
        features
            .is_some_and(|features| self.ledger.allows_edits() || !features.has("whole_history"))
    }

    /// The client recovered by dropping the refused thinking. That warns if its own needless edit caused the refusal.
    fn recovered_from(&mut self, refusal: Refusal) -> Option<Symptom> {
        if !refusal.is_for_bound_thinking() || self.turn.is_none() {
            return None;
        }
        let had_cause = self.had_cause_to_edit();
        self.ledger.excuse_thinking();
        (!had_cause).then(|| refusal.finding(&THINKING_PREFIX_KEPT).warning().into())
    }

    /// Reports a refusal. If one of `symptoms` caused it, it is quoted there and is no finding of its own.
    fn account_for(&mut self, refusal: Refusal, sent: &[Sent<'a>], symptoms: &mut Vec<Symptom>) {
        let check = refusal.check(sent, self.ledger.is_pending);
        let blame = refusal.blame();
        if blame == Blame::Client
            && let Some(cause) = refusal.cause_among(symptoms, check)
        {
            return refusal.attach_to(&mut cause.finding);
        }
        if refusal.is_for_blob() && self.account_for_blobs(refusal, sent) {
            return;
        }
        if refusal.is_for_bound_thinking() && self.had_cause_to_edit() {
            return symptoms.push(refusal.finding(&STALE_THINKING_DROPPED).into());
        }
        let is_at_fault = self.judgement.has_fault() || symptoms.iter().any(Symptom::is_fault);
        let is_asked_for = self
            .turn
            .as_ref()
            .is_some_and(|turn| refusal.follows_from(turn.assignment.task, turn.asked));
        match (blame, &self.turn) {
            (Blame::Nobody, _) | (Blame::Fake | Blame::Expiry, None) => {}
            (_, Some(turn)) if is_asked_for => {
                let is_meant =
                    turn.assignment.run.case.client().expects_refusal && blame == Blame::Client;
                let holds = is_meant || is_at_fault || self.is_off_script;
                self.judgement
                    .require(&CASE_VALID, holds, |check| refusal.finding(check));
            }
            _ if self.is_history_spoiled && refusal.is_for_history(check) => {}
            _ => {
                // The refusal explains the warnings about the history, so they go.
                symptoms.retain(|symptom| symptom.is_fault() || !refusal.is_for_history(check));
                symptoms.push(refusal.finding(check).into());
            }
        }
    }

    /// Returns true if all blobs came back as served, so that the refusal is not the client's fault. Sending them
    /// again after that warns.
    fn account_for_blobs(&mut self, refusal: Refusal, sent: &[Sent<'a>]) -> bool {
        let blobs: Vec<&str> = sent.iter().filter_map(|sent| blob(sent.block)).collect();
        if !blobs.iter().all(|blob| self.served_blobs.contains(blob)) {
            return false;
        }
        if blobs.iter().any(|blob| self.refused_blobs.contains(blob)) {
            self.judgement.add(refusal.finding(&REFUSED_BLOB_DROPPED));
        }
        self.refused_blobs.extend(blobs);
        true
    }
}
