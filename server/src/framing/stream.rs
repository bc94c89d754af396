//! Turns events into timed frames. What the bytes of one event are is left to an [`Encoder`].

use bytes::Bytes;
use mockvisor_script::settings::Wire;

use super::head::{Head, Media};
use super::{Frame, Reply};
use crate::protocol::cut::{Break, Cut, Spot};
use crate::protocol::event::{Data, Event, PING_INTERVAL_MS, pings_during};
use crate::protocol::ids::Digest;

/// One way to put a stream on the wire.
#[derive(Clone, Copy)]
pub(crate) struct Framing {
    pub media: Media,
    /// The digest is the message's, for an encoder that varies its bytes.
    pub encoder: fn(Wire, Digest) -> Box<dyn Encoder>,
}

pub(crate) trait Encoder {
    /// Appends one event, and returns where in `out` its payload starts.
    fn encode(&mut self, data: &Data, out: &mut Vec<u8>) -> usize;
}

pub(crate) fn reply(events: &[Event], framing: Framing, wire: Wire, identity: Digest) -> Reply {
    let mut stream = Stream {
        encoder: (framing.encoder)(wire, identity),
        frames: Vec::new(),
        buffer: Vec::with_capacity(4096),
        wait_ms: 0,
        last_payload: 0,
    };
    let mut broken = None;
    let mut delay_ms = 0;
    for event in events {
        match event {
            Event::Data(data) => stream.send(data),
            Event::Writing { ms } => stream.wait(*ms),
            Event::Silence { ms } => stream.silence(*ms),
            Event::Cut(cut) => {
                broken = stream.cut(cut);
                delay_ms = cut.header_delay_ms();
            }
        }
    }
    stream.flush();
    Reply {
        head: Head::new(framing.media),
        delay_ms,
        frames: stream.frames,
        broken,
        wire,
    }
}

struct Stream {
    encoder: Box<dyn Encoder>,
    frames: Vec<Frame>,
    /// Events with no wait between them share a frame, and so a socket write.
    buffer: Vec<u8>,
    /// The wait before the buffer's frame.
    wait_ms: u64,
    /// Where the payload of the buffer's last event starts.
    last_payload: usize,
}

impl Stream {
    fn send(&mut self, data: &Data) {
        self.last_payload = self.encoder.encode(data, &mut self.buffer);
    }

    /// Returns how the connection breaks. A clean close and an error event both leave it in good order.
    fn cut(&mut self, cut: &Cut) -> Option<Break> {
        if cut.how == Break::Error {
            // The server that sends an error event is still alive, and finishes the event before.
            self.send(&Data::Error { status: cut.status });
        } else if cut.at.spot == Spot::MidEvent {
            self.buffer
                .truncate(self.last_payload.midpoint(self.buffer.len()));
        }
        matches!(cut.how, Break::Reset | Break::Hang).then_some(cut.how)
    }

    fn silence(&mut self, ms: u64) {
        let times = pings_during(ms);
        if times > 0 {
            self.flush();
            self.send(&Data::Ping);
            let bytes = self.take_buffer();
            self.frames.push(Frame {
                wait_ms: PING_INTERVAL_MS,
                bytes,
                times,
            });
        }
        self.wait(ms - times * PING_INTERVAL_MS);
    }

    fn wait(&mut self, ms: u64) {
        if ms > 0 {
            self.flush();
            self.wait_ms += ms;
        }
    }

    fn flush(&mut self) {
        if !self.buffer.is_empty() {
            let wait_ms = std::mem::take(&mut self.wait_ms);
            let bytes = self.take_buffer();
            self.frames.push(Frame {
                wait_ms,
                bytes,
                times: 1,
            });
        }
    }

    /// Frames live on in the transcript, so they keep no spare capacity.
    fn take_buffer(&mut self) -> Bytes {
        let bytes = Bytes::copy_from_slice(&self.buffer);
        self.buffer.clear();
        bytes
    }
}
