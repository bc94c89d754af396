//! What an entry's regular expressions have captured so far.

use std::collections::BTreeMap;
use std::sync::Arc;

use mockvisor_script::pattern::Pattern;

#[derive(Clone, Default)]
pub(crate) struct Captures {
    /// The latest text of each named group.
    pub named: BTreeMap<String, Arc<str>>,
    /// Every group of the expression that matched last, with its name if it has one.
    pub last_match: Vec<(Option<String>, Arc<str>)>,
}

impl Captures {
    /// Takes the groups of the pattern's first match in the text.
    pub fn add(&mut self, pattern: &Pattern, text: &str) {
        self.last_match.clear();
        for (name, text) in pattern.captures(text).unwrap_or_default() {
            let (name, text) = (name.map(str::to_owned), Arc::<str>::from(text));
            self.named
                .extend(name.clone().map(|name| (name, text.clone())));
            self.last_match.push((name, text));
        }
    }
}
