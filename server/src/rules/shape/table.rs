//! Reads the table of shapes, and lays the overlay over it.

use std::collections::{BTreeMap, HashMap};
use std::sync::{LazyLock, OnceLock};

use mockvisor_script::document::built_in_table;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::node::Node;

pub(in crate::rules) static TABLE: LazyLock<Table> = LazyLock::new(Table::read);

pub(in crate::rules) struct Table {
    types: HashMap<&'static str, NamedType>,
    pub betas: BTreeMap<String, Beta>,
}

pub(in crate::rules) enum Beta {
    /// The table has whatever it adds.
    Described,
    /// It exists, and may add keys that the table lacks.
    Undescribed,
    /// It admits what this other one does.
    Includes(String),
}

/// Most requests use few of the types, so each is parsed when it is first needed.
struct NamedType {
    text: &'static RawValue,
    /// The overlay's rows for it: a path inside the type, and what to merge there.
    corrections: Vec<(Vec<String>, Map<String, Value>)>,
    node: OnceLock<Node>,
}

#[derive(Deserialize)]
struct Generated {
    betas: Vec<String>,
    #[serde(borrow)]
    types: HashMap<&'static str, &'static RawValue>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Overlay {
    betas: OverlayBetas,
    rows: Vec<Row>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct OverlayBetas {
    known: Vec<String>,
    undescribed: Vec<String>,
    includes: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Row {
    /// Only people read it, but no row goes without.
    #[serde(rename = "evidence")]
    _evidence: String,
    at: Vec<String>,
    set: Map<String, Value>,
}

impl Table {
    fn read() -> Self {
        let generated: Generated =
            serde_json::from_str(include_str!("table.json")).expect("the table is valid");
        let overlay: Overlay = built_in_table("overlay.yaml", include_str!("overlay.yaml"));

        let mut types = HashMap::new();
        for (name, text) in generated.types {
            types.insert(
                name,
                NamedType {
                    text,
                    corrections: Vec::new(),
                    node: OnceLock::new(),
                },
            );
        }
        for row in overlay.rows {
            for place in &row.at {
                let mut path = place.split('.');
                let named = path.next().and_then(|name| types.get_mut(name));
                let named =
                    named.unwrap_or_else(|| panic!("the overlay's `{place}` names no type"));
                named
                    .corrections
                    .push((path.map(str::to_owned).collect(), row.set.clone()));
            }
        }

        let OverlayBetas {
            known,
            undescribed,
            includes,
        } = overlay.betas;
        let mut betas = BTreeMap::new();
        betas.extend(
            generated
                .betas
                .into_iter()
                .chain(known)
                .map(|name| (name, Beta::Described)),
        );
        betas.extend(
            undescribed
                .into_iter()
                .map(|name| (name, Beta::Undescribed)),
        );
        betas.extend(
            includes
                .into_iter()
                .map(|(name, other)| (name, Beta::Includes(other))),
        );
        Self { types, betas }
    }

    pub(super) fn create_message(&'static self) -> &'static Node {
        static NODE: OnceLock<&Node> = OnceLock::new();
        NODE.get_or_init(|| self.get("CreateMessageParams"))
    }

    pub(super) fn count_tokens(&'static self) -> &'static Node {
        self.get("CountMessageTokensParams")
    }

    pub(super) fn get(&'static self, name: &str) -> &'static Node {
        let named = &self.types[name];
        named.node.get_or_init(|| {
            let mut shape: Value =
                serde_json::from_str(named.text.get()).expect("the table is JSON");
            for (path, correction) in &named.corrections {
                let place = path
                    .iter()
                    .try_fold(&mut shape, |inner, key| inner.get_mut(key));
                merge(
                    place.unwrap_or_else(|| panic!("{name} has no {path:?} for the overlay")),
                    correction,
                );
            }
            serde_json::from_value(shape)
                .unwrap_or_else(|error| panic!("{name} is no shape: {error}"))
        })
    }
}

fn merge(shape: &mut Value, correction: &Map<String, Value>) {
    for (key, value) in correction {
        match (shape.get_mut(key), value) {
            (_, Value::Array(order)) if key == "order" => reorder(shape, order),
            (Some(inner @ Value::Object(_)), Value::Object(deeper)) => merge(inner, deeper),
            (_, Value::Null) => {
                _ = shape
                    .as_object_mut()
                    .and_then(|facts| facts.shift_remove(key))
            }
            _ => shape[key] = value.clone(),
        }
    }
}

/// Moves the keys or variants that `order` names to the front.
fn reorder(shape: &mut Value, order: &[Value]) {
    let list = if shape.get("keys").is_some() {
        "keys"
    } else {
        "variants"
    };
    let Value::Object(named) = shape[list].take() else {
        return;
    };
    let mut named: Vec<(String, Value)> = named.into_iter().collect();
    named.sort_by_key(|(name, _)| {
        order
            .iter()
            .position(|listed| listed == name)
            .unwrap_or(order.len())
    });
    shape[list] = Value::Object(named.into_iter().collect());
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Types are parsed on first use, so this is what shows that no request can meet a broken one.
    #[test]
    fn every_type_takes_its_corrections_and_names_only_what_exists() {
        fn visit(node: &Node) {
            if let Some(name) = &node.name {
                assert!(TABLE.types.contains_key(name.as_str()), "{name}");
            }
            if let Some(pattern) = &node.pattern {
                regex::Regex::new(pattern).unwrap();
            }
            for beta in node.betas.iter().chain(node.value_betas.values().flatten()) {
                assert!(TABLE.betas.contains_key(beta), "{beta}");
            }
            let named = node
                .keys
                .0
                .iter()
                .chain(&node.variants.0)
                .map(|(_, inner)| inner);
            for inner in named
                .chain(&node.any_of)
                .chain(node.items.as_deref())
                .chain(node.entries.as_deref())
            {
                visit(inner);
            }
        }
        for name in TABLE.types.keys() {
            visit(TABLE.get(name));
        }
    }
}
