//! What the strategies generate: plain choices, any combination of which [`super::build`] makes a valid case of.
//! That is what lets a failure be shrunk freely.

use mockvisor_script::settings::Wire;
use mockvisor_script::step::{Break, Spot};
use serde_json::{Map, Value};

#[derive(Clone, Debug)]
pub(crate) struct Plan {
    pub turns: Vec<TurnPlan>,
    pub stream: bool,
    /// Whether to play the case on server-held threads, where client and case allow.
    pub threads: bool,
    /// Models are picked by number, among those that are valid at that point.
    pub executor: usize,
    pub advisor: AdvisorPlan,
    /// Sends `thinking` even to a model that thinks without it.
    pub asks_to_think: bool,
    pub system: Option<String>,
    pub tool_result: Option<String>,
    /// The schema of one more tool, which is never called.
    pub schema: Option<Value>,
    pub max_retries: Option<u32>,
    pub max_requests: Option<usize>,
    pub continue_after_error: bool,
    pub cache: bool,
    /// Sends a stop sequence that no generated text holds, to see that every request keeps it.
    pub has_stop_sequence: bool,
    pub wire: Wire,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct AdvisorPlan {
    pub model: usize,
    pub max_uses: Option<u64>,
    pub max_tokens: Option<u64>,
    pub caching: Option<&'static str>,
    pub names_callers: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct TurnPlan {
    pub moves: Vec<Move>,
    pub ending: Ending,
    pub user: Option<String>,
    /// `Some(None)` takes the advisor away from this turn on.
    pub advisor: Option<Option<AdvisorPlan>>,
    pub executor: Option<usize>,
    pub extra: Option<Extra>,
}

#[derive(Clone, Debug)]
pub(crate) enum Move {
    Say(String),
    Call(Call),
    Think(String),
    Together(Vec<Call>),
    /// A call with a thought on either side.
    BetweenThoughts(Call),
    Pause,
    /// The same call, many times in a row.
    Repeat(Call, usize),
    Fail {
        status: u16,
        times: u32,
        should_retry: Option<bool>,
        is_reworded: bool,
    },
    /// A call, and text that depends on its result.
    Branch(String),
    /// A call that is repeated while it fails.
    Loop,
    /// Scripted input and output tokens.
    Usage(u64, u64),
    /// Text with a citation.
    Cited(String),
    Wait(u64),
    Ping(Spot),
    /// A top-level key that no client knows.
    NewField,
    RawText(String),
    /// A block that no client knows.
    NewBlock,
    /// A call that pauses the turn, and an HTTP error for the resume.
    FailedResume(Call, u16),
    Cut {
        how: Break,
        at: Spot,
        times: u32,
        /// For an `error` event, one that is no overload.
        is_internal: bool,
    },
}

#[derive(Clone, Debug)]
pub(crate) enum Call {
    Advice {
        text: String,
        pause: bool,
        is_slow: bool,
        is_wordy: bool,
    },
    Tool {
        name: &'static str,
        input: Map<String, Value>,
    },
    AdvisorError {
        code: &'static str,
        pause: bool,
    },
    /// Code execution, or a fetch.
    Server {
        runs_code: bool,
        pause: bool,
        is_slow: bool,
    },
    Search {
        query: String,
        fails: bool,
        pause: bool,
    },
}

#[derive(Clone, Debug)]
pub(crate) enum Ending {
    Say(String),
    Nothing,
    OutOfTokens(String),
    // These end the conversation too, so they play only in the last turn, or where the client goes on after an error.
    /// A call, and then this stop reason.
    CutCall(&'static str),
    Refusal,
    /// A stop reason that no client knows.
    NewReason,
    /// A refusal with its `stop_details`.
    ExplainedRefusal,
    Error(u16),
}

#[derive(Clone, Debug)]
pub(crate) enum Extra {
    Reminder,
    ForcedAdvisor,
    Prefill,
    /// The server compacts as the turn opens.
    Summary,
    /// The executor refuses as the turn opens, and another model takes over.
    Fallback,
    Compact(usize),
}

impl Call {
    /// The same, pausing the turn if it is a server call.
    pub fn paused(&self) -> Self {
        let mut call = self.clone();
        if let Call::Advice { pause, .. }
        | Call::AdvisorError { pause, .. }
        | Call::Server { pause, .. }
        | Call::Search { pause, .. } = &mut call
        {
            *pause = true;
        }
        call
    }
}

impl Plan {
    /// Plans with one part less. proptest tries each removal once, and later shrinking can make one possible.
    pub fn smaller(&self) -> Vec<Plan> {
        let mut plans = Vec::new();
        let mut edit = |change: &dyn Fn(&mut Plan)| change(plans.push_mut(self.clone()));
        for (turn, planned) in self.turns.iter().enumerate() {
            if self.turns.len() > 1 {
                edit(&|plan| drop(plan.turns.remove(turn)));
            }
            if planned.moves.len() > 1 {
                let paused = Call::Advice {
                    text: "Done.".into(),
                    pause: true,
                    is_slow: false,
                    is_wordy: false,
                };
                edit(&|plan| plan.turns[turn].moves = vec![Move::Call(paused.clone())]);
            }
            for (index, step) in planned.moves.iter().enumerate() {
                edit(&|plan| drop(plan.turns[turn].moves.remove(index)));
                let parts = match step {
                    Move::Together(calls) => calls,
                    Move::Repeat(call, _)
                    | Move::FailedResume(call, _)
                    | Move::BetweenThoughts(call) => std::slice::from_ref(call),
                    _ => &[],
                };
                for call in parts {
                    edit(&|plan| plan.turns[turn].moves[index] = Move::Call(call.clone()));
                    // Eleven calls in a row pause the turn too, and no removal gets from there to this.
                    edit(&|plan| plan.turns[turn].moves[index] = Move::Call(call.paused()));
                }
            }
        }
        plans
    }
}
