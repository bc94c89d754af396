//! What the model says where no script says otherwise.
//!
//! The answer differs by prompt, in length and in its Markdown, so that a chat interface can be built against it.
//! Its first and last sentences are fixed, and say that it is no model's.

use std::borrow::Cow;

use mockvisor_script::models::Model;

use super::stock_value;
use crate::prompt::tokens;
use crate::protocol::ids::Digest;
use crate::protocol::json::Json;
use crate::request::Request;

const FIRST: &str = "This is Mockvisor's stock answer.";
const LAST: &str = "Give it a script to choose what the model says.";
const MOST_PARAGRAPHS: u128 = 5;

const PARAGRAPHS: [&str; 12] = [
    "No model read your prompt. The fake only **hashed** it, and picked these paragraphs by the result.",
    "## A heading\n\nA short line stands under it.",
    "- A first item\n- A second item, with `inline code`\n  - A nested item\n- A last item",
    "1. Send a prompt.\n2. Get some filler.\n3. See how your interface shows it.",
    "```python\ndef greet(name: str) -> str:\n    return f\"Hello, {name}!\"\n```",
    "| Column | What it holds |\n|---|---|\n| Left | Some filler |\n| Right | More filler |",
    "> A quotation, from nobody at all.",
    "Here is [a link](https://example.com/), beside some *italic* and some ~~struck~~ words.",
    "This paragraph is long, so that you can see how your interface wraps its lines. It has nothing to say, and \
     says it at some length, in the way that filler does. The same prompt and the same seed always bring it back, \
     so a screenshot that you take today will still match tomorrow.",
    "Some text is not ASCII: café, naïve, 日本語 and 🙂. Some looks like markup: 1 < 2 && 3 > 2.",
    "### A checklist\n\n- [x] Something that is done\n- [ ] Something that is not",
    "```json\n{ \"filler\": true, \"items\": [1, 2, 3] }\n```",
];

/// `room` is how many tokens the response has left. Filler that would be cut is left out.
pub(super) fn stock_answer(request: &Request, model: &Model, seed: u64, room: u64) -> String {
    if let Some((_, schema)) = request.output_schema() {
        return stock_value::of(schema).to_string();
    }
    let mut dice = Digest::default()
        .with_number(seed)
        .with(request.history.user_text())
        .0;
    let mut roll = |sides: u128| {
        let rolled = dice % sides;
        dice /= sides;
        rolled as usize
    };
    let stop_sequences = request.body.list("stop_sequences");
    let fits = |answer: &str| {
        let mut sequences = stop_sequences.iter().filter_map(Json::as_text);
        tokens::of_bytes(model, answer.len()) <= room
            && !sequences.any(|stop| answer.contains(stop))
    };

    let mut answer = format!("{FIRST} {LAST}");
    let mut start = format!(
        "{FIRST} Its number is {} — which means nothing.",
        roll(1_000_000)
    );
    let mut unused = PARAGRAPHS.to_vec();
    for _ in 0..roll(MOST_PARAGRAPHS) + 2 {
        let longer = format!("{start}\n\n{LAST}");
        if !fits(&longer) {
            break;
        }
        answer = longer;
        start += "\n\n";
        start += unused.swap_remove(roll(unused.len() as u128));
    }
    answer
}

/// Takes the filler out of each stock answer in a text, so that a snapshot does not depend on it.
pub fn shorten_stock_answers(text: &str) -> Cow<'_, str> {
    if !text.contains(FIRST) {
        return text.into();
    }
    let mut pieces = text.split(FIRST);
    let mut short = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        short += FIRST;
        match piece
            .find(LAST)
            .filter(|_| piece.starts_with(" Its number is "))
        {
            Some(last) => short.extend([" ", &piece[last..]]),
            None => short += piece,
        }
    }
    short.into()
}
