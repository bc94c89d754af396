//! A schema's `pattern`, which is in JavaScript's dialect.

use regex::Regex;
use regex_syntax::hir::{Class, Hir, HirKind};

use super::budget::Budget;

/// A pattern with more character ranges than this, once its counts are written out, is not compiled.
const MAX_RANGES: usize = 50_000;

/// A pattern, with the lookaheads at its start taken apart, since the regex library has none.
pub(crate) struct Pattern {
    /// What is left without the lookaheads.
    pub body: Hir,
    /// Each expression, and whether a text must match it or must not. `None` if one is too large.
    conditions: Option<Vec<(Regex, bool)>>,
    ranges: usize,
}

impl Pattern {
    /// `None` if the pattern uses what the library lacks, such as a backreference.
    pub fn read(source: &str, budget: &mut Budget) -> Option<Self> {
        // A Unicode class stands for hundreds of ranges.
        let unicode_classes = source.matches("\\p").chain(source.matches("\\P")).count();
        budget.spend(100 + source.len() + 500 * unicode_classes)?;
        let mut parts = Vec::new();
        for (source, must_match) in split_lookaheads(&with_ascii_classes(source))? {
            parts.push((regex_syntax::parse(&source).ok()?, source, must_match));
        }
        let ranges = parts
            .iter()
            .map(|(tree, ..)| ranges(tree))
            .fold(0, usize::saturating_add);
        let compile = |(_, source, must_match): &(Hir, String, bool)| {
            Some((Regex::new(source).ok()?, *must_match))
        };
        let is_affordable =
            ranges <= MAX_RANGES && budget.spend(5 * ranges + 200 * parts.len()).is_some();
        let conditions = is_affordable
            .then(|| parts.iter().map(compile).collect())
            .flatten();
        let (body, ..) = parts.pop()?;
        Some(Self {
            body,
            conditions,
            ranges,
        })
    }

    /// `None` if finding out would cost too much.
    pub fn is_match(&self, text: &str, budget: &mut Budget) -> Option<bool> {
        let conditions = self.conditions.as_ref()?;
        budget.spend(text.len().saturating_mul(self.ranges) / 50)?;
        Some(
            conditions
                .iter()
                .all(|(regex, must_match)| regex.is_match(text) == *must_match),
        )
    }
}

/// In JavaScript, `\d` and `\w` are ASCII.
fn with_ascii_classes(source: &str) -> String {
    let mut translated = String::new();
    let mut characters = source.chars();
    while let Some(character) = characters.next() {
        if character != '\\' {
            translated.push(character);
            continue;
        }
        match characters.next() {
            Some('d') => translated.push_str("[0-9]"),
            Some('D') => translated.push_str("[^0-9]"),
            Some('w') => translated.push_str("[0-9A-Za-z_]"),
            Some('W') => translated.push_str("[^0-9A-Za-z_]"),
            other => translated.extend(['\\'].into_iter().chain(other)),
        }
    }
    translated
}

/// Turns `^(?=a)(?!b)c` into `^a`, not `^b`, and last `^c`.
fn split_lookaheads(source: &str) -> Option<Vec<(String, bool)>> {
    let mut parts = Vec::new();
    let anchor = if source.starts_with('^') { "^" } else { "" };
    let mut rest = &source[anchor.len()..];
    while !anchor.is_empty() && (rest.starts_with("(?=") || rest.starts_with("(?!")) {
        let end = group_end(rest)?;
        parts.push((
            format!("^(?:{})", &rest["(?=".len()..end]),
            rest.starts_with("(?="),
        ));
        rest = &rest[end + 1..];
    }
    parts.push((format!("{anchor}{rest}"), true));
    Some(parts)
}

/// The index of the bracket that closes the group with which the source starts.
fn group_end(source: &str) -> Option<usize> {
    let mut groups = 0;
    let mut classes = 0_usize;
    let mut bytes = source.bytes().enumerate();
    while let Some((index, byte)) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'[' => classes += 1,
            b']' => classes = classes.saturating_sub(1),
            b'(' if classes == 0 => groups += 1,
            b')' if classes == 0 && groups == 1 => return Some(index),
            b')' if classes == 0 => groups -= 1,
            _ => {}
        }
    }
    None
}

fn ranges(tree: &Hir) -> usize {
    match tree.kind() {
        HirKind::Literal(literal) => literal.0.len(),
        HirKind::Class(Class::Unicode(class)) => class.ranges().len().max(1),
        HirKind::Repetition(repeat) => {
            let copies = repeat.max.unwrap_or(repeat.min).max(1);
            ranges(&repeat.sub).saturating_mul(copies as usize)
        }
        HirKind::Capture(group) => ranges(&group.sub),
        HirKind::Concat(parts) | HirKind::Alternation(parts) => {
            parts.iter().map(ranges).fold(0, usize::saturating_add)
        }
        HirKind::Empty | HirKind::Look(_) | HirKind::Class(Class::Bytes(_)) => 1,
    }
}
