//! Requests that wait for a function or a person to give them steps.

use std::cell::Cell;

use futures_util::future::join_all;
use http_body_util::BodyExt;
use mockvisor_server::{Script, Server};
use serde_json::{Value, json};

use crate::support::*;

/// A sandbox, and the side of it that gives steps.
struct Asked {
    api: Api,
    id: String,
    /// The number of the last waiting request that was seen.
    seen: Cell<u64>,
}

impl Asked {
    async fn function(query: &str) -> Self {
        let api = Api::unscripted().await;
        let path = format!("/_mock/sandboxes?function=true{query}");
        let created = api.send("POST", &path, String::new()).await.json();
        let key = created["api_key"].as_str().unwrap().to_owned().leak();
        Self {
            api: api.with("x-api-key", key),
            id: created["id"].as_str().unwrap().into(),
            seen: Cell::new(0),
        }
    }

    async fn person(script: Script) -> Self {
        Self {
            api: Api::start(Server::builder().interactive(true), script).await,
            id: "test".into(),
            seen: Cell::new(0),
        }
    }

    async fn poll(&self, after: u64, wait_ms: u64) -> Answer {
        let id = &self.id;
        let path = format!("/_mock/sandboxes/{id}/waiting?after={after}&wait_ms={wait_ms}");
        self.api.get(&path).await
    }

    async fn next(&self) -> Value {
        let waiting = self.poll(self.seen.get(), 60_000).await.success()["waiting"][0].take();
        self.seen.set(waiting["number"].as_u64().unwrap());
        waiting
    }

    async fn decide(&self, waiting: &Value, decision: Value) -> Answer {
        let path = format!("/_mock/sandboxes/{}/waiting/{}", self.id, waiting["number"]);
        self.api.send("POST", &path, decision.to_string()).await
    }

    async fn give(&self, waiting: &Value, steps: Value) {
        let answer = self.decide(waiting, json!({ "steps": steps })).await;
        assert_eq!(answer.status, 204, "{}", answer.text);
    }

    /// Sends a request that must wait, and gives it steps.
    async fn post(&self, request: &Value, steps: Value) -> Answer {
        let giving = async { self.give(&self.next().await, steps).await };
        tokio::join!(self.api.post(request), giving).0
    }

    async fn converse(&self, request: &mut Value, steps: Value) -> Value {
        let reply = self.post(request, steps).await.success();
        request.add(assistant(reply["content"].clone()));
        reply
    }

    /// Fails at once, and does not hang, if the request waits.
    async fn post_unasked(&self, request: &Value) -> Answer {
        tokio::select! {
            answer = self.api.post(request) => answer,
            waiting = self.next() => panic!("it waits: {waiting}"),
        }
    }

    async fn outline_unasked(&self, request: &Value) -> String {
        outline(&self.post_unasked(request).await.success())
    }
}

fn look() -> Value {
    json!({ "tool": { "name": "look" } })
}

#[tokio::test]
async fn steps_last_until_they_are_used_up() {
    let asked = Asked::function("").await;
    let mut request = equipped();
    let call = asked.converse(&mut request, json!([look(), look()])).await;
    request.add(results(&call));
    let second = asked.post_unasked(&request).await.success();
    assert_eq!(outline(&second), "look() | tool_use");

    request.add(assistant(second["content"].clone()));
    request.add(results(&second));
    let steps = json!([{ "usage": { "output_tokens": 77 } }, { "say": "Seen." }]);
    let end = asked.converse(&mut request, steps).await;
    assert_eq!(outline(&end), "Seen. | end_turn");
    assert_eq!(end["usage"]["output_tokens"], 77);

    request.add(user("More"));
    let next = asked.converse(&mut request, json!([look()])).await;
    assert_eq!(outline(&next), "look() | tool_use");
}

#[tokio::test]
async fn a_refused_request_and_a_token_count_do_not_wait() {
    let asked = Asked::function("").await;
    let refused = greeting_with(json!({ "max_tokens": "many" }));
    assert_eq!(asked.post_unasked(&refused).await.status, 400);
    asked.api.count_tokens(&greeting()).await.success();
}

#[tokio::test]
async fn a_retry_plays_on_and_a_repeated_question_is_asked_again() {
    let asked = Asked::function("").await;
    let steps = json!([{ "fail": { "status": 529, "times": 2 } }, { "say": "One." }]);
    assert_eq!(asked.post(&greeting(), steps).await.status, 529);
    assert_eq!(asked.post_unasked(&greeting()).await.status, 529);
    assert_eq!(asked.outline_unasked(&greeting()).await, "One. | end_turn");

    let only_a_failure = json!([{ "fail": { "status": 500 } }]);
    assert_eq!(asked.post(&greeting(), only_a_failure).await.status, 500);
    let again = asked.post(&greeting(), json!([{ "say": "Two." }])).await;
    assert_eq!(outline(&again.success()), "Two. | end_turn");

    let retrying = Asked {
        api: asked.api.with("x-stainless-retry-count", "1"),
        ..asked
    };
    assert_eq!(
        retrying.outline_unasked(&greeting()).await,
        "Two. | end_turn"
    );
}

#[tokio::test]
async fn a_resume_plays_on_and_asks_only_when_nothing_is_left() {
    let asked = Asked::function("").await;
    let pause = json!({ "stop": "pause_turn" });
    let consult = json!({ "advisor": { "advice": "Go on.", "pause": true } });
    let mut request = equipped();
    asked
        .converse(&mut request, json!([{ "say": "A" }, pause]))
        .await;
    let steps = json!([{ "say": "B" }, pause, consult]);
    let second = asked.converse(&mut request, steps).await;
    assert_eq!(outline(&second), "B | pause_turn");
    let third = asked.post_unasked(&request).await.success();
    assert_eq!(outline(&third), "advisor() | pause_turn");

    request.add(assistant(third["content"].clone()));
    let last = asked.converse(&mut request, json!([{ "say": "C" }])).await;
    assert_eq!(outline(&last), "advisor_result | C | end_turn");
    assert_eq!(last["content"][0]["content"]["text"], "Go on.");
}

#[tokio::test]
async fn identical_conversations_in_parallel_each_keep_their_own_steps() {
    const COUNT: usize = 20;
    let asked = Asked::function("").await;
    let client = async |_| {
        let mut request = equipped();
        let call = asked.api.converse(&mut request).await;
        request.add(results(&call));
        let end = asked.api.message(&request).await;
        assert_eq!(end["content"][0]["text"], call["content"][0]["text"]);
    };
    let function = async {
        let mut waiting = Vec::new();
        while waiting.len() < COUNT {
            waiting.push(asked.next().await);
        }
        for one in waiting.iter().rev() {
            let say = json!({ "say": format!("Number {}", one["number"]) });
            asked.give(one, json!([say, look(), say])).await;
        }
    };
    tokio::join!(join_all((0..COUNT).map(client)), function);
}

#[tokio::test]
async fn a_history_from_before_a_restart_gets_the_new_steps() {
    let mut request = equipped();
    let steps = json!([{ "say": "Hm." }, { "say": "So." }, look()]);
    let call = Asked::function("")
        .await
        .converse(&mut request, steps)
        .await;
    request.add(results(&call));
    let restarted = Asked::function("").await;
    let end = restarted.post(&request, json!([{ "say": "Seen." }])).await;
    assert_eq!(outline(&end.success()), "Seen. | end_turn");
}

#[tokio::test]
async fn a_thread_is_shown_whole() {
    let asked = Asked::function("").await;
    let first = greeting_with(json!({ "thread": { "type": "create" } }));
    let reply = asked.post(&first, json!([{ "say": "Hi." }])).await;
    let thread = json!({ "type": "continue", "previous_message_id": reply.success()["id"] });
    let second = asking([user("More")]).with(json!({ "thread": thread }));
    let function = async {
        let waiting = asked.next().await;
        assert_eq!(waiting["request"]["messages"].as_array().unwrap().len(), 3);
        asked.give(&waiting, json!([])).await;
    };
    let (reply, ()) = tokio::join!(asked.api.outline(&second), function);
    assert_eq!(reply, "end_turn");
}

#[tokio::test]
async fn each_valid_request_of_a_batch_gets_its_own_steps() {
    let asked = Asked::function("").await;
    let item = |id: &str, params: Value| json!({ "custom_id": id, "params": params });
    let items = json!([
        item("a", asking([user("One")])),
        item("b", greeting_with(json!({ "model": "none" }))),
        item("c", asking([user("Two")])),
    ]);
    let function = async {
        for _ in 0..2 {
            let waiting = asked.next().await;
            let echo = &waiting["request"]["messages"][0]["content"];
            asked.give(&waiting, json!([{ "say": echo }])).await;
        }
    };
    let (batch, ()) = tokio::join!(asked.api.submit_batch(items), function);
    let clock = format!("/_mock/sandboxes/{}/clock", asked.id);
    let later = json!({ "advance_ms": 60_000 }).to_string();
    asked.api.send("POST", &clock, later).await.success();
    let id = batch.success()["id"].take();
    let path = format!("/v1/messages/batches/{}/results", id.as_str().unwrap());
    let results = asked.api.get(&path).await.text;
    let line_of = |id: &str| {
        let key = format!(r#""custom_id":"{id}""#);
        results.lines().find(|line| line.contains(&key)).unwrap()
    };
    for (id, text) in [("a", "One"), ("b", "errored"), ("c", "Two")] {
        assert!(line_of(id).contains(text), "{results}");
    }
}

#[tokio::test]
async fn no_more_requests_wait_than_the_limit_allows() {
    let asked = Asked::function("&timeout_ms=600000").await;
    // The requests of a client that has left take no connection, and still count.
    for number in 0..1_000 {
        let request = asking([user(format!("Number {number}"))]);
        tokio::select! {
            answer = asked.api.post(&request) => panic!("it did not wait: {}", answer.text),
            _ = asked.next() => {}
        }
    }
    assert_eq!(asked.post_unasked(&greeting()).await.rule(), "capacity");
}

#[tokio::test]
async fn no_more_bytes_wait_than_the_limit_allows() {
    let asked = Asked::function("&timeout_ms=600000").await;
    // A deferred tool makes a request large without filling the model's window.
    let large = |letter: &str| {
        let schema = json!({ "type": "object" });
        let description = letter.repeat(26 << 20);
        greeting_with(json!({ "messages": [user(letter.to_owned())], "tools": [
            { "name": "small", "input_schema": schema },
            { "name": "large", "input_schema": schema, "description": description, "defer_loading": true },
        ] }))
    };
    for request in ["a", "b", "c", "d"].map(large) {
        tokio::select! {
            answer = asked.api.post(&request) => panic!("it did not wait: {}", answer.text),
            _ = asked.next() => {}
        }
    }
    assert_eq!(asked.post_unasked(&large("e")).await.rule(), "capacity");
}

#[tokio::test]
async fn steps_over_the_size_limit_fail_their_request() {
    let asked = Asked::function("").await;
    let (request, steps) = (greeting(), json!([{ "say": "a".repeat(16 << 20) }]));
    let function = async {
        asked
            .decide(&asked.next().await, json!({ "steps": steps }))
            .await
    };
    let (answer, decided) = tokio::join!(asked.api.post(&request), function);
    assert_eq!((answer.status, decided.status), (400, 400));
    assert!(answer.text.contains("at most 16 MB"), "{}", answer.text);
}

#[tokio::test]
async fn a_function_that_fails_or_is_late_fails_its_request() {
    let asked = Asked::function("").await;
    let request = greeting();
    for (decision, status, told) in [
        (json!({ "error": "KeyError: 'x'" }), 204, "KeyError: 'x'"),
        (json!({ "steps": [{ "sey": "x" }] }), 400, "`say`"),
        (json!({ "steps": [{ "advisor": {} }] }), 400, "steps.0"),
        (json!({ "steps": "x" }), 400, "bad step"),
        (json!({ "steps": null }), 400, "bad step"),
    ] {
        let function = async { asked.decide(&asked.next().await, decision).await };
        let (answer, decided) = tokio::join!(asked.api.post(&request), function);
        assert_eq!((answer.status, decided.status), (400, status));
        assert!(answer.text.contains(told), "{}", answer.text);
    }
    let late = Asked::function("&timeout_ms=20").await;
    let answer = late.api.post(&request).await;
    assert!(answer.text.contains("no steps within 0.02 s"));
}

#[tokio::test]
async fn deleting_the_sandbox_ends_its_requests_and_polls() {
    let asked = Asked::function("").await;
    let delete = async {
        let waiting = asked.next().await;
        let path = format!("/_mock/sandboxes/{}", asked.id);
        let after = waiting["number"].as_u64().unwrap();
        let deleting = asked.api.send("DELETE", &path, String::new());
        tokio::join!(asked.poll(after, 30_000), deleting).0
    };
    let request = greeting();
    let (answer, poll) = tokio::join!(asked.api.post(&request), delete);
    assert_eq!((answer.rule(), poll.status), ("sandbox-unknown", 404));
}

#[tokio::test]
async fn a_person_gets_what_the_script_leaves_and_may_correct_a_mistake() {
    let script = "{templates: true, turns: [steps: [say: Scripted.], steps: [tool: {name: look}]]}";
    let asked = Asked::person(Script::parse(script).unwrap()).await;
    let mut request = equipped();
    asked.api.converse(&mut request).await;
    request.add(user("Look"));
    let call = asked.api.converse(&mut request).await;
    request.add(results(&call));
    let person = async {
        let waiting = asked.next().await;
        let mistake = json!({ "steps": [{ "sey": "x" }] });
        assert_eq!(asked.decide(&waiting, mistake).await.status, 400);
        asked.give(&waiting, json!([{ "say": "{{ 1 }}" }])).await;
    };
    let (reply, ()) = tokio::join!(asked.api.outline(&request), person);
    assert_eq!(reply, "{{ 1 }} | end_turn");
}

#[tokio::test]
async fn a_stream_gets_pings_and_then_its_answer_or_an_error_event() {
    let asked = Asked::person(Script::default()).await;
    let request = greeting_with(json!({ "stream": true })).to_string();
    for (steps, ending) in [
        (json!([{ "say": "Late." }]), "event: message_stop"),
        (json!([{ "fail": { "status": 529 } }]), "overloaded_error"),
    ] {
        let stream = asked
            .api
            .open("POST", "/v1/messages", request.clone())
            .await;
        let waiting = asked.next().await;
        assert_eq!(waiting["pinged"], true);
        asked.give(&waiting, steps).await;
        let bytes = stream.into_body().collect().await.unwrap().to_bytes();
        let text = String::from_utf8_lossy(&bytes);
        assert!(
            text.starts_with("event: ping") && text.contains(ending),
            "{text}"
        );
    }
}

#[tokio::test]
async fn a_retry_takes_the_place_of_a_request_whose_client_left() {
    let asked = Asked::person(Script::default()).await;
    let request = greeting();
    let waiting = tokio::select! {
        _ = asked.api.post(&request) => panic!("it did not wait"),
        waiting = asked.next() => waiting,
    };
    let listed = async || asked.poll(0, 0).await.success()["waiting"].take();
    while listed().await[0]["client_left"] == false {}
    let person = async {
        while listed().await[0]["client_left"] == true {
            assert!(listed().await[1].is_null());
        }
        asked.give(&waiting, json!([{ "say": "Once." }])).await;
    };
    let (reply, ()) = tokio::join!(asked.api.outline(&request), person);
    assert_eq!(reply, "Once. | end_turn");
}
