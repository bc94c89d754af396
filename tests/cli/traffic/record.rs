//! The upstream here is always a second fake, or a server of the test's own on loopback.

use std::io::{BufRead, BufReader, Read};
use std::process::Command;

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::support::{API_HEADERS, ASK, Folder, Running, asking, finish, signal};

fn record(folder: &Folder, upstream: &str) -> Running {
    folder.start(folder.command(&format!("record --upstream {upstream} -o r.har")))
}

fn record_script(folder: &Folder, script: &str) -> (Running, Running) {
    folder.write("s.yaml", script);
    let fake = folder.serve("s.yaml --quiet");
    let proxy = record(folder, &format!("http://{}", fake.address));
    (fake, proxy)
}

fn streamed(text: &str) -> Value {
    let mut body = asking(text);
    body["stream"] = true.into();
    body
}

fn stop(proxy: &mut Running) {
    signal(&proxy.child, Signal::SIGTERM);
    assert_eq!(proxy.wait(), 0);
}

fn entries(folder: &Folder) -> Value {
    folder.json("r.har")["log"]["entries"].take()
}

#[test]
fn credentials_are_passed_on_and_never_stored() {
    let key = "gateway-credential-0123456789-abcdefghij";
    let folder = Folder::new();
    let (_fake, mut proxy) = record_script(
        &folder,
        &format!("{{api_key: {key}, otherwise: [say: It is {key}.]}}"),
    );
    let headers = API_HEADERS.replace("any", key)
        + "cookie: session=crumbs\r\nx-amz-security-token: crumbs\r\n";
    let answer = proxy.send(
        "POST /v1/messages?beta=true&key=crumbs",
        &headers,
        &streamed(key).to_string(),
    );
    assert_eq!(answer.status, 200);
    assert!(answer.body.contains("It is gateway"));
    assert_eq!(proxy.post("", &asking("Hello")).status, 401);
    stop(&mut proxy);
    let har = folder.read("r.har");
    assert!(
        ["crumbs", "gateway", "0123456789", "fghij"]
            .iter()
            .all(|part| !har.contains(part)),
        "{har}"
    );
    assert!(
        entries(&folder)[0]["request"]["url"]
            .as_str()
            .unwrap()
            .ends_with("/v1/messages?beta=true")
    );
    folder.run("check r.har").expect(0, &["2 requests"]);
}

#[test]
fn a_stream_is_passed_on_at_once_and_kept_when_the_proxy_is_stopped() {
    let folder = Folder::new();
    let (_fake, mut proxy) = record_script(
        &folder,
        "otherwise: [say: Early., wait: 3600000, say: Late.]",
    );
    let socket = proxy.open(
        "POST /v1/messages",
        API_HEADERS,
        &streamed("Hello").to_string(),
    );
    let mut lines = BufReader::new(&socket).lines();
    assert!(lines.any(|line| line.unwrap().contains("Early.")));
    stop(&mut proxy);
    folder
        .run("import r.har")
        .expect(0, &["say: Early.", "how: hang"]);
}

#[test]
fn a_killed_proxy_leaves_every_finished_exchange() {
    let folder = Folder::new();
    let (_fake, mut proxy) = record_script(&folder, "otherwise: [say: Hi.]");
    for text in ["One", "Two"] {
        assert_eq!(proxy.post("", &asking(text)).text(), "Hi.");
    }
    signal(&proxy.child, Signal::SIGKILL);
    proxy.wait();
    assert_eq!(entries(&folder).as_array().unwrap().len(), 2);
    folder
        .run("record --upstream http://127.0.0.1:1 -o r.har")
        .expect(2, &["already exists"]);
}

#[test]
fn a_cut_reaches_the_caller_and_comes_back_in_the_import_with_the_wait() {
    let folder = Folder::new();
    let script = "otherwise: [say: One., advisor: {advice: Go., takes_ms: 600}, say: Two., wait: 200, cut: reset]";
    let (_fake, mut proxy) = record_script(&folder, script);
    let body = streamed("Hello").to_string();
    let mut curl = Command::new("curl");
    curl.args([
        "-sN",
        "--noproxy",
        "*",
        "-d",
        &body,
        &format!("http://{}/v1/messages", proxy.address),
    ]);
    curl.args(API_HEADERS.lines().flat_map(|header| ["-H", header]));
    // That is curl's code for a transfer that ended too early.
    finish(&mut curl).expect(18, &["One.", "advisor_tool_result"]);
    assert_eq!(proxy.post("", &streamed("Hello")).status, 200);
    stop(&mut proxy);
    assert_eq!(entries(&folder)[0]["response"]["_cut"], "reset");
    let script = folder
        .run("import r.har")
        .expect(0, &["how: reset", "say: Two."])
        .text;
    let waits = script
        .lines()
        .filter_map(|line| line.trim().strip_prefix("- wait: ")?.parse::<u64>().ok());
    assert!(waits.sum::<u64>() >= 500, "{script}");
}

#[test]
fn the_command_keeps_its_environment_its_output_and_its_exit_code() {
    let folder = Folder::new();
    let mut command =
        folder.command("record --upstream http://127.0.0.1:1 -o r.har -- sh -c 'env; exit 7'");
    command.env("ANTHROPIC_API_KEY", "the-users-own");
    finish(&mut command).expect(
        7,
        &[
            "ANTHROPIC_API_KEY=the-users-own",
            "ANTHROPIC_BASE_URL=http://127.0.0.1:",
            "no request arrived",
        ],
    );
    assert_eq!(entries(&folder), json!([]));
}

#[test]
fn there_is_no_upstream_but_the_one_that_is_given() {
    let folder = Folder::new();
    folder
        .run("record -o r.har -- true")
        .expect(2, &["--upstream"]);
    folder
        .run("record --upstream 127.0.0.1:1 -o r.har -- true")
        .expect(2, &["http://"]);
    folder
        .run("record --upstream http://me:pass@127.0.0.1:1 -o r.har -- true")
        .expect(2, &["no password"]);
    let (_fake, proxy) = record_script(&folder, "otherwise: [say: Given.]");
    let other = Folder::new().serve("");
    let line = format!("POST http://{}/v1/messages", other.address);
    assert_eq!(
        proxy
            .send(&line, API_HEADERS, &asking("Hello").to_string())
            .text(),
        "Given."
    );
    assert_eq!(other.transcript("default")["exchanges"], json!([]));
}

const TLS_SERVER: &str = r#"
import http.server, ssl
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("content-length", "6")
        self.end_headers()
        self.wfile.write(b"secure")
server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain("cert.pem", "key.pem")
server.socket = context.wrap_socket(server.socket, server_side=True)
print(f"http://127.0.0.1:{server.server_port}", flush=True)
server.serve_forever()
"#;

#[test]
fn https_needs_a_certificate_that_is_trusted() {
    let folder = Folder::new();
    let arguments = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem \
                     -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE";
    finish(
        Command::new("openssl")
            .args(arguments.split_whitespace())
            .current_dir(folder.path("")),
    )
    .expect(0, &[]);
    let mut python = Command::new("python3");
    python.args(["-c", TLS_SERVER]).current_dir(folder.path(""));
    let server = folder.start(python);

    let get = |certificates: &str, file: &str| {
        let mut command = folder.command(&format!(
            "record --upstream https://{} -o {file}",
            server.address
        ));
        command.env("SSL_CERT_FILE", certificates);
        let proxy = folder.start(command);
        let mut answer = String::new();
        proxy
            .open("GET /v1/models", "", "")
            .read_to_string(&mut answer)
            .unwrap();
        answer
    };
    assert!(get("cert.pem", "trusted.har").ends_with("secure"));
    let refusal = get("", "untrusted.har");
    assert!(
        refusal.contains(" 502 ") && refusal.contains("certificate"),
        "{refusal}"
    );
}

#[test]
fn a_key_is_removed_from_an_upload_that_is_stored_in_base64() {
    let folder = Folder::new();
    let (_fake, mut proxy) = record_script(&folder, "otherwise: []");
    let log = "\u{1b}[31msk-ant-api03-not_a_real_key\u{1b}[0m \u{1b}[1msk-ant-new01-nor_this_one\u{1b}[0m";
    proxy.send("POST /v1/files", API_HEADERS, log);
    stop(&mut proxy);
    folder.write(
        "upload",
        entries(&folder)[0]["request"]["postData"]["text"]
            .as_str()
            .unwrap(),
    );
    let stored = finish(
        Command::new("openssl")
            .args(["base64", "-d", "-A", "-in"])
            .arg(folder.path("upload")),
    );
    assert_eq!(
        stored.text,
        "\u{1b}[31m[API key removed]\u{1b}[0m \u{1b}[1m[API key removed]\u{1b}[0m"
    );
}

#[test]
fn the_program_asks_no_other_proxy_for_ours() {
    let folder = Folder::new().with("ask.sh", ASK);
    let (upstream, other) = (folder.serve(""), Folder::new().serve(""));
    let mut command = folder.command(&format!(
        "record --upstream http://{} -o r.har -- sh ask.sh",
        upstream.address
    ));
    command
        .env("http_proxy", format!("http://{}", other.address))
        .env_remove("no_proxy")
        .env_remove("NO_PROXY");
    finish(&mut command).expect(0, &["recorded in r.har: 1"]);
    assert_eq!(other.transcript("default")["exchanges"], json!([]));
}

#[test]
fn a_request_for_another_host_name_is_not_passed_on() {
    let folder = Folder::new();
    let (fake, proxy) = record_script(&folder, "otherwise: [say: Hi.]");
    let send = |host: &str| {
        proxy.send(
            "POST /v1/messages",
            &format!("host: {host}\r\n{API_HEADERS}"),
            &asking("Hello").to_string(),
        )
    };
    assert_eq!(send("other.example").status, 403);
    assert_eq!(fake.transcript("default")["exchanges"], json!([]));
    assert_eq!(send("localhost:4020").status, 200);
}
