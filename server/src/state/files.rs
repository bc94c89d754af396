//! Uploaded files.

use std::sync::Arc;

use bytes::Bytes;
use rpds::HashTrieMapSync;

use crate::limits::{MAX_FILE_CONTENT_BYTES, MAX_FILES};

#[derive(Clone, Default)]
pub(crate) struct Files {
    by_id: HashTrieMapSync<String, Arc<File>>,
    /// The bytes that they take.
    pub weight: usize,
}

pub(crate) struct File {
    pub id: String,
    /// The number of the request that uploaded it, by which lists are ordered.
    pub number: u64,
    pub filename: String,
    pub mime_type: String,
    pub size_bytes: usize,
    /// Empty for a file of a kind or size that no message could make the model read.
    pub content: Bytes,
    pub created_ms: u64,
    pub expires_ms: Option<u64>,
}

impl File {
    pub fn has_expired(&self, now_ms: u64) -> bool {
        self.expires_ms
            .is_some_and(|expires_ms| expires_ms <= now_ms)
    }

    fn weight(&self) -> usize {
        self.content.len() + self.filename.len() + self.mime_type.len() + 256
    }
}

impl Files {
    pub fn get(&self, id: &str) -> Option<&File> {
        self.by_id.get(id).map(Arc::as_ref)
    }

    /// In no particular order.
    pub fn iter(&self) -> impl Iterator<Item = &File> {
        self.by_id.values().map(Arc::as_ref)
    }

    pub fn has_room_for(&self, file: &File) -> bool {
        self.by_id.size() < MAX_FILES && self.weight + file.weight() <= MAX_FILE_CONTENT_BYTES
    }

    pub(super) fn add(&mut self, file: Arc<File>) {
        self.weight += file.weight();
        self.by_id.insert_mut(file.id.clone(), file);
    }

    pub(super) fn delete(&mut self, id: &str) {
        self.weight -= self.get(id).map_or(0, File::weight);
        self.by_id.remove_mut(id);
    }
}
