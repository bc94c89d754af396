//! Unfolds a played message into events, with the script's waits, pings and cut in their places.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::ControlFlow;

use mockvisor_script::settings::Wire;

use super::deltas::take_apart;
use crate::protocol::cut::{Cut, Position, Spot};
use crate::protocol::event::{Data, Delta, Event, Piece};
use crate::protocol::message::{Content, Message};

/// A message, and how the script wants it delivered.
pub(crate) struct Response {
    pub message: Message,
    pub cut: Option<Cut>,
    /// Empty unless the script places pings itself.
    pub pings: Vec<Position>,
    pub wire: Wire,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Delivery {
    Streamed,
    /// Nobody sees the inside of a block, so blocks are not taken apart into deltas.
    Whole,
}

impl Response {
    pub fn events(&self, delivery: Delivery) -> Vec<Event<'_>> {
        let mut pings = HashMap::new();
        for position in &self.pings {
            *pings.entry(*position).or_default() += 1;
        }
        let mut unfolding = Unfolding {
            wire: self.wire,
            delivery,
            cut: self.cut,
            pings,
            events: Vec::with_capacity(8),
        };
        let _ = unfolding.message(&self.message);
        unfolding.events.extend(self.cut.map(Event::Cut));
        unfolding.events
    }
}

struct Unfolding<'m> {
    wire: Wire,
    delivery: Delivery,
    cut: Option<Cut>,
    /// How many pings the script puts at each position.
    pings: HashMap<Position, usize>,
    events: Vec<Event<'m>>,
}

impl<'m> Unfolding<'m> {
    fn message(&mut self, message: &'m Message) -> ControlFlow<()> {
        self.reach(None, Spot::Headers)?;
        self.reach(None, Spot::FirstEvent)?;
        self.send(Data::MessageStart(message));
        self.reach(None, Spot::MidEvent)?;
        self.reach(None, Spot::End)?;
        for (index, block) in message.blocks.iter().enumerate() {
            self.reach(Some(index), Spot::Wait)?;
            self.silence(block.wait_ms);
            match (self.delivery, &block.content) {
                (Delivery::Streamed, _) => self.block(message, index)?,
                (Delivery::Whole, Content::Text(text)) => self.write(text),
                (Delivery::Whole, Content::Other(_)) => {}
            }
        }
        self.silence(message.final_wait_ms);
        self.send(Data::MessageDelta(message));
        self.reach(None, Spot::AfterDelta)?;
        self.send(Data::MessageStop);
        ControlFlow::Continue(())
    }

    fn block(&mut self, message: &'m Message, index: usize) -> ControlFlow<()> {
        let (at, block) = (Some(index), &message.blocks[index]);
        let (opening, deltas): (Option<Cow<_>>, _) =
            take_apart(block, self.wire, message.estimates_thinking);
        self.send(Data::BlockStart { index, opening });
        if deltas.is_empty() {
            self.reach(at, Spot::MidEvent)?;
        }
        if index == 0 && self.pings.is_empty() {
            self.send(Data::Ping);
        }
        self.reach(at, Spot::Start)?;

        let middle = match block.partial {
            Some(_) => deltas.len(),
            None => deltas.len().div_ceil(2),
        };
        let change = deltas
            .iter()
            .position(|delta| delta.kind != deltas[0].kind)
            .unwrap_or(middle);
        let mut pings = self.pings_among(index, &deltas).into_iter().peekable();
        let count = deltas.len();
        self.events.reserve(count + 4);
        let mut deltas = deltas.into_iter();
        for sent in 0..=count {
            while pings.next_if_eq(&sent).is_some() {
                self.send(Data::Ping);
            }
            if sent == middle && sent > 0 {
                self.reach(at, Spot::MidEvent)?;
            }
            if sent == middle {
                self.reach(at, Spot::Middle)?;
            }
            if sent == change {
                self.reach(at, Spot::DeltaChange)?;
            }
            if let Some(delta) = deltas.next() {
                self.delta(index, delta);
            }
        }

        self.reach(at, Spot::BeforeStop)?;
        let incomplete = message.is_incomplete(index);
        self.send(Data::BlockStop { index, incomplete });
        if self.wire.unknown_events {
            self.send(Data::Unknown);
        }
        self.reach(at, Spot::End)
    }

    fn delta(&mut self, index: usize, delta: Delta<'m>) {
        if let Piece::Text(text) | Piece::Estimated { text, .. } = &delta.piece
            && delta.key != "signature"
        {
            self.write(text);
        }
        self.send(Data::BlockDelta { index, delta });
    }

    /// How many deltas come before each of a block's `middle` pings, which are spread over its text.
    fn pings_among(&self, index: usize, deltas: &[Delta]) -> Vec<usize> {
        let Some(&pings) = self.pings.get(&Position {
            block: Some(index),
            spot: Spot::Middle,
        }) else {
            return Vec::new();
        };
        let with_key = |key: &str| deltas.iter().filter(|delta| delta.key == key).count();
        let citations = with_key("citation");
        let texts = deltas.len() - citations - with_key("signature");
        (1..=pings)
            .map(|ping| citations + (texts * ping).div_ceil(pings + 1))
            .collect()
    }

    /// Breaks if the cut is here, and otherwise sends the pings that the script puts here.
    /// A whole body is only sent once the model has finished, so its cut comes after everything.
    fn reach(&mut self, block: Option<usize>, spot: Spot) -> ControlFlow<()> {
        if self.delivery == Delivery::Whole {
            return ControlFlow::Continue(());
        }
        let here = Position { block, spot };
        if self.cut.is_some_and(|cut| cut.at == here) {
            return ControlFlow::Break(());
        }
        if spot != Spot::Middle {
            for _ in 0..self.pings.get(&here).copied().unwrap_or(0) {
                self.send(Data::Ping);
            }
        }
        ControlFlow::Continue(())
    }

    /// Lets the time pass that a model at the script's pace takes over the text.
    fn write(&mut self, text: &str) {
        if let Some(rate) = self.wire.tokens_per_second {
            self.events.push(Event::Writing {
                ms: text.len() as u64 * 250 / rate,
            });
        }
    }

    fn silence(&mut self, ms: u64) {
        if ms > 0 {
            self.events.push(Event::Silence { ms });
        }
    }

    fn send(&mut self, data: Data<'m>) {
        self.events.push(Event::Data(data));
    }
}
