//! Keeps a child process away from the real API, whatever the shell that started us had set.

use std::env;
use std::ffi::OsString;

use tokio::process::Command;

const LOOPBACK: &str = "127.0.0.1,localhost";
const NO_PHONING_HOME: [(&str, &str); 3] = [
    ("DO_NOT_TRACK", "1"),
    ("DISABLE_TELEMETRY", "1"),
    ("LITELLM_LOCAL_MODEL_COST_MAP", "True"),
];

pub fn isolate(command: &mut Command) {
    for (name, _) in env::vars_os() {
        if name
            .as_encoded_bytes()
            .to_ascii_uppercase()
            .starts_with(b"ANTHROPIC_")
        {
            command.env_remove(name);
        }
    }
    // A proxy would otherwise be asked for the fake.
    let mut direct = env::var_os("NO_PROXY")
        .or_else(|| env::var_os("no_proxy"))
        .unwrap_or_default();
    if direct != "*" {
        direct.push(OsString::from(if direct.is_empty() {
            LOOPBACK.into()
        } else {
            format!(",{LOOPBACK}")
        }));
    }
    command
        .env("NO_PROXY", &direct)
        .env("no_proxy", &direct)
        .envs(NO_PHONING_HOME);
}
