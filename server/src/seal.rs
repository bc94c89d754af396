//! Seals redacted advice, signatures and tokens with a key from the seed.

use aes_gcm_siv::aead::{Aead, KeyInit, Payload};
use aes_gcm_siv::{Aes256GcmSiv, Nonce};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rand::rngs::ChaCha20Rng;
use rand::{Rng, SeedableRng};

use crate::protocol::ids::Digest;

pub(crate) const ORGANIZATION: &str = "00000000-0000-4000-8000-000000000000";

// The API's blobs are protobuf: a header with the organization, fields of 12, 12 and 48 bytes, and
// the ciphertext. Ours are framed alike, so they look and weigh the same.
const HEADER_START: [u8; 8] = [0x0a, 0x2a, 0x08, 0x15, 0x18, 0x02, 0x22, 0x24];
const NONCE_AT: usize = HEADER_START.len() + ORGANIZATION.len() + 2;
const HEADER_LENGTH: usize = NONCE_AT + 12 + 2 + 12 + 2 + 48;
const TRAILER: [u8; 2] = [0x18, 0x09];

/// Sealed in with the text, so that one kind of blob never opens as another.
#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    Advice,
    Thinking,
    /// Never opened: search results, and advice that is scripted to be unreadable.
    Opaque,
    /// The `signature` or `encrypted_content` of a compaction block.
    Compaction,
    /// A resumption token or a fallback credit token.
    Token,
}

#[derive(Clone)]
pub(crate) struct Sealer(Aes256GcmSiv);

impl Sealer {
    pub fn new(seed: u64) -> Self {
        let mut stream_seed = [0; 32];
        stream_seed[..8].copy_from_slice(&seed.to_le_bytes());
        let mut key = [0; 32];
        ChaCha20Rng::from_seed(stream_seed).fill_bytes(&mut key);
        Self(Aes256GcmSiv::new(&key.into()))
    }

    /// The same text and salt give the same blob.
    pub fn seal(&self, purpose: Purpose, text: &str, salt: Digest) -> String {
        let filler: [[u8; 16]; 5] =
            std::array::from_fn(|round| salt.with([round as u8]).0.to_le_bytes());
        let filler = filler.as_flattened();
        let header = [
            &HEADER_START,
            ORGANIZATION.as_bytes(),
            &[0x12, 12],
            &filler[..12],
            &[0x1a, 12],
            &filler[12..24],
            &[0x22, 48],
            &filler[24..72],
        ]
        .concat();
        let message = [&[purpose as u8], text.as_bytes()].concat();
        let payload = Payload {
            msg: &message,
            aad: &header,
        };
        let sealed = self
            .0
            .encrypt(&nonce(&header), payload)
            .expect("texts are far below the cipher's limit");
        STANDARD.encode(frame(&header, &sealed))
    }

    /// `None` if any byte has changed, or if another seed sealed it.
    pub fn open(&self, purpose: Purpose, blob: &str) -> Option<String> {
        let bytes = STANDARD.decode(blob).ok()?;
        let (header, rest) = field_body(&bytes)?.split_at_checked(HEADER_LENGTH)?;
        let sealed = field_body(rest)?.strip_suffix(&TRAILER)?;
        if frame(header, sealed) != bytes {
            return None;
        }
        let message = self
            .0
            .decrypt(
                &nonce(header),
                Payload {
                    msg: sealed,
                    aad: header,
                },
            )
            .ok()?;
        String::from_utf8(message.strip_prefix(&[purpose as u8])?.to_vec()).ok()
    }
}

/// Whether a blob could be the real API's: it is long enough for one, and no fake sealed it.
pub(crate) fn is_foreign(blob: &str) -> bool {
    let bytes = STANDARD.decode(blob).unwrap_or_default();
    let names_us = |header: &[u8]| {
        header
            .windows(ORGANIZATION.len())
            .any(|window| window == ORGANIZATION.as_bytes())
    };
    bytes
        .get(..HEADER_LENGTH / 2)
        .is_some_and(|header| !names_us(header))
}

fn nonce(header: &[u8]) -> Nonce {
    Nonce::try_from(&header[NONCE_AT..NONCE_AT + 12]).expect("the slice has a nonce's length")
}

/// A field that holds the header and a field with the ciphertext, and then the trailer.
fn frame(header: &[u8], sealed: &[u8]) -> Vec<u8> {
    let inner = field_start(0x2a, sealed.len());
    let outer = field_start(0x12, header.len() + inner.len() + sealed.len());
    [&outer, header, &inner, sealed, &TRAILER].concat()
}

/// A field's tag and length.
fn field_start(tag: u8, mut length: usize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(8);
    bytes.push(tag);
    while length >= 0x80 {
        bytes.push(length as u8 | 0x80);
        length >>= 7;
    }
    bytes.push(length as u8);
    bytes
}

/// Everything after a field's tag and length.
fn field_body(bytes: &[u8]) -> Option<&[u8]> {
    let last_length_byte = bytes.iter().skip(1).position(|byte| *byte < 0x80)?;
    bytes.get(last_length_byte + 2..)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_blob_opens_only_unchanged(text: String, salt: u128, at: prop::sample::Index, bit in 0..8) {
            let blob = Sealer::new(1).seal(Purpose::Advice, &text, Digest(salt));
            prop_assert!(blob.starts_with('E'));
            prop_assert_eq!(Sealer::new(1).open(Purpose::Advice, &blob), Some(text));
            prop_assert_eq!(Sealer::new(2).open(Purpose::Advice, &blob), None);
            prop_assert_eq!(Sealer::new(1).open(Purpose::Thinking, &blob), None);

            let mut bytes = STANDARD.decode(&blob).unwrap();
            *at.get_mut(&mut bytes) ^= 1u8 << bit;
            prop_assert_eq!(Sealer::new(1).open(Purpose::Advice, &STANDARD.encode(bytes)), None);
        }
    }
}
