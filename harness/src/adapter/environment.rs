//! Keeps a child process away from the real API, whatever the shell that started us had set.

use std::env;
use std::ffi::OsString;

use tokio::process::Command;

const LOOPBACK: &str = "127.0.0.1,localhost";
/// Switches that ask a program not to report its use, and LiteLLM not to fetch its tables. Others may ignore them.
const NO_PHONING_HOME: [(&str, &str); 4] = [
    ("DO_NOT_TRACK", "1"),
    ("DISABLE_TELEMETRY", "1"),
    ("LITELLM_LOCAL_MODEL_COST_MAP", "True"),
    ("LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS", "True"),
];
/// A child inherits no variable whose name starts with one of these. They hold a credential or a URL, switch to a cloud
/// platform, or make AWS's SDKs disregard the URL that they are given.
pub const REMOVED_PREFIXES: [&str; 4] = [
    "ANTHROPIC_",
    "CLAUDE_CODE_USE_",
    "CLAUDE_CODE_OAUTH_",
    "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS",
];

/// Where clients of the Claude API look for its URL.
const URL_VARIABLES: [&str; 5] = [
    "ANTHROPIC_BASE_URL",           // The official SDKs
    "ANTHROPIC_API_URL",            // LangChain
    "ANTHROPIC_API_BASE",           // LiteLLM
    "ANTHROPIC_HOST",               // Goose
    "SPRING_AI_ANTHROPIC_BASE_URL", // Spring AI
];
const KEY_VARIABLES: [&str; 2] = ["ANTHROPIC_API_KEY", "SPRING_AI_ANTHROPIC_API_KEY"];

/// Where clients of the cloud platforms look for theirs. The first six are those of the official SDKs.
const PLATFORM_URL_VARIABLES: [&str; 9] = [
    "ANTHROPIC_AWS_BASE_URL",
    "ANTHROPIC_BEDROCK_BASE_URL",
    "ANTHROPIC_BEDROCK_MANTLE_BASE_URL",
    "ANTHROPIC_FOUNDRY_BASE_URL",
    "ANTHROPIC_GOOGLE_CLOUD_BASE_URL",
    "ANTHROPIC_VERTEX_BASE_URL",
    "AWS_ENDPOINT_URL_BEDROCK_RUNTIME", // boto3 and AWS's other SDKs
    "AWS_BEDROCK_RUNTIME_ENDPOINT",     // LiteLLM
    "BEDROCK_MANTLE_API_BASE",          // LiteLLM
];

/// The addresses at which Claude is really served. The fixtures use them to redirect clients that read no variable.
/// Each is a regular expression for the start of `host/path`, since some of these hosts serve other vendors too.
pub const PRODUCTION_ADDRESSES: [&str; 7] = [
    r"api\.anthropic\.com/",
    r"aws-external-anthropic\.[a-z0-9-]+\.api\.aws/",
    r"bedrock-runtime(-fips)?\.[a-z0-9-]+\.(amazonaws\.com|api\.aws)/",
    r"bedrock(-mantle)?\.[a-z0-9-]+\.(amazonaws\.com|api\.aws)/anthropic/",
    r"claude\.googleapis\.com/",
    r"([a-z0-9-]+-)?aiplatform(\.[a-z]+\.rep)?\.googleapis\.com/.*/publishers/anthropic/",
    r"[a-z0-9-]+\.services\.ai\.azure\.com/anthropic/",
];

/// The variables that send an app's client to the fake, whichever library and platform it uses.
pub fn client_variables(base_url: &str, api_key: &str) -> Vec<(String, String)> {
    let urls = URL_VARIABLES.iter().chain(&PLATFORM_URL_VARIABLES);
    let urls = urls.map(|name| (name.to_string(), base_url.to_owned()));
    let keys = KEY_VARIABLES.map(|name| (name.to_owned(), api_key.to_owned()));
    urls.chain(keys).collect()
}

/// Sends the clients of every cloud platform to the fake. Call it after [`isolate`].
pub(crate) fn point_platforms_at(command: &mut Command, base_url: &str) {
    command.envs(PLATFORM_URL_VARIABLES.map(|name| (name, base_url)));
}

/// Removes what leads to the real API, and sets the switches against telemetry.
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
    bypass_proxies(command);
    command.envs(NO_PHONING_HOME);
}

/// Keeps requests for loopback away from any proxy that the environment names, which would see their key in the clear.
pub fn bypass_proxies(command: &mut Command) {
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
    command.env("NO_PROXY", &direct).env("no_proxy", &direct);
}
