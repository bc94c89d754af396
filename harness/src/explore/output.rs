//! Compares what a program printed with what it printed in its two clean runs.
//!
//! Programs wrap, colour, quote and render the text that they show, so both questions are asked word by word: is
//! served text missing ([`ShownText`]), and has the program said anything new ([`UsualOutput`])?

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use mockvisor_server::internal::regex::Regex;

/// Bounds the searches of one comparison.
const MOST_WORDS: usize = 2_000;
/// An interruption breaks only one word, so a longer list of missing words has another cause.
const MOST_INTERRUPTIONS: usize = 20;
/// How many lines one message of a log may take.
const INTERRUPTION_LINES: usize = 5;
/// Stands for any token with a digit in it, since times, ids and counts of tokens differ from run to run.
const NUMBER: &str = "\0";
const LINE_START: &str = "\n";

/// Colours, movements of the cursor, and window titles.
static ESCAPES: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(\x07|\x1b\\))").expect("it is valid")
});
/// A word, or anything with a digit in it such as `12:30:01.5` or a UUID, or one other character.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?:\w+-)*\w*\d\w*(?:[-.:,]\w*\d\w*|-\w+)*|\w+|\S").expect("it is valid")
});

/// The output without escape codes, and without what the masks match.
pub(super) fn plain(output: &str, masks: &[Regex]) -> String {
    let patterns = [&*ESCAPES].into_iter().chain(masks);
    patterns.fold(output.to_owned(), |text, pattern| {
        pattern.replace_all(&text, "").into_owned()
    })
}

/// Whether the output has the characters of the text in their order, with anything between them.
pub(super) fn spells(output: &str, text: &str) -> bool {
    let mut rest = output.chars();
    text.chars().all(|wanted| {
        rest.any(|found| found == wanted || found.is_whitespace() && wanted.is_whitespace())
    })
}

/// Whether the word is there in two parts, with a line between them such as another thread's log may write.
fn is_interrupted(word: &str, lines: &[&str]) -> bool {
    let mut parts = word.char_indices().skip(1).map(|(at, _)| word.split_at(at));
    parts.any(|(start, rest)| {
        (0..lines.len()).any(|number| {
            let before = &lines[number.saturating_sub(INTERRUPTION_LINES)..number];
            lines[number].starts_with(rest) && before.iter().any(|line| line.contains(start))
        })
    })
}

fn squeeze(text: &str) -> String {
    text.split_whitespace().collect()
}

/// Markup is left out, since a program may render it. A character outside ASCII counts as a letter.
fn words(text: &str) -> impl Iterator<Item = &str> {
    let is_gap = |character: char| character.is_whitespace() || character.is_ascii_punctuation();
    text.split(is_gap).filter(|word| !word.is_empty())
}

fn tally<'a>(items: impl Iterator<Item = &'a str>) -> HashMap<&'a str, usize> {
    let mut counts = HashMap::new();
    for item in items {
        *counts.entry(item).or_default() += 1;
    }
    counts
}

/// The served text that both clean runs showed.
pub(super) struct ShownText {
    /// Each word, with how often it was both served and shown.
    words: Vec<(String, usize)>,
    /// The text blocks that those words are from.
    texts: Vec<String>,
    /// The text blocks that were shown exactly as they were served.
    verbatim: Vec<String>,
}

impl ShownText {
    /// `served` are the text blocks that both runs got.
    pub fn of(served: &[&str], outputs: [&str; 2]) -> Self {
        let squeezed = outputs.map(squeeze);
        let times_shown = |word: &str| {
            let [first, second] = squeezed
                .each_ref()
                .map(|output| output.matches(word).count());
            first.min(second)
        };
        let mut seen = HashSet::new();
        let distinct = served
            .iter()
            .flat_map(|text| words(text))
            .filter(|word| seen.insert(*word));
        let times: Vec<(&str, usize)> = distinct
            .take(MOST_WORDS)
            .map(|word| (word, times_shown(word)))
            .collect();
        let found: HashSet<&str> = times
            .iter()
            .filter(|(_, times)| *times > 0)
            .map(|(word, _)| *word)
            .collect();
        // A few words of a text that is not shown may be in the program's own messages by chance.
        let is_shown = |text: &&&str| {
            let length = |words: &mut dyn Iterator<Item = &str>| words.map(str::len).sum::<usize>();
            3 * length(&mut words(text).filter(|word| found.contains(word)))
                > 2 * length(&mut words(text))
        };
        let shown = served.iter().filter(is_shown);
        let times_served = tally(shown.clone().flat_map(|text| words(text)));
        let due = times.into_iter().filter_map(|(word, times)| {
            Some((word.to_owned(), times.min(*times_served.get(word)?)))
        });
        let is_verbatim = |text: &&&str| outputs.iter().all(|output| output.contains(text.trim()));
        Self {
            words: due.filter(|(_, times)| *times > 0).collect(),
            texts: shown.clone().map(|text| (*text).to_owned()).collect(),
            verbatim: shown
                .filter(is_verbatim)
                .map(|text| text.trim().to_owned())
                .collect(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    /// The words that the output lacks. With `served`, only those count that this run was served too.
    pub fn missing_from(&self, output: &str, served: Option<&[&str]>) -> Vec<&str> {
        let squeezed = squeeze(output);
        let times_served = served.map(|texts| tally(texts.iter().flat_map(|text| words(text))));
        let is_missing = |(word, times): &&(String, usize)| {
            let limit = times_served.as_ref().map_or(*times, |served| {
                served.get(word.as_str()).copied().unwrap_or(0)
            });
            let due = limit.min(*times);
            squeezed.matches(word).take(due).count() < due
        };
        let missing = self.words.iter().filter(is_missing);
        let mut missing: Vec<&str> = missing.map(|(word, _)| word.as_str()).collect();
        if missing.len() <= MOST_INTERRUPTIONS {
            let lines = Vec::from_iter(output.lines());
            missing.retain(|word| !is_interrupted(word, &lines));
        }
        missing
    }

    /// The passage from the first of these words to the last, in the text that has the most of them.
    pub fn passage_with(&self, missing: &[&str]) -> String {
        let missing: HashSet<&str> = missing.iter().copied().collect();
        let count = |text: &str| words(text).filter(|word| missing.contains(word)).count();
        let text = self.texts.iter().rev().max_by_key(|text| count(text));
        let pieces = Vec::from_iter(text.into_iter().flat_map(|text| text.split_whitespace()));
        let first = pieces.iter().position(|piece| count(piece) > 0);
        let last = pieces.iter().rposition(|piece| count(piece) > 0);
        first
            .zip(last)
            .map_or_else(String::new, |(first, last)| pieces[first..=last].join(" "))
    }

    /// For a run with other deltas: a text of which a character is lost, be it only a space.
    pub fn garbled_in(&self, output: &str, served: &[&str]) -> Option<&str> {
        let was_served = |text: &&String| served.iter().any(|served| served.trim() == *text);
        let is_lost = |text: &&String| !spells(output, text);
        self.verbatim
            .iter()
            .filter(was_served)
            .find(is_lost)
            .map(String::as_str)
    }
}

/// What the program prints when nothing goes wrong.
pub(super) struct UsualOutput {
    /// The most times that a clean run has each token.
    counts: HashMap<String, usize>,
    /// Each token, with a word that stands before it.
    pairs: HashSet<(String, String)>,
    /// The tokens after which the two clean runs went on differently, as they do before a random name.
    before_varying: HashMap<String, usize>,
}

/// Each token with the word or number before it on its line, so that a value in JSON goes with its key.
/// A lone 0 stays, so that a count of errors that rises is new.
fn pairs(output: &str) -> Vec<(&str, &str)> {
    let mut pairs = Vec::new();
    for line in output.lines() {
        let mut before = LINE_START;
        for token in TOKEN.find_iter(line).map(|found| found.as_str()) {
            let is_number =
                token != "0" && token.contains(|character: char| character.is_ascii_digit());
            let token = if is_number { NUMBER } else { token };
            pairs.push((before, token));
            if is_number || token == "0" {
                before = NUMBER;
            } else if token.contains(char::is_alphabetic) {
                before = token;
            }
        }
    }
    pairs
}

impl UsualOutput {
    pub fn of(outputs: [&str; 2]) -> Self {
        let runs = outputs.map(pairs);
        let [first, second] = runs
            .each_ref()
            .map(|pairs| tally(pairs.iter().map(|pair| pair.1)));
        let most = |token: &&str| {
            (
                (*token).to_owned(),
                first
                    .get(token)
                    .max(second.get(token))
                    .copied()
                    .unwrap_or(0),
            )
        };
        let varying = runs[0]
            .iter()
            .filter(|(_, token)| !second.contains_key(token));
        let before_varying = tally(varying.map(|pair| pair.0)).into_iter();
        Self {
            counts: first.keys().chain(second.keys()).map(most).collect(),
            pairs: runs
                .iter()
                .flatten()
                .map(|(before, token)| ((*before).into(), (*token).into()))
                .collect(),
            before_varying: before_varying
                .map(|(token, times)| (token.into(), times))
                .collect(),
        }
    }

    /// Whether a token stands where it never did, and more often than it did. So a banner that a retry prints again
    /// is nothing new, and neither is a piece of the `served` text.
    pub fn is_exceeded_by(&self, output: &str, served: &str) -> bool {
        let pairs = pairs(output);
        let counts = tally(pairs.iter().map(|pair| pair.1));
        let mut before_varying = self.before_varying.clone();
        pairs.into_iter().any(|(before, token)| {
            let is_usual = token == "0"
                || counts[token] <= self.counts.get(token).copied().unwrap_or(0)
                || self.pairs.contains(&(before.into(), token.into()))
                || !self.counts.contains_key(token)
                    && token.starts_with(char::is_alphabetic)
                    && served.contains(token);
            if is_usual {
                return false;
            }
            match before_varying.get_mut(before) {
                Some(left @ 1..) => *left -= 1,
                _ => return true,
            }
            false
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ANSWER: &str = "It is **sunny** in Zürich today.";

    #[test]
    fn text_is_missing_only_if_a_word_that_was_shown_is_gone() {
        let clean = "> It is sunny in Zürich today.\n";
        let shown = ShownText::of(&[ANSWER, "A title that is never printed"], [clean; 2]);
        for (output, missing) in [
            ("One moment.It is sunny\n| in Zü\nrich today.", ""),
            ("> It is sunny in Z\u{fffd}\u{fffd}rich today.", "Zürich"),
            ("> It is sunny in Zü[log] title saved\nrich today.", ""),
            ("> It is sunny", "in Zürich today"),
        ] {
            assert_eq!(shown.missing_from(output, None).join(" "), missing);
        }
        assert!(shown.missing_from("", Some(&["Another answer"])).is_empty());
    }

    #[test]
    fn a_loss_is_quoted_as_one_passage_though_some_of_its_words_are_elsewhere() {
        let served = ["It is cold and wet.", "Wear a coat, and take a hat."];
        let clean = served.join("\n");
        let shown = ShownText::of(&served, [&clean; 2]);
        let missing = shown.missing_from("It is cold and wet.", None);
        assert_eq!(shown.passage_with(&missing), served[1]);
    }

    #[test]
    fn an_answer_that_was_shown_twice_is_due_twice() {
        let shown = ShownText::of(&["Done.", "Done."], ["Done.\nDone.\n"; 2]);
        assert_eq!(shown.missing_from("Done.\n", None), ["Done"]);
    }

    #[test]
    fn a_lost_space_garbles_a_text_and_a_mark_at_each_delta_does_not() {
        let shown = ShownText::of(&["Hi there"], ["Hi there\n"; 2]);
        assert_eq!(
            shown.garbled_in("Hithere\n", &["Hi there"]),
            Some("Hi there")
        );
        assert_eq!(
            shown.garbled_in("[H][i][ ][t][h][e][r][e]", &["Hi there"]),
            None
        );
    }

    #[test]
    fn times_ids_and_repeats_are_nothing_new_and_an_apology_is() {
        let usual = UsualOutput::of([
            "12:00:01 run tmpabc\nBot: It is sunny.\n{\"is_error\":false,\"ok\":true} errors: 0, tokens: 12\n",
            "12:00:01 run tmpxyz\nBot: It is sunny.\n{\"is_error\":false,\"ok\":true} errors: 0, tokens: 12\n",
        ]);
        for (output, is_new) in [
            (
                "12:00:02 run tmpqrs\nBot: It is sun\nBot: \nerrors: 0, tokens: 0",
                false,
            ),
            ("12:00:02 run tmpqrs\nBot: Sorry\n", true),
            ("Bot: It is...\n", true),
            ("{\"is_error\":true,\"ok\":true}", true),
            ("12:00:02 run tmpqrs\nerrors: 1, tokens: 12", true),
        ] {
            assert_eq!(
                usual.is_exceeded_by(output, "It is sunny."),
                is_new,
                "{output}"
            );
        }
    }
}
