//! A client's transcripts as their differences from the reference client's, all in one file.
//!
//! Each distinct difference stands once, above the runs that show it, so the file reads as the client's quirks.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use similar::TextDiff;

use super::lines::{self, Part};
use super::placeholders::{Numbering, pattern};
use crate::protocol::Features;

const HEADER: &str = "\
# Where this client's transcripts (+) differ from the reference client's (-), and in which runs.
# A run that is not named matches the reference. Placeholders are numbered afresh in each difference.
";
const LINE_WIDTH: usize = 116;
/// The reference's lines are in its own snapshot, so a long stretch that is missing need not be repeated.
const MOST_MISSING_LINES: usize = 3;
/// The lines of a report that only some adapters give.
const OPTIONAL_LINES: [(&str, &str); 4] = [
    ("advice", "  advice: "),
    ("usage", "  usage: "),
    ("context_size", "  context: "),
    ("billing", "  billed: "),
];

/// Each run's differences, sorted, by the run's id.
#[derive(Default)]
pub(super) struct Differences(pub BTreeMap<String, Vec<String>>);

impl Differences {
    pub fn read(text: &str) -> Self {
        let mut runs: BTreeMap<String, Vec<String>> = BTreeMap::new();
        let mut difference = String::new();
        for line in text.lines().filter(|line| !line.starts_with('#')) {
            if line.trim().is_empty() {
                difference.clear();
            } else if line.starts_with(['-', '+']) {
                difference += &format!("{line}\n");
            } else {
                for word in line.split_whitespace() {
                    let (id, times) = word.split_once('×').unwrap_or((word, "1"));
                    let times = times.parse::<u16>().unwrap_or(1).into();
                    let own = runs.entry(id.into()).or_default();
                    own.extend(std::iter::repeat_n(difference.clone(), times));
                }
            }
        }
        for own in runs.values_mut() {
            own.sort();
        }
        Self(runs)
    }

    pub fn text(&self) -> String {
        let mut by_difference: BTreeMap<&str, BTreeMap<&str, usize>> = BTreeMap::new();
        for (id, own) in &self.0 {
            for difference in own {
                let runs = by_difference.entry(difference).or_default();
                *runs.entry(id).or_default() += 1;
            }
        }
        let mut text = HEADER.to_owned();
        for (difference, runs) in by_difference {
            text += &format!("\n{difference}");
            let mut line = String::new();
            for (id, times) in runs {
                if !line.is_empty() && line.len() + id.len() > LINE_WIDTH {
                    text += &format!("   {}\n", std::mem::take(&mut line));
                }
                line += &format!(" {id}");
                if times > 1 {
                    line += &format!("×{times}");
                }
            }
            text += &format!("   {line}\n");
        }
        text
    }
}

/// Where `transcript`, of a client with these features, differs from the reference client's.
pub(super) fn between(reference: &str, transcript: &str, features: &Features) -> Vec<String> {
    let reference = lines::compared(reference);
    let transcript = lines::compared(transcript);
    let old = reportable(&reference, features);
    let new = reportable(&transcript, features);
    let mut differences = Vec::new();
    for group in TextDiff::from_slices(&old, &new).grouped_ops(0) {
        let missing = Vec::from_iter(group.iter().flat_map(|op| &old[op.old_range()]).copied());
        let added = Vec::from_iter(group.iter().flat_map(|op| &new[op.new_range()]).copied());
        if missing.len() == added.len() {
            for (missing, added) in missing.iter().zip(&added) {
                differences.push(difference(&[missing], &[added]));
            }
        } else {
            differences.push(difference(&missing, &added));
        }
    }
    differences.sort();
    differences
}

fn reportable<'a>(transcript: &'a str, features: &Features) -> Vec<&'a str> {
    let is_unreported = |line: &str| {
        let mut optional = OPTIONAL_LINES.iter();
        optional.any(|(feature, start)| line.starts_with(start) && !features.has(feature))
    };
    lines::of(transcript)
        .filter(|(_, line)| !line.is_empty())
        .filter(|(part, line)| *part != Part::Report || !is_unreported(line))
        .map(|(_, line)| line)
        .collect()
}

fn difference(missing: &[&str], added: &[&str]) -> String {
    static NUMBERED: LazyLock<Regex> = LazyLock::new(|| pattern(r"<(\w+) \d+>"));
    let mut text = String::new();
    for line in missing.iter().take(MOST_MISSING_LINES) {
        text += &format!("- {line}\n");
    }
    if missing.len() > MOST_MISSING_LINES {
        text += &format!("- … ({} lines in all)\n", missing.len());
    }
    for line in added {
        text += &format!("+ {line}\n");
    }
    let mut by_kind: BTreeMap<String, Numbering> = BTreeMap::new();
    let renumbered = |found: &Captures| {
        let number = by_kind.entry(found[1].into()).or_default().of(&found[0]);
        format!("<{} {number}>", &found[1])
    };
    NUMBERED.replace_all(&text, renumbered).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quirk_stands_once_however_often_it_shows() {
        let reference = "request 1: POST\n  + user: <toolu 1> ok\nresponse 1: 200\n\n\
            request 2: POST\n  + user: <toolu 2> ok\nresponse 2: 200\n\nreported for turn 1\n  billed: <all>\n";
        let transcript = reference
            .replace("ok", "[ok]")
            .replace("  billed: <all>\n", "");
        let own = between(reference, &transcript, &Features::default());
        let all = Differences([("a.stream".into(), own.clone()), ("b.stream".into(), own)].into());
        let expected =
            "\n-   + user: <toolu 1> ok\n+   + user: <toolu 1> [ok]\n    a.stream×2 b.stream×2\n";
        assert_eq!(all.text(), format!("{HEADER}{expected}"));
        assert_eq!(Differences::read(&all.text()).0, all.0);
    }
}
