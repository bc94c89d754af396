//! A program that names every public item of release c4d249e, with its type. Never edit it.

use std::collections::BTreeMap;
use std::error::Error;
use std::fmt::{Debug, Display};
use std::net::SocketAddr;

use mockvisor_harness::{
    Case, Finding, Level, Outcome, ReportedError, Task, TaskTool, TaskTurn, TurnReport, cases,
};
use mockvisor_server::{
    Builder, Exchange, LoadError, Refusal, Sandbox, Script, SentRequest, ServedResponse, Server,
    TooManySandboxes, Transcript,
};
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

type Fallible = Result<(), Box<dyn Error>>;

fn is_data<T: Clone + Debug + Serialize + DeserializeOwned + Send + Sync>() {}
fn has_default<T: Default>() {}
fn is_error<T: Error + Send + Sync + 'static>() {}
fn is_shown_and_compared<T: Display + PartialEq>() {}
fn is_word<T: Copy + PartialEq>() {}
fn is_shared<T: Clone + Debug + Send + Sync>() {}
fn is_handle<T: Send + Sync>() {}

#[test]
fn the_types_keep_their_traits() {
    is_data::<(Transcript, Exchange, SentRequest, ServedResponse, Refusal)>();
    is_data::<(Task, TaskTool, TaskTurn, TurnReport, ReportedError)>();
    is_data::<(Finding, Level, Outcome)>();
    has_default::<(Transcript, Exchange, SentRequest, ServedResponse, Refusal)>();
    has_default::<(Script, TurnReport, ReportedError, Outcome)>();
    is_error::<LoadError>();
    is_error::<TooManySandboxes>();
    is_shown_and_compared::<Finding>();
    is_shown_and_compared::<Level>();
    is_word::<(Level, Outcome)>();
    is_shared::<(Script, Case)>();
    is_handle::<(Server, Sandbox, Builder)>();
}

async fn post(base_url: &str, api_key: &str, body: &Value) -> Value {
    let place = base_url.strip_prefix("http://").unwrap();
    let (address, prefix) = place.split_at(place.find('/').unwrap_or(place.len()));
    let body = body.to_string();
    let request = format!(
        "POST {prefix}/v1/messages HTTP/1.0\r\nhost: {address}\r\nx-api-key: {api_key}\r\n\
         anthropic-version: 2023-06-01\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    );
    let mut socket = TcpStream::connect(address).await.unwrap();
    socket.write_all(request.as_bytes()).await.unwrap();
    let mut answer = String::new();
    socket.read_to_string(&mut answer).await.unwrap();
    serde_json::from_str(answer.split_once("\r\n\r\n").unwrap().1).unwrap()
}

fn asking(model: &str, max_tokens: u64, text: &str) -> Value {
    json!({ "model": model, "max_tokens": max_tokens, "messages": [{ "role": "user", "content": text }] })
}

#[tokio::test]
async fn a_server_plays_a_script_and_gives_its_transcript() -> Fallible {
    let loaded: Result<Script, LoadError> =
        Script::load(format!("{}/cases/hello.yaml", crate::PACK));
    let yaml: String = loaded?.to_yaml();
    let script: Script = Script::parse(&yaml)?;
    let started: std::io::Result<Server> = Server::start(script.clone()).await;
    let plain = started?;
    let hello = asking("claude-sonnet-5", 100, "Hi.");
    post(&plain.base_url(), "any", &hello).await;
    assert_eq!(plain.transcript().exchanges.len(), 1);

    let builder: Builder = Server::builder()
        .address("127.0.0.1:0".parse::<SocketAddr>()?)
        .seed(7_u64)
        .speed(100.0_f64)
        .accept_foreign_blobs(true)
        .script("hello", script.clone());
    let server: Server = builder.start().await?;
    let made: Result<Sandbox, TooManySandboxes> = server.sandbox(script);
    let sandbox = made?;
    post(&sandbox.base_url(), "any", &hello).await;
    let no_messages = json!({ "model": "claude-sonnet-5", "max_tokens": 100 });
    post(&server.base_url(), &sandbox.api_key(), &no_messages).await;

    let transcript: Transcript = sandbox.transcript();
    assert_eq!(transcript.dropped, 0_u64);
    let exchanges: Vec<Exchange> = transcript.exchanges;
    let served = exchanges[0].clone();
    let _: (u64, Vec<String>) = (served.number, served.notes);
    let request: SentRequest = served.request;
    assert_eq!(request.full_body(), &hello);
    let _: (String, String, Value) = (request.method, request.path, request.body);
    let _: (BTreeMap<String, String>, Option<Value>) = (request.headers, request.expanded);
    let response: ServedResponse = served.response;
    assert_eq!(response.status, 200_u16);
    assert_eq!(response.body["content"][0]["text"], "Hello.");
    let _: (Value, Option<String>) = (response.body, response.stream);
    let _: [BTreeMap<String, String>; 2] = [response.headers, response.advice];

    let refused = exchanges[1].clone();
    let rule: Option<String> = refused.rule;
    assert!(rule.is_some());
    let refusal: Refusal = refused.refusal.unwrap();
    let _: [String; 3] = [refusal.path, refusal.explanation, refusal.fix];
    Ok(())
}

fn name_every_field(task: Task) {
    let _: [String; 4] = [task.id, task.base_url, task.api_key, task.model];
    let _: (u64, u64) = (task.max_tokens, task.timeout_ms);
    let _: (u32, usize) = (task.max_retries, task.max_requests);
    let _: [bool; 3] = [task.stream, task.cache, task.continue_after_error];
    let _: (Option<String>, Option<Value>) = (task.system, task.thinking);
    let _: (Option<bool>, Vec<Value>) = (task.threads, task.server_tools);
    let (tools, turns): (Vec<TaskTool>, Vec<TaskTurn>) = (task.tools, task.turns);
    for tool in tools {
        let _: [String; 3] = [tool.name, tool.description, tool.result];
        let _: Value = tool.input_schema;
    }
    for turn in turns {
        let _: String = turn.user;
        let _: [Option<Value>; 3] = [turn.advisor, turn.tool_choice, turn.compact];
        let _: [Option<String>; 3] = [turn.model, turn.reminder, turn.prefill];
    }
}

#[tokio::test]
async fn a_client_in_this_process_is_judged() -> Fallible {
    let server = Server::builder().start().await?;
    let case: Case = Case::new("hello", Script::parse("otherwise: [say: Hello.]")?);
    let _: &Script = case.script();
    let correct = async |task: Task| {
        let body = asking(&task.model, task.max_tokens, &task.turns[0].user);
        let reply = post(&task.base_url, &task.api_key, &body).await;
        name_every_field(task);
        let mut report = TurnReport::default();
        report.stop_reason = reply["stop_reason"].as_str().map(String::from);
        report.text = reply["content"][0]["text"].as_str().unwrap().to_owned();
        assert_eq!(report.outcome, Outcome::Completed);
        vec![report]
    };
    let judged: Result<Vec<Finding>, TooManySandboxes> = case.judge(&server, &[], correct).await;
    assert_eq!(judged?, []);

    let idle = async |_| vec![TurnReport::default()];
    let finding: Finding = case.judge(&server, &[], idle).await?.remove(0);
    assert!(finding.fails() && finding.to_string().contains("request-sent"));
    assert!(finding.level == Level::Must && finding.level != Level::Should);
    let _: [String; 2] = [finding.check, finding.message];
    let _: (Option<u64>, bool) = (finding.request, finding.known);
    let _: [Option<String>; 4] = [finding.path, finding.expected, finding.actual, finding.rule];
    Ok(())
}

#[test]
fn a_report_takes_an_error() {
    let mut report = TurnReport::default();
    report.fail(Some(529), Some("overloaded_error".into()), "Busy.".into());
    assert_eq!(report.outcome, Outcome::Error);
    let _: [Vec<Value>; 3] = [report.tool_calls, report.advice, report.usage];
    let _: (Option<u64>, Option<Value>) = (report.context_tokens, report.billed);
    let error: ReportedError = report.error.unwrap();
    assert_eq!(error.status, Some(529_u16));
    let _: [Option<String>; 2] = [error.kind, error.message];
}

#[test]
fn cases_are_generated_for_proptest() {
    let mut runner = TestRunner::deterministic();
    let tree = cases(&["stream", "tools"]).new_tree(&mut runner).unwrap();
    let case: Case = tree.current();
    assert!(Script::parse(&case.script().to_yaml()).is_ok());
}
