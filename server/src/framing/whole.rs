//! The plain JSON body: the finished message, sent once all the waiting is over.

use mockvisor_script::settings::Wire;

use super::Reply;
use super::head::Media;
use crate::protocol::event::{Data, Event};
use crate::protocol::json::WriteJson;

pub(crate) fn reply(events: &[Event], wire: Wire) -> Reply {
    let mut reply = Reply::whole(Media::Json, "");
    let mut delay_ms = 0;
    for event in events {
        match event {
            Event::Data(Data::MessageDelta(message)) => {
                reply = Reply::whole(Media::Json, message.to_json())
            }
            Event::Data(_) => {}
            Event::Writing { ms } | Event::Silence { ms } => delay_ms = ms.saturating_add(delay_ms),
            Event::Cut(cut) => {
                reply.break_off(cut.how);
                delay_ms = delay_ms.max(cut.header_delay_ms());
            }
        }
    }
    Reply {
        delay_ms,
        wire,
        ..reply
    }
}
