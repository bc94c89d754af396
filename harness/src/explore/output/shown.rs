//! Which of the served text a program shows in its clean runs, and what of that another run lacks.

use std::collections::HashSet;

use crate::report::tally;

/// At most this many different words are looked for, so that a comparison stays quick.
const MOST_WORDS: usize = 2_000;
/// An interruption breaks only one word, so a longer list of missing words has another cause.
const MOST_INTERRUPTIONS: usize = 20;
/// How many lines one message of a log may take.
const INTERRUPTION_LINES: usize = 5;
/// Two words that are shorter than this together may be in an id by chance.
const SHORTEST_JOINED_WORDS: usize = 6;

/// Whether the output has the characters of the text in their order, with anything between them.
pub(in crate::explore) fn spells(output: &str, text: &str) -> bool {
    let mut rest = output.chars();
    text.chars().all(|wanted| {
        rest.any(|found| found == wanted || found.is_whitespace() && wanted.is_whitespace())
    })
}

/// Whether the word is there in two parts on nearby lines. Another thread's log may come between them, or the prefix
/// that a program puts before each line that it wraps.
fn is_interrupted(word: &str, lines: &[&str]) -> bool {
    let mut parts = word.char_indices().skip(1).map(|(at, _)| word.split_at(at));
    parts.any(|(start, rest)| {
        (1..lines.len()).any(|number| {
            let before = &lines[number.saturating_sub(INTERRUPTION_LINES)..number];
            let follows_a_log =
                lines[number].starts_with(rest) && before.iter().any(|line| line.contains(start));
            let is_wrapped = || {
                lines[number - 1].trim_end_matches(is_gap).ends_with(start)
                    && words(lines[number]).any(|piece| piece == rest)
            };
            follows_a_log || is_wrapped()
        })
    })
}

/// Spaces, markup and the lines of a box are no part of a word, since a program may add or render them.
fn is_gap(character: char) -> bool {
    let draws_a_box = ('\u{2500}'..='\u{259f}').contains(&character);
    character.is_whitespace() || character.is_ascii_punctuation() || draws_a_box
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(is_gap).filter(|word| !word.is_empty())
}

/// The words with nothing between them, so that a word is found though a line breaks inside it.
fn squeeze(text: &str) -> String {
    words(text).collect()
}

fn length<'a>(words: impl Iterator<Item = &'a str>) -> usize {
    words.map(str::len).sum()
}

/// The served text that both clean runs showed.
pub(in crate::explore) struct ShownText {
    /// Each word, with how often it was both served and shown.
    words: Vec<(String, usize)>,
    /// The text blocks that those words are from.
    pub texts: Vec<String>,
    /// The text blocks that were shown exactly as they were served.
    verbatim: Vec<String>,
    clean_output: String,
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
            3 * length(words(text).filter(|word| found.contains(word))) > 2 * length(words(text))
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
            clean_output: outputs[0].into(),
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

    /// Whether the output has more than half of each text, as it does when a program limits the length of what it shows.
    pub fn is_only_shortened(&self, output: &str) -> bool {
        let missing: HashSet<&str> = self.missing_from(output, None).into_iter().collect();
        self.texts.iter().all(|text| {
            2 * length(words(text).filter(|word| missing.contains(word))) < length(words(text))
        })
    }

    /// A served text of which the output has lost a character, even a space. It is meant for runs with other deltas.
    pub fn garbled_in(&self, output: &str, served: &[&str]) -> Option<&str> {
        let mut texts = self.texts.iter().map(|text| text.trim());
        texts.find(|text| {
            let was_verbatim = self.verbatim.iter().any(|verbatim| verbatim == text);
            served.iter().any(|served| served.trim() == *text)
                && (was_verbatim && !spells(output, text) || self.has_joined_words(output, text))
        })
    }

    /// Whether words of the text have run together in two places where the clean run kept them apart.
    fn has_joined_words(&self, output: &str, text: &str) -> bool {
        let pieces = Vec::from_iter(text.split_whitespace().take(MOST_WORDS));
        let joined = pieces.windows(2).map(<[&str]>::concat);
        let mut new = joined.filter(|joined| {
            joined.len() >= SHORTEST_JOINED_WORDS
                && output.contains(joined)
                && !self.clean_output.contains(joined)
        });
        new.nth(1).is_some()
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
            ("│ It is sun │\n│ ny in Zür │\n│ ich today │", ""),
            ("Bot: It is sun\nBot: ny in Zürich today.", ""),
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
    fn words_that_have_run_together_garble_a_text_that_the_program_wraps() {
        let text = "Take an umbrella with you";
        let shown = ShownText::of(&[text], ["Take an\numbrella with\nyou"; 2]);
        assert_eq!(
            shown.garbled_in("Takeanumbrell\nawithyou", &[text]),
            Some(text)
        );
        assert_eq!(
            shown.garbled_in("Take an umbrella\nwith you", &[text]),
            None
        );
    }

    #[test]
    fn a_text_is_only_shortened_if_most_of_it_is_left() {
        let shown = ShownText::of(&[ANSWER], [ANSWER; 2]);
        assert!(shown.is_only_shortened("One moment.It is sunny in Zürich t…"));
        assert!(!shown.is_only_shortened("One moment. It is"));
    }
}
