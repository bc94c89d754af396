//! Finds where two JSON values differ in meaning.

use serde_json::{Number, Value};

pub(crate) struct Difference<'a> {
    /// From the compared value down, each key after a dot.
    pub path: String,
    pub expected: &'a Value,
    pub actual: &'a Value,
}

impl Difference<'_> {
    /// Whether an optional field was dropped, and nothing else.
    pub fn is_lost_detail(&self) -> bool {
        const OPTIONAL: [&str; 6] = [
            "stop_reason",
            "citations",
            "page_age",
            "retrieved_at",
            "title",
            "error_message",
        ];
        let mut keys = self.path.rsplit('.');
        self.actual.is_null()
            && keys.next().is_some_and(|key| OPTIONAL.contains(&key))
            && !keys.any(|key| key == "input")
    }

    /// The field that differs, such as `input`. The keys inside a field vary with its content, and are left out.
    pub fn field(&self) -> &str {
        let mut keys = self.path.split('.');
        if self.is_lost_detail() {
            return keys.next_back().unwrap_or_default();
        }
        keys.find(|key| !key.is_empty() && key.parse::<usize>().is_err())
            .unwrap_or_default()
    }
}

/// Blind to key order, added nulls, cache marks and spelled-out defaults, except inside a tool's `input`.
pub(crate) fn differences<'a>(expected: &'a Value, actual: &'a Value) -> Vec<Difference<'a>> {
    let mut found = Vec::new();
    if expected != actual {
        walk(expected, actual, false, &mut Vec::new(), &mut found);
    }
    found
}

pub(crate) fn same(expected: &Value, actual: &Value) -> bool {
    differences(expected, actual).is_empty()
}

#[derive(Clone, Copy)]
enum Key<'a> {
    Name(&'a str),
    Index(usize),
}

fn walk<'a>(
    expected: &'a Value,
    actual: &'a Value,
    exact: bool,
    keys: &mut Vec<Key<'a>>,
    found: &mut Vec<Difference<'a>>,
) {
    let mut descend = |key, expected, actual, exact| {
        keys.push(key);
        walk(expected, actual, exact, keys, found);
        keys.pop();
    };
    match (expected, actual) {
        (Value::Object(left), Value::Object(right))
            if !exact
                || left.len() == right.len() && left.keys().all(|key| right.contains_key(key)) =>
        {
            for key in left
                .keys()
                .chain(right.keys().filter(|key| !left.contains_key(*key)))
            {
                let meant = |side: &'a Value| {
                    if !exact && is_default(key, &side[key]) {
                        &Value::Null
                    } else {
                        &side[key]
                    }
                };
                descend(
                    Key::Name(key),
                    meant(expected),
                    meant(actual),
                    exact || key == "input",
                );
            }
        }
        (Value::Array(left), Value::Array(right)) if left.len() == right.len() => {
            for (index, (left, right)) in left.iter().zip(right).enumerate() {
                descend(Key::Index(index), left, right, exact);
            }
        }
        // Many languages have one number type, so 2.0 may come back as 2.
        (Value::Number(left), Value::Number(right))
            if whole(left).is_some_and(|left| Some(left) == whole(right)) => {}
        _ if expected == actual => {}
        _ => {
            let path = keys.iter().map(|key| match key {
                Key::Name(name) => format!(".{name}"),
                Key::Index(index) => format!(".{index}"),
            });
            found.push(Difference {
                path: path.collect(),
                expected,
                actual,
            });
        }
    }
}

/// The exact value of a number with no fraction. Past 2^53 a float cannot hold every integer.
fn whole(number: &Number) -> Option<i128> {
    let float = || {
        number
            .as_f64()
            .filter(|float| float.fract() == 0.0 && float.abs() < 1e38)
    };
    number
        .as_i128()
        .or_else(|| float().map(|float| float as i128))
}

fn is_default(key: &str, value: &Value) -> bool {
    match key {
        "cache_control" => true,
        "is_error" => value == false,
        "caller" => value["type"] == "direct",
        "citations" => value.as_array().is_some_and(Vec::is_empty),
        _ => false,
    }
}
