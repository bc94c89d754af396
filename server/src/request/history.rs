//! The conversation as the API sees it: consecutive messages of one role are one message.

use std::collections::HashSet;
use std::ops::Range;

use super::thought::Thought;
use crate::protocol::block::{BlockKind, Family};
use crate::protocol::json::Json;
use crate::seal::{Purpose, Sealer};

pub(crate) struct History<'a> {
    pub messages: Vec<Message>,
    pub blocks: Vec<Block<'a>>,
    pub ends_with_assistant: bool,
}

pub(crate) struct Message {
    pub from_user: bool,
    /// The number that the API's errors give it.
    pub index: usize,
    /// The number of its first part in the body as sent.
    pub sent_at: usize,
    pub blocks: Range<usize>,
}

pub(crate) struct Block<'a> {
    pub kind: BlockKind,
    pub family: Family,
    /// Its `type` as it was sent, for messages about it.
    pub type_name: &'a str,
    pub json: &'a Json<'a>,
    /// The id of a call, or of the call that a result answers.
    pub id: &'a str,
    /// From a system message. Those neither start a turn nor come between a call and its result.
    pub aside: bool,
    /// Its message and block numbers in the body as sent.
    pub sent_at: (usize, usize),
    /// The text inside a redacted result or a signature, if we sealed it.
    pub opened: Option<String>,
}

impl<'a> Block<'a> {
    pub fn read(json: &'a Json<'a>, sealer: &Sealer) -> Self {
        let type_name = if json.as_text().is_some() {
            "text"
        } else {
            json.text("type").unwrap_or_default()
        };
        let kind = BlockKind::of(type_name);
        let family = kind.family();
        let id = match family {
            Family::ClientCall | Family::ServerCall => json.text("id"),
            Family::ClientResult | Family::ServerResult => json.text("tool_use_id"),
            _ => None,
        };
        let id = id.unwrap_or_default();
        let mut block = Self {
            kind,
            family,
            type_name,
            json,
            id,
            aside: false,
            sent_at: (0, 0),
            opened: None,
        };
        let purpose = match kind {
            BlockKind::AdvisorToolResult => Purpose::Advice,
            BlockKind::Compaction => Purpose::Compaction,
            _ => Purpose::Thinking,
        };
        block.opened = block.seal().and_then(|blob| sealer.open(purpose, blob));
        block
    }

    /// Its signature or encrypted advice.
    pub fn seal(&self) -> Option<&'a str> {
        match self.kind {
            BlockKind::Thinking => self.json.text("signature"),
            BlockKind::RedactedThinking => self.json.text("data"),
            BlockKind::AdvisorToolResult => self.json.get("content")?.text("encrypted_content"),
            BlockKind::Compaction => self
                .json
                .text("signature")
                .or(self.json.text("encrypted_content")),
            _ => None,
        }
    }

    /// What the signature of a thinking block holds, if we sealed it.
    pub fn thought(&self) -> Option<Thought<'_>> {
        self.opened
            .as_deref()
            .filter(|_| self.family == Family::Thinking)
            .map(Thought::read)
    }

    /// The content of a compaction block. One that failed has none, and does nothing.
    pub fn summary(&self) -> Option<&'a str> {
        (self.kind == BlockKind::Compaction).then(|| self.json.text("content"))?
    }

    /// The advice in a result, whether plain or redacted.
    pub fn advice(&self) -> Option<&str> {
        if self.kind != BlockKind::AdvisorToolResult {
            return None;
        }
        self.opened
            .as_deref()
            .or_else(|| self.json.get("content")?.text("text"))
    }

    pub fn text(&self) -> Option<&'a str> {
        if self.kind == BlockKind::Text {
            self.json.block_text()
        } else {
            None
        }
    }

    pub fn is_blank_text(&self) -> bool {
        self.text().is_some_and(|text| text.trim().is_empty())
    }

    pub fn name(&self) -> &'a str {
        self.json.text("name").unwrap_or_default()
    }

    pub fn path(&self) -> String {
        let (message, block) = self.sent_at;
        match self.json {
            Json::Text(_) => format!("messages.{message}.content"),
            _ => format!("messages.{message}.content.{block}"),
        }
    }
}

impl<'a> History<'a> {
    pub fn read(sent: &'a [Json<'a>], sealer: &Sealer) -> Self {
        let mut messages: Vec<Message> = Vec::with_capacity(sent.len());
        let mut blocks = Vec::with_capacity(2 * sent.len());
        let mut index = 0;
        let mut last_role = "";
        for (number, message) in sent.iter().enumerate() {
            let role = message.text("role").unwrap_or("user");
            let (aside, from_user) = (role == "system", role != "assistant");
            index += usize::from(number > 0 && role != last_role);
            last_role = role;
            if !aside
                && messages
                    .last()
                    .is_none_or(|last| last.from_user != from_user)
            {
                messages.push(Message {
                    from_user,
                    index,
                    sent_at: number,
                    blocks: blocks.len()..blocks.len(),
                });
            }
            let content = message
                .get("content")
                .filter(|content| !content.is_empty_text());
            let content = content.map_or(&[][..], Json::blocks);
            for (position, json) in content.iter().enumerate() {
                blocks.push(Block {
                    aside,
                    sent_at: (number, position),
                    ..Block::read(json, sealer)
                });
            }
            if let Some(last) = messages.last_mut() {
                last.blocks.end = blocks.len();
            }
        }
        // The API ignores a final assistant message that has nothing in it.
        let is_empty = |last: &mut Message| {
            blocks[last.blocks.clone()]
                .iter()
                .all(|block| block.json.get("text").is_some_and(Json::is_empty_text))
        };
        let mut ends_with_assistant = last_role == "assistant";
        if ends_with_assistant && let Some(ignored) = messages.pop_if(is_empty) {
            blocks.truncate(ignored.blocks.start);
            ends_with_assistant = false;
        }
        Self {
            messages,
            blocks,
            ends_with_assistant,
        }
    }

    pub fn blocks_of(
        &self,
        message: &Message,
    ) -> impl DoubleEndedIterator<Item = &Block<'a>> + Clone {
        self.blocks[message.blocks.clone()]
            .iter()
            .filter(|block| !block.aside)
    }

    /// The index of the last summary, which stands in for every block before it.
    pub fn summary_index(&self) -> Option<usize> {
        self.blocks
            .iter()
            .rposition(|block| block.summary().is_some())
    }

    pub fn starts_turn(&self, message: &Message) -> bool {
        message.from_user
            && self
                .blocks_of(message)
                .all(|block| block.family != Family::ClientResult)
    }

    /// The messages from the start of the last turn on.
    pub fn current_turn(&self) -> &[Message] {
        let start = self
            .messages
            .iter()
            .rposition(|message| self.starts_turn(message));
        &self.messages[start.unwrap_or(0)..]
    }

    /// What the assistant has produced in the last turn.
    pub fn turn_output(&self) -> impl Iterator<Item = &Block<'a>> + Clone {
        self.current_turn()
            .iter()
            .filter(|message| !message.from_user)
            .flat_map(|message| self.blocks_of(message))
    }

    /// The last text of the user message that starts the last turn.
    pub fn user_text(&self) -> &'a str {
        let opening = self
            .current_turn()
            .first()
            .filter(|message| message.from_user);
        let texts = opening
            .into_iter()
            .flat_map(|message| self.blocks_of(message))
            .filter_map(Block::text);
        texts
            .rev()
            .find(|text| !text.trim().is_empty())
            .unwrap_or_default()
    }

    /// Server calls that have no result yet.
    pub fn pending(&self) -> Vec<&Block<'a>> {
        // Backwards, since an id may come again in a later turn.
        let mut answered = HashSet::new();
        let mut pending = Vec::new();
        for block in self.blocks.iter().rev() {
            match block.family {
                Family::ServerResult => _ = answered.insert(block.id),
                Family::ServerCall if !answered.remove(block.id) => pending.push(block),
                _ => {}
            }
        }
        pending.reverse();
        pending
    }
}
