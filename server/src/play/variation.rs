//! Plays a script's `vary`: finds the variations that are due, and changes the finished message as they say.
//! [`super::additions`] plays the steps that they add. One that the API could not send for this request does not play.

use mockvisor_script::Script;
use mockvisor_script::settings::Wire;
use mockvisor_script::step::Fail;
use mockvisor_script::variation::{EarlyStop, Point, Variation};
use serde_json::{Map, Value, json};

use crate::protocol::block::{BlockKind, Family};
use crate::protocol::cut::{Cut, Position, Spot};
use crate::protocol::ids::{self, Digest};
use crate::protocol::message::{Block, Content, Message};
use crate::protocol::stop_reason::StopReason;
use crate::request::Request;
use crate::state::varying::VariationCount;
use crate::state::{Change, State};

const OVERLOADED: u16 = 529;

/// The variations that are due for one request.
#[derive(Default)]
pub(crate) struct DueVariations {
    /// As indexes into the script's `vary`.
    pub indexes: Vec<usize>,
    /// One for each of the script's variations, due or not.
    counts: Vec<VariationCount>,
    entry: usize,
    request: Digest,
}

/// What the variations have added while the steps played.
#[derive(Default)]
pub(crate) struct Added {
    /// The indexes of those that added something.
    pub by: Vec<usize>,
    /// An added call paused the turn, so the script's own response is still to come.
    pub has_paused: bool,
}

/// What the variations make of a response, besides their changes to its message.
#[derive(Default)]
pub(super) struct Varied {
    /// The indexes of those that played.
    pub by: Vec<usize>,
    /// One of them took the answer away.
    pub is_spoiled: bool,
    pub fail: Option<Fail>,
    pub cut: Option<Cut>,
    pub wire: Option<Wire>,
    pub pings: Vec<Position>,
    pub change: Option<Change>,
}

impl DueVariations {
    /// `request` is the same for each attempt at one response, and differs between others.
    pub fn find(script: &Script, state: &State, entry: usize, request: Digest) -> Self {
        let variations = &script.file().vary;
        let mut counts = state.variations.clone();
        counts.resize(variations.len(), VariationCount::default());
        let is_due = |index: &usize| {
            let (variation, count) = (&variations[*index], counts[*index]);
            match (variation.response, count.request) {
                (None, _) => counts_entry(variation, entry),
                (Some(number), None) => {
                    counts_entry(variation, entry) && count.responses + 1 == number.get()
                }
                (Some(_), Some(varied)) => varied == request && count.attempts < variation.times,
            }
        };
        Self {
            indexes: (0..variations.len()).filter(is_due).collect(),
            counts,
            entry,
            request,
        }
    }

    /// Varies a response that the script itself would serve whole.
    pub(super) fn vary(
        &self,
        script: &Script,
        state: &State,
        request: &Request,
        message: &mut Message,
        added: Added,
    ) -> Varied {
        let variations = &script.file().vary;
        let mut varied = Varied {
            by: added.by,
            ..Varied::default()
        };
        for &index in &self.indexes {
            let variation = &variations[index];
            let spoils = !varied.is_spoiled && varied.spoil(variation, request, message);
            varied.is_spoiled |= spoils;
            varied.wire = variation.wire.or(varied.wire);
            if variation.pings {
                varied.pings = pings_everywhere(message);
            }
            if spoils || variation.pings || variation.wire.is_some() {
                varied.by.push(index);
            }
        }
        varied.by.sort_unstable();
        varied.by.dedup();

        let is_whole = !varied.is_spoiled && !added.has_paused;
        let mut counts = self.counts.clone();
        for (count, variation) in counts.iter_mut().zip(variations) {
            count.responses += u32::from(is_whole && counts_entry(variation, self.entry));
        }
        for &index in &varied.by {
            counts[index].attempts += 1;
            counts[index].request = Some(self.request);
        }
        varied.change = (counts != self.counts).then(|| Change::CountVariations {
            before: state.variations.clone(),
            after: counts,
        });
        varied
    }
}

fn counts_entry(variation: &Variation, entry: usize) -> bool {
    variation.entry.is_none_or(|counted| counted == entry)
}

fn pings_everywhere(message: &Message) -> Vec<Position> {
    let in_block =
        |block| [Spot::Start, Spot::Middle, Spot::End].map(|at| Position::new(block, at));
    let around = [Spot::End, Spot::AfterDelta].map(|at| Position::new(None, at));
    let blocks = (0..message.blocks.len()).map(Some);
    blocks.flat_map(in_block).chain(around).collect()
}

impl Varied {
    /// Plays the variation's fault. Returns false if it has none, or if this response has no place for it.
    fn spoil(&mut self, variation: &Variation, request: &Request, message: &mut Message) -> bool {
        if let Some(status) = variation.fail {
            self.fail = Some(Fail {
                status,
                times: variation.times,
                // The shortest wait that the SDKs prefer to their own backoff.
                retry_after_ms: (status == 429 || status >= 500).then_some(1),
                should_retry: None,
                message: None,
                error_code: None,
            });
            return true;
        }
        if let Some(how) = variation.cut {
            self.cut = cut_position(message, variation.at).map(|at| Cut {
                how,
                at,
                status: OVERLOADED,
            });
            return self.cut.is_some();
        }
        let stop = |stop| stop_early(request, message, stop, variation.at);
        variation.stop.and_then(stop).is_some()
    }
}

/// The block in which a point lies, and as much of its text or input as comes before the point.
fn beginning(message: &Message, at: Point) -> Option<(usize, String)> {
    let mut blocks = message.blocks.iter().enumerate().rev();
    blocks.find_map(|(index, block)| {
        let is_client_call = block.content.kind() == BlockKind::ToolUse;
        let written = match (at, &block.content) {
            (Point::Text | Point::Event, Content::Text(text)) => first_half(text)?.to_owned(),
            (Point::Call | Point::CallEnd, Content::Other(call)) if is_client_call => {
                open_input(call["input"].as_object()?, at)
            }
            _ => return None,
        };
        Some((index, written))
    })
}

/// It ends with a whole word if it can, and never with a space, which the API refuses in a prefill.
fn first_half(text: &str) -> Option<&str> {
    let half = &text[..text.floor_char_boundary(text.len() / 2)];
    let words = half.rfind(char::is_whitespace).map(|end| &half[..end]);
    let mut candidates = words.into_iter().chain([half]).map(str::trim_end);
    candidates.find(|part| !part.is_empty())
}

/// No value is ever shortened: a program may run the call, and half of a path is another path.
fn open_input(input: &Map<String, Value>, at: Point) -> String {
    let mut kept = input.clone();
    let dropped = input.keys().next_back().filter(|_| at == Point::Call);
    let has_more = dropped.and_then(|key| kept.shift_remove(key)).is_some() && !kept.is_empty();
    let mut written = Value::Object(kept).to_string();
    written.pop();
    if has_more {
        written.push(',');
    }
    written
}

fn cut_position(message: &mut Message, at: Point) -> Option<Position> {
    let last = message.blocks.len().checked_sub(1);
    let spot = match at {
        Point::Start => return Some(Position::new(None, Spot::FirstEvent)),
        Point::End => return Some(Position::new(last, Spot::End)),
        Point::AfterDelta => return Some(Position::new(None, Spot::AfterDelta)),
        Point::Event => Spot::MidEvent,
        Point::Text | Point::Call | Point::CallEnd => Spot::Middle,
    };
    let (index, written) = beginning(message, at)?;
    message.blocks[index].partial = Some(written);
    Some(Position::new(Some(index), spot))
}

fn stop_early(request: &Request, message: &mut Message, stop: EarlyStop, at: Point) -> Option<()> {
    // With resumption or fallbacks the API would add a token or hand over to another model, so a plain early stop
    // would be untrue.
    let would_hand_over = stop == EarlyStop::Refusal && request.body.get("fallbacks").is_some();
    if request.enables_resumption() || would_hand_over {
        return None;
    }
    // The results that open a response answer calls in the history, which is refused without them.
    let is_result = |block: &&Block| block.content.is_server_result();
    let (kept, written) = match at {
        Point::Start => (message.blocks.iter().take_while(is_result).count(), None),
        Point::End | Point::AfterDelta => (message.blocks.len(), None),
        _ => beginning(message, at).map(|(index, written)| (index + 1, Some(written)))?,
    };
    // What the API does with a pending call in a response that stops early is not known.
    if has_pending_call(&message.blocks[..kept]) {
        return None;
    }
    message.blocks.truncate(kept);
    if let Some((block, written)) = message.blocks.last_mut().zip(written) {
        match &mut block.content {
            Content::Text(text) => *text = written,
            Content::Other(call) => {
                let closed = format!("{}}}", written.trim_end_matches(','));
                let input: Value = serde_json::from_str(&closed).expect("it was written as JSON");
                call.set("input", input);
                block.partial = Some(written);
            }
        }
    }

    message.id = ids::timed("msg", Digest::default().with(&message.id));
    message.stop_sequence = None;
    message.stop_reason = match stop {
        EarlyStop::MaxTokens => StopReason::MaxTokens,
        EarlyStop::Refusal => StopReason::Refusal,
        EarlyStop::EndTurn => StopReason::EndTurn,
    };
    if stop == EarlyStop::Refusal {
        let details = json!({ "type": "refusal", "category": null, "explanation": null });
        message.extra.insert("stop_details".into(), details);
    }
    if let (EarlyStop::MaxTokens, Some(last)) = (stop, message.usage.iterations.last_mut()) {
        last.tokens.output = request.body.count("max_tokens").unwrap_or(0);
    }
    Some(())
}

fn has_pending_call(blocks: &[Block]) -> bool {
    let is_answered = |call: &Block| {
        let id = call.content.field("id");
        blocks
            .iter()
            .any(|block| block.content.field("tool_use_id") == id)
    };
    let is_server_call = |block: &&Block| block.content.kind().family() == Family::ServerCall;
    !blocks.iter().filter(is_server_call).all(is_answered)
}
