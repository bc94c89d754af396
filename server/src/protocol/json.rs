//! A JSON tree that borrows its strings from the request body.
//!
//! Agents resend their whole history on every call, so the body is parsed once into this tree and
//! every later stage reads it in place. A tree, unlike typed structs, also lets the rules report
//! every fault of a malformed request, each with its path.

use std::borrow::Cow;
use std::cell::Cell;
use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde::{Serialize, Serializer};

use crate::limits::MAX_JSON_VALUES;

#[derive(Debug)]
pub(crate) enum Json<'a> {
    Null,
    Bool(bool),
    Number(serde_json::Number),
    Text(Cow<'a, str>),
    List(Vec<Json<'a>>),
    Object(Vec<(Cow<'a, str>, Json<'a>)>),
}

impl<'a> Json<'a> {
    pub fn parse(bytes: &'a [u8]) -> serde_json::Result<Self> {
        let text = std::str::from_utf8(bytes).map_err(serde_json::Error::custom)?;
        let mut parser = serde_json::Deserializer::from_str(text);
        let tree = Reader {
            values_left: &Cell::new(MAX_JSON_VALUES),
        }
        .deserialize(&mut parser)?;
        parser.end()?;
        Ok(tree)
    }

    /// A null counts as absent, since clients add nulls freely and the API takes them so.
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
        self.as_text() == Some("")
    }

    /// Whether it is text with nothing but whitespace.
    pub fn is_blank(&self) -> bool {
        self.as_text()
            .is_some_and(|text| text.trim_start().is_empty())
    }

    pub fn as_number(&self) -> Option<f64> {
        match self {
            Json::Number(number) => number.as_f64(),
            _ => None,
        }
    }

    /// `1024.0` is an integer too: some clients have only one number type.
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
        self.block_text_value()?.as_text()
    }

    /// That text as the value that it is, which can be measured without being unescaped.
    pub fn block_text_value(&self) -> Option<&Json<'a>> {
        let text = if matches!(self, Json::Text(_)) {
            self
        } else {
            self.get("text")?
        };
        matches!(text, Json::Text(_)).then_some(text)
    }
}

impl Serialize for Json<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Json::Null => serializer.serialize_unit(),
            Json::Bool(value) => value.serialize(serializer),
            Json::Number(number) => number.serialize(serializer),
            Json::Text(text) => text.serialize(serializer),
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

#[derive(Clone, Copy)]
struct Reader<'b> {
    values_left: &'b Cell<usize>,
}

impl<'de> DeserializeSeed<'de> for Reader<'_> {
    type Value = Json<'de>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Json<'de>, D::Error> {
        let Some(left) = self.values_left.get().checked_sub(1) else {
            return Err(D::Error::custom(format!(
                "mockvisor reads at most {MAX_JSON_VALUES} keys and values"
            )));
        };
        self.values_left.set(left);
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Reader<'_> {
    type Value = Json<'de>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Json<'de>, E> {
        Ok(Json::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Json<'de>, E> {
        Ok(Json::Bool(value))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Json<'de>, E> {
        Ok(Json::Number(value.into()))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Json<'de>, E> {
        Ok(Json::Number(value.into()))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Json<'de>, E> {
        Ok(serde_json::Number::from_f64(value).map_or(Json::Null, Json::Number))
    }

    fn visit_borrowed_str<E>(self, value: &'de str) -> Result<Json<'de>, E> {
        Ok(Json::Text(Cow::Borrowed(value)))
    }

    fn visit_str<E>(self, value: &str) -> Result<Json<'de>, E> {
        Ok(Json::Text(Cow::Owned(value.to_owned())))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Json<'de>, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = list.next_element_seed(self)? {
            items.push(item);
        }
        Ok(Json::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Json<'de>, A::Error> {
        let mut entries = Vec::new();
        while let Some(Json::Text(key)) = map.next_key_seed(self)? {
            entries.push((key, map.next_value_seed(self)?));
        }
        Ok(Json::Object(entries))
    }
}
