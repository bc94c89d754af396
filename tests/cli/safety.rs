use serde_json::json;

use crate::support::{API_HEADERS, BINARY, Folder, HELLO, adapter, asking, eventually};

const KEY: &str = "sk-ant-api03-not_a-real_key";
const MARKUP: &str = r"<b>&]]>\u001b[2J\u0007\r";

#[test]
fn control_routes_refuse_other_origins_and_host_names() {
    let folder = Folder::new();
    let server = folder.serve("");
    let own = format!("origin: http://{}\r\n", server.address);
    for line in [
        "GET /_mock/sandboxes/default/transcript",
        "GET /_mock/sandboxes",
        "POST /_mock/sandboxes",
    ] {
        let status = |headers: &str| server.send(line, headers, "otherwise: []").status;
        for foreign in [
            "origin: http://other.example\r\n",
            "origin: null\r\n",
            "host: other.example\r\n",
        ] {
            assert_eq!(status(foreign), 403, "{line} with {foreign}");
        }
        assert!(status(&own) < 300 && status("host: localhost:4010\r\n") < 300);
    }
}

#[test]
fn binding_beyond_loopback_warns_even_when_quiet() {
    let folder = Folder::new();
    let _server = folder.serve("--host 0.0.0.0 --quiet");
    eventually("it warns", || {
        folder
            .read("log")
            .starts_with("warning: anyone who can reach")
    });
}

#[test]
fn a_real_key_is_kept_nowhere() {
    let folder = Folder::new();
    let server = folder.serve("");
    let headers = format!(
        "{}authorization: Bearer {KEY}\r\nx-other: {KEY}\r\n",
        API_HEADERS.replace("any", KEY)
    );
    let mut body = asking(KEY);
    assert_eq!(
        server
            .send(
                &format!("POST /v1/messages?key={KEY}"),
                &headers,
                &body.to_string()
            )
            .status,
        200
    );
    body["model"] = json!(KEY);
    assert_eq!(server.post("", &body).status, 404);
    assert_eq!(server.post(&format!("/s/{KEY}"), &body).status, 404);
    eventually("the last request is logged", || {
        folder.read("log").contains("there is no sandbox")
    });
    let kept = format!("{}{}", server.transcript("default"), folder.read("log"));
    assert!(
        kept.contains("[API key removed]") && !kept.contains("real_key"),
        "{kept}"
    );
}

#[test]
fn what_an_adapter_says_stays_text_and_loses_any_key() {
    let error = format!(
        r#"echo {KEY} >&2; report '{{"outcome": "error", "error": {{"type": "{KEY}", "message": "{MARKUP} {KEY}"}}}}'"#
    );
    let hostile = adapter(&error)
        .replace("echo '{", "printf '%s\\n' '{")
        .replace("shell", &format!("../../{MARKUP}"));
    let folder = Folder::new()
        .with("in/hello.yaml", HELLO)
        .with("in/adapter.sh", hostile);
    let run = "run in --snapshots in/snaps --update --json report.json --junit junit.xml -- sh in/adapter.sh";
    let terminal = folder.run(run).expect(1, &[r"<b>&]]>\u001b[2J"]).text;

    let clients: Vec<_> = std::fs::read_dir(folder.path("in/snaps"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    let snapshot = std::fs::read_to_string(clients[0].join("hello.unstreamed.snap")).unwrap();
    for output in [
        terminal,
        snapshot,
        folder.read("report.json"),
        folder.read("junit.xml"),
    ] {
        assert!(
            !output.contains(['\u{1b}', '\u{7}', '\r']) && !output.contains("real_key"),
            "{output}"
        );
    }
    assert!(!folder.read("junit.xml").contains("<b>"));
}

#[test]
fn a_case_name_stays_text_in_file_names_and_commands() {
    let folder = Folder::new().with("cases/$(x) \u{1b}*.yaml", HELLO);
    let missing = folder
        .run("run cases --snapshots snaps")
        .expect(1, &["rerun: mockvisor run 'cases/$(x) "]);
    assert!(!missing.text.contains('\u{1b}'));
    folder
        .run("run cases --snapshots snaps --update")
        .expect(0, &[]);
    assert!(
        folder
            .path("snaps/reference/%24%28x%29%20%5Cu001b%2A.unstreamed.snap")
            .exists()
    );
}

#[test]
fn a_request_cannot_forge_a_log_line_or_a_header() {
    let folder = Folder::new();
    let server = folder.serve("");
    let mut body = asking("Hello");
    body["model"] = json!("x\r\nforged: line\u{1b}[2J");
    assert!(!server.post("", &body).head.contains("forged"));
    eventually("it is logged", || folder.read("log").contains("forged"));
    let log = folder.read("log");
    assert!(
        !log.contains("\nforged") && !log.contains(['\u{1b}', '\r']),
        "{log}"
    );
}

#[test]
fn removing_a_key_changes_no_verdict() {
    let case = format!(
        "turns: [{{user: Order a desk-ant-trap with {KEY}, steps: [think: Is it {KEY}, say: I used {KEY}]}}]"
    );
    let folder = Folder::new().with("cases/key.yaml", case);
    folder
        .run("run cases --snapshots snaps --update --json report.json")
        .expect(0, &[]);
    let kept = folder.read("report.json") + &folder.read("snaps/reference/key.stream.snap");
    assert!(
        kept.contains("desk-ant-trap with [API key removed]") && !kept.contains("real_key"),
        "{kept}"
    );
}

#[test]
fn no_credential_of_a_header_a_query_or_a_body_is_written_anywhere() {
    let program = r#"curl -s -o /dev/null "$ANTHROPIC_BASE_URL/v1/messages?key=hush-query" -H 'x-api-key: any' \
  -H 'anthropic-version: 2023-06-01' -H 'helicone-auth: hush-header' -H 'cf-access-jwt-assertion: hush-jwt' \
  -d '{"model": "claude-sonnet-5", "messages": [{"role": "user", "content": "Hi"}], "mcp_servers": [
    {"type": "url", "name": "docs", "url": "https://me:hush-password@mcp.example/sse?v=1&docsApiKey=hush-url", "authorization_token": "hush-body"}]}'"#;
    let saving = format!(
        "{program}\ncurl -s -o transcript.json $ANTHROPIC_BASE_URL/_mock/sandboxes/default/transcript"
    );
    let folder = Folder::new()
        .with("ask.sh", program)
        .with("save.sh", saving);
    let mut written = folder
        .run("exec --json exec.json --junit exec.xml --snapshots s --update -- sh save.sh")
        .expect(1, &[])
        .text;
    let record = format!("{BINARY} record --upstream $ANTHROPIC_BASE_URL -o r.har -- sh ask.sh");
    folder
        .run(&format!("exec -- sh -c '{record}'"))
        .expect(1, &[]);
    folder.write(
        "foreign.har",
        folder
            .read("r.har")
            .replace("[API key removed]", "hush-body"),
    );
    written += &folder
        .run("check foreign.har --json check.json --html check.html")
        .expect(1, &[])
        .text;
    for file in [
        "exec.json",
        "s/sh.snap",
        "transcript.json",
        "r.har",
        "check.json",
        "check.html",
    ] {
        assert!(folder.read(file).contains("mcp.example"), "{file}");
        written += &folder.read(file);
    }
    assert!(!(written + &folder.read("exec.xml")).contains("hush"));
}
