//! Finds text that YAML reads as something else, such as `say: &more to come`.

use std::collections::HashSet;

use serde_saphyr::granit_parser::{Marker, ScalarStyle, Scanner, Span, StrInput, TokenType};

use super::{Document, LoadError};

/// More would only bury the first.
const MOST_REPORTED: usize = 20;
/// The types that a `!!` tag can name.
const CORE_TAGS: [&str; 13] = [
    "str",
    "int",
    "float",
    "bool",
    "null",
    "map",
    "seq",
    "binary",
    "timestamp",
    "set",
    "omap",
    "pairs",
    "merge",
];
/// Keys whose value is text, so that a comment in place of it is a slip.
const TEXT_KEYS: [&str; 9] = [
    "user_says",
    "user_matches",
    "system_says",
    "result_says",
    "result_matches",
    "user",
    "system",
    "result",
    "message",
];

/// A place where YAML may not read what the writer meant.
pub(crate) struct Misreading {
    /// The place, the cause and the fix.
    pub message: LoadError,
    /// Nobody would mean what YAML reads there.
    pub is_certain: bool,
}

type Token<'a> = (Span, TokenType<'a>);

impl Document<'_> {
    /// `is_variant` knows the names that may stand as the tag of a list's item, as in `- !say Hello`.
    pub(crate) fn misreadings(self, is_variant: impl Fn(&str) -> bool) -> Vec<Misreading> {
        let tokens = || {
            Scanner::new(StrInput::new(self.text))
                .map_while(Result::ok)
                .map(|token| token.into_parts())
        };
        let mut aliases = None;
        let mut is_used = |name: &str| {
            let used = || {
                tokens()
                    .filter_map(|(_, token)| match token {
                        TokenType::Alias { name, .. } => Some(name),
                        _ => None,
                    })
                    .collect::<HashSet<_>>()
            };
            aliases.get_or_insert_with(used).contains(name)
        };

        let mut found = Vec::new();
        // The latest tokens, with the one being looked at in the middle.
        let mut window: Vec<Token> = Vec::new();
        let mut in_flow_map = Vec::new();
        for token in tokens().filter(|(_, token)| !matches!(token, TokenType::Comment { .. })) {
            window.push(token);
            let [(_, before), (span, current), (_, next)] = &window[..] else {
                continue;
            };
            let follows_key = matches!(before, TokenType::Value { .. });
            let mut report = |problem: String, is_certain| {
                found.push(self.misreading(span.start, &problem, is_certain))
            };
            match current {
                TokenType::FlowMappingStart { .. } => in_flow_map.push(true),
                TokenType::FlowSequenceStart { .. } => in_flow_map.push(false),
                TokenType::FlowMappingEnd { .. } | TokenType::FlowSequenceEnd { .. } => {
                    _ = in_flow_map.pop()
                }
                TokenType::Tag { handle, suffix, .. } => {
                    let is_meant = match handle.as_ref() {
                        "!" => !follows_key && is_variant(suffix),
                        "!!" => CORE_TAGS.contains(&suffix.as_ref()),
                        _ => suffix != "!",
                    };
                    if !is_meant && (plain_text(next).is_some() || ends_value(next)) {
                        report("YAML takes a word that starts with `!` for a tag, and drops it. Put quotes around the text.".into(), true);
                    }
                }
                TokenType::Anchor { name, .. }
                    if !matches!(before, TokenType::Key { .. })
                        && (plain_text(next).is_some() || ends_value(next))
                        && !is_used(name) =>
                {
                    report(
                        format!(
                            "YAML takes `&{name}` for an anchor, which nothing uses, and drops it. Put quotes around the text, or remove the anchor."
                        ),
                        false,
                    );
                }
                TokenType::Value { .. } if ends_value(next) => {
                    let key = plain_text(before).unwrap_or_default();
                    let after_colon = self
                        .rest_of_line(span.start)
                        .trim_start_matches([':', ' ', '\t']);
                    if let Some(comment) = after_colon.strip_prefix('#')
                        && (TEXT_KEYS.contains(&key) || starts_with_word(comment))
                    {
                        report(
                            format!(
                                "`#` starts a comment, so `{key}` has no value. Put quotes around the text, or write `null`."
                            ),
                            TEXT_KEYS.contains(&key),
                        );
                    }
                }
                TokenType::Scalar {
                    style: ScalarStyle::Plain { .. },
                    value,
                    ..
                } => {
                    if in_flow_map.last() == Some(&true)
                        && matches!(before, TokenType::FlowEntry { .. })
                    {
                        report(
                            format!(
                                "a comma ends a value between braces, so `{value}` is a key with no value. Put quotes around text that holds a comma."
                            ),
                            false,
                        );
                    } else if self
                        .rest_of_line(span.end)
                        .strip_prefix(" #")
                        .is_some_and(starts_with_word)
                    {
                        report("` #` starts a comment, so the rest of this line is dropped. Put quotes around the text, or a space after the `#`.".into(), false);
                    }
                }
                _ => {}
            }
            if found.len() >= MOST_REPORTED {
                break;
            }
            window.remove(0);
        }
        found
    }

    fn misreading(self, at: Marker, problem: &str, is_certain: bool) -> Misreading {
        Misreading {
            message: self.error_on_line(at.line(), at.col() + 1, problem),
            is_certain,
        }
    }

    /// The start of what follows a token on its line.
    fn rest_of_line(&self, from: Marker) -> &str {
        let rest = from
            .byte_offset()
            .and_then(|offset| self.text.get(offset..))
            .unwrap_or_default();
        rest[..rest.floor_char_boundary(40)]
            .lines()
            .next()
            .unwrap_or_default()
    }
}

fn plain_text<'a>(token: &'a TokenType) -> Option<&'a str> {
    match token {
        TokenType::Scalar {
            style: ScalarStyle::Plain { .. },
            value,
            ..
        } => Some(value),
        _ => None,
    }
}

/// Whether a value that this token would have to start is empty.
fn ends_value(token: &TokenType) -> bool {
    matches!(
        token,
        TokenType::Key { .. }
            | TokenType::BlockEnd { .. }
            | TokenType::FlowEntry { .. }
            | TokenType::FlowMappingEnd { .. }
            | TokenType::FlowSequenceEnd { .. }
    )
}

/// A comment that is meant has a space after its `#`.
fn starts_with_word(comment: &str) -> bool {
    comment.starts_with(char::is_alphanumeric)
}
