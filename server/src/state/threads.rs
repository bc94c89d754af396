//! Server-held threads: a conversation, kept under its last response's id.

/// Pieces of JSON text, ready to be spliced into a continuation.
pub(crate) struct Thread {
    /// The kept fields, each followed by a comma.
    pub fields: Vec<u8>,
    /// The messages, each after a comma.
    pub messages: Vec<u8>,
}

impl Thread {
    pub fn weight(&self) -> usize {
        self.fields.capacity() + self.messages.capacity() + 256
    }
}
