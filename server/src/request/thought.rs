//! What a thinking signature carries: the thought itself, who had it, and the prefix that it is bound to.

use crate::protocol::ids::Digest;

/// Sets the header apart. A signature from release c4d249e has none, and is the thought alone.
const SEPARATOR: char = '\u{1}';

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Thought<'a> {
    /// What the model thought, whatever the block shows.
    pub text: &'a str,
    /// The same for all the thinking of one assistant message, however many responses made it.
    pub origin: Option<u64>,
    /// The id of the one model that can read it, or nothing if any can.
    pub private_to: &'a str,
    pub binding: Option<Binding>,
    /// `None` in the signatures of earlier releases.
    pub neighbours: Option<Neighbours>,
}

/// The thinking blocks directly beside a thought. A run of them must come back whole and in order.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Neighbours {
    /// The [`Neighbours::hash`] of the one before.
    pub before: u64,
    pub has_one_after: bool,
}

impl Neighbours {
    /// Of a neighbour's signature, or 0 if there is no neighbour.
    pub fn hash(signature: Option<&str>) -> u64 {
        signature.map_or(0, |signature| Digest::default().with(signature).0 as u64)
    }

    fn read(written: &str) -> Option<Self> {
        Some(Self {
            before: u64::from_str_radix(written.trim_end_matches('+'), 16).ok()?,
            has_one_after: written.ends_with('+'),
        })
    }

    fn write(self) -> String {
        let after = if self.has_one_after { "+" } else { "" };
        format!("/{:x}{after}", self.before)
    }
}

/// Hashes of what came before a thinking block.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Binding {
    pub system: u64,
    pub tools: u64,
    /// All but their thinking.
    pub messages: u64,
    /// The signature of the bound block before this one, or 0.
    pub previous: u64,
}

impl<'a> Thought<'a> {
    pub fn read(opened: &'a str) -> Self {
        Self::read_with_header(opened).unwrap_or(Self {
            text: opened,
            origin: None,
            private_to: "",
            binding: None,
            neighbours: None,
        })
    }

    fn read_with_header(opened: &'a str) -> Option<Self> {
        let (numbers, rest) = opened.strip_prefix(SEPARATOR)?.split_once(SEPARATOR)?;
        let (private_to, text) = rest.split_once(SEPARATOR)?;
        let (numbers, neighbours) = numbers.split_once('/').unwrap_or((numbers, ""));
        let mut numbers = numbers.split(' ');
        let mut next = || u64::from_str_radix(numbers.next()?, 16).ok();
        let origin = next()?;
        let mut read_binding = || {
            Some(Binding {
                system: next()?,
                tools: next()?,
                messages: next()?,
                previous: next()?,
            })
        };
        Some(Self {
            text,
            origin: Some(origin),
            private_to,
            binding: read_binding(),
            neighbours: Neighbours::read(neighbours),
        })
    }

    /// The text to seal.
    pub fn write(&self) -> String {
        let Self {
            text, private_to, ..
        } = self;
        let origin = self.origin.unwrap_or(0);
        let binding = self.binding.map_or(String::new(), |binding| {
            let Binding {
                system,
                tools,
                messages,
                previous,
            } = binding;
            format!(" {system:x} {tools:x} {messages:x} {previous:x}")
        });
        let neighbours = self.neighbours.map(Neighbours::write).unwrap_or_default();
        format!(
            "{SEPARATOR}{origin:x}{binding}{neighbours}{SEPARATOR}{private_to}{SEPARATOR}{text}"
        )
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_thought_reads_as_it_was_written(text in "(?s).*", origin: u64, numbers: Option<[u64; 4]>, run: Option<(u64, bool)>) {
            let binding = numbers.map(|[system, tools, messages, previous]| Binding { system, tools, messages, previous });
            let neighbours = run.map(|(before, has_one_after)| Neighbours { before, has_one_after });
            let thought = Thought { text: &text, origin: Some(origin), private_to: "a model", binding, neighbours };
            let written = thought.write();
            prop_assert_eq!(Thought::read(&written), thought);
        }
    }
}
