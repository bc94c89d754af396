//! What a program prints of its own in its clean runs, and whether another run has said more.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;

use crate::report::tally;

/// Stands for any token with a digit in it, since times, ids and counts of tokens differ from run to run.
const NUMBER: &str = "\0";
const LINE_START: &str = "\n";
/// Numbers that often mean success, as a count of errors or as a status. Another number in their place is new.
const SUCCESSES: [&str; 2] = ["0", "200"];

/// A word, or anything with a digit in it such as `12:30:01.5` or a UUID, or one other character.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?:\w+-)*\w*\d\w*(?:[-.:,]\w*\d\w*|-\w+)*|\w+|\S").expect("it is valid")
});

/// What the program prints when nothing goes wrong.
pub(in crate::explore) struct UsualOutput {
    /// The most times that a clean run has each token outside the served text.
    counts: HashMap<String, usize>,
    /// Each token, with a word that stands before it.
    pairs: HashSet<(String, String)>,
    /// The tokens after which the two clean runs went on differently, as they do before a random name.
    before_varying: HashMap<String, usize>,
    statuses: HashSet<u16>,
}

/// Each token with the word or number before it on its line, so that a value in JSON goes with its key.
fn pairs(output: &str) -> Vec<(&str, &str)> {
    let mut pairs = Vec::new();
    for line in output.lines() {
        let mut before = LINE_START;
        for token in TOKEN.find_iter(line).map(|found| found.as_str()) {
            let is_number = !SUCCESSES.contains(&token)
                && token.contains(|character: char| character.is_ascii_digit());
            let token = if is_number { NUMBER } else { token };
            pairs.push((before, token));
            if is_number || SUCCESSES.contains(&token) {
                before = NUMBER;
            } else if token.contains(char::is_alphabetic) {
                before = token;
            }
        }
    }
    pairs
}

/// The numbers that stand alone or after letters, as in `E529`, and are no part of a time or an id.
fn statuses(output: &str) -> impl Iterator<Item = u16> {
    let tokens = TOKEN.find_iter(output).map(|found| found.as_str());
    tokens.filter_map(|token| token.trim_start_matches(char::is_alphabetic).parse().ok())
}

fn count_tokens<'a>(pairs: &[(&'a str, &'a str)]) -> BTreeMap<&'a str, usize> {
    tally(pairs.iter().map(|(_, token)| *token))
}

impl UsualOutput {
    /// `shown` are the served texts that the outputs have.
    pub fn of(outputs: [&str; 2], shown: &[String]) -> Self {
        let shown = shown.join("\n");
        let in_shown = count_tokens(&pairs(&shown));
        let runs = outputs.map(pairs);
        let [first, second] = runs.each_ref().map(|pairs| count_tokens(pairs));
        let most = |token: &&str| {
            let times = first.get(token).max(second.get(token)).unwrap_or(&0);
            let own = times.saturating_sub(*in_shown.get(token).unwrap_or(&0));
            ((*token).to_owned(), own)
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
            statuses: outputs.into_iter().flat_map(statuses).collect(),
        }
    }

    /// Whether the output has this HTTP status and the clean runs do not. Any other number may change by itself.
    pub fn names_status(&self, output: &str, status: u16) -> bool {
        !self.statuses.contains(&status) && statuses(output).any(|number| number == status)
    }

    /// Whether the output has a new token. A token is new if it follows another word than in the clean runs, and also
    /// occurs more often than the program's own messages and the `whole` responses explain. So a banner that a retry
    /// prints again is not new. Neither is a piece of a word from those responses or from the `broken` ones.
    pub fn is_exceeded_by(&self, output: &str, whole: &str, broken: &str) -> bool {
        let in_served = count_tokens(&pairs(whole));
        let pairs = pairs(output);
        let counts = count_tokens(&pairs);
        let mut before_varying = self.before_varying.clone();
        pairs.into_iter().any(|(before, token)| {
            let explained =
                self.counts.get(token).unwrap_or(&0) + in_served.get(token).unwrap_or(&0);
            let is_usual = SUCCESSES.contains(&token)
                || counts[token] <= explained
                || self.pairs.contains(&(before.into(), token.into()))
                || !self.counts.contains_key(token)
                    && token.starts_with(char::is_alphabetic)
                    && (whole.contains(token) || broken.contains(token));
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

    #[test]
    fn times_ids_and_repeats_are_nothing_new_and_an_apology_is() {
        let usual = UsualOutput::of(
            [
                "12:00:01 run tmpabc\nBot: It is sunny.\n{\"is_error\":false,\"ok\":true} errors: 0, tokens: 12\n",
                "12:00:01 run tmpxyz\nBot: It is sunny.\n{\"is_error\":false,\"ok\":true} errors: 0, tokens: 12\n",
            ],
            &["It is sunny.".into()],
        );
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
                usual.is_exceeded_by(output, "", "It is sunny."),
                is_new,
                "{output}"
            );
        }
    }

    #[test]
    fn a_short_report_is_new_though_the_lost_answer_had_such_tokens() {
        let answer = "Done! Is 42 enough?";
        let usual = UsualOutput::of([answer; 2], &[answer.into()]);
        assert!(usual.is_exceeded_by("?!", "", answer));
        assert!(usual.is_exceeded_by("E7", "", ""));
        assert!(!usual.is_exceeded_by("Done! Is 42", "Done! Is 42", ""));
    }

    #[test]
    fn a_status_is_named_only_by_a_token_that_the_clean_runs_lack() {
        let usual = UsualOutput::of([r#"{"status": 200, "limit": 500}"#; 2], &[]);
        assert!(usual.names_status(r#"{"status": 529}"#, 529));
        assert!(usual.is_exceeded_by(r#"{"status": 502, "limit": 500}"#, "", ""));
        assert!(usual.names_status("HTTP529", 529));
        assert!(!usual.names_status("12:00:01.529", 529));
        assert!(!usual.names_status(r#"{"limit": 500}"#, 500));
    }
}
