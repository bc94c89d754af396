//! Texts that may fit a schema's `format` or `pattern`.

use regex_syntax::hir::{Class, ClassUnicode, Hir, HirKind};

use crate::schema::budget::Budget;

/// A text in this format. `nth` makes the items of one list differ.
pub(super) fn in_format(format: &str, nth: usize) -> String {
    match format {
        "date-time" => format!("{}-12-01T12:00:00Z", 2026 + nth % 7000),
        "date" => format!("{}-12-01", 2026 + nth % 7000),
        "time" => format!("12:{:02}:00Z", nth % 60),
        "duration" => format!("PT{}H", nth + 1),
        "email" => format!("user{}@example.com", nth + 1),
        "hostname" => format!("host{}.example.com", nth + 1),
        "uri" | "url" => format!("https://example.com/{}", nth + 1),
        "ipv4" => format!("192.0.2.{}", nth % 254 + 1),
        "ipv6" => format!("2001:db8::{}", nth % 9999 + 1),
        "uuid" => format!("00000000-0000-4000-8000-{nth:012}"),
        _ if nth > 0 => format!("{nth} example"),
        _ => "example".to_owned(),
    }
}

/// One of the ways to spell out a pattern.
#[derive(Clone, Copy)]
pub(super) struct Style {
    pub length: Length,
    pub letters: Letters,
    /// Which side of each `|` is taken.
    pub option: usize,
}

/// How often a part that may repeat does.
#[derive(Clone, Copy)]
pub(super) enum Length {
    /// Until the text so far has this many bytes.
    AtLeast(usize),
    /// Until this many characters have been added to the shortest match.
    Spare(usize),
}

/// Which character stands for a class.
#[derive(Clone, Copy)]
pub(super) enum Letters {
    /// The digits of this number choose, so that each number gives another text.
    Numbered(usize),
    /// Small letters, capitals, digits and signs take turns, as a rule for passwords wants.
    Mixed,
}

/// A text that follows the pattern, or `None` if the budget does not cover it.
pub(super) fn spell(pattern: &Hir, style: Style, budget: &mut Budget) -> Option<String> {
    let mut speller = Speller {
        style,
        budget,
        text: String::new(),
    };
    speller.add(pattern)?;
    Some(speller.text)
}

struct Speller<'a> {
    style: Style,
    budget: &'a mut Budget,
    text: String,
}

impl Speller<'_> {
    fn add(&mut self, pattern: &Hir) -> Option<()> {
        self.budget.spend(1)?;
        match pattern.kind() {
            HirKind::Literal(literal) => {
                self.budget.spend(literal.0.len())?;
                self.text.push_str(&String::from_utf8_lossy(&literal.0));
            }
            HirKind::Class(Class::Unicode(class)) => {
                let character = self.pick(class);
                self.text.extend(character);
            }
            HirKind::Repetition(repeat) => {
                for _ in 0..repeat.min {
                    self.add(&repeat.sub)?;
                }
                for _ in repeat.min..repeat.max.unwrap_or(u32::MAX) {
                    if !self.add_optional(&repeat.sub)? {
                        break;
                    }
                }
            }
            HirKind::Capture(group) => self.add(&group.sub)?,
            HirKind::Concat(parts) => {
                for part in parts {
                    self.add(part)?;
                }
            }
            HirKind::Alternation(options) => {
                self.add(&options[self.style.option % options.len()])?
            }
            HirKind::Empty | HirKind::Look(_) | HirKind::Class(Class::Bytes(_)) => {}
        }
        Some(())
    }

    /// Adds one more repeat if the text is still too short, and says whether that made it longer.
    fn add_optional(&mut self, part: &Hir) -> Option<bool> {
        let start = self.text.len();
        match self.style.length {
            Length::AtLeast(bytes) if start < bytes => self.add(part)?,
            Length::Spare(spare) if spare > 0 => {
                self.add(part)?;
                let added = self.text[start..].chars().count();
                self.style.length = Length::Spare(spare.saturating_sub(added));
            }
            _ => {}
        }
        Some(self.text.len() > start)
    }

    fn pick(&mut self, class: &ClassUnicode) -> Option<char> {
        let ranges = class.ranges();
        let holds = |wanted: &char| {
            let index = ranges.partition_point(|range| range.end() < *wanted);
            ranges
                .get(index)
                .is_some_and(|range| range.start() <= *wanted)
        };
        let picked = match &mut self.style.letters {
            Letters::Numbered(0) => "aA1".chars().find(holds),
            Letters::Numbered(number) => {
                let usual = ('a'..='z').chain('A'..='Z').chain('1'..='9').chain(['0']);
                let choices: Vec<char> = usual.filter(holds).collect();
                let picked = choices.get(*number % choices.len().max(1)).copied();
                *number /= choices.len().max(1);
                picked
            }
            Letters::Mixed => {
                let kinds = ["a", "A", "1", "!@#$%&*_-"];
                let in_turn = kinds
                    .iter()
                    .cycle()
                    .skip(self.text.len() % kinds.len())
                    .take(kinds.len());
                in_turn.flat_map(|kind| kind.chars()).find(holds)
            }
        };
        picked.or(ranges.first().map(|range| range.start()))
    }
}
