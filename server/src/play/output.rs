//! What a response holds so far: its blocks, the waits between them, and its further keys.

use std::slice::SliceIndex;

use serde_json::{Map, Value};

use crate::prompt::binding::PrefixHash;
use crate::protocol::json::{self, Json};
use crate::protocol::message::{Block, Content, FirstAttempt};
use crate::request::Request;
use crate::request::history::Block as SentBlock;
use crate::request::thought::Binding;
use crate::seal::Sealer;

#[derive(Default)]
pub(super) struct Output {
    blocks: Vec<Block>,
    extra: Map<String, Value>,
    /// Script time since the request came.
    elapsed_ms: u64,
    /// Script time since the last block.
    silence_ms: u64,
    /// A hash of the request and of the first blocks, with their number. It is kept so that each thought hashes
    /// only the blocks that are new.
    hashed: Option<(PrefixHash, usize)>,
    first_attempt: Option<FirstAttempt>,
}

/// The parts of a message that an [`Output`] ends as.
pub(super) struct FinishedOutput {
    pub blocks: Vec<Block>,
    pub extra: Map<String, Value>,
    pub final_wait_ms: u64,
    pub first_attempt: Option<FirstAttempt>,
}

impl Output {
    pub fn blocks(&self) -> &[Block] {
        &self.blocks
    }

    /// For amending a block, as a citation does. Only [`Self::push`] adds one.
    pub fn blocks_mut(&mut self) -> &mut [Block] {
        &mut self.blocks
    }

    pub fn elapsed_ms(&self) -> u64 {
        self.elapsed_ms
    }

    pub fn wait(&mut self, ms: u64) {
        self.elapsed_ms += ms;
        self.silence_ms += ms;
    }

    /// The block comes after whatever has been waited since the last one.
    pub fn push(&mut self, content: Content) -> &mut Block {
        let wait_ms = std::mem::take(&mut self.silence_ms);
        self.blocks.push_mut(Block::new(content, wait_ms))
    }

    /// Removes blocks, but not the time that they took.
    pub fn discard(&mut self, is_discarded: impl Fn(&Block) -> bool) {
        let discarded = self.blocks.extract_if(.., |block| is_discarded(block));
        self.silence_ms += discarded.map(|block| block.wait_ms).sum::<u64>();
    }

    /// Another model goes on. `streamed` is the model that has begun to stream, if one has.
    pub fn change_model(&mut self, streamed: Option<FirstAttempt>) {
        self.first_attempt = self.first_attempt.take().or(streamed);
        self.hashed = None;
    }

    /// Sets the keys of an `extra` step.
    pub fn script_keys(&mut self, keys: &Map<String, Value>) {
        self.extra.extend(keys.clone());
    }

    /// Sets a key that the fake has worked out, unless the script has set it.
    pub fn derive_key(&mut self, key: &str, value: Value) {
        self.extra.entry(key).or_insert(value);
    }

    pub fn take_key(&mut self, key: &str) -> Option<Value> {
        self.extra.shift_remove(key)
    }

    /// Reads these blocks as if a client had sent them back, so that their hashes equal those of the next request.
    pub fn read<T>(
        &self,
        range: impl SliceIndex<[Block], Output = [Block]>,
        sealer: &Sealer,
        read: impl FnOnce(&[SentBlock]) -> T,
    ) -> T {
        let written = json::to_vec(&&self.blocks[range]);
        let parsed = Json::parse(&written).unwrap_or(Json::Null);
        let blocks = parsed
            .items()
            .iter()
            .map(|block| SentBlock::read(block, sealer));
        read(&Vec::from_iter(blocks))
    }

    /// What ties the next thought to the request and to the blocks before it.
    pub fn binding(&mut self, request: &Request, sealer: &Sealer) -> Binding {
        let (mut prefix, hashed) = self
            .hashed
            .take()
            .unwrap_or_else(|| (PrefixHash::of(request).0, 0));
        self.read(hashed.., sealer, |blocks| {
            for block in blocks {
                prefix.add_output(block);
            }
        });
        self.hashed.insert((prefix, self.blocks.len())).0.binding()
    }

    pub fn finish(self) -> FinishedOutput {
        FinishedOutput {
            blocks: self.blocks,
            extra: self.extra,
            final_wait_ms: self.silence_ms,
            first_attempt: self.first_attempt,
        }
    }
}
