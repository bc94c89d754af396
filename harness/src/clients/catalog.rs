//! The clients, and the versions that the committed snapshots were made with.

use super::ClientError;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Language {
    Python,
    Node,
    Go,
    Java,
}

#[derive(Debug)]
pub(super) struct Client {
    pub name: &'static str,
    pub default_version: &'static str,
    pub language: Language,
    /// The package whose version is the client's.
    pub package: &'static str,
    /// The adapter's file in its language's folder.
    pub source: &'static str,
    pub companions: &'static [Companion],
    /// Switches that keep the client from reporting home.
    pub env: &'static [(&'static str, &'static str)],
}

/// Another package that shapes what the client sends, with its version beside the default release.
#[derive(Debug)]
pub(super) enum Companion {
    /// Comes with the client anyway. Listed so that it can't drift.
    Transitive(&'static str, &'static str),
    /// Has to be asked for. Beside another release, the newest of its day will do.
    Direct(&'static str, &'static str),
    /// Has to be asked for, and its major version moves in step with the client's.
    InStep(&'static str, &'static str),
}

use Companion::{Direct, InStep, Transitive};

const PYTHON_SDK: Companion = Transitive("anthropic", "2.25.0");
const PYDANTIC: Companion = Transitive("pydantic", "2.14.4");
const NO_LANGSMITH: &[(&str, &str)] = &[
    ("LANGSMITH_TRACING", "false"),
    ("LANGSMITH_TRACING_V2", "false"),
    ("LANGCHAIN_TRACING", "false"),
    ("LANGCHAIN_TRACING_V2", "false"),
];

// tests/clients/installed reads each name and the default version on the line after it.
const CLIENTS: &[Client] = &[
    Client {
        name: "anthropic-python",
        default_version: "2.25.0",
        language: Language::Python,
        package: "anthropic",
        source: "anthropic_python.py",
        companions: &[PYDANTIC],
        env: &[],
    },
    Client {
        name: "anthropic-typescript",
        default_version: "1.25.0",
        language: Language::Node,
        package: "@anthropic-ai/sdk",
        source: "anthropic-typescript.ts",
        companions: &[],
        env: &[],
    },
    Client {
        name: "anthropic-go",
        default_version: "2.19.0",
        language: Language::Go,
        package: "github.com/anthropics/anthropic-sdk-go",
        source: "anthropic_go.go",
        companions: &[],
        env: &[],
    },
    Client {
        name: "anthropic-java",
        default_version: "3.19.0",
        language: Language::Java,
        package: "anthropic-java",
        source: "AnthropicJava.java",
        companions: &[],
        env: &[],
    },
    Client {
        name: "pydantic-ai",
        default_version: "2.82.0",
        language: Language::Python,
        package: "pydantic-ai-slim[anthropic]",
        source: "pydantic_ai_agent.py",
        // It learns each model's window from `genai-prices`.
        companions: &[PYTHON_SDK, PYDANTIC, Transitive("genai-prices", "0.4.1")],
        env: &[],
    },
    Client {
        name: "langchain-python",
        default_version: "1.9.3",
        language: Language::Python,
        package: "langchain-anthropic",
        source: "langchain_python.py",
        companions: &[
            Direct("langchain", "1.7.1"),
            Transitive("langchain-core", "1.9.6"),
            Transitive("langgraph", "1.3.6"),
            Transitive("langgraph-prebuilt", "1.2.0"),
            PYTHON_SDK,
            PYDANTIC,
        ],
        env: NO_LANGSMITH,
    },
    Client {
        name: "langchain-js",
        default_version: "1.6.6",
        language: Language::Node,
        package: "@langchain/anthropic",
        source: "langchain-js.ts",
        companions: &[
            Direct("langchain", "1.6.7"),
            Direct("@langchain/core", "1.5.1"),
            Transitive("@langchain/langgraph", "1.7.5"),
            Transitive("@anthropic-ai/sdk", "1.25.0"),
        ],
        env: NO_LANGSMITH,
    },
    Client {
        name: "litellm",
        default_version: "1.114.2",
        language: Language::Python,
        package: "litellm",
        source: "litellm_completion.py",
        // LiteLLM retries only where tenacity is installed.
        companions: &[
            Direct("tenacity", "9.2.1"),
            Transitive("openai", "3.76.1"),
            Transitive("httpx", "0.29.0"),
            PYDANTIC,
        ],
        // In its default mode it loads a .env file, which could bring back a real key or URL.
        env: &[("LITELLM_MODE", "PRODUCTION"), ("HF_HUB_OFFLINE", "1")],
    },
    Client {
        name: "ai-sdk",
        default_version: "4.0.119",
        language: Language::Node,
        package: "@ai-sdk/anthropic",
        source: "ai-sdk.ts",
        companions: &[InStep("ai", "7.1.5"), Direct("zod", "4.6.7")],
        env: &[],
    },
    Client {
        name: "claude-agent-sdk",
        default_version: "0.2.205",
        language: Language::Python,
        package: "claude-agent-sdk",
        source: "claude_agent.py",
        companions: &[Transitive("mcp", "2.4.1"), PYDANTIC],
        env: &[],
    },
    Client {
        name: "strands",
        default_version: "1.70.0",
        language: Language::Python,
        package: "strands-agents[anthropic]",
        source: "strands_agent.py",
        companions: &[PYTHON_SDK, PYDANTIC],
        env: &[("OTEL_SDK_DISABLED", "true")],
    },
    Client {
        name: "agno",
        default_version: "3.1.10",
        language: Language::Python,
        package: "agno",
        source: "agno_agent.py",
        companions: &[Direct("anthropic", "2.25.0"), PYDANTIC],
        env: &[("AGNO_TELEMETRY", "false")],
    },
    Client {
        name: "chatlas",
        default_version: "0.23.0",
        language: Language::Python,
        package: "chatlas[anthropic]",
        source: "chatlas_chat.py",
        companions: &[PYTHON_SDK, PYDANTIC, Transitive("openai", "3.76.1")],
        env: &[("OTEL_SDK_DISABLED", "true")],
    },
];

/// The names that `install` and `write_adapter` accept.
pub fn names() -> impl Iterator<Item = &'static str> {
    CLIENTS.iter().map(|client| client.name)
}

/// A client at one version.
#[derive(Debug)]
pub(super) struct Release<'a> {
    pub client: &'static Client,
    pub version: &'a str,
}

impl<'a> Release<'a> {
    /// Reads `NAME` or `NAME@VERSION`.
    pub fn parse(spec: &'a str) -> Result<Self, ClientError> {
        let (name, version) = spec
            .split_once('@')
            .map_or((spec, None), |(name, rest)| (name, Some(rest)));
        let client = CLIENTS
            .iter()
            .find(|client| client.name == name)
            .ok_or_else(|| ClientError::UnknownClient(name.to_owned()))?;
        let given = version.unwrap_or(client.default_version);
        let version = given.strip_prefix('v').unwrap_or(given);
        if is_version(version) {
            Ok(Self { client, version })
        } else {
            Err(ClientError::BadVersion(given.to_owned()))
        }
    }

    /// Whether it is the release that the adapter is written for, whose companions are pinned.
    pub fn is_default(&self) -> bool {
        self.version == self.client.default_version
    }

    pub fn major(&self) -> u64 {
        major(self.version).unwrap_or_default()
    }

    /// What to tell a user if it cannot be built or started, where its age is the likely cause.
    pub fn age_hint(&self) -> Option<String> {
        let numbers = |version: &str| -> Vec<u64> {
            let parts = version.split(['.', '-', '+']);
            parts.map_while(|part| part.parse().ok()).collect()
        };
        let default_version = self.client.default_version;
        (numbers(self.version) < numbers(default_version)).then(|| {
            format!(
                "{self} is too old for its adapter, which is written for {default_version}. Choose a later \
                 release, or write the adapter out with `mockvisor adapter {self}` and adapt it."
            )
        })
    }

    /// Whether it needs a newer Node.js than the other clients.
    pub fn needs_node_22(&self) -> bool {
        self.client.name == "ai-sdk" && self.major() >= 4
    }

    /// The packages to ask for, the client's first. `None` leaves the version to the resolver.
    pub fn packages(&self) -> Vec<(&'static str, Option<String>)> {
        let default_version = self.client.default_version;
        let companions = self
            .client
            .companions
            .iter()
            .filter_map(|companion| match *companion {
                Transitive(name, pin) | Direct(name, pin) | InStep(name, pin)
                    if self.is_default() =>
                {
                    Some((name, Some(pin.to_owned())))
                }
                Transitive(..) => None,
                Direct(name, _) => Some((name, None)),
                InStep(name, pin) => {
                    let in_step = major(pin)?
                        .saturating_add(self.major())
                        .saturating_sub(major(default_version)?);
                    Some((name, Some(in_step.to_string())))
                }
            });
        [(self.client.package, Some(self.version.to_owned()))]
            .into_iter()
            .chain(companions)
            .collect()
    }
}

impl std::fmt::Display for Release<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}@{}", self.client.name, self.version)
    }
}

fn major(version: &str) -> Option<u64> {
    version.split_once('.')?.0.parse().ok()
}

/// A version goes into a folder's name and into a manifest, so it may hold nothing that either would act on.
fn is_version(text: &str) -> bool {
    text.len() <= 64
        && text.starts_with(|first: char| first.is_ascii_digit())
        && major(text).is_some()
        && text
            .split(['.', '-', '+'])
            .all(|part| !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn packages(spec: &str) -> Vec<String> {
        let packages = Release::parse(spec).unwrap().packages();
        packages
            .iter()
            .map(|(name, version)| format!("{name} {}", version.as_deref().unwrap_or("any")))
            .collect()
    }

    #[test]
    fn a_bare_name_means_the_default_version() {
        assert_eq!(
            Release::parse("litellm").unwrap().to_string(),
            "litellm@1.114.2"
        );
    }

    #[test]
    fn each_ecosystems_versions_are_accepted() {
        for version in [
            "1.0.0",
            "2.0.0rc1",
            "1.83.7.post1",
            "4.0.0-beta.3",
            "1.2.0+local",
            "v2.12.0",
        ] {
            let spec = format!("litellm@{version}");
            assert_eq!(
                Release::parse(&spec).unwrap().version,
                version.trim_start_matches('v')
            );
        }
    }

    #[test]
    fn a_version_cannot_carry_a_path_an_option_or_markup() {
        let bad = [
            "", "latest", "1", "1.", "1.0/../x", "1..0", "--pre", "1.0 -e .", "1.0\nsix", "1.0\"",
            "1.0<a>",
        ];
        for version in bad {
            let error = Release::parse(&format!("litellm@{version}")).unwrap_err();
            assert!(
                matches!(error, ClientError::BadVersion(_)),
                "{version:?} gave {error}"
            );
        }
    }

    #[test]
    fn an_unknown_name_lists_the_known_ones() {
        let message = Release::parse("anthropic@1.0.0").unwrap_err().to_string();
        assert!(names().all(|name| message.contains(name)), "{message}");
    }

    #[test]
    fn companions_are_pinned_only_beside_the_default_version() {
        assert!(packages("langchain-python").contains(&"anthropic 2.25.0".to_owned()));
        assert_eq!(
            packages("langchain-python@1.9.3"),
            packages("langchain-python")
        );
        assert_eq!(
            packages("langchain-python@1.6.1"),
            ["langchain-anthropic 1.6.1", "langchain any"]
        );
    }

    #[test]
    fn the_ai_package_follows_its_providers_major_version() {
        assert_eq!(
            packages("ai-sdk@3.0.100"),
            ["@ai-sdk/anthropic 3.0.100", "ai 6", "zod any"]
        );
        assert_eq!(
            packages("ai-sdk@4.0.1"),
            ["@ai-sdk/anthropic 4.0.1", "ai 7", "zod any"]
        );
    }
}
