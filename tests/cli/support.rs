use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_mockvisor");
pub const API_HEADERS: &str = "x-api-key: any\r\nanthropic-version: 2023-06-01\r\nanthropic-beta: advisor-tool-2026-03-01\r\n";

pub struct Folder(TempDir);

#[derive(Debug)]
pub struct Finished {
    pub code: i32,
    /// Stdout, then stderr.
    pub text: String,
}

impl Finished {
    #[track_caller]
    pub fn expect(self, code: i32, parts: &[&str]) -> Self {
        assert!(
            self.code == code && parts.iter().all(|part| self.text.contains(part)),
            "exit {}:\n{}",
            self.code,
            self.text
        );
        self
    }
}

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn with(self, name: &str, text: impl AsRef<[u8]>) -> Self {
        self.write(name, text);
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    pub fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    /// `arguments` is split as a shell would.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(BINARY);
        command
            .args(shlex::split(arguments).unwrap())
            .current_dir(self.0.path())
            .stdin(Stdio::null());
        command
    }

    pub fn run(&self, arguments: &str) -> Finished {
        finish(&mut self.command(arguments))
    }

    pub fn serve(&self, arguments: &str) -> Running {
        self.start(self.command(&format!("serve --port 0 {arguments}")))
    }

    /// Starts a command whose first line ends in a base URL. Its stderr goes to the file `log`.
    pub fn start(&self, mut command: Command) -> Running {
        let log = fs::File::create(self.path("log")).unwrap();
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(log)
            .spawn()
            .unwrap();
        let mut first_line = String::new();
        BufReader::new(child.stdout.as_mut().unwrap())
            .read_line(&mut first_line)
            .unwrap();
        let address = first_line
            .trim()
            .rsplit("http://")
            .next()
            .unwrap()
            .to_owned();
        assert!(address.contains(':'), "{}", self.read("log"));
        Running {
            child,
            first_line,
            address,
        }
    }
}

pub fn finish(command: &mut Command) -> Finished {
    let output = command.output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    Finished {
        code: output.status.code().unwrap_or(-1),
        text,
    }
}

pub struct Running {
    pub child: Child,
    pub first_line: String,
    pub address: String,
}

pub struct Response {
    pub status: u16,
    pub head: String,
    pub body: String,
}

impl Response {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }

    pub fn text(&self) -> String {
        self.json()["content"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|block| block["text"].as_str())
            .collect()
    }
}

impl Running {
    /// Sends a request and leaves the answer unread. `line` is the method and the path.
    pub fn open(&self, line: &str, headers: &str, body: &str) -> TcpStream {
        let mut socket = TcpStream::connect(&self.address).unwrap();
        let host = if headers.contains("host:") {
            String::new()
        } else {
            format!("host: {}\r\n", self.address)
        };
        // In HTTP/1.0 a stream comes unchunked, and ends with the connection.
        let head = format!(
            "{line} HTTP/1.0\r\n{host}{headers}content-length: {}\r\n\r\n",
            body.len()
        );
        socket.write_all([&head, body].concat().as_bytes()).unwrap();
        socket
    }

    pub fn send(&self, line: &str, headers: &str, body: &str) -> Response {
        let mut answer = String::new();
        self.open(line, headers, body)
            .read_to_string(&mut answer)
            .unwrap();
        let (head, body) = answer.split_once("\r\n\r\n").unwrap();
        Response {
            status: head[9..12].parse().unwrap(),
            head: head.into(),
            body: body.into(),
        }
    }

    pub fn post(&self, prefix: &str, body: &Value) -> Response {
        self.send(
            &format!("POST {prefix}/v1/messages"),
            API_HEADERS,
            &body.to_string(),
        )
    }

    /// The new sandbox's path.
    pub fn sandbox(&self, script: &str) -> String {
        format!(
            "/s/{}",
            self.send("POST /_mock/sandboxes", "", script).json()["id"]
                .as_str()
                .unwrap()
        )
    }

    pub fn transcript(&self, prefix: &str) -> Value {
        self.send(
            &format!(
                "GET /_mock/sandboxes/{}/transcript",
                prefix.trim_start_matches("/s/")
            ),
            "",
            "",
        )
        .json()
    }

    /// Closes its stdin and gives its exit code.
    pub fn wait(&mut self) -> i32 {
        self.child.wait().unwrap().code().unwrap_or(-1)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub fn signal(child: &Child, signal: Signal) {
    kill(Pid::from_raw(child.id().cast_signed()), signal).unwrap();
}

pub fn has_ended(pid: &str) -> bool {
    let state = finish(Command::new("ps").args(["-o", "stat=", "-p", pid.trim()])).text;
    state.trim().is_empty() || state.trim().starts_with('Z')
}

/// The limit only keeps a broken build from hanging.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(
            started.elapsed() < Duration::from_secs(120),
            "never true: {what}"
        );
        std::thread::sleep(Duration::from_millis(20));
    }
}

pub fn request(messages: Value) -> Value {
    let advisor =
        json!({ "type": "advisor_20260301", "name": "advisor", "model": "claude-opus-5" });
    json!({ "model": "claude-sonnet-5", "max_tokens": 1000, "tools": [advisor], "messages": messages })
}

pub fn asking(text: &str) -> Value {
    request(json!([{ "role": "user", "content": text }]))
}

/// The request that follows `asking("Hello")`.
pub fn following(reply: &Value, user: Option<&str>) -> Value {
    let mut messages = vec![
        json!({ "role": "user", "content": "Hello" }),
        json!({ "role": "assistant", "content": reply }),
    ];
    messages.extend(user.map(|text| json!({ "role": "user", "content": text })));
    request(messages.into())
}

/// A shell adapter that greets, and then runs `each` for every case, with its id in `$id`.
pub fn adapter(each: &str) -> String {
    format!(
        r#"echo '{{"protocol": 1, "client": "shell", "version": "1", "supports": []}}'
while read -r line; do
  id=$(printf %s "$line" | cut -d'"' -f4)
  report() {{ printf '{{"id": "%s", "turns": [%s]}}\n' "$id" "$1"; }}
  {each}
done"#
    )
}

/// Claims an answer without a request, and so fails `request-sent`.
pub const IDLE: &str = r#"report '{"outcome": "completed"}'"#;
pub const HELLO: &str = "{client: {only: unstreamed}, otherwise: [say: Hello.]}";
/// A program that asks one question.
pub const ASK: &str = r#"curl -s -o /dev/null "$ANTHROPIC_BASE_URL/v1/messages" -H "x-api-key: ${1:-any}" -H 'anthropic-version: 2023-06-01' \
  -d '{"model": "claude-sonnet-5", "max_tokens": 100, "messages": [{"role": "user", "content": "Hi"}]}'"#;
