//! Ids that look like the API's, derive from the conversation, and carry their place in the script.

pub(crate) use mockvisor_script::Digest;

/// Where every sandbox's virtual clock starts: 2026-12-01T00:00:00Z, in Unix milliseconds.
pub(crate) const EPOCH_MS: u64 = 1_796_083_200_000;

const ALPHABET: &[u8; 58] = b"123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz";
const DIGITS: usize = 22;

/// The place that a call's id stands for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Stamp {
    pub turn: usize,
    /// Which of the script's programs played.
    pub program: usize,
    pub step: usize,
    /// The call was added ahead of `step` by `tool_choice`, so that step has not played.
    pub forced: bool,
}

// The upper 48 bits are a nonce. The lower 80 are masked by a hash of it, and hold 24 bits of turn,
// 16 of program, 16 of step, the flag, and 23 zeros by which we know our own ids.
const PAYLOAD: u128 = (1 << 80) - 1;

impl Stamp {
    pub fn id(self, prefix: &str, conversation: Digest) -> String {
        let payload = (self.turn as u128 & 0xff_ffff) << 56
            | (self.program as u128) << 40
            | (self.step as u128) << 24
            | u128::from(self.forced) << 23;
        let nonce = conversation.with_number(payload).0 & !PAYLOAD;
        plain(prefix, nonce | (payload ^ mask(nonce)))
    }

    pub fn read(id: &str) -> Option<Self> {
        let (start, digits) = id.split_at_checked(id.len().checked_sub(DIGITS)?)?;
        let bits = decode(digits).filter(|_| start.ends_with("_01"))?;
        let payload = (bits & PAYLOAD) ^ mask(bits & !PAYLOAD);
        (payload.trailing_zeros() >= 23).then(|| Self {
            turn: (payload >> 56) as usize,
            program: usize::from((payload >> 40) as u16),
            step: usize::from((payload >> 24) as u16),
            forced: payload >> 23 & 1 == 1,
        })
    }
}

fn mask(nonce: u128) -> u128 {
    Digest::default().with_number(nonce).0 & PAYLOAD
}

/// Message and request ids are UUIDs of version 7. Their time is fixed, so that a retry gets the same.
pub(crate) fn timed(prefix: &str, digest: Digest) -> String {
    let random = digest.0 & PAYLOAD & !(0xf << 76 | 0b11 << 62);
    plain(
        prefix,
        u128::from(EPOCH_MS) << 80 | 0x7 << 76 | 0b10 << 62 | random,
    )
}

pub(crate) fn plain(prefix: &str, bits: u128) -> String {
    // Ten digits at a time, since dividing a u128 is slow.
    const TEN_DIGITS: u128 = 58u128.pow(10);
    let mut digits = [0; DIGITS];
    let mut rest = bits;
    for chunk in digits.rchunks_mut(10) {
        let mut part = (rest % TEN_DIGITS) as u64;
        rest /= TEN_DIGITS;
        for digit in chunk.iter_mut().rev() {
            *digit = ALPHABET[(part % 58) as usize];
            part /= 58;
        }
    }
    [
        prefix,
        "_01",
        std::str::from_utf8(&digits).expect("the alphabet is ASCII"),
    ]
    .concat()
}

pub(crate) fn decode(digits: &str) -> Option<u128> {
    if digits.len() != DIGITS {
        return None;
    }
    digits.bytes().try_fold(0u128, |bits, digit| {
        bits.checked_mul(58)?
            .checked_add(ALPHABET.binary_search(&digit).ok()? as u128)
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn an_id_gives_back_its_place(turn in 0..1usize << 24, program: u16, step: u16, forced: bool, salt: u128) {
            let stamp = Stamp { turn, program: program.into(), step: step.into(), forced };
            prop_assert_eq!(Stamp::read(&stamp.id("srvtoolu", Digest(salt))), Some(stamp));
        }
    }

    #[test]
    fn ids_from_elsewhere_have_no_place() {
        let foreign =
            (0..1000u32).map(|index| plain("toolu", Digest::default().with_number(index).0));
        assert!(
            foreign
                .chain(["toolu_abc".into(), String::new()])
                .all(|id| Stamp::read(&id).is_none())
        );
    }
}
