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
/// How the names start of the variables that hold a credential or a URL, or that switch to a cloud platform.
pub const REMOVED_PREFIXES: [&str; 3] = ["ANTHROPIC_", "CLAUDE_CODE_USE_", "CLAUDE_CODE_OAUTH_"];
/// Each has a client in the official SDKs, which reads `ANTHROPIC_<PLATFORM>_BASE_URL`.
const PLATFORMS: [&str; 6] = [
    "AWS",
    "BEDROCK",
    "BEDROCK_MANTLE",
    "FOUNDRY",
    "GOOGLE_CLOUD",
    "VERTEX",
];

/// The official SDKs read the first. LangChain and LiteLLM have their own.
const URL_VARIABLES: [&str; 3] = [
    "ANTHROPIC_BASE_URL",
    "ANTHROPIC_API_URL",
    "ANTHROPIC_API_BASE",
];

/// The variables that send an app's client to the fake, whichever library and platform it uses.
pub fn client_variables(base_url: &str, api_key: &str) -> Vec<(String, String)> {
    let urls = URL_VARIABLES
        .map(String::from)
        .into_iter()
        .chain(platform_variables());
    let mut variables: Vec<_> = urls.map(|name| (name, base_url.to_owned())).collect();
    variables.push(("ANTHROPIC_API_KEY".into(), api_key.into()));
    variables
}

fn platform_variables() -> [String; PLATFORMS.len()] {
    PLATFORMS.map(|platform| format!("ANTHROPIC_{platform}_BASE_URL"))
}

/// Sends the clients of every cloud platform to the fake. Call it after [`isolate`].
pub(crate) fn point_platforms_at(command: &mut Command, base_url: &str) {
    command.envs(platform_variables().map(|name| (name, base_url)));
}

/// Removes what leads to the real API, and turns telemetry off.
pub fn isolate(command: &mut Command) {
    for (name, _) in env::vars_os() {
        let upper = name.to_string_lossy().to_ascii_uppercase();
        if REMOVED_PREFIXES
            .iter()
            .any(|start| upper.starts_with(start))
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
