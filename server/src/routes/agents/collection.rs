//! A bounded set of agents, environments or sessions, by id and in the order of their creation.

use std::collections::BTreeMap;

use mockvisor_script::rule_catalog::RuleId;

use crate::protocol::ids;
use crate::routes::Context;
use crate::routes::error::ApiError;

pub(super) struct Collection<T> {
    noun: &'static str,
    id_prefix: &'static str,
    most: usize,
    /// Each with its number in the order of creation.
    held: BTreeMap<String, (u64, T)>,
    created: u64,
}

impl<T> Collection<T> {
    pub fn new(noun: &'static str, id_prefix: &'static str, most: usize) -> Self {
        Self {
            noun,
            id_prefix,
            most,
            held: BTreeMap::new(),
            created: 0,
        }
    }

    pub fn get(&self, id: &str) -> Result<&T, ApiError> {
        let (_, item) = self.held.get(id).ok_or_else(|| not_found(self.noun, id))?;
        Ok(item)
    }

    pub fn get_mut(&mut self, id: &str) -> Result<&mut T, ApiError> {
        let (_, item) = self
            .held
            .get_mut(id)
            .ok_or_else(|| not_found(self.noun, id))?;
        Ok(item)
    }

    pub fn remove(&mut self, id: &str) -> Result<T, ApiError> {
        let (_, item) = self
            .held
            .remove(id)
            .ok_or_else(|| not_found(self.noun, id))?;
        Ok(item)
    }

    pub fn ids(&self) -> Vec<String> {
        self.held.keys().cloned().collect()
    }

    /// Oldest first, each with its number.
    pub fn numbered(&self) -> impl Iterator<Item = (u64, &T)> {
        let mut all: Vec<(u64, &T)> = self
            .held
            .values()
            .map(|(number, item)| (*number, item))
            .collect();
        all.sort_by_key(|(number, _)| *number);
        all.into_iter()
    }

    /// The id for the next one, if there is room for it.
    pub fn next_id(&self, context: &Context) -> Result<String, ApiError> {
        if self.held.len() >= self.most {
            return Err(full(&format!(
                "a sandbox holds at most {} {}s",
                self.most, self.noun
            )));
        }
        let sandbox = context.script.0.digest.with_number(context.fake.seed);
        Ok(ids::plain(
            self.id_prefix,
            sandbox.with(self.noun).with_number(self.created).0,
        ))
    }

    pub fn put(&mut self, id: String, item: T) {
        self.held.insert(id, (self.created, item));
        self.created += 1;
    }
}

pub(super) fn not_found(noun: &str, id: &str) -> ApiError {
    ApiError::new(RuleId::NotFound, format!("The {noun} {id} was not found."))
}

pub(super) fn full(limit: &str) -> ApiError {
    ApiError::new(
        RuleId::Capacity,
        format!("mockvisor: {limit}. Use another sandbox, or delete this one."),
    )
}
