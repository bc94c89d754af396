//! Whether a response has ended, and why.

use crate::protocol::stop_reason::StopReason;

#[derive(Default)]
pub(super) struct Ending {
    reason: Option<StopReason>,
    stop_sequence: Option<String>,
    truncation: Option<Truncation>,
}

/// Where `max_tokens` has cut the output.
#[derive(Clone, Copy)]
pub(super) struct Truncation {
    /// The step that was playing.
    pub step: usize,
    /// How many blocks were finished.
    pub whole_blocks: usize,
    /// The `stop` step that did it, unless the request's limit did.
    pub stop_step: Option<usize>,
}

impl Ending {
    pub fn has_come(&self) -> bool {
        self.reason.is_some()
    }

    /// A response that nothing has stopped ends its turn.
    pub fn reason(&self) -> StopReason {
        self.reason.clone().unwrap_or(StopReason::EndTurn)
    }

    pub fn stop_sequence(&self) -> Option<&str> {
        self.stop_sequence.as_deref()
    }

    pub fn truncation(&self) -> Option<Truncation> {
        self.truncation
    }

    pub fn stop(&mut self, reason: StopReason) {
        self.reason = Some(reason);
    }

    /// `None` where a script gives this stop reason to a request that has no stop sequences.
    pub fn stop_at_sequence(&mut self, sequence: Option<&str>) {
        self.reason = Some(StopReason::StopSequence);
        self.stop_sequence = sequence.map(str::to_owned);
    }

    pub fn stop_inside_a_block(&mut self, reason: StopReason, truncation: Truncation) {
        self.reason = Some(reason);
        self.truncation = Some(truncation);
    }
}
