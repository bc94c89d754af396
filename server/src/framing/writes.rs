//! Divides a reply's frames into socket writes, as the script's `wire` options ask.

use bytes::Bytes;
use mockvisor_script::settings::Wire;

use super::Reply;

/// Writes that follow each other at once reach the client as one read. A real pause after the first
/// few that end inside a character or a CRLF makes sure that the client meets the split.
const PAUSED_SPLITS: usize = 8;

pub(crate) struct Write {
    /// Script time before it.
    pub wait_ms: u64,
    pub bytes: Bytes,
    /// The write before ended inside a character or a CRLF, and should be given real time to arrive alone.
    pub after_split: bool,
}

pub(crate) fn writes(reply: &Reply) -> impl Iterator<Item = Write> + Send + use<> {
    let wire = reply.wire;
    let mut frames =
        reply.frames.clone().into_iter().flat_map(|frame| {
            std::iter::repeat_n((frame.wait_ms, frame.bytes), frame.times as usize)
        });
    let mut rest = Bytes::new();
    let mut splits = 0;
    let mut ended_in_cr = false;
    std::iter::from_fn(move || {
        let mut wait_ms = 0;
        if rest.is_empty() {
            (wait_ms, rest) = frames.next()?;
        }
        let is_split = rest
            .first()
            .is_some_and(|byte| is_continuation(byte) || ended_in_cr);
        let after_split = is_split && splits < PAUSED_SPLITS;
        splits += usize::from(after_split);
        let bytes = rest.split_to(next_length(&rest, wire));
        ended_in_cr = bytes.ends_with(b"\r");
        Some(Write {
            wait_ms,
            bytes,
            after_split,
        })
    })
}

fn next_length(bytes: &[u8], wire: Wire) -> usize {
    let most = wire
        .write_bytes
        .map_or(bytes.len(), usize::from)
        .min(bytes.len());
    let starts_long_character = |byte: &u8| *byte >= 0xc0;
    let split = wire
        .split_characters
        .then(|| bytes[..most].iter().position(starts_long_character));
    split.flatten().map_or(most, |lead| lead + 1)
}

fn is_continuation(byte: &u8) -> bool {
    byte & 0xc0 == 0x80
}
