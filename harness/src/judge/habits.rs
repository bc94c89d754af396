//! What a client does for one plain question. The judge needs this to tell a bug from a design: a missing stop reason
//! is a bug only in a client that reports one elsewhere.

use mockvisor_server::{Exchange, Transcript};

use super::blocks::joined_text;
use crate::protocol::{Outcome, Task, TurnReport};

#[derive(Clone, Copy, Default)]
pub(crate) struct Habits {
    /// It tells its caller that a turn ended with `end_turn`, streamed or not.
    pub tells_stop_reason: bool,
    /// It adds text of its own to a system prompt that it is given.
    pub adds_to_system: bool,
}

impl Habits {
    /// Learns from one more run.
    pub fn learn(&mut self, task: &Task, transcript: &Transcript, reports: &[TurnReport]) {
        self.tells_stop_reason |= tells_end_of_turn(reports);
        self.adds_to_system |= task.system.is_some() && has_other_system(task, transcript);
    }

    /// Whether the verdict on this run depends on them.
    pub fn matter_for(task: &Task, transcript: &Transcript, reports: &[TurnReport]) -> bool {
        let is_untold = |report: &TurnReport| {
            report.outcome == Outcome::Completed && report.stop_reason.is_none()
        };
        !transcript.exchanges.is_empty() && reports.iter().any(is_untold)
            || task.system.is_none() && has_other_system(task, transcript)
    }
}

pub(super) fn tells_end_of_turn(reports: &[TurnReport]) -> bool {
    reports
        .iter()
        .any(|report| report.stop_reason.as_deref() == Some("end_turn"))
}

fn has_other_system(task: &Task, transcript: &Transcript) -> bool {
    let asked = task.system.as_deref().unwrap_or_default().trim();
    let differs =
        |exchange: &Exchange| joined_text(&exchange.request.full_body()["system"]).trim() != asked;
    transcript.exchanges.iter().any(differs)
}
