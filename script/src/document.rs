//! Reads the YAML and JSON files that users write, with errors that point at the line.
//! This is the only module that knows the YAML library.

mod misreading;

use std::fmt;
use std::io::Read;
use std::path::Path;

use serde::de::{DeserializeOwned, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_saphyr::{Error as YamlError, Location, Spanned, UserMessageFormatter};

use crate::limits::{MAX_JSON_VALUES, MAX_SCRIPT_BYTES, MB};
use crate::text::{did_you_mean, printable};

/// Why a script or a models file could not be read. Its message shows the place and the fix.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct LoadError(String);

impl LoadError {
    pub(crate) fn new(origin: &str, problem: impl fmt::Display) -> Self {
        Self(printable(&format!("{origin}: {problem}")))
    }

    /// Adds what may have led to this error.
    pub(crate) fn with_cause(self, cause: &Self) -> Self {
        Self(format!("{self}\nThe cause may be at {cause}"))
    }
}

/// The likely cause behind some of the YAML library's messages.
const HINTS: [(&str, &str); 5] = [
    ("invalid value: integer `0`", "Give a number above 0."),
    (
        "mapping values are not allowed",
        "Put quotes around text that holds `: `.",
    ),
    (
        "expected mapping start",
        "This takes keys, as in `advisor: { advice: TEXT }` or `fail: { status: 529 }`, with a plain space after each \
         colon. A comment starts with `#`.",
    ),
    (
        "unexpected character: ``",
        "Remove any Markdown fence, and put quotes around text that starts with a backtick.",
    ),
    (
        "null is not allowed",
        "Give it a value, or write \"\" for empty text.",
    ),
];

/// A text, and what to call it in errors.
#[derive(Clone, Copy)]
pub struct Document<'a> {
    origin: &'a str,
    text: &'a str,
}

impl<'a> Document<'a> {
    /// The name of its file, without the folders. `None` if it did not come from a file.
    pub(crate) fn file_name(&self) -> Option<String> {
        let path = Path::new(self.origin);
        path.extension()?;
        Some(path.file_name()?.display().to_string())
    }

    /// `origin` is what errors call the text, such as its file's path.
    pub fn new(origin: &'a str, text: &'a str) -> Self {
        Self {
            origin,
            text: text.trim_start_matches('\u{feff}'),
        }
    }

    pub(crate) fn is_too_large(self) -> bool {
        self.text.len() > MAX_SCRIPT_BYTES
    }

    /// JSON is read as the YAML that it also is.
    pub(crate) fn parse<T: DeserializeOwned>(self) -> Result<T, LoadError> {
        if self.is_too_large() {
            return Err(too_large(self.origin));
        }
        serde_saphyr::from_str_with_options(self.text, options())
            .map_err(|error| self.explain(&error))
    }

    /// Reads each document that another tool wrote, which may be far larger than a script. `!!binary` stays base64.
    pub fn parse_foreign(self) -> Result<Vec<serde_json::Value>, LoadError> {
        let mut options = options();
        options.ignore_binary_tag_for_string = true;
        // Aliases must not make a small file cost as much as a large one.
        let most_nodes = (50_000 + self.text.len()).min(MAX_JSON_VALUES / 3);
        options.budget = serde_saphyr::budget! {
            enforce_alias_anchor_ratio: false, max_nodes: most_nodes, max_events: 2 * most_nodes,
            max_documents: most_nodes,
        };
        serde_saphyr::from_multiple_with_options(self.text, options)
            .map_err(|error| self.explain(&error))
    }

    /// An error about the value at `path`, such as `turns.0.steps.2`.
    pub(crate) fn error_at(self, path: &str, problem: &str) -> LoadError {
        let keys: Vec<&str> = path.split('.').filter(|key| !key.is_empty()).collect();
        self.error_at_keys(&keys, problem)
    }

    /// For keys that may have dots in them.
    pub(crate) fn error_at_keys(self, keys: &[&str], problem: &str) -> LoadError {
        let found =
            serde_saphyr::with_deserializer_from_str_with_options(self.text, options(), |reader| {
                Finder(keys).deserialize(reader)
            });
        self.error(found.ok().flatten(), problem)
    }

    fn explain(self, error: &YamlError) -> LoadError {
        let unknown = |kind: &str, word: &str, known: &[&str]| {
            let hint = did_you_mean(word, known.iter().copied());
            format!(
                "unknown {kind} `{word}`.{hint} Known here: {}.",
                known.join(", ")
            )
        };
        let problem = match error.original_error() {
            YamlError::SerdeUnknownField { field, expected, .. } => unknown("key", field, expected),
            YamlError::SerdeUnknownVariant { variant, expected, .. } => unknown("name", variant, expected),
            YamlError::ExpectedMappingEndAfterEnumVariantValue { .. } => {
                "a step has one key. Start the next step with `- `, or indent this option under its step."
                    .into()
            }
            YamlError::InvalidScalar { ty, .. } if ty.starts_with('u') => {
                "this must be a whole number, with no quotes, point or unit, that is neither negative nor too large.".into()
            }
            other => {
                let said = serde_saphyr::MessageFormatter::format_message(&UserMessageFormatter, other);
                let hint = HINTS.iter().find(|(start, _)| said.starts_with(start));
                hint.map_or_else(|| said.to_string(), |(_, hint)| format!("{said}. {hint}"))
            }
        };
        self.error(error.location(), &problem)
    }

    fn error(self, location: Option<Location>, problem: &str) -> LoadError {
        match location {
            Some(at) => self.error_on_line(at.line() as usize, at.column() as usize, problem),
            None => LoadError::new(self.origin, problem),
        }
    }

    /// Lines and columns count from 1.
    fn error_on_line(self, number: usize, column: usize, problem: &str) -> LoadError {
        const SHOWN_BEFORE: usize = 60;
        let line = self
            .text
            .lines()
            .nth(number.saturating_sub(1))
            .unwrap_or_default()
            .replace('\t', " ");
        let skipped = column.saturating_sub(1 + SHOWN_BEFORE);
        let shown: String = line.chars().skip(skipped).take(2 * SHOWN_BEFORE).collect();
        let gutter = " ".repeat(number.to_string().len());
        let indent = " ".repeat(column.saturating_sub(1 + skipped));
        let origin = format!("{}:{number}:{column}", self.origin);
        LoadError::new(
            &origin,
            format!("{problem}\n {number} | {shown}\n {gutter} | {indent}^"),
        )
    }
}

/// Reads a YAML table that is built into the program, and that a test keeps valid.
///
/// It goes by way of a JSON value, since the YAML reader takes seconds to compile for each further type.
pub fn built_in_table<T: DeserializeOwned>(name: &str, text: &str) -> T {
    serde_json::from_value(built_in_value(name, text))
        .unwrap_or_else(|error| panic!("{name}: {error}"))
}

fn built_in_value(name: &str, text: &str) -> serde_json::Value {
    Document::new(name, text)
        .parse()
        .unwrap_or_else(|error| panic!("{error}"))
}

/// Reads a UTF-8 file that is within the limit for a script.
pub fn read_file(path: &Path) -> Result<String, LoadError> {
    let origin = path.display().to_string();
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| {
            file.take(MAX_SCRIPT_BYTES as u64 + 1)
                .read_to_end(&mut bytes)
        })
        .map_err(|error| LoadError::new(&origin, error))?;
    if bytes.len() > MAX_SCRIPT_BYTES {
        return Err(too_large(&origin));
    }
    String::from_utf8(bytes)
        .map_err(|_| LoadError::new(&origin, "this is not UTF-8 text. Save it as UTF-8."))
}

/// Writes YAML that [`Document::parse`] reads back as the same value.
pub(crate) fn to_yaml(value: &impl Serialize) -> String {
    // Block scalars would be easier on the eye, but quoting is what keeps every character as it is.
    let options =
        serde_saphyr::ser_options! { prefer_block_scalars: false, compact_list_indent: false };
    serde_saphyr::to_string_with_options(value, options).expect("our values have string keys")
}

fn too_large(origin: &str) -> LoadError {
    LoadError::new(
        origin,
        format!(
            "larger than the limit of {} MB. Split it.",
            MAX_SCRIPT_BYTES / MB
        ),
    )
}

fn options() -> serde_saphyr::Options {
    serde_saphyr::options! {
        strict_booleans: true,
        // A postcode or an id keeps its zeros.
        leading_zero_numbers_as_strings: true,
        with_snippet: false,
        // The caps on nodes and bytes already bound what aliases can expand to.
        budget: serde_saphyr::budget! { enforce_alias_anchor_ratio: false },
    }
}

/// Walks down a path of keys and indexes, and yields where the value at its end starts.
struct Finder<'a>(&'a [&'a str]);

impl<'de> DeserializeSeed<'de> for Finder<'_> {
    type Value = Option<Location>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        if self.0.is_empty() {
            return Spanned::<IgnoredAny>::deserialize(deserializer)
                .map(|value| Some(value.referenced));
        }
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Finder<'_> {
    type Value = Option<Location>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a map or a list")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut found = None;
        while let Some(key) = map.next_key::<String>()? {
            if key == self.0[0] {
                found = map.next_value_seed(Finder(&self.0[1..]))?;
            } else {
                map.next_value::<IgnoredAny>()?;
            }
        }
        Ok(found)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
        for _ in 0..self.0[0].parse().unwrap_or(0) {
            list.next_element::<IgnoredAny>()?;
        }
        let found = list.next_element_seed(Finder(&self.0[1..]))?.flatten();
        while list.next_element::<IgnoredAny>()?.is_some() {}
        Ok(found)
    }
}
