//! Remembers the text of each response, and recognises it when a history brings it back.
//!
//! An answer is known by two things: its own text, and the user's words before it. Either is enough, so an app
//! may cut an answer short or replace a question. Together they tell apart answers that have the same text.

use mockvisor_script::Script;
use mockvisor_script::answers::fingerprint;

use super::place::{FoundBy, Place};
use crate::protocol::ids::Digest;
use crate::protocol::message::{Content, Message};
use crate::protocol::stop_reason::StopReason;
use crate::request::history::{Block, History};
use crate::request::{Request, digest};
use crate::state::served::{Memory, Pause, Quote, ServedAnswers};
use crate::state::{Change, State};

/// The most answers that are read, and the most turns that are tried for each, so that the cost stays linear.
const MOST_CONSULTED: usize = 64;
/// A shorter text, such as "Yes.", turns up in prompts by chance.
const SHORTEST_QUOTE_BYTES: usize = 8;
const LONGEST_QUOTE_BYTES: usize = 80;

/// The turn that a history's answers point to.
#[derive(Clone, Copy)]
pub(super) struct Reading {
    pub turn: usize,
    /// Another turn that they fit as well.
    pub rival: Option<usize>,
}

/// Works out the turn from the answers in a history. It reads them from the latest back to the message `first`, and
/// stops when only one turn fits them all. `counted` is the turn that the request is in if the app has removed no
/// message.
pub(super) fn read(
    script: &Script,
    history: &History,
    state: &State,
    first: usize,
    counted: usize,
) -> Option<Reading> {
    let mut fitting: Vec<usize> = Vec::new();
    let mut consulted = 0;
    let mut later_turns = 0;
    for (index, message) in history.messages.iter().enumerate().skip(first).rev() {
        if message.from_user {
            later_turns += usize::from(history.starts_turn(message));
            continue;
        }
        let answer = Answer {
            text: fingerprint(history.blocks_of(message).filter_map(Block::text)),
            words: index
                .checked_sub(1)
                .map(|before| digest::words(history, &history.messages[before])),
            counted: counted.saturating_sub(later_turns),
            is_in_last_turn: later_turns == 0,
        };
        let mut turns = answer.turns(script, &state.served);
        if turns.is_empty() {
            continue;
        }
        turns.iter_mut().for_each(|turn| *turn += later_turns);
        if !fitting.is_empty() {
            turns.retain(|turn| fitting.contains(turn));
        }
        // No turn fits this answer and the later ones too, so the app has removed messages between them.
        if turns.is_empty() {
            break;
        }
        fitting = turns;
        consulted += 1;
        if fitting.len() == 1 || consulted == MOST_CONSULTED {
            break;
        }
    }

    let is_as_counted = fitting.contains(&counted);
    if is_as_counted && first > 0 {
        return None;
    }
    // Several turns may fit. An app continues more often than it repeats an answered request, so take the latest
    // one that a conversation can have reached.
    let reached = state.served.furthest_turn.map_or(0, |turn| turn + 1);
    let furthest = fitting.iter().rfind(|turn| **turn <= reached);
    let turn = if is_as_counted {
        counted
    } else {
        *furthest.or(fitting.first())?
    };
    let plays_differently =
        |other: &usize| *other != turn && turn.min(*other) < script.file().turns.len();
    Some(Reading {
        turn,
        rival: fitting.into_iter().find(plays_differently),
    })
}

/// An assistant message in a history.
struct Answer {
    text: Digest,
    /// The user's words before it.
    words: Option<Digest>,
    /// Its turn, if no message has been removed.
    counted: usize,
    is_in_last_turn: bool,
}

impl Answer {
    /// The turns in which the fake can have served this answer, in order.
    fn turns(&self, script: &Script, served: &ServedAnswers) -> Vec<usize> {
        let by_text = self.turns_by_text(script, served);
        let by_words = self.words.map_or(&[][..], |words| served.turns(words));
        let has_text = |turn: &usize| by_text.binary_search(turn).is_ok();
        let by_both: Vec<usize> = by_words.iter().copied().filter(has_text).collect();
        // Apps remove messages far more often than they add any, so the true turn is seldom before the counted one.
        // An earlier turn is accepted only if the answer's text and the user's words both point to it.
        let from_counted = |turns: &[usize]| {
            let later = turns.iter().copied().filter(|turn| *turn >= self.counted);
            Vec::from_iter(later.take(MOST_CONSULTED))
        };
        let later_by_both = from_counted(&by_both);
        // An assistant message in the last turn may be a prefill, so it counts only if its text and the user's
        // words are both known.
        if !later_by_both.is_empty() || self.is_in_last_turn {
            return later_by_both;
        }
        if !by_both.is_empty() && !has_text(&self.counted) {
            return by_both;
        }
        if by_text.is_empty() || self.text == fingerprint([]) {
            return from_counted(by_words);
        }
        from_counted(&by_text)
    }

    /// The turns in which this text has been served, and those in which the script would say it.
    fn turns_by_text(&self, script: &Script, served: &ServedAnswers) -> Vec<usize> {
        let mut turns = served.turns(self.text).to_vec();
        let speakers = script.0.answers.get(&self.text);
        // An entry with a `when` can play in any turn, so its text does not tell the turn.
        if let Some(speakers) = speakers.filter(|speakers| !speakers.is_conditional) {
            let numbered = &speakers.numbered;
            let later = &numbered[numbered.partition_point(|turn| *turn < self.counted)..];
            turns.extend(later.iter().take(MOST_CONSULTED));
            if speakers.is_otherwise && turns.is_empty() {
                turns.extend((self.counted..).find(|turn| !script.is_numbered(*turn)));
            } else if speakers.is_otherwise && !script.is_numbered(self.counted) {
                turns.push(self.counted);
            }
        }
        turns.sort_unstable();
        turns.dedup();
        turns
    }
}

/// The turn after the furthest answer that the start of the request quotes, if that is later than `turn`.
pub(super) fn turn_after_quote(
    request: &Request,
    served: &ServedAnswers,
    turn: usize,
) -> Option<usize> {
    let later = served
        .quotes()
        .iter()
        .filter(|quote| quote.next_turn > turn);
    later
        .filter(|quote| opening_texts(request).any(|text| holds_quote(text, &quote.text)))
        .map(|quote| quote.next_turn)
        .max()
}

/// Where apps put a summary: in the system prompt, or in one of the first two messages.
fn opening_texts<'r>(request: &'r Request) -> impl Iterator<Item = (bool, &'r str)> {
    let history = &request.history;
    let system = request
        .system()
        .iter()
        .filter_map(|block| block.block_text());
    let messages = history.messages.iter().take(2).flat_map(move |message| {
        let texts = history.blocks_of(message).filter_map(Block::text);
        texts.map(|text| (!message.from_user, text))
    });
    system.map(|text| (false, text)).chain(messages)
}

/// Whether a text quotes an answer. An assistant's text that ends with the quote is the answer itself, so it does
/// not count.
fn holds_quote((is_assistants, text): (bool, &str), quote: &str) -> bool {
    text.contains(quote) && !(is_assistants && text.trim_end().ends_with(quote))
}

/// Goes on after a pause that the script's steps do not show, as when a response was varied or made elsewhere.
pub(super) fn resume_pause(
    place: &mut Place,
    script: &Script,
    history: &History,
    served: &ServedAnswers,
) {
    if place.paused || !history.pending().is_empty() {
        return;
    }
    let key = pause_key(history, fingerprint(trailing_texts(history)), place.turn);
    let fits = |pause: &Pause| {
        let program = script.0.programs.get(pause.program);
        place.program == Some(pause.program)
            && program.is_some_and(|program| pause.next <= program.ops.len())
    };
    if let Some(pause) = served.pause(key).filter(fits) {
        place.next = place.next.max(pause.next);
        place.paused = true;
    }
}

/// Whether a conversation has begun with the very message that this history begins with.
pub(super) fn has_opened_before(history: &History, served: &ServedAnswers) -> bool {
    !served.turns(opening_key(history)).is_empty()
}

fn opening_key(history: &History) -> Digest {
    let first = history.messages.first().into_iter();
    let blocks = first.flat_map(|first| history.blocks_of(first));
    blocks.fold(Digest::default().with("opening"), digest::with_block)
}

fn pause_key(history: &History, text: Digest, turn: usize) -> Digest {
    digest::last_words(history)
        .with_number(text.0)
        .with_number(turn as u64)
}

/// The texts of a prefill or a paused response, which the next response joins in one message.
fn trailing_texts<'h>(history: &'h History) -> impl Iterator<Item = &'h str> {
    let trailing = history.messages.last().filter(|last| !last.from_user);
    let blocks = trailing
        .into_iter()
        .flat_map(|last| history.blocks_of(last));
    blocks.filter_map(Block::text)
}

/// What is new to remember of a response. `next` is where its entry goes on, or `None` if it broke off.
pub(super) fn remember(
    script: &Script,
    request: &Request,
    served: &ServedAnswers,
    place: Place,
    message: &Message,
    next: Option<usize>,
) -> Vec<Change> {
    let pause = place.program.zip(next);
    let pause = pause.filter(|_| message.stop_reason == StopReason::PauseTurn);
    if !script.counts_turns() && pause.is_none() {
        return Vec::new();
    }
    let history = &request.history;
    let texts = message
        .blocks
        .iter()
        .filter_map(|block| match &block.content {
            Content::Text(text) => Some(text.as_str()),
            other => other.field("text").as_str(),
        });
    let text = fingerprint(trailing_texts(history).chain(texts.clone()));
    let turn = place.turn;

    let mut memories = Vec::new();
    // Remember a pause only if it has text. Otherwise its resumption would look like a request with a blank prefill
    // or a lone call.
    if let Some((program, next)) =
        pause.filter(|_| texts.clone().any(|text| !text.trim().is_empty()))
    {
        memories.push(Memory::Pause {
            key: pause_key(history, text, turn),
            pause: Pause { program, next },
        });
    }
    if script.counts_turns() {
        memories.push(Memory::Turn { key: text, turn });
        // If the turn was only counted, the test may have written this history itself. Then its last words must not
        // be tied to the turn.
        let is_guessed = place.found_by == FoundBy::Counting && turn > 0;
        if !is_guessed {
            let key = digest::last_words(history);
            memories.push(Memory::Turn { key, turn });
        }
        if turn == 0 && place.doubt.is_none() && history.messages.len() == 1 {
            let key = opening_key(history);
            memories.push(Memory::Turn { key, turn });
        }
        let is_answer = message.stop_reason == StopReason::EndTurn && next.is_some();
        let last_text = texts.clone().next_back().filter(|_| is_answer);
        let quote = last_text.and_then(|text| quote_of(text, script, place));
        let quote = quote.filter(|quote| !served.quotes().contains(quote));
        // If the prompt already held the answer's words, finding them in a later prompt proves nothing.
        let was_prompted = |quote: &Quote| {
            let mut texts = opening_texts(request).map(|(_, text)| text);
            place.user_text(history).contains(&*quote.text)
                || texts.any(|text| text.contains(&*quote.text))
        };
        memories.extend(
            quote
                .filter(|quote| !was_prompted(quote))
                .map(Memory::Quote),
        );
    }
    memories.retain(|memory| !served.knows(memory));
    memories.into_iter().map(Change::Remember).collect()
}

fn quote_of(answer: &str, script: &Script, place: Place) -> Option<Quote> {
    let answer = answer.trim();
    let start = answer.ceil_char_boundary(answer.len().saturating_sub(LONGEST_QUOTE_BYTES));
    // An entry with a `when` may have answered in place of this turn's own entry, as for a request for a summary.
    // The turn's own entry is then still to play.
    let has_displaced = script.is_numbered(place.turn) && place.program != Some(place.turn);
    (answer.len() >= SHORTEST_QUOTE_BYTES).then(|| Quote {
        text: answer[start..].into(),
        next_turn: place.turn + usize::from(!has_displaced),
    })
}
