//! Any text as a script is refused, or else plays and is written back as it was read.

#![no_main]

use std::sync::LazyLock;

use mockvisor_script::api::ADVISOR_BETA;
use mockvisor_script::models::Models;
use mockvisor_server::Script;
use mockvisor_server::internal::review::Fake;

static FAKE: LazyLock<Fake> = LazyLock::new(|| Fake::new(0, Models::built_in(), false));
const REQUEST: &[u8] = br#"{"model": "claude-sonnet-5", "max_tokens": 200, "stream": true,
    "messages": [{"role": "user", "content": "Hello"}],
    "tools": [{"type": "advisor_20260301", "name": "advisor", "model": "claude-opus-5", "max_tokens": 1024},
              {"name": "run_bash", "input_schema": {"type": "object"}}]}"#;

/// Has a tool result for branches and templates to read, and a schema to check input against.
const FOLLOW_UP: &[u8] = br##"{"model": "claude-sonnet-5", "max_tokens": 200, "system": "Be brief.",
    "messages": [{"role": "user", "content": "Find order 42"},
        {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "run_bash", "input": {}}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": "{\"id\": 7}"}]}],
    "tools": [{"name": "run_bash", "input_schema": {"type": "object", "required": ["command"],
        "properties": {"command": {"type": "string", "pattern": "^\\w+$"}},
        "additionalProperties": {"$ref": "#"}}}]}"##;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(script) = Script::parse(text) {
        FAKE.answer(&script, ADVISOR_BETA, REQUEST);
        FAKE.answer(&script, ADVISOR_BETA, FOLLOW_UP);
        assert_eq!(
            Script::parse(&script.to_yaml()).unwrap().file(),
            script.file()
        );
    }
});
