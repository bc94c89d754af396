//! The one judge. It is pure, and never learns which client it judges.
//!
//! [`case`] divides a transcript into turns, and [`turn`] follows each. A request is compared with the case
//! ([`settings`]), with the conversation so far ([`ledger`], [`history`]) and with the API's rules
//! ([`refusal`]); what comes after a response with [`reply`] and [`retry`]; and the client's report in
//! [`reported`]. [`wire`] applies the same parts where there is no case. [`catalog`] names the checks.

pub(crate) mod blocks;
pub mod catalog;
pub(crate) mod difference;
mod finding;
mod history;
mod ledger;
mod refusal;
mod reply;
mod reported;
mod retry;
mod settings;
mod turn;
pub mod wire;

use mockvisor_server::internal::step::Break;
use mockvisor_server::{Exchange, Transcript};
use serde_json::{Value, json};

use self::catalog::{ADAPTER_ANSWERS, CASE_VALID, Level, SILENCE_TIMES_OUT};
pub use self::finding::Finding;
use self::finding::Flow;
pub(crate) use self::finding::Judgement;
use self::ledger::{Ledger, says};
pub(crate) use self::reply::error_type;
use self::reply::{Next, Reply};
use self::reported::Account;
pub(crate) use self::retry::is_transient;
use self::turn::TurnJudge;
use crate::case::Run;
use crate::protocol::{Features, Outcome, Task, TurnReport};

/// Why there is no report.
pub(crate) struct NoReport {
    pub cause: Cause,
    pub reason: String,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Cause {
    Ended,
    Overran,
    Other,
}

#[derive(Clone, Copy)]
struct Hearing<'a> {
    run: &'a Run,
    task: &'a Task,
    features: &'a Features,
}

pub(crate) fn case(
    run: &Run,
    task: &Task,
    features: &Features,
    transcript: &Transcript,
    reports: Result<&[TurnReport], &NoReport>,
) -> Judgement {
    let mut sheet = Judgement::default();
    let exchanges: Vec<&Exchange> = transcript
        .exchanges
        .iter()
        .filter(reply::is_message_request)
        .collect();
    sheet.exercise(&ADAPTER_ANSWERS);
    let hung = exchanges
        .last()
        .filter(|last| last.response.cut.is_some_and(|cut| cut.how == Break::Hang));
    let _ = match (reports, hung) {
        (Err(none), Some(hung)) if none.cause == Cause::Overran => {
            let message = format!(
                "The response went silent, and the timeout of {} ms never fired.",
                task.timeout_ms
            );
            sheet.add(Finding::new(&SILENCE_TIMES_OUT, message).on(hung))
        }
        (Err(none), _) => sheet.add(Finding::new(&ADAPTER_ANSWERS, &none.reason)),
        (Ok(_), _) if transcript.dropped > 0 => {
            let message = format!(
                "The client sent more than a transcript holds, so {} requests were lost. There is no verdict.",
                transcript.dropped
            );
            sheet.add(Finding::new(&ADAPTER_ANSWERS, message))
        }
        (Ok(reports), _) => conversation(
            Hearing {
                run,
                task,
                features,
            },
            &exchanges,
            reports,
            &mut sheet,
        ),
    };
    if run.is_hypothetical() {
        let about_client =
            |finding: &&mut Finding| !finding.is(&ADAPTER_ANSWERS) && !finding.is(&CASE_VALID);
        sheet.findings.iter_mut().filter(about_client).for_each(|finding| {
            finding.level = Level::Should;
            finding.message +=
                " This only warns, since the case plays what the real API is not known to send.";
        });
    }
    sheet
}

fn conversation(
    hearing: Hearing,
    exchanges: &[&Exchange],
    reports: &[TurnReport],
    sheet: &mut Judgement,
) -> Flow {
    let task = hearing.task;
    let prefills: Vec<Option<Value>> = task
        .turns
        .iter()
        .map(|turn| {
            turn.prefill
                .as_ref()
                .map(|text| json!({ "type": "text", "text": text }))
        })
        .collect();
    let (mut ledger, mut blob_refused) = (Ledger::default(), false);
    let mut rest = exchanges;
    for (index, turn) in task.turns.iter().enumerate() {
        let Some(report) = reports.get(index) else {
            let message = format!(
                "The report has {} turns, and the case has {}.",
                reports.len(),
                task.turns.len()
            );
            return sheet.add(Finding::new(&ADAPTER_ANSWERS, message));
        };
        let following = task
            .turns
            .get(index + 1)
            .filter(|_| reports.len() > index + 1);
        let opens_next = |pair: &[&Exchange]| {
            following.is_some_and(|next| opens_turn(pair[0], pair[1], &next.user))
        };
        let own;
        (own, rest) = rest.split_at(
            rest.windows(2)
                .position(opens_next)
                .map_or(rest.len(), |last| last + 1),
        );

        ledger.begin_turn(turn, prefills[index].as_ref());
        let prefill = turn.prefill.as_deref();
        let account = Account {
            turn: index,
            report,
            prefill,
            taken: Vec::new(),
            discarded: Vec::new(),
        };
        let mut judge = TurnJudge {
            hearing,
            turn,
            account,
            ledger: &mut ledger,
            sheet,
            blob_refused: &mut blob_refused,
        };
        judge.follow(own)?;
        if report.outcome == Outcome::Error && !task.continue_after_error {
            break;
        }
    }
    Flow::Continue(())
}

/// Whether `request`, which came after `previous`, is the first of the turn in which the user says `user`.
fn opens_turn(previous: &Exchange, request: &Exchange, user: &str) -> bool {
    let (before, after) = (blocks::history(previous), blocks::history(request));
    let mentions =
        |history: &[blocks::Sent]| history.iter().filter(|sent| says(sent, user)).count();
    let last_user_block = after.iter().rfind(|sent| sent.from_user);
    let had_ended = Reply::of(previous) == Reply::Whole && Next::after(previous) == Next::Stop;
    // After a clean end any new user text opens the turn, so that a mangled one is judged as such.
    let has_new_text = after.last().is_some_and(|last| last.user_text().is_some())
        && !retry::is_repeat(previous, request);
    had_ended && has_new_text
        || last_user_block.is_some_and(|last| says(last, user))
            && mentions(&after) > mentions(&before)
}
