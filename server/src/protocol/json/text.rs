//! A JSON string that is only unescaped when something reads it.
//!
//! Most of a long history is tool results, of which the fake needs no more than a length and a digest.

use std::cell::OnceCell;
use std::ops::Deref;

use crate::protocol::ids::Digest;

#[derive(Clone, Debug)]
pub(crate) enum Text<'a> {
    /// It has no escapes, so the bytes as sent are the text.
    Plain(&'a str),
    Escaped(Box<Escaped<'a>>),
}

#[derive(Clone, Debug)]
pub(crate) struct Escaped<'a> {
    /// As sent, with its quotes, and with every escape checked. Empty for a text that was never sent.
    pub(super) quoted: &'a str,
    /// In bytes, once unescaped.
    pub(super) length: usize,
    /// It is spelled as `serde_json` would spell it, with no `\u` and no `\/`.
    pub(super) is_canonical: bool,
    pub(super) unescaped: OnceCell<String>,
}

impl Text<'_> {
    pub fn len(&self) -> usize {
        match self {
            Text::Plain(text) => text.len(),
            Text::Escaped(escaped) => escaped.length,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether it has nothing but whitespace.
    pub fn is_blank(&self) -> bool {
        if let Text::Escaped(escaped) = self
            && escaped.is_canonical
        {
            let mut rest = escaped.quoted[1..].trim_start();
            while let Some(after) = [r"\n", r"\t", r"\r"]
                .iter()
                .find_map(|escape| rest.strip_prefix(escape))
            {
                rest = after.trim_start();
            }
            if !rest.starts_with('\\') {
                return rest == "\"";
            }
        }
        self.trim_start().is_empty()
    }

    /// Adds the text to a digest. Every spelling of it gives the same one: that of its canonical spelling.
    pub fn add_to(&self, digest: Digest) -> Digest {
        let inside = |quoted: &str| digest.with(&quoted[1..quoted.len() - 1]);
        match self {
            Text::Plain(text) => digest.with(text),
            Text::Escaped(escaped) if escaped.is_canonical => inside(escaped.quoted),
            Text::Escaped(_) => {
                inside(&serde_json::to_string(&**self).expect("a string serializes"))
            }
        }
    }
}

impl From<String> for Text<'_> {
    fn from(text: String) -> Self {
        Text::Escaped(Box::new(Escaped {
            quoted: "",
            length: text.len(),
            is_canonical: false,
            unescaped: text.into(),
        }))
    }
}

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        match self {
            Text::Plain(text) => text,
            Text::Escaped(escaped) => escaped.unescaped.get_or_init(|| {
                serde_json::from_str(escaped.quoted).expect("the parser has checked the string")
            }),
        }
    }
}
