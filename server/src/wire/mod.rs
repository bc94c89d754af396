//! A response as bytes and waits. [`sse`] frames a message as a stream, [`head`] makes the headers,
//! and [`writes`] divides the frames into socket writes. Nothing here touches a socket or a clock.

pub(crate) mod head;
pub(crate) mod sse;
pub(crate) mod writes;

use bytes::Bytes;

use self::head::{Head, Media};
use crate::json;
use crate::script::settings::Wire;
use crate::script::step::{Break, Spot};

pub(crate) struct Reply {
    pub head: Head,
    /// Script time before the headers are sent.
    pub delay_ms: u64,
    pub frames: Vec<Frame>,
    /// How the body breaks off after the frames, if it does.
    pub broken: Option<Break>,
    pub wire: Wire,
}

/// Waits and then sends its bytes, `times` over. The repeat keeps a day of pings small.
#[derive(Clone)]
pub(crate) struct Frame {
    pub wait_ms: u64,
    pub bytes: Bytes,
    pub times: u64,
}

impl Frame {
    pub fn join(frames: &[Frame]) -> Vec<u8> {
        frames
            .iter()
            .map(|frame| frame.bytes.repeat(frame.times as usize))
            .collect::<Vec<_>>()
            .concat()
    }
}

impl Reply {
    pub fn whole(media: Media, body: impl Into<Bytes>) -> Self {
        let frames = vec![Frame {
            wait_ms: 0,
            bytes: body.into(),
            times: 1,
        }];
        Self {
            head: Head::new(media),
            delay_ms: 0,
            frames,
            broken: None,
            wire: Wire::default(),
        }
    }

    pub fn json(body: &impl serde::Serialize) -> Self {
        Self::whole(Media::Json, json::to_vec(body))
    }

    /// Promises the whole body and sends half.
    pub fn break_off(&mut self, how: Break) {
        for frame in &mut self.frames {
            self.head.promised_length = Some(frame.bytes.len());
            frame.bytes.truncate(frame.bytes.len() / 2);
        }
        self.broken = Some(how);
    }
}

/// A place in a stream: a spot in a block, or around the message if there is no block.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Mark {
    pub block: Option<usize>,
    pub spot: Spot,
}

impl Mark {
    pub fn new(block: Option<usize>, spot: Spot) -> Self {
        match (block, spot) {
            (_, Spot::FirstEvent | Spot::AfterDelta | Spot::Never) | (None, Spot::MidEvent) => {
                Self { block: None, spot }
            }
            (None, _) => Self {
                block,
                spot: Spot::End,
            },
            _ => Self { block, spot },
        }
    }
}
