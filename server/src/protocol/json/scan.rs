//! Finds the bytes that matter in a JSON string, many at a time. Most of a long request is strings.

/// The position of the next quote, backslash or control character, or else of the end.
/// It tests eight bytes at a time, since most strings are short.
#[inline]
pub(super) fn next_special(bytes: &[u8], mut position: usize) -> usize {
    const ONES: u64 = u64::MAX / 255;
    while let Some(chunk) = bytes[position..].first_chunk() {
        let word = u64::from_le_bytes(*chunk);
        // A byte's top bit is set if it is under the bound. Only the first such byte is exact.
        let under = |word: u64, bound: u8| word.wrapping_sub(ONES * u64::from(bound)) & !word;
        let equal = |byte: u8| under(word ^ (ONES * u64::from(byte)), 1);
        let found = (under(word, b' ') | equal(b'"') | equal(b'\\')) & (ONES << 7);
        if found != 0 {
            return position + found.trailing_zeros() as usize / 8;
        }
        position += 8;
    }
    let mut rest = bytes[position..].iter();
    rest.position(|byte| is_special(*byte))
        .map_or(bytes.len(), |offset| position + offset)
}

fn is_special(byte: u8) -> bool {
    (byte < b' ') | (byte == b'"') | (byte == b'\\')
}

/// Whether a text needs an escape. It has no early exit, so that the compiler uses vector instructions.
#[inline]
pub(super) fn has_special(bytes: &[u8]) -> bool {
    bytes
        .iter()
        .fold(false, |found, byte| found | is_special(*byte))
}

/// Passes whole chunks of a string that have no escapes but `\n`, `\r`, `\t` and `\"`, as source code mostly has.
/// `position` follows the end of an escape. Returns the new position, and how many escapes were passed.
#[inline]
pub(super) fn skip_common_escapes(bytes: &[u8], position: usize) -> (usize, usize) {
    const CHUNK: usize = 64;
    // Each byte is judged together with the one before it.
    let mut last = position - 1;
    if bytes[last] == b'\\' {
        // It ends a `\\`, and would be taken for the start of an escape.
        return (position, 0);
    }
    let mut escapes = 0;
    while let Some(chunk) = bytes[last..].first_chunk::<{ CHUNK + 1 }>() {
        let (mut backslashes, mut needs_care) = (0u8, 0u8);
        // No branches, so that the compiler uses vector instructions.
        for index in 0..CHUNK {
            let (is_escaped, byte) = (chunk[index] == b'\\', chunk[index + 1]);
            let is_quote = byte == b'"';
            let is_common = is_quote | (byte == b'n') | (byte == b'r') | (byte == b't');
            needs_care |=
                u8::from((byte < b' ') | (is_escaped & !is_common) | (!is_escaped & is_quote));
            backslashes += u8::from(is_escaped);
        }
        if needs_care != 0 {
            break;
        }
        escapes += usize::from(backslashes);
        last += CHUNK;
    }
    // An escape that the last chunk only began is left to the caller.
    (last + usize::from(bytes[last] != b'\\'), escapes)
}
