//! A response as bytes and waits. Nothing here touches a socket or a clock.
//!
//! Events become a [`whole`] JSON body, or a [`stream`] in a framing such as [`sse`]. [`head`] makes
//! the headers, and [`writes`] divides the frames into socket writes.

pub(crate) mod head;
pub(crate) mod sse;
pub(crate) mod stream;
pub(crate) mod whole;
pub(crate) mod writes;

use bytes::Bytes;
use mockvisor_script::settings::Wire;

use self::head::{Head, Media};
use crate::protocol::cut::Break;
use crate::protocol::json;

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
