//! The keys and values of a content block.

use std::borrow::Cow;
use std::ops::Index;

use serde::{Serialize, Serializer};
use serde_json::Value;

use super::block::BlockKind;
use super::json::{ObjectWriter, WriteJson};

/// A block's keys in the order in which they are sent. A block has only a few, and most are fixed words,
/// so a list spares the hashing and the allocations of a JSON object.
#[derive(Clone, Debug)]
pub(crate) struct Fields {
    kind: BlockKind,
    entries: Vec<(Cow<'static, str>, Value)>,
}

impl Fields {
    /// A block that has only its `type` so far.
    pub fn new(type_name: impl Into<String>) -> Self {
        let type_name = type_name.into();
        let kind = BlockKind::of(&type_name);
        let mut entries = Vec::with_capacity(5);
        entries.push(("type".into(), type_name.into()));
        Self { kind, entries }
    }

    pub fn with(mut self, key: &'static str, value: impl Into<Value>) -> Self {
        self.set(key, value);
        self
    }

    /// A key that is already there keeps its place.
    pub fn set(&mut self, key: &'static str, value: impl Into<Value>) {
        match self.get_mut(key) {
            Some(old) => *old = value.into(),
            None => self.entries.push((key.into(), value.into())),
        }
    }

    pub fn kind(&self) -> BlockKind {
        self.kind
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        let (_, value) = self.entries.iter().find(|(name, _)| name == key)?;
        Some(value)
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Value> {
        let (_, value) = self.entries.iter_mut().find(|(name, _)| name == key)?;
        Some(value)
    }
}

impl From<Value> for Fields {
    fn from(block: Value) -> Self {
        let kind = super::block::kind_of(&block);
        let entries = match block {
            Value::Object(entries) => entries
                .into_iter()
                .map(|(key, value)| (key.into(), value))
                .collect(),
            _ => Vec::new(),
        };
        Self { kind, entries }
    }
}

/// A key that is absent reads as null, as it does in a JSON value.
impl Index<&str> for Fields {
    type Output = Value;

    fn index(&self, key: &str) -> &Value {
        self.get(key).unwrap_or(&Value::Null)
    }
}

impl Serialize for Fields {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.entries.iter().map(|(key, value)| (key, value)))
    }
}

impl WriteJson for Fields {
    fn write_json(&self, out: &mut Vec<u8>) {
        let mut object = ObjectWriter::open(out);
        for (key, value) in &self.entries {
            match key {
                Cow::Borrowed(own) => object.field(own, value),
                Cow::Owned(scripted) => object.entry(scripted, value),
            }
        }
        object.close();
    }
}
