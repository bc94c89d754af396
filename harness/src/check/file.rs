//! Gathers the evidence of one file as it is read.

use std::collections::HashMap;

use mockvisor_script::rule_catalog::RuleId;
use mockvisor_server::internal::review::{Review, Violation};

use super::{Checked, Checker, history, rules};
use crate::judge::Finding;
use crate::judge::catalog::{REQUEST_VALID, TRAFFIC_READ};
use crate::traffic::files::File;
use crate::traffic::review::{self, AsOf};
use crate::traffic::{
    BareRequest, History, Problem, Route, Saved, Source, TrafficItem, redaction, request,
};
use crate::verdict::{Evidence, Verdict};

const MOST_PLACES: usize = 5;
const MOST_PLACED_FINDINGS: usize = 1_000;

pub(super) struct FileCheck<'a> {
    checker: &'a Checker<'a>,
    file: &'a File,
    checked: &'a mut Checked,
    evidence: Evidence,
    /// The places in the file at which each rule was broken, by [`place_key`].
    places: HashMap<(String, Option<String>), Places>,
    /// What the file calls an exchange, such as `interaction`.
    exchange_name: String,
    has_traffic: bool,
    has_lone_response: bool,
}

#[derive(Default)]
struct Places {
    first: Vec<String>,
    count: usize,
}

fn place_key(finding: &Finding) -> (String, Option<String>) {
    (
        finding.rule.as_ref().unwrap_or(&finding.cause).clone(),
        finding.path.clone(),
    )
}

impl<'a> FileCheck<'a> {
    pub fn new(checker: &'a Checker<'a>, file: &'a File, checked: &'a mut Checked) -> Self {
        Self {
            checker,
            file,
            checked,
            evidence: Evidence::new(file.path.display().to_string()),
            places: HashMap::new(),
            exchange_name: "exchange".into(),
            has_traffic: false,
            has_lone_response: false,
        }
    }

    pub fn add(&mut self, item: TrafficItem) {
        match item {
            TrafficItem::Request(request) => self.bare_request(request),
            TrafficItem::History(history) => self.history(&history),
            TrafficItem::Exchange(saved) => match saved.source {
                Source::Transcript => self.served(*saved),
                Source::Log => {}
                Source::LoneResponse => self.has_lone_response = true,
                _ if saved.is_messages_traffic() => self.recorded(*saved),
                _ => self.checked.counts.other_exchanges += 1,
            },
        }
    }

    /// `None` if the file had nothing to check, and the user did not name it.
    pub fn finish(mut self, mut reading: Result<(), Problem>) -> Option<Verdict> {
        if reading.is_ok() && !self.has_traffic && self.has_lone_response {
            let why = "it holds a response or a message, and no request to check. `mockvisor import` plays a response";
            reading = Err(Problem::NotTraffic(why.into()));
        }
        self.checked.counts.files += usize::from(self.has_traffic);
        match reading {
            Err(problem) if self.file.is_named || matches!(problem, Problem::Unreadable(_)) => {
                self.evidence.add_gap();
                self.evidence
                    .add_finding(Finding::new(&TRAFFIC_READ, "file", problem.to_string()));
            }
            _ if self.has_traffic => {}
            _ => {
                self.checked.counts.other_files += 1;
                return None;
            }
        }
        let mut verdict = self.evidence.verdict(self.checker.excuses);
        for finding in &mut verdict.findings {
            let place = match (self.places.get(&place_key(finding)), finding.request) {
                (Some(Places { first, count }), _) if *count > MOST_PLACES => {
                    format!("{} and {} more", first.join(", "), count - MOST_PLACES)
                }
                (Some(Places { first, .. }), _) => first.join(", "),
                (None, Some(number)) => format!("{} {number}", self.exchange_name),
                (None, None) => String::new(),
            };
            if !place.is_empty() {
                finding.message = format!("{place}: {}", finding.message);
            }
        }
        Some(verdict)
    }

    fn add_finding(&mut self, place: &str, finding: Finding) {
        let key = place_key(&finding);
        if self.places.len() < MOST_PLACED_FINDINGS || self.places.contains_key(&key) {
            let places = self.places.entry(key).or_default();
            places.count += 1;
            if places.first.len() < MOST_PLACES {
                places.first.push(place.into());
            }
        }
        self.evidence.add_finding(finding);
    }

    fn count_request(&mut self) {
        self.has_traffic = true;
        self.checked.counts.requests += 1;
        self.evidence.exercise(&REQUEST_VALID);
    }

    fn bare_request(&mut self, request: BareRequest) {
        if !request.is_certain && !self.file.is_named {
            return;
        }
        let review = review::bare(self.checker.fake, &request.bytes, self.checker.betas);
        self.count_request();
        self.evidence.add_notes(&review.notes);
        for violation in &review.violations {
            self.add_finding(&request.place, rules::broken_rule(violation));
        }
        self.checked.lone_request = request.place.is_empty().then_some(review);
    }

    fn history(&mut self, history: &History) {
        self.has_traffic = true;
        self.checked.counts.conversations += 1;
        self.evidence.exercise(&REQUEST_VALID);
        let fake = history::fake_for_logs(self.checker.trusting_fake, self.checker.leniency);
        for (line, violation) in history::violations(&fake, history) {
            self.add_finding(&format!("line {line}"), rules::broken_log(&violation));
        }
    }

    fn review(&self, saved: &Saved) -> Option<Review> {
        review::exchange(
            self.checker.trusting_fake,
            saved,
            AsOf::Today,
            self.checker.betas,
        )
    }

    /// The fake has applied its rules to this exchange already, so it is judged just as it was live. Only what was
    /// accepted is reviewed again, since a rule may be newer than the transcript.
    fn served(&mut self, saved: Saved) {
        if let (1, missing @ 1..) = (saved.number, saved.exchange.number.saturating_sub(1)) {
            let message = format!(
                "The transcript lacks the sandbox's first requests, so they were not judged: {missing}."
            );
            self.add_finding(
                "",
                Finding::new(&TRAFFIC_READ, "dropped", message).warning(),
            );
        }
        self.count_request();
        let notes = &saved.exchange.notes;
        let was_let_go =
            |violation: &Violation| notes.iter().any(|note| note.ends_with(&violation.message));
        let review = saved.is_success().then(|| self.review(&saved)).flatten();
        let mut violations = review.unwrap_or_default().violations;
        // The items of a batch fail one by one, and a platform's requests follow its own rules.
        let is_plain =
            saved.route() != Route::CreateBatch && saved.exchange.request.platform.is_none();
        violations.retain(|violation| is_plain && !was_let_go(violation));
        self.add_violations(&saved, &violations);
        let mut exchange = saved.into_exchange();
        let allowed = &self.checker.leniency.allowed;
        exchange
            .rule
            .take_if(|rule| allowed.iter().any(|allowed| allowed.as_str() == rule));
        self.evidence.add_exchanges([exchange]);
    }

    fn recorded(&mut self, saved: Saved) {
        if let Some(name) = saved
            .place
            .split(' ')
            .next()
            .filter(|name| !["", "line"].contains(name))
        {
            self.exchange_name = name.into();
        }
        let Some(mut review) = self.review(&saved) else {
            self.checked.counts.incomplete += 1;
            self.has_traffic = true;
            self.evidence.add_gap();
            let message =
                "The request was not judged, since the recorder left its body out or cut it short.";
            return self.add_finding(
                &saved.place,
                Finding::new(&TRAFFIC_READ, "request-body", message).warning(),
            );
        };
        self.count_request();
        let found = review.violations.len();
        review
            .violations
            .retain(|violation| !redaction::explains(violation, &saved));
        self.checked.counts.excused += found - review.violations.len();
        if request::is_for_platform(&saved.exchange.request) {
            // Each platform has its own list of models, and retires them in its own time.
            let is_about_model = |rule: RuleId| rule.facts().status == 404;
            review
                .violations
                .retain(|violation| !is_about_model(violation.rule));
        }
        self.add_violations(&saved, &review.violations);
        if found == 0
            && let Some(finding) = rules::missed_refusal(&saved)
        {
            self.add_finding(&saved.place, finding);
        }
        // A file that is a single exchange shows nothing of what came next.
        if saved.place.is_empty() {
            self.evidence.add_gap();
        }
        let mut exchange = saved.into_exchange();
        exchange.notes = review.notes;
        self.evidence.add_exchanges([exchange]);
    }

    fn add_violations(&mut self, saved: &Saved, violations: &[Violation]) {
        let is_stale = saved.is_success() && !violations.is_empty();
        self.checked.counts.stale += usize::from(is_stale && saved.route() != Route::CreateBatch);
        for violation in violations {
            self.add_finding(&saved.place, rules::in_exchange(violation, saved));
        }
    }
}
