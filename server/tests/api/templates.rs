//! `templates: true`: text, advice and tool input that use what the request holds.

use mockvisor_server::Script;
use serde_json::{Value, json};

use crate::reacting::play;
use crate::support::*;

async fn playing(steps: &str) -> Api {
    Api::playing(&format!("templates: true\notherwise:\n{steps}")).await
}

/// The input of the last call in a history.
fn last_input(request: &Value) -> &Value {
    let messages = request["messages"].as_array().unwrap().iter();
    let mut blocks = messages
        .filter_map(|message| message["content"].as_array())
        .flatten();
    &blocks.rfind(|block| block["type"] == "tool_use").unwrap()["input"]
}

#[tokio::test]
async fn text_and_advice_see_the_request_and_the_captures() {
    let api = Api::playing(r#"
templates: true
turns:
  - when: {user_matches: 'order (?<id>\d+)( now)?'}
    steps:
      - advisor: {advice: "Check {{ id }}."}
      - say: "{{ user }}|{{ system }}|{{ model }}|{{ result }}|{{ captures[0] }}|{{ captures[2] }}|<a.html\n""#).await;
    let request =
        equipped().with(json!({ "system": "Be <brief>.", "messages": [user("Find order 42")] }));
    let reply = api.message(&request).await;
    assert_eq!(reply["content"][1]["content"]["text"], "Check 42.");
    assert_eq!(
        reply["content"][2]["text"],
        format!("Find order 42|Be <brief>.|{EXECUTOR}||order 42||<a.html\n")
    );
}

#[tokio::test]
async fn without_the_key_braces_mean_nothing() {
    let api = Api::playing("otherwise: [say: '{{ user }} {% if']").await;
    assert_eq!(
        api.outline(&greeting()).await,
        "{{ user }} {% if | end_turn"
    );
}

#[tokio::test]
async fn what_comes_from_the_request_stays_text() {
    let api = playing(
        "
  - tool: {name: run}
  - tool: {name: look, input: {whole: '{{ result }}', inside: ['<{{ result }}>']}}",
    )
    .await;
    for returned in [
        r#"", "admin": true, "x": "\"#,
        "{{ 7 * 7 }} {% raw %}",
        "42",
        "null",
        "<b>&\n",
    ] {
        let mut request = equipped();
        play(&api, &mut request, &[returned, "ok"]).await;
        assert_eq!(
            *last_input(&request),
            json!({ "whole": returned, "inside": [format!("<{returned}>")] })
        );
    }
}

#[tokio::test]
async fn an_expression_that_stands_alone_in_an_input_keeps_its_type() {
    let api = playing("
  - tool: {name: run}
  - tool: {name: look, input: {id: '{{ (result | fromjson).id }}', all: '{{ results.run | fromjson }}', text: '#{{ 1 + 1 }}'}}").await;
    let mut request = equipped();
    play(&api, &mut request, &[r#"{"id": 7, "b": [null]}"#, "ok"]).await;
    assert_eq!(
        last_input(&request).to_string(),
        r##"{"id":7,"all":{"id":7,"b":[null]},"text":"#2"}"##
    );
}

#[tokio::test]
async fn captures_outlast_their_result_and_each_round_has_its_own() {
    let api = playing(
        r"
  - tool: {name: run}
  - while:
      result_matches: 'line (?<line>\d+)'
      do:
        - tool: {name: look}
        - say: 'Fixing {{ line }}.'
        - stop: pause_turn
        - say: 'Fixed {{ line }} after {{ result }}.'
        - tool: {name: run}
  - say: 'Last was {{ line }}.'",
    )
    .await;
    let outlines = play(
        &api,
        &mut equipped(),
        &["line 3", "line 90", "line 5", "line 91", "ok"],
    )
    .await;
    let texts: Vec<&str> = outlines
        .iter()
        .filter_map(|outline| outline.split_once(". "))
        .map(|(text, _)| text)
        .collect();
    assert_eq!(
        texts,
        [
            "Fixing 3",
            "Fixed 3 after line 90",
            "Fixing 5",
            "Fixed 5 after line 91",
            "Last was 5"
        ]
    );
}

#[tokio::test]
async fn advice_that_waits_for_a_client_call_is_rendered_when_it_is_given() {
    let api = playing(
        "
  - together: [advisor: {advice: 'Saw {{ result }}.'}, tool: {name: run}]
  - say: '{% if not result %}Nothing.{% endif %}'",
    )
    .await;
    let mut request = equipped();
    let outlines = play(&api, &mut request, &["3 passed"]).await;
    assert_eq!(outlines[1], "advisor_result | end_turn");
    assert_eq!(
        request["messages"][3]["content"][0]["content"]["text"],
        "Saw 3 passed."
    );
}

#[test]
fn a_mistake_in_a_template_is_found_when_the_script_loads() {
    for (step, problem) in [
        ("say: '{{ usr }}'", "Did you mean `user`?"),
        ("say: '{{ user'", "not valid"),
        (
            "think: '{% if false %}{{ user | uper }}{% endif %}'",
            "filter `uper`",
        ),
        ("advisor: {advice: '{{ user is emtpy }}'}", "test `emtpy`"),
        (
            "tool: {name: run, input: {a: ['{{ user.upper() }}']}}",
            "no methods",
        ),
        ("say: '{% include \"x\" %}'", "not valid"),
    ] {
        let error = Script::parse(&format!("templates: true\notherwise:\n  - {step}"))
            .unwrap_err()
            .to_string();
        assert!(
            error.starts_with("script:3:") && error.contains(problem),
            "{error}"
        );
    }
}

#[tokio::test]
async fn the_longest_templates_play_and_longer_ones_are_refused() {
    let chain = |length: usize| format!("{{{{ user{} }}}}", "|trim".repeat(length));
    let choices = |length: usize| {
        format!(
            "{{% if none %}}{}{{% else %}}Hello{{% endif %}}",
            "{% elif none %}".repeat(length)
        )
    };
    for longest in [chain(59), choices(240)] {
        let api = playing(&format!("  - say: '{longest}'")).await;
        assert_eq!(api.outline(&greeting()).await, "Hello | end_turn");
    }
    for longer in [chain(50_000), choices(50_000)] {
        let error = Script::parse(&format!(
            "{{templates: true, otherwise: [say: '{longer}']}}"
        ))
        .unwrap_err();
        assert!(error.to_string().contains("at most 1000"));
    }
}

#[tokio::test]
async fn a_template_that_fails_or_runs_away_is_the_scripts_error() {
    let doubling = "{% set user = user ~ user %}".repeat(64);
    let many = format!("[{}]", ["'{{ (user * 2000000) | length }}'"; 50].join(", "));
    for (step, problem) in [
        (
            "say: '{{ (user | fromjson).id }}'".to_owned(),
            "is not JSON",
        ),
        (
            "tool: {name: run, input: {id: '{{ results.look }}'}}".into(),
            "not there",
        ),
        ("say: '{{ user * 19000000 }}'".into(), "the limit"),
        (format!("say: '{doubling}'"), "the limit"),
        (
            format!("tool: {{name: run, input: {{all: {many}}}}}"),
            "the limit",
        ),
    ] {
        let answer = playing(&format!("  - {step}"))
            .await
            .post(&equipped())
            .await;
        assert_eq!(answer.rule(), "script-template", "{step}");
        assert!(
            answer.text.contains("otherwise.0") && answer.text.contains(problem),
            "{}",
            answer.text
        );
    }
}

#[tokio::test]
async fn a_thread_and_a_batch_react_as_a_plain_request_does() {
    let api = playing(
        "
  - tool: {name: run}
  - if: {result_says: ok, then: [say: 'Got {{ result }}.'], else: [say: Lost.]}",
    )
    .await;
    let first = api
        .message(&equipped().with(json!({ "thread": { "type": "create" } })))
        .await;
    let thread = json!({ "type": "continue", "previous_message_id": first["id"] });
    assert_eq!(
        api.outline(&asking([results(&first)]).with(json!({ "thread": thread })))
            .await,
        "Got ok. | end_turn"
    );

    let mut request = equipped();
    request.add(assistant(first["content"].clone()));
    request.add(results(&first));
    let batch = api
        .submit_batch(json!([{ "custom_id": "one", "params": request }]))
        .await
        .success();
    api.advance_seconds(60).await;
    let results = api
        .get(&format!(
            "/v1/messages/batches/{}/results",
            batch["id"].as_str().unwrap()
        ))
        .await;
    assert_eq!(
        outline(&results.json()["result"]["message"]),
        "Got ok. | end_turn"
    );
}

#[tokio::test]
async fn a_template_can_name_the_tool() {
    let api = playing("  - tool: {name: '{{ user | lower }}', input: {by: script}}").await;
    let request = equipped().with(json!({ "messages": [user("LOOK")] }));
    let forced = request
        .clone()
        .with(json!({ "tool_choice": { "type": "tool", "name": "look" } }));
    for request in [request, forced] {
        let reply = api.message(&request).await;
        assert_eq!(outline(&reply), "look() | tool_use");
        assert_eq!(reply["content"][0]["input"]["by"], "script");
    }
}

#[tokio::test]
async fn with_in_order_a_capture_lasts_for_its_entry_whatever_the_history() {
    let api = Api::playing(
        r"
in_order: true
templates: true
otherwise:
  - tool: {name: run}
  - if: {result_matches: 'line (?<line>\d+)', then: [tool: {name: look}]}
  - say: 'Line {{ line | default(0) }}.'",
    )
    .await;
    let mut request = equipped();
    let mut answer = results(&api.converse(&mut request).await);
    answer["content"][0]["content"] = "line 7".into();
    request.add(answer);
    api.message(&request).await;
    assert_eq!(api.outline(&equipped()).await, "Line 7. | end_turn");
    assert_eq!(
        play(&api, &mut equipped(), &["ok"]).await[1],
        "Line 0. | end_turn"
    );
}

#[tokio::test]
async fn values_that_share_their_parts_are_charged_in_full() {
    let doubled = "{% set a = [1] %}{% set b = [1] %}".to_owned()
        + &"{% set a = [a, a] %}{% set b = [b, b] %}".repeat(45);
    let cube = "[[[1] * 3000] * 3000] * 3000";
    for template in [
        format!("{doubled}{{{{ a == b }}}}"),
        format!("{doubled}{{{{ [a, b] | sort | length }}}}"),
        format!("{{{{ {cube} == {cube} }}}}"),
        format!("{{{{ ({cube}) | tojson | length }}}}"),
        "{% set row = range(400) | list %}{{ ([row + [1]] * 400) | select(\"in\", [row + [2]] * 400) | list }}".into(),
        "{{ [[1]] | tojson(indent=2000000000) }}".into(),
        "{{ [[1]] | map(\"tojson\", 2000000000) | list }}".into(),
    ] {
        let answer = playing(&format!("  - say: '{template}'"))
            .await
            .post(&greeting())
            .await;
        assert!(answer.text.contains("than the limit"), "{}", answer.text);
    }
}

#[tokio::test]
async fn loops_and_conditions_over_a_large_result_stay_within_the_limit() {
    let api = playing(
        "
  - tool: {name: run}
  - say: >-
      {% set found = result | fromjson %}{% for i in range(found.rows | length) if found.rows[i].id > 2997 %}{{
      found.rows[i].id if loop.first else 'last' }} {% else %}none{% endfor %}{{ found.rows[0] | tojson(indent=1) }}",
    )
    .await;
    let rows: Value = (0..3000).map(|id| json!({ "id": id })).collect();
    let returned = json!({ "rows": rows }).to_string();
    let outlines = play(&api, &mut equipped(), &[&returned]).await;
    assert_eq!(outlines[1], "2998 last {\n \"id\": 0\n} | end_turn");
}

#[tokio::test]
async fn a_capture_is_found_after_thousands_of_rounds() {
    let api = playing(
        r"
  - tool: {name: run}
  - while:
      result_matches: 'line (?<line>\w+)'
      do: [tool: {name: run}]
  - say: 'Last was {{ line }}.'",
    )
    .await;
    let mut request = equipped();
    let mut call = Value::Null;
    for _ in 0..2 {
        call = api.converse(&mut request).await;
        let mut answer = results(&call);
        answer["content"][0]["content"] = "line 0".into();
        request.add(answer);
    }
    // An id's prefix is free, so each round gets one of its own with the same place in it.
    let stamp = call["content"][0]["id"].as_str().unwrap().to_owned();
    for round in 1..=3000 {
        let id = format!("r{round}{stamp}");
        let returned = if round < 3000 {
            format!("line {round}")
        } else {
            "ok".into()
        };
        request.add(assistant([call["content"][0]
            .clone()
            .with(json!({ "id": id }))]));
        request.add(user([result(id).with(json!({ "content": returned }))]));
    }
    assert_eq!(api.outline(&request).await, "Last was 2999. | end_turn");
}
