//! Where the validator is in a request. It is only spelled out when something is wrong.

use std::fmt::Write;

#[derive(Clone, Copy)]
pub(super) enum Path<'p> {
    Root,
    Key(&'p Path<'p>, &'p str),
    Index(&'p Path<'p>, usize),
    /// The variant of a union, which the API names in its errors as if it were a key.
    Tag(&'p Path<'p>, &'p str),
}

impl Path<'_> {
    /// As the API's errors give it, such as `messages.0.content.0.text.cache_control`.
    pub fn in_errors(&self) -> String {
        self.spell(&|path| !matches!(path, Path::Root))
    }

    /// As it is in the body, such as `messages.0.content.0.cache_control`.
    pub fn in_body(&self) -> String {
        self.spell(&|path| matches!(path, Path::Key(..) | Path::Index(..)))
    }

    fn spell(&self, is_shown: &dyn Fn(&Path) -> bool) -> String {
        let (parent, step): (_, &dyn std::fmt::Display) = match self {
            Path::Root => return String::new(),
            Path::Key(parent, name) | Path::Tag(parent, name) => (parent, name),
            Path::Index(parent, index) => (parent, index),
        };
        let mut text = parent.spell(is_shown);
        if is_shown(self) {
            let dot = if text.is_empty() { "" } else { "." };
            let _ = write!(text, "{dot}{step}");
        }
        text
    }

    /// Whether it is `messages.I.content.J`.
    pub fn is_message_block(&self) -> bool {
        matches!(
            self,
            Path::Index(
                Path::Key(Path::Index(Path::Key(Path::Root, "messages"), _), "content"),
                _
            )
        )
    }
}
