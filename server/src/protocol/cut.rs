//! The break of one response.

pub(crate) use mockvisor_script::api::cut::{Break, Spot};

/// A place in a stream: a spot in a block, or around the message if there is no block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Position {
    pub block: Option<usize>,
    pub spot: Spot,
}

impl Position {
    pub fn new(block: Option<usize>, spot: Spot) -> Self {
        match (block, spot) {
            (_, Spot::Headers | Spot::FirstEvent | Spot::AfterDelta | Spot::Never)
            | (None, Spot::MidEvent) => Self { block: None, spot },
            (None, _) => Self {
                block,
                spot: Spot::End,
            },
            _ => Self { block, spot },
        }
    }
}

/// The break of one response.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Cut {
    pub how: Break,
    pub at: Position,
    /// The status that the error stands for, if the break is an error.
    pub status: u16,
}

impl Cut {
    /// How long it holds the headers back, in script time.
    pub fn header_delay_ms(&self) -> u64 {
        if self.at.spot == Spot::Headers {
            u64::MAX
        } else {
            0
        }
    }
}
