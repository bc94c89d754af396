//! A JSON tree that borrows its strings from the request body.
//!
//! Agents resend their whole history on every call, so the body is parsed once into this tree and
//! every later stage reads it in place. A tree, unlike typed structs, also lets the rules report
//! every fault of a malformed request, each with its path.

mod parser;
mod scan;
mod text;
mod writer;

use std::borrow::Cow;

use serde::de::Error;
use serde::{Serialize, Serializer};

pub(crate) use self::text::Text;
pub(crate) use self::writer::{ObjectWriter, WriteJson};

#[derive(Clone, Debug)]
pub(crate) enum Json<'a> {
    Null,
    Bool(bool),
    Number(serde_json::Number),
    Text(Text<'a>),
    List(Vec<Json<'a>>),
    Object(Vec<(Cow<'a, str>, Json<'a>)>),
}

impl<'a> Json<'a> {
    pub fn parse(bytes: &'a [u8]) -> serde_json::Result<Self> {
        parser::parse(bytes).map_err(serde_json::Error::custom)
    }

    /// A null counts as absent. Whether it may stand there at all is for the rules on shape.
    pub fn get(&self, key: &str) -> Option<&Json<'a>> {
        let (_, value) = self.entries().iter().rfind(|(name, _)| name == key)?;
        (!matches!(value, Json::Null)).then_some(value)
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.get(key)?.as_text()
    }

    pub fn count(&self, key: &str) -> Option<u64> {
        self.get(key)?
            .as_integer()
            .map(|number| number.max(0).unsigned_abs())
    }

    pub fn is_true(&self, key: &str) -> bool {
        matches!(self.get(key), Some(Json::Bool(true)))
    }

    pub fn list(&self, key: &str) -> &[Json<'a>] {
        self.get(key).map_or(&[], Json::items)
    }

    pub fn as_text(&self) -> Option<&str> {
        match self {
            Json::Text(text) => Some(text),
            _ => None,
        }
    }

    pub fn is_empty_text(&self) -> bool {
        matches!(self, Json::Text(text) if text.is_empty())
    }

    pub fn as_number(&self) -> Option<f64> {
        match self {
            Json::Number(number) => number.as_f64(),
            _ => None,
        }
    }

    /// `1024.0` counts, as it does in JSON Schema.
    pub fn as_integer(&self) -> Option<i64> {
        self.as_number()
            .filter(|number| number.fract() == 0.0)
            .map(|number| number as i64)
    }

    pub fn items(&self) -> &[Json<'a>] {
        match self {
            Json::List(items) => items,
            _ => &[],
        }
    }

    pub fn entries(&self) -> &[(Cow<'a, str>, Json<'a>)] {
        match self {
            Json::Object(entries) => entries,
            _ => &[],
        }
    }

    /// The blocks of a `content` or `system` value, where a string stands for one text block.
    pub fn blocks(&self) -> &[Json<'a>] {
        match self {
            Json::Text(_) => std::slice::from_ref(self),
            other => other.items(),
        }
    }

    /// The text of one of [`Json::blocks`].
    pub fn block_text(&self) -> Option<&str> {
        self.block_text_as_sent().map(|text| &**text)
    }

    /// That text as it was sent, which can be measured and hashed without being unescaped.
    pub fn block_text_as_sent(&self) -> Option<&Text<'a>> {
        match (self, self.get("text")) {
            (Json::Text(text), _) | (_, Some(Json::Text(text))) => Some(text),
            _ => None,
        }
    }
}

impl Serialize for Json<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Json::Null => serializer.serialize_unit(),
            Json::Bool(value) => value.serialize(serializer),
            Json::Number(number) => number.serialize(serializer),
            Json::Text(text) => serializer.serialize_str(text),
            Json::List(items) => items.serialize(serializer),
            Json::Object(entries) => {
                serializer.collect_map(entries.iter().map(|(key, value)| (key, value)))
            }
        }
    }
}

/// Serializes one of our own values, none of which can fail to serialize.
pub(crate) fn write(buffer: &mut Vec<u8>, value: &impl Serialize) {
    serde_json::to_writer(buffer, value)
        .expect("our values have string keys and a Vec takes any write");
}

pub(crate) fn to_vec(value: &impl Serialize) -> Vec<u8> {
    let mut buffer = Vec::with_capacity(1024);
    write(&mut buffer, value);
    buffer
}
