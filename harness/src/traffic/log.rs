//! The JSON-lines conversation logs of Claude Code and the Agent SDK.
//!
//! A log holds no requests. Each line has a user message, one or more blocks of a response, or bookkeeping, and names
//! the line before it. The lines form trees: a compaction or a subagent starts a new one, and a rewind branches.
//! Of each tree the branch that was written last is read, since that is the one which is resumed.

use std::collections::{BTreeMap, HashMap, HashSet};

use mockvisor_server::internal::traffic::Wait;
use serde_json::{Value, json};

use super::stream::MIN_WAIT_MS;
use super::{Body, Headers, MAX_ENTRY_BYTES, MB, Saved, Sink, Source, TrafficItem, request};

const MAX_KEPT_BYTES: usize = 2 * MAX_ENTRY_BYTES;
/// About what a line takes in memory beside its text.
const LINE_BYTES: usize = 512;

/// The messages of one conversation.
pub(crate) struct History {
    /// A JSON list. Blocks have their types and ids, and of their text only whether it is blank.
    pub messages: String,
    /// For each block of each message, its line in the log.
    pub lines: Vec<Vec<usize>>,
    /// The index of the last assistant message, whose calls may still be running.
    pub last_response: Option<usize>,
}

#[derive(Default)]
pub(super) struct Log {
    lines: Vec<Line>,
    by_uuid: HashMap<String, usize>,
    /// The latest line of each agent, for the SDK's output, in which lines name no parent.
    latest: HashMap<String, usize>,
    kept_bytes: usize,
}

struct Line {
    number: usize,
    parent: Option<usize>,
    root: usize,
    said: Option<Said>,
}

/// What a line adds to the conversation. It stays JSON text, which is several times smaller than values.
struct Said {
    /// The id of the response that it is part of. `None` for the user.
    response_id: Option<String>,
    /// The response's keys beside `content`.
    head: String,
    blocks: Vec<Block>,
    at_ms: Option<i64>,
}

struct Block {
    json: String,
    /// What the block is and what it pairs with, as JSON.
    outline: String,
    is_tool_result: bool,
}

/// One message of a conversation, as the lines that make it up.
type Message<'a> = Vec<(usize, &'a Said)>;

impl Log {
    pub fn takes(value: &Value) -> bool {
        Self::is_message(value) || value["uuid"].is_string() && value.get("parentUuid").is_some()
    }

    pub fn is_message(value: &Value) -> bool {
        (value["type"] == "user" || value["type"] == "assistant")
            && !value["message"]["content"].is_null()
    }

    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    pub fn add(&mut self, mut value: Value, number: usize) -> Result<(), String> {
        let index = self.lines.len();
        if let Some(uuid) = value["uuid"].as_str() {
            // A resumed session may write its earlier lines again.
            if self.by_uuid.contains_key(uuid) {
                return Ok(());
            }
            self.kept_bytes += uuid.len();
        }
        let agent = json!([
            value["session_id"],
            value["sessionId"],
            value["parent_tool_use_id"]
        ])
        .to_string();
        let agent_bytes = agent.len();
        let previous = self.latest.insert(agent, index);
        self.kept_bytes += previous.map_or(agent_bytes, |_| 0);
        let parent = match value.get("parentUuid") {
            Some(uuid) => uuid
                .as_str()
                .and_then(|uuid| self.by_uuid.get(uuid))
                .copied(),
            None => previous,
        };
        if let Some(uuid) = value["uuid"].as_str() {
            self.by_uuid.insert(uuid.into(), index);
        }
        let said = Said::of(&mut value, number);
        self.kept_bytes += LINE_BYTES + said.as_ref().map_or(0, Said::bytes);
        if self.kept_bytes > MAX_KEPT_BYTES {
            return Err(format!(
                "the log's messages are over the limit of {} MB",
                MAX_KEPT_BYTES / MB
            ));
        }
        self.lines.push(Line {
            number,
            parent,
            root: parent.map_or(index, |parent| self.lines[parent].root),
            said,
        });
        Ok(())
    }

    /// Gives each conversation's responses, and then its history.
    pub fn hand_over(self, sink: Sink) -> Result<(), String> {
        let mut trees: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        for (index, line) in self.lines.iter().enumerate() {
            if line.said.is_some() {
                trees.entry(line.root).or_default().push(index);
            }
        }
        for tree in trees.values() {
            let messages = self.messages(&self.last_branch(tree));
            let mut sent = 0;
            for (index, message) in messages.iter().enumerate() {
                if message[0].1.response_id.is_some() {
                    let mut saved = exchange(&messages[sent..index], message)?;
                    if sent > 0 {
                        saved.exchange.request.body["thread"] = json!({ "type": "continue" });
                    }
                    sink(TrafficItem::Exchange(Box::new(saved)))?;
                    sent = index + 1;
                }
            }
            sink(TrafficItem::History(history(&messages)))?;
        }
        Ok(())
    }

    /// Parallel calls and their results fork off the branch, and belong to it by their response's id.
    fn last_branch(&self, tree: &[usize]) -> Vec<usize> {
        let ancestors =
            std::iter::successors(tree.last().copied(), |index| self.lines[*index].parent);
        let on_branch: HashSet<usize> = ancestors.collect();
        let response_id = |index: usize| self.lines[index].said.as_ref()?.response_id.as_ref();
        let responses: HashSet<&String> = on_branch
            .iter()
            .filter_map(|index| response_id(*index))
            .collect();
        let is_in_response =
            |index: usize| response_id(index).is_some_and(|id| responses.contains(id));
        let belongs = |index: &usize| {
            let line = &self.lines[*index];
            let answers_calls = line.said.as_ref().is_some_and(Said::has_only_tool_results);
            on_branch.contains(index)
                || is_in_response(*index)
                || answers_calls && line.parent.is_some_and(is_in_response)
        };
        tree.iter().copied().filter(belongs).collect()
    }

    /// Joins lines into messages. A tool's result may be logged while its response still streams, and does not split
    /// that response. Any other user line does split it, which is how a server call gets parted from its result.
    fn messages(&self, branch: &[usize]) -> Vec<Message<'_>> {
        let mut messages: Vec<Message> = Vec::new();
        let mut user_has_spoken = false;
        let lines = branch.iter().map(|index| &self.lines[*index]);
        for (number, said) in lines.filter_map(|line| Some((line.number, line.said.as_ref()?))) {
            let reach = if said.response_id.is_some() && !user_has_spoken {
                2
            } else {
                1
            };
            let mut recent = messages.iter_mut().rev().take(reach);
            match recent.find(|message| message[0].1.response_id == said.response_id) {
                Some(message) => message.push((number, said)),
                None => messages.push(vec![(number, said)]),
            }
            user_has_spoken =
                said.response_id.is_none() && (user_has_spoken || !said.has_only_tool_results());
        }
        messages
    }
}

impl Said {
    fn of(line: &mut Value, number: usize) -> Option<Self> {
        let at = line["timestamp"]
            .as_str()
            .and_then(|at| at.parse::<jiff::Timestamp>().ok());
        let is_response = line["type"] == "assistant";
        let (content, head) = if line["type"] == "system" && line["subtype"] == "local_command" {
            (line["content"].take(), Value::Null)
        } else if Log::is_message(line) {
            (line["message"]["content"].take(), line["message"].take())
        } else {
            return None;
        };
        // The program's own error reports are logged as responses, and never sent.
        if head["model"] == "<synthetic>" || line["isApiErrorMessage"] == true {
            return None;
        }
        let blocks = match content {
            Value::Array(blocks) => blocks,
            text => vec![json!({ "type": "text", "text": text })],
        };
        let block = |block: &Value| Block {
            json: block.to_string(),
            outline: outline(block).to_string(),
            is_tool_result: block["type"] == "tool_result",
        };
        let id = || {
            head["id"]
                .as_str()
                .map_or_else(|| number.to_string(), Into::into)
        };
        Some(Self {
            response_id: is_response.then(id),
            head: if is_response {
                head.to_string()
            } else {
                String::new()
            },
            blocks: blocks.iter().map(block).collect(),
            at_ms: at.map(|at| at.as_millisecond()),
        })
    }

    fn bytes(&self) -> usize {
        let blocks = self
            .blocks
            .iter()
            .map(|block| block.json.len() + block.outline.len() + size_of::<Block>() * 2);
        2 * self.head.len() + blocks.sum::<usize>()
    }

    fn has_only_tool_results(&self) -> bool {
        self.response_id.is_none() && self.blocks.iter().all(|block| block.is_tool_result)
    }
}

/// A block with only what the rules about pairing read. In full, a long log would be over the size limit of a request.
fn outline(block: &Value) -> Value {
    let mut outline = json!({});
    for key in ["type", "id", "tool_use_id", "name", "caller"] {
        if let Some(value) = block.get(key) {
            outline[key] = value.clone();
        }
    }
    if let Some(text) = block["text"].as_str() {
        outline["text"] = text.trim_start().chars().take(1).collect::<String>().into();
    }
    outline
}

/// A message as JSON, and the line of each block. Tool results come first, as the program sends them.
fn write(message: &Message, form: fn(&Block) -> &str) -> (String, Vec<usize>) {
    let blocks = message
        .iter()
        .flat_map(|(line, said)| said.blocks.iter().map(move |block| (*line, block)));
    let mut blocks: Vec<(usize, &Block)> = blocks.collect();
    blocks.sort_by_key(|(_, block)| !block.is_tool_result);
    let (lines, blocks): (Vec<usize>, Vec<&str>) = blocks
        .into_iter()
        .map(|(line, block)| (line, form(block)))
        .unzip();
    let role = if message[0].1.response_id.is_some() {
        "assistant"
    } else {
        "user"
    };
    (
        format!(r#"{{"role":"{role}","content":[{}]}}"#, blocks.join(",")),
        lines,
    )
}

fn history(messages: &[Message]) -> History {
    let mut text = String::from("[");
    let mut lines = Vec::new();
    for message in messages {
        let (json, of_blocks) = write(message, |block| &block.outline);
        text.push_str(if lines.is_empty() { "" } else { "," });
        text.push_str(&json);
        lines.push(of_blocks);
    }
    History {
        messages: text + "]",
        lines,
        last_response: messages
            .iter()
            .rposition(|message| message[0].1.response_id.is_some()),
    }
}

fn exchange(sent: &[Message], response: &Message) -> Result<Saved, String> {
    let (first_line, _) = response[0];
    let parse = |json: &str| match Body::read(json) {
        Ok(Body::Json(value)) => Ok(value),
        Ok(_) => Err(format!("line {first_line}: a message is nested too deeply")),
        Err(cause) => Err(format!("line {first_line}: {cause}")),
    };
    // The last line has the final usage and stop reason.
    let mut message = parse(&response[response.len() - 1].1.head)?;
    message["content"] = parse(&write(response, |block| &block.json).0)?["content"].take();
    let mut asked = json!({ "model": message["model"] });
    asked["messages"] = sent
        .iter()
        .map(|message| parse(&write(message, |block| &block.json).0))
        .collect::<Result<_, _>>()?;

    let request = request::post("/v1/messages", Headers::new(), asked);
    let mut saved = Saved::new(Some(request), 200, Headers::new(), Body::Json(message));
    saved.place = format!("line {first_line}");
    saved.number = first_line as u64;
    saved.source = Source::Log;

    let mut before_block = 0;
    for pair in response.windows(2) {
        before_block += pair[0].1.blocks.len();
        let ms = pair[1]
            .1
            .at_ms
            .zip(pair[0].1.at_ms)
            .map(|(now, then)| now - then);
        if let Some(ms) = ms
            .and_then(|ms| u64::try_from(ms).ok())
            .filter(|ms| *ms >= MIN_WAIT_MS)
        {
            saved.exchange.response.waits.push(Wait {
                before_block,
                ms,
                pings: 0,
            });
        }
    }
    Ok(saved)
}
