//! What the API accepts must pass. A false refusal is the worst fault.

use mockvisor_server::{Script, Server};
use serde_json::{Value, json};

use crate::support::*;

fn server_call(name: &str) -> Value {
    json!({ "type": "server_tool_use", "id": "srvtoolu_a", "name": name, "input": {} })
}

fn server_result(kind: &str, content: Value) -> Value {
    json!({ "type": kind, "tool_use_id": "srvtoolu_a", "content": content })
}

fn after(reply: impl Into<Value>, keys: Value) -> Value {
    asking([user("Hello"), assistant(reply), user("Go on")]).with(keys)
}

#[tokio::test]
async fn the_known_features_pass_without_a_note() {
    let image = json!({ "type": "image", "source": { "type": "base64", "media_type": "image/gif", "data": format!("R0lGODlhAQABAAAA{}", "A".repeat(4 << 20)) } });
    let source = json!({ "type": "text", "media_type": "text/plain", "data": "Grass is green." });
    let document =
        json!({ "type": "document", "source": source, "citations": { "enabled": true } });
    let pdf = json!({ "type": "document", "source": { "type": "url", "url": "https://example.com/a.pdf" }, "citations": { "enabled": true } });
    let found = json!({ "type": "search_result", "source": "notes", "title": "Grass", "content": [text("Green.")] });
    let cited = text("Green.").with(
        json!({ "citations": [{ "type": "char_location", "cited_text": "green", "document_index": 0,
        "document_title": null, "start_char_index": 9, "end_char_index": 14 }] }),
    );
    let mcp_call = json!({ "type": "mcp_tool_use", "id": "mcptoolu_a", "name": "ask", "server_name": "wiki", "input": {} });
    let mcp_result =
        json!({ "type": "mcp_tool_result", "tool_use_id": "mcptoolu_a", "content": [text("ok")] });
    let mcp = json!({
        "mcp_servers": [{ "type": "url", "name": "wiki", "url": "https://example.com/mcp" }],
        "tools": [{ "type": "mcp_toolset", "mcp_server_name": "wiki" }],
    });
    let ran = server_result(
        "bash_code_execution_tool_result",
        json!({ "type": "bash_code_execution_result", "content": [], "return_code": 0, "stdout": "", "stderr": "" }),
    );
    let code = json!({ "container": "container_a", "tools": [{ "type": "code_execution_20250825", "name": "code_execution" }] });
    let searched = server_result(
        "tool_search_tool_result",
        json!({ "type": "tool_search_tool_search_result", "tool_references": [] }),
    );
    let search = json!({ "tools": [
        { "type": "tool_search_tool_bm25_20251119", "name": "tool_search_tool_bm25" },
        tool("look").with(json!({ "defer_loading": true })),
    ] });
    let summary = json!({ "type": "compaction", "content": "We said hello." });
    let compact = json!({ "context_management": { "edits": [{ "type": "compact_20260112" }] } });
    let schema = json!({ "type": "object", "additionalProperties": false, "properties": { "a": { "type": "string" } } });
    let older = |keys: Value| greeting_with(json!({ "model": "claude-haiku-4-5" })).with(keys);

    let api = Api::unscripted().await;
    for (feature, request) in [
        ("images", asking([user([image, text("What is it?")])])),
        (
            "documents",
            asking([user([document.clone(), pdf, found, text("Which colour?")])]),
        ),
        (
            "citations",
            asking([user([document]), assistant([cited]), user("Go on")]),
        ),
        ("MCP", after([mcp_call, mcp_result], mcp)),
        (
            "code execution",
            after([server_call("bash_code_execution"), ran], code),
        ),
        (
            "tool search",
            after([server_call("tool_search_tool_bm25"), searched], search),
        ),
        (
            "compaction",
            after([summary.clone(), text("Hi.")], compact.clone()),
        ),
        (
            "a pause after compaction",
            asking([user("Hello"), assistant([summary])]).with(compact),
        ),
        (
            "structured output",
            greeting_with(
                json!({ "output_config": { "format": { "type": "json_schema", "schema": schema } } }),
            ),
        ),
        (
            "the vendor's client tools",
            greeting_with(json!({ "tools": [{ "type": "bash_20250124", "name": "bash" }] })),
        ),
        (
            "system messages",
            asking([
                user("Hello"),
                json!({ "role": "system", "content": "Be brief." }),
            ]),
        ),
        (
            "nulls",
            greeting_with(
                json!({ "metadata": null, "stop_sequences": null, "inference_geo": null, "cache_control": null }),
            ),
        ),
        (
            "the default temperature",
            greeting_with(json!({ "temperature": 1.0 })),
        ),
        (
            "sampling before 4.7",
            older(json!({ "temperature": 0.2, "top_k": 5 })),
        ),
        (
            "both samplers",
            greeting_with(json!({ "model": "claude-opus-4-7", "temperature": 1, "top_p": 0.99 })),
        ),
        (
            "a prefill before 4.6",
            older(json!({ "messages": [user("Hello"), assistant("Well,")] })),
        ),
        (
            "an empty prefill",
            older(json!({ "messages": [user("Hello"), assistant([text("")])] })),
        ),
    ] {
        let answer = api.post(&request).await;
        assert_eq!(
            (answer.status, api.notes().as_str()),
            (200, ""),
            "{feature}: {}",
            answer.text
        );
    }
}

#[tokio::test]
async fn a_running_call_takes_later_results_until_one_ends_it() {
    let call = |id: &str, name: &str| {
        assistant([json!({ "type": "tool_use", "id": id, "name": name, "input": {} })])
    };
    let running = result("toolu_a").with(json!({ "status": "running" }));
    let mut request = asking([user("Hello"), call("toolu_a", "run"), user([running])])
        .with(json!({ "tools": [tool("run"), { "type": "wait_20261101", "name": "wait" }] }));
    let api = Api::unscripted().await;
    for (wait, rule) in [("toolu_b", ""), ("toolu_c", "tool-result-orphan")] {
        request.add(call(wait, "wait"));
        request.add(user([result("toolu_a"), result(wait)]));
        assert_eq!(api.post(&request).await.rule(), rule);
    }
}

#[tokio::test]
async fn a_beta_can_raise_a_limit() {
    let mut api = Api::playing("{allow_rules: [model-retired], otherwise: []}").await;
    api.headers.insert(
        "anthropic-beta",
        "interleaved-thinking-2025-05-14, output-128k-2025-02-19",
    );
    let thinking = json!({ "type": "enabled", "budget_tokens": 150_000 });
    let keys =
        json!({ "model": "claude-3-7-sonnet-latest", "max_tokens": 128_000, "thinking": thinking });
    assert_eq!(api.post(&greeting_with(keys)).await.status, 200);
}

#[tokio::test]
async fn a_bearer_token_is_as_good_as_a_key() {
    let mut api = Api::playing("{api_key: secret, otherwise: []}")
        .await
        .without("x-api-key");
    api.headers.insert("authorization", "Bearer secret");
    assert_eq!(api.post(&greeting()).await.status, 200);
}

#[tokio::test]
async fn blobs_from_elsewhere_pass_when_asked_for() {
    let thinking = json!({ "type": "thinking", "thinking": "Hm.", "signature": "EqQB" });
    let advice = json!({ "type": "advisor_redacted_result", "encrypted_content": "EqQB" });
    let request = after(
        [
            thinking,
            server_call("advisor"),
            server_result("advisor_tool_result", advice),
        ],
        json!({}),
    );
    let api = Api::start(
        Server::builder().accept_foreign_blobs(true),
        Script::default(),
    )
    .await;
    assert_eq!(api.post(&request).await.status, 200);
}

#[tokio::test]
async fn a_search_result_comes_back_if_the_fake_the_script_or_the_api_could_have_sealed_it() {
    let script = "otherwise:
      - web_search: {query: q, results: [{title: Tea, url: 'https://example.com'}]}
      - raw: {type: server_tool_use, id: srvtoolu_2, name: web_search, input: {}}
      - raw: {type: web_search_tool_result, tool_use_id: srvtoolu_2,
          content: [{type: web_search_result, title: Tea, url: 'https://example.com', encrypted_content: scripted}]}
      - say: Done.";
    let api = Api::playing(script).await;
    let request = greeting_with(json!({ "tools": [web_search()] }));
    let reply = api.message(&request).await;
    let served = reply["content"][1]["content"][0]["encrypted_content"]
        .as_str()
        .unwrap();
    for (blob, status) in [
        (served, 200),
        (&"EqQB".repeat(50), 200),
        (&served[..served.len() - 8], 400),
        ("A snippet of the page.", 400),
    ] {
        let mut content = reply["content"].clone();
        content[1]["content"][0]["encrypted_content"] = json!(blob);
        let mut next = request.clone();
        next.add(assistant(content));
        next.add(user("Go on"));
        let answer = api.post(&next).await;
        assert_eq!(answer.status, status, "{blob}: {}", answer.text);
        assert_eq!(
            answer.text.contains("Invalid `encrypted_content`"),
            status == 400
        );
    }
}

#[tokio::test]
async fn a_fault_of_meaning_before_a_summary_only_gets_a_note() {
    let api = Api::unscripted().await.with_betas("compact-2026-01-12");
    let summary = assistant([
        json!({ "type": "compaction", "content": "So far." }),
        text("Hi"),
    ]);
    let orphan = user([result("toolu_a")]);
    let keys = json!({ "context_management": { "edits": [{ "type": "compact_20260112" }] } });

    let before = asking([orphan.clone(), summary.clone(), user("Go on")]).with(keys.clone());
    assert_eq!(api.post(&before).await.status, 200);
    assert!(api.notes().contains("before the last summary"));

    let after = asking([user("Hello"), summary, orphan]).with(keys);
    assert_eq!(api.post(&after).await.rule(), "tool-result-orphan");
}

#[tokio::test]
async fn a_token_count_takes_any_prefill() {
    let request =
        json!({ "model": "claude-haiku-4-5", "messages": [user("Hello"), assistant("Well, ")] });
    assert_eq!(
        Api::unscripted().await.count_tokens(&request).await.status,
        200
    );
}

#[tokio::test]
async fn extended_output_is_for_batches_on_the_models_that_have_it() {
    let api = Api::unscripted().await.with_betas("output-300k-2026-03-24");
    let long = |model| greeting_with(json!({ "model": model, "max_tokens": 200_000 }));
    assert_eq!(
        api.post(&long("claude-opus-5")).await.rule(),
        "max-tokens-limit"
    );
    for (model, outcome) in [
        ("claude-opus-5", "succeeded"),
        ("claude-sonnet-4-6", "succeeded"),
        ("claude-haiku-5-5", "succeeded"),
        ("claude-opus-5-6", "errored"),
        ("claude-haiku-4-5", "errored"),
    ] {
        let batch = api
            .submit_batch(json!([{ "custom_id": "a", "params": long(model) }]))
            .await
            .success();
        api.advance_seconds(3600).await;
        let path = format!(
            "/v1/messages/batches/{}/results",
            batch["id"].as_str().unwrap()
        );
        assert_eq!(
            api.get(&path).await.json()["result"]["type"],
            outcome,
            "{model}"
        );
    }
}

#[tokio::test]
async fn the_default_fallback_needs_the_later_beta() {
    let request = greeting_with(json!({ "model": "claude-fable-5-2", "fallbacks": "default" }));
    for (beta, status) in [
        ("server-side-fallback-2026-06-01", 400),
        ("server-side-fallback-2026-07-01", 200),
    ] {
        let api = Api::unscripted().await.with_betas(beta);
        assert_eq!(api.post(&request).await.status, status);
    }
}

#[tokio::test]
async fn a_nonstandard_keyword_gets_a_note_on_a_model_that_may_refuse_it() {
    let format = json!({ "type": "json_schema", "schema": { "type": "string", "x-order": 1 } });
    for (model, is_noted) in [("claude-opus-5-6", true), ("claude-opus-5", false)] {
        let api = Api::unscripted().await;
        api.message(&greeting_with(
            json!({ "model": model, "output_config": { "format": format } }),
        ))
        .await;
        assert_eq!(api.notes().contains("x-order"), is_noted);
    }
}
