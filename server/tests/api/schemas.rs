//! Scripted and stock values, held to the schemas of the request.

use serde_json::{Value, json};

use crate::support::*;

fn holding(property: Value) -> Value {
    json!({ "type": "object", "properties": { "it": property }, "required": ["it"], "additionalProperties": false })
}

fn offering(schema: Value) -> Value {
    greeting_with(json!({ "tools": [{ "name": "run", "input_schema": schema }] }))
}

/// The input of a forced call, and the notes on it.
async fn stock(schema: Value) -> (Value, String) {
    let api = Api::unscripted().await;
    let reply = api
        .message(
            &offering(schema)
                .with(json!({ "tool_choice": { "type": "any" }, "max_tokens": 64_000 })),
        )
        .await;
    (reply["content"][0]["input"].clone(), api.notes())
}

async fn notes_on(property: &Value, value: &Value) -> String {
    let script = json!({ "otherwise": [{ "tool": { "name": "run", "input": { "it": value } } }] });
    let api = Api::playing(&script.to_string()).await;
    api.message(&offering(holding(property.clone()))).await;
    api.notes()
}

#[tokio::test]
async fn scripted_input_that_does_not_fit_gets_a_note() {
    let rows = json!([
      [{ "type": "integer" }, 2.0, "2"],
      [{ "type": ["string", "null"] }, null, 1],
      [{ "enum": [1, "a"] }, 1.0, "A"],
      [{ "const": null }, null, 0],
      [{ "multipleOf": 0.1, "exclusiveMaximum": 1 }, 0.3, 1],
      [{ "maxLength": 2 }, "éé", "abc"],
      [{ "pattern": "^(?!x)\\w+$" }, "ax", "xa"],
      [{ "format": "date" }, "2026-01-31", "tomorrow"],
      [{ "items": { "minimum": 1 }, "uniqueItems": true }, [1, 2], [1, 1]],
      [{ "prefixItems": [{ "type": "string" }], "items": false }, ["a"], ["a", "b"]],
      [{ "contains": { "const": 1 } }, [0, 1], [0]],
      [{ "required": ["a"] }, { "a": null }, {}],
      [{ "patternProperties": { "^x": {} }, "additionalProperties": false }, { "x1": 1 }, { "y": 1 }],
      [{ "dependentRequired": { "a": ["b"] } }, { "b": 1 }, { "a": 1 }],
      [{ "anyOf": [{ "type": "null" }, { "$ref": "#" }] }, { "it": null }, { "it": 1 }],
      [{ "oneOf": [{ "minimum": 0 }, { "maximum": 5 }] }, 9, 3],
      [{ "not": { "type": "string" } }, 1, "a"],
      [{ "if": { "type": "string" }, "then": { "minLength": 2 } }, 1, "a"],
    ]);
    for row in rows.as_array().unwrap() {
        assert_eq!(notes_on(&row[0], &row[1]).await, "", "{row}");
        let notes = notes_on(&row[0], &row[2]).await;
        assert!(
            notes.contains("In otherwise.0") && notes.contains("does not fit its schema: `it"),
            "{row}: {notes}"
        );
    }
}

#[tokio::test]
async fn what_cannot_be_checked_passes_with_a_note() {
    let again = json!({ "$ref": "#/properties/it" });
    for property in [
        json!({ "$ref": "other.json#/thing" }),
        json!({ "not": { "pattern": "(a)\\1" } }),
        json!({ "allOf": [again, again] }),
    ] {
        let notes = notes_on(&property, &json!("a")).await;
        assert!(
            notes.contains("was not checked") && !notes.contains("does not fit"),
            "{property}: {notes}"
        );
    }
}

#[tokio::test]
async fn a_mismatch_is_the_scripts_error_where_the_api_guarantees_the_schema() {
    let schema = holding(json!({ "type": "integer" }));
    let strict = greeting_with(
        json!({ "tools": [{ "name": "run", "strict": true, "input_schema": schema }] }),
    );
    let formatted = greeting_with(
        json!({ "output_config": { "format": { "type": "json_schema", "schema": schema } } }),
    );
    for (request, good, bad) in [
        (
            &strict,
            "tool: {name: run, input: {it: 1}}",
            "tool: {name: run, input: {it: one}}",
        ),
        (
            &strict,
            "tool: {name: run}, stop: max_tokens",
            "tool: {name: run}",
        ),
        (
            &formatted,
            r#"say: '{"it"', say: ': 1}'"#,
            r#"say: '{"it": 1, "more": 2}'"#,
        ),
        (&formatted, "say: Sorry., stop: refusal", "say: Hello."),
    ] {
        for (script, rule) in [
            (format!("otherwise: [{good}]"), ""),
            (format!("otherwise: [{bad}]"), "script-schema-mismatch"),
            (format!("{{off_schema: true, otherwise: [{bad}]}}"), ""),
            (format!("turns: [{{off_schema: true, steps: [{bad}]}}]"), ""),
        ] {
            assert_eq!(
                Api::playing(&script).await.post(request).await.rule(),
                rule,
                "{script}"
            );
        }
    }
}

#[tokio::test]
async fn stock_values_fit_where_the_first_try_does_not() {
    let list = json!({ "type": "array", "minItems": 1, "items": { "$ref": "#/properties/it" } });
    let rows = json!([
      [{ "anyOf": [list, { "type": "string" }] }, [[["example"]]]],
      [{ "type": "string", "pattern": "\\.csv$", "minLength": 8 }, "xxxx.csv"],
      [{ "type": "string", "pattern": "^[A-Z]+_[A-Z]{3}$", "minLength": 6, "maxLength": 8 }, "AA_AAA"],
      [{ "type": "string", "pattern": "^(?=.*\\d)\\w+$" }, "aA1_"],
      [{ "type": "string", "pattern": "^(?=.*[A-Z])(?=.*\\d)(?=.*[!?]).{8,}$" }, "aA1!aA1!"],
      [{ "type": "string", "pattern": "^(a|bcd)$", "minLength": 2 }, "bcd"],
      [{ "type": "integer", "multipleOf": 2.5, "minimum": 1 }, 5],
      [{ "allOf": [{ "type": "integer", "minimum": 3 }, { "minimum": 10 }] }, 10],
      [{ "type": "number", "minimum": 0.2, "maximum": 0.2 }, 0.2],
      [{ "enum": ["a", "b"], "not": { "const": "a" } }, "b"],
      [{ "type": "array", "minItems": 2, "uniqueItems": true, "items": { "pattern": "^[a-z]{2}$" } }, ["aa", "ba"]],
      [{ "type": "object", "minProperties": 1, "additionalProperties": { "type": "boolean" } }, { "key1": true }],
    ]);
    for row in rows.as_array().unwrap() {
        let (input, notes) = stock(holding(row[0].clone())).await;
        assert_eq!(input["it"], row[1], "{row}");
        assert!(!notes.contains("schema"), "{row}: {notes}");
    }
}

#[tokio::test]
async fn a_note_says_when_no_stock_value_fits_or_it_would_be_huge() {
    for property in [
        json!({ "type": "integer", "minimum": 2, "maximum": 1 }),
        json!({ "$ref": "#" }),
        json!({ "type": "array", "minItems": 4_000_000_000_u64 }),
        json!({ "type": "string", "minLength": 4_000_000_000_u64 }),
        json!({ "type": "string", "pattern": format!("({}){{90000}}", "[a-z]".repeat(3000)) }),
        json!({ "type": "array", "minItems": 5000, "items": { "type": "string", "pattern": "\\p{L}".repeat(500) } }),
    ] {
        let (input, notes) = stock(holding(property)).await;
        assert!(input.to_string().len() < 1_000_000);
        assert!(notes.contains("No stock value was found"), "{notes}");
    }
}

#[tokio::test]
async fn a_schema_with_very_many_properties_gets_them_all() {
    let properties =
        (0..12_000).map(|number| (format!("key{number}"), json!({ "type": "integer" })));
    let (input, notes) =
        stock(json!({ "type": "object", "properties": Value::from_iter(properties) })).await;
    assert_eq!(input.as_object().unwrap().len(), 12_000);
    assert!(!notes.contains("schema"), "{notes}");
}

#[tokio::test]
async fn off_schema_lets_a_script_call_a_tool_that_is_not_declared() {
    let steps = "[tool: {name: invented}, say: Sorry.]";
    for script in [
        format!("{{off_schema: true, otherwise: {steps}}}"),
        format!("turns: [{{off_schema: true, steps: {steps}}}]"),
    ] {
        let (api, mut request) = (Api::playing(&script).await, equipped());
        let reply = api.converse(&mut request).await;
        assert_eq!(outline(&reply), "invented() | tool_use");
        request.add(results(&reply));
        assert_eq!(api.outline(&request).await, "Sorry. | end_turn");
    }
    let refused = Api::playing(&format!("otherwise: {steps}"))
        .await
        .post(&equipped())
        .await;
    assert!(refused.rule() == "script-tool-undeclared" && refused.text.contains("off_schema"));
}
