//! Compares what a program printed with what it printed in its two clean runs.
//!
//! Programs wrap, colour, quote and render the text that they show, so the comparison goes word by word. [`shown`] tells
//! whether served text is missing, and [`usual`] whether the program has said anything new.

mod shown;
mod usual;

use std::sync::LazyLock;

use regex::{Captures, Regex};

pub(super) use self::shown::{ShownText, spells};
pub(super) use self::usual::UsualOutput;

/// The terminal codes that move the cursor. A program may print one in place of a space.
static CURSOR_MOVES: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\x1b\[[0-9;]*[A-H]").expect("it is valid"));
/// The other terminal codes, such as colours and window titles.
static TERMINAL_CODES: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(\x07|\x1b\\))").expect("it is valid")
});
/// How JSON writers often spell the characters outside ASCII.
static UNICODE_ESCAPES: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?:\\u[[:xdigit:]]{4})+").expect("it is valid"));

/// The output without terminal codes and without what the masks match, and with JSON's `\u` escapes decoded.
pub(super) fn plain(output: &str, masks: &[Regex]) -> String {
    let spaced = CURSOR_MOVES.replace_all(output, " ").into_owned();
    let patterns = [&*TERMINAL_CODES].into_iter().chain(masks);
    let masked = patterns.fold(spaced, |text, pattern| {
        pattern.replace_all(&text, "").into_owned()
    });
    let decode = |escapes: &Captures| {
        let units = escapes[0].split(r"\u");
        let units = units.filter_map(|digits| u16::from_str_radix(digits, 16).ok());
        String::from_utf16_lossy(&Vec::from_iter(units))
    };
    UNICODE_ESCAPES.replace_all(&masked, decode).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn terminal_codes_and_escapes_are_read_as_a_person_would_see_them() {
        let output = "\x1b[1mRain\x1b[0m\x1b[1Cin Z\\u00fcrich \\ud83c\\udf27";
        assert_eq!(plain(output, &[]), "Rain in Zürich 🌧");
    }
}
