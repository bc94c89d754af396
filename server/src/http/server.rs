//! The handles by which Rust code starts the fake and reads what happened.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Instant;

use jiff::Timestamp;
use mockvisor_script::Script;
use mockvisor_script::leniency::Leniency;
use mockvisor_script::models::Models;
use tokio::task::JoinHandle;

use super::fixtures::FixtureSupport;
use super::sandbox::activity::Archive;
use super::{Log, Shared, listener};
use crate::fake::Fake;
use crate::http::sandbox::SandboxState;
use crate::http::sandbox::registry::{DEFAULT, Library, Registry, TooManySandboxes};
use crate::http::sandbox::transcript::SandboxLog;
use crate::protocol::exchange::Transcript;

/// A running fake. It stops, with all its connections, when dropped.
pub struct Server {
    shared: Arc<Shared>,
    accepting: JoinHandle<()>,
}

/// Settings for a [`Server`].
#[must_use]
pub struct Builder {
    address: SocketAddr,
    seed: u64,
    speed: f64,
    accept_foreign_blobs: bool,
    allowed_rules: Vec<String>,
    lenient: bool,
    interactive: bool,
    models: Arc<Models>,
    scripts: Vec<(String, Script)>,
    library: Option<Library>,
    transcript_bytes: Option<usize>,
    fixture_support: Option<FixtureSupport>,
    log: Option<Log>,
}

impl Builder {
    /// Where to listen. The default is a free port on 127.0.0.1.
    pub fn address(self, address: SocketAddr) -> Self {
        Self { address, ..self }
    }

    /// What ids and sealed blobs derive from. The default is 0.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Divides every scripted wait, and changes no byte. The default is 1.
    pub fn speed(self, speed: f64) -> Self {
        Self { speed, ..self }
    }

    /// Takes advice and signatures that were not sealed here, as in a history from the real API.
    pub fn accept_foreign_blobs(self, accept_foreign_blobs: bool) -> Self {
        Self {
            accept_foreign_blobs,
            ..self
        }
    }

    /// Turns the rule with this id, such as `model-retired`, into a note. Starting fails if there is no such rule.
    pub fn allow_rule(mut self, id: impl Into<String>) -> Self {
        self.allowed_rules.push(id.into());
        self
    }

    /// Lets every key, type and beta that the fake does not know pass, with a note.
    pub fn lenient(self, lenient: bool) -> Self {
        Self { lenient, ..self }
    }

    #[doc(hidden)]
    pub fn leniency(mut self, leniency: &Leniency) -> Self {
        self.allowed_rules
            .extend(leniency.allowed.iter().map(|rule| rule.as_str().into()));
        self.lenient(leniency.allows_unknown)
    }

    /// Serves a script at `/s/NAME`. If it is the only one, the bare URL plays it too.
    pub fn script(mut self, name: impl Into<String>, script: Script) -> Self {
        self.scripts.push((name.into(), script));
        self
    }

    #[doc(hidden)]
    pub fn models(self, models: Arc<Models>) -> Self {
        Self { models, ..self }
    }

    #[doc(hidden)]
    pub fn library(self, library: Library) -> Self {
        Self {
            library: Some(library),
            ..self
        }
    }

    /// Replaces the usual bounds on transcripts, for callers that must judge every exchange.
    #[doc(hidden)]
    pub fn transcript_bytes(self, bytes: usize) -> Self {
        Self {
            transcript_bytes: Some(bytes),
            ..self
        }
    }

    /// Lets a request that its script cannot answer wait for a person in the inspector.
    #[doc(hidden)]
    pub fn interactive(self, interactive: bool) -> Self {
        Self {
            interactive,
            ..self
        }
    }

    /// Turns on the parts of the control routes that test fixtures use.
    #[doc(hidden)]
    pub fn fixture_support(self, support: FixtureSupport) -> Self {
        Self {
            fixture_support: Some(support),
            ..self
        }
    }

    /// Calls `log` with one line for each request.
    #[doc(hidden)]
    pub fn log(self, log: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self {
            log: Some(Box::new(log)),
            ..self
        }
    }

    /// Starts listening, on the current Tokio runtime.
    pub async fn start(self) -> io::Result<Server> {
        self.listen()
    }

    // Not `async`, since such a function is compiled in the caller's crate, and the whole request path would be with it.
    fn listen(self) -> io::Result<Server> {
        if self.speed.is_nan() || self.speed <= 0.0 {
            return Err(io::Error::new(
                io::ErrorKind::InvalidInput,
                "the speed must be above 0",
            ));
        }
        let allowed = self
            .allowed_rules
            .iter()
            .map(|id| Leniency::rule(id))
            .collect::<Result<_, _>>();
        let allowed =
            allowed.map_err(|problem| io::Error::new(io::ErrorKind::InvalidInput, problem))?;
        let leniency = Leniency {
            allowed,
            allows_unknown: self.lenient,
            assumes_betas: false,
        };
        let socket = listener::bind(self.address)?;
        let default_id = match &self.scripts[..] {
            [(only, _)] => only.clone(),
            _ => DEFAULT.into(),
        };
        let registry = Registry::new(
            self.speed,
            default_id,
            self.library,
            self.transcript_bytes,
            self.interactive,
        );
        for (name, script) in self.scripts {
            registry.load(&name, script);
        }
        let fake =
            Fake::new(self.seed, self.models, self.accept_foreign_blobs).with_leniency(leniency);
        let shared = Arc::new(Shared {
            fake,
            registry,
            archive: Archive::new(),
            explorations: Default::default(),
            started: (Timestamp::now(), Instant::now()),
            fixture_support: self.fixture_support,
            address: socket.local_addr()?,
            log: self.log,
        });
        Ok(Server {
            accepting: tokio::spawn(listener::serve(socket, shared.clone())),
            shared,
        })
    }
}

impl Server {
    /// Starts a fake that plays `script`, on a free loopback port.
    pub async fn start(script: Script) -> io::Result<Self> {
        Self::builder().script(DEFAULT, script).start().await
    }

    /// For a fake with other settings.
    pub fn builder() -> Builder {
        Builder {
            address: (Ipv4Addr::LOCALHOST, 0).into(),
            seed: 0,
            speed: 1.0,
            accept_foreign_blobs: false,
            allowed_rules: Vec::new(),
            lenient: false,
            interactive: false,
            models: Models::built_in(),
            scripts: Vec::new(),
            library: None,
            transcript_bytes: None,
            fixture_support: None,
            log: None,
        }
    }

    /// What to give a client as its base URL, such as `http://127.0.0.1:4010`.
    pub fn base_url(&self) -> String {
        self.shared.base_url()
    }

    /// The exchanges at the bare URL.
    pub fn transcript(&self) -> Transcript {
        self.shared
            .registry
            .get(DEFAULT)
            .map(|sandbox| sandbox.transcript(0))
            .unwrap_or_default()
    }

    /// Adds a script with its own state and transcript, for one of many tests that share a server.
    pub fn sandbox(&self, script: Script) -> Result<Sandbox, TooManySandboxes> {
        self.sandbox_at_speed(script, self.shared.registry.speed)
    }

    #[doc(hidden)]
    pub fn sandbox_at_speed(
        &self,
        script: Script,
        speed: f64,
    ) -> Result<Sandbox, TooManySandboxes> {
        Ok(Sandbox {
            core: self.shared.registry.create(script, speed)?,
            shared: self.shared.clone(),
        })
    }

    /// A sandbox at the bare URL, for a gateway whose upstream address is fixed.
    #[doc(hidden)]
    pub fn bare_sandbox(&self, script: Script, speed: f64) -> Sandbox {
        Sandbox {
            core: self.shared.registry.replace_default(script, speed),
            shared: self.shared.clone(),
        }
    }

    /// Serves a script under a name, in place of any that had it.
    #[doc(hidden)]
    pub fn load(&self, name: &str, script: Script) {
        self.shared.registry.load(name, script);
    }

    /// What every sandbox has seen, and last the requests that named no sandbox. With [`Builder::transcript_bytes`],
    /// deleted sandboxes too.
    #[doc(hidden)]
    pub fn sandbox_logs(&self) -> Vec<SandboxLog> {
        let registry = &self.shared.registry;
        let strays = vec![self.shared.archive.strays.clone()];
        let sandboxes = [registry.all(), registry.retired(), strays].concat();
        sandboxes.into_iter().map(SandboxLog::of).collect()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.accepting.abort();
    }
}

/// One script with its own state and transcript. It is freed when dropped.
pub struct Sandbox {
    core: Arc<SandboxState>,
    shared: Arc<Shared>,
}

impl Sandbox {
    /// A base URL that reaches this sandbox with any key.
    pub fn base_url(&self) -> String {
        format!("{}/s/{}", self.shared.base_url(), self.core.id)
    }

    /// A key that reaches this sandbox from the server's bare URL.
    pub fn api_key(&self) -> String {
        format!("mock-{}", self.core.id)
    }

    /// Its exchanges so far.
    pub fn transcript(&self) -> Transcript {
        self.core.transcript(0)
    }

    /// The same with any API keys left in, to be judged and not to be shown.
    #[doc(hidden)]
    pub fn verbatim_transcript(&self) -> Transcript {
        self.core.verbatim_page(0, usize::MAX)
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        self.shared.registry.delete(&self.core);
    }
}

impl Shared {
    /// A server that listens on every address is reached here by loopback.
    pub(super) fn base_url(&self) -> String {
        let host = match self.address.ip() {
            IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.into(),
            IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.into(),
            host => host,
        };
        format!("http://{}", SocketAddr::new(host, self.address.port()))
    }
}
