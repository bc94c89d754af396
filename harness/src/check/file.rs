//! Checks the entries of one file as they are read.

use std::collections::{BTreeMap, HashSet};

use mockvisor_server::Transcript;
use mockvisor_server::internal::{Review, RuleId};

use super::findings::{self, Findings};
use super::{Checked, Checker, history};
use crate::judge::Finding;
use crate::judge::catalog::{PAUSE_RESUMED, PERMANENT_NOT_RETRIED};
use crate::long_traffic::WindowedJudge;
use crate::report::CaseResult;
use crate::traffic::files::File;
use crate::traffic::review::{self, AsOf};
use crate::traffic::{BareRequest, Entry, History, Route, Saved, Source, redaction};

pub(super) struct FileCheck<'a> {
    checker: &'a Checker<'a>,
    file: &'a File,
    checked: &'a mut Checked,
    findings: Findings,
    judge: WindowedJudge,
    /// What the file calls an exchange, such as `interaction`.
    exchange_name: String,
    /// The exchanges in which a recorder has left its mark.
    touched: HashSet<u64>,
    /// The requests that their SDK marks as a first attempt. A test may well make the same call twice.
    first_attempts: HashSet<u64>,
    /// How many requests and conversations were checked, and how many responses came without a request.
    things_checked: usize,
    lone_responses: usize,
    /// Some request is missing or partial, and may be the one that resumed a pause.
    has_gaps: bool,
    /// For each exchange with a broken rule, the index of its first finding.
    refused: BTreeMap<u64, usize>,
}

impl<'a> FileCheck<'a> {
    pub fn new(checker: &'a Checker<'a>, file: &'a File, checked: &'a mut Checked) -> Self {
        Self {
            checker,
            file,
            checked,
            findings: Findings::default(),
            judge: WindowedJudge::default(),
            exchange_name: String::new(),
            touched: HashSet::new(),
            first_attempts: HashSet::new(),
            things_checked: 0,
            lone_responses: 0,
            has_gaps: false,
            refused: BTreeMap::new(),
        }
    }

    pub fn add(&mut self, entry: Entry) {
        match entry {
            Entry::Request(request) => self.bare_request(request),
            Entry::History(history) => self.history(&history),
            Entry::Exchange(saved) if saved.source == Source::Log => {}
            Entry::Exchange(saved) if saved.request.is_none() => self.lone_responses += 1,
            Entry::Exchange(saved) if !saved.is_messages_traffic() => {
                self.checked.counts.other_exchanges += 1
            }
            Entry::Exchange(saved) => self.exchange(*saved),
        }
    }

    pub fn has_only_responses(&self) -> bool {
        self.things_checked == 0 && self.lone_responses > 0
    }

    /// `None` if the file had nothing to check.
    pub fn finish(mut self) -> Option<CaseResult> {
        let judged = std::mem::take(&mut self.judge).finish();
        for finding in judged.findings {
            self.judges_finding(finding);
        }
        let mut case = CaseResult {
            id: self.file.path.display().to_string(),
            findings: self.findings.finish(),
            ..CaseResult::default()
        };
        for finding in &mut case.findings {
            finding.known = self.checker.allowed.contains(&finding.check);
        }
        if !case.findings.is_empty() {
            let mut shown = Transcript::default();
            shown.exchanges = judged.exchanges;
            case.exchanges = shown.without_keys().exchanges;
        }
        case.settle();
        (self.things_checked > 0).then_some(case)
    }

    fn bare_request(&mut self, request: BareRequest) {
        if !request.is_certain && !self.file.is_named {
            return;
        }
        let review = review::bare(self.checker.fake, &request.bytes, self.checker.betas);
        self.count_request(&review);
        for violation in &review.violations {
            self.findings
                .add(&request.place, findings::broken_rule(violation));
        }
        self.checked.lone_request = request.place.is_empty().then_some(review);
    }

    fn history(&mut self, history: &History) {
        self.things_checked += 1;
        self.checked.counts.conversations += 1;
        let fake = history::fake_for_logs(self.checker.trusting_fake, self.checker.leniency);
        for (line, violation) in history::violations(&fake, history) {
            self.findings
                .add(&format!("line {line}"), findings::broken_log(&violation));
        }
    }

    fn exchange(&mut self, saved: Saved) {
        let checker = self.checker;
        let Some(mut review) =
            review::exchange(checker.trusting_fake, &saved, AsOf::Today, checker.betas)
        else {
            self.checked.counts.incomplete += 1;
            self.has_gaps = true;
            return;
        };
        self.count_request(&review);
        let found = review.violations.len();
        review
            .violations
            .retain(|violation| !redaction::explains(violation, &saved));
        self.checked.counts.excused += found - review.violations.len();
        if saved
            .request
            .as_ref()
            .is_some_and(|request| request.is_for_platform())
        {
            // Each platform has its own list of models, and retires them in its own time.
            let is_about_model = |rule: RuleId| rule.facts().status == 404;
            review
                .violations
                .retain(|violation| !is_about_model(violation.rule));
        }

        let is_stale = saved.response.is_success() && !review.violations.is_empty();
        self.checked.counts.stale += usize::from(is_stale && saved.route() != Route::CreateBatch);
        for violation in &review.violations {
            if let Some(index) = self
                .findings
                .add(&saved.place, findings::in_exchange(violation, &saved))
            {
                self.refused.entry(saved.number).or_insert(index);
            }
        }
        if found == 0
            && let Some(finding) = findings::missed_refusal(&saved)
        {
            self.findings.add(&saved.place, finding);
        }

        self.exchange_name = saved.place.split(' ').next().unwrap_or_default().into();
        // A file that is a single exchange shows nothing of what came next.
        self.has_gaps |= saved.place.is_empty();
        let retries = saved
            .request
            .as_ref()
            .and_then(|request| request.headers.get("x-stainless-retry-count"));
        if retries.is_some_and(|count| count == "0") {
            self.first_attempts.insert(saved.number);
        }
        let is_scrubbed = saved.has_note("ids-and-signatures-scrubbed");
        let mut exchange = saved.into_exchange();
        if is_scrubbed || redaction::has_touched(&exchange.response.body["content"]) {
            self.touched.insert(exchange.number);
        }
        self.has_gaps |= exchange.request.full_body()["thread"]["type"] == "continue";
        exchange.notes = review.notes;
        self.judge.add(exchange);
    }

    fn count_request(&mut self, review: &Review) {
        self.things_checked += 1;
        self.checked.counts.requests += 1;
        for note in &review.notes {
            self.checked.note(note);
        }
    }

    fn judges_finding(&mut self, finding: Finding) {
        let number = finding.request.unwrap_or_default();
        if finding.is(&PERMANENT_NOT_RETRIED) && self.first_attempts.contains(&number) {
            return;
        }
        let compares_marks = [&finding.expected, &finding.actual]
            .into_iter()
            .flatten()
            .any(|shown| redaction::is_shown_with_mark(shown));
        let follows_marks =
            self.touched.contains(&number.saturating_sub(1)) && finding.expected.is_some();
        if compares_marks
            || follows_marks && !self.refused.contains_key(&number)
            || self.has_gaps && finding.is(&PAUSE_RESUMED)
        {
            self.checked.counts.excused += 1;
            return;
        }
        let place = match self.exchange_name.as_str() {
            "" | "line" => format!("exchange {number}"),
            name => format!("{name} {number}"),
        };
        match self.refused.get(&number) {
            Some(index) if self.findings.is_caused_by(*index, &finding) => {
                self.findings.name_cause(*index, finding)
            }
            _ => _ = self.findings.add(&place, finding),
        }
    }
}
