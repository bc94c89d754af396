//! The flags by which `run` and `fuzz` choose the client under test.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use mockvisor_harness::internal::clients::{Launch, Runner, Setup, Target, install};
use mockvisor_script::credentials::is_credential;
use mockvisor_script::text::printable;

use crate::options::{DUMMY_KEY, ModelOptions, duration};
use crate::output::log;
use crate::shell::{path_argument, shell_line};

const DEFAULT_PORT: u16 = 4010;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(15);

#[derive(clap::Args)]
#[command(next_help_heading = "Client")]
pub struct ClientOptions {
    /// A real client, installed on first use. `mockvisor adapter --help` lists them
    #[arg(long, value_name = "NAME[@VERSION]", conflicts_with = "command")]
    client: Option<String>,
    /// Judge this gateway: the client talks to it, and it forwards to the fake on --port
    #[arg(long, value_name = "URL")]
    gateway: Option<String>,
    /// The key that the gateway wants from its clients
    #[arg(long, value_name = "KEY", requires = "gateway")]
    gateway_key: Option<String>,
    /// A header to send to the gateway with every request. May be repeated
    #[arg(long, value_name = "NAME: VALUE", requires = "gateway", value_parser = header)]
    gateway_header: Vec<(String, String)>,
    /// The loopback port that the gateway forwards to [default: 4010]
    #[arg(long, requires = "gateway")]
    port: Option<u16>,
    /// How many cases run at once
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// How long an adapter may take over a case, beyond the waits in its script [default: 15s]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    timeout: Option<Duration>,
    #[command(flatten)]
    models: ModelOptions,
    /// Your own adapter
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

impl ClientOptions {
    /// Installs the client if need be, which can take minutes.
    pub fn setup(&self) -> Result<Setup> {
        let models = self.models.load()?;
        ensure!(
            self.gateway
                .as_ref()
                .is_none_or(|url| url.starts_with("http://")),
            "--gateway takes a URL that starts with http://"
        );
        let adapter = match (&self.client, self.command.split_first()) {
            (Some(name), _) if name == "reference" => None,
            (Some(spec), _) => Some(install(spec, &|stage| log(&printable(stage)))?),
            (None, Some((program, args))) => Some(Launch {
                program: program.clone(),
                args: args.to_vec(),
                env: Vec::new(),
                hint: None,
            }),
            (None, None) => None,
        };
        let target = match &self.gateway {
            Some(url) => Target::Gateway {
                url: url.clone(),
                api_key: self.gateway_key.clone().unwrap_or(DUMMY_KEY.into()),
                headers: self.gateway_header.clone(),
                port: self.port.unwrap_or(DEFAULT_PORT),
                adapter,
            },
            None => adapter.map_or(Target::Reference, Target::Program),
        };
        Ok(Setup {
            leniency: self.models.leniency(),
            target,
            models,
            jobs: self.jobs,
            timeout: self.timeout.unwrap_or(DEFAULT_TIMEOUT),
        })
    }

    /// Starts the client and gives it to `work`. No child process outlives this, even on Ctrl-C.
    pub async fn with_runner<T>(
        &self,
        work: impl AsyncFnOnce(&Arc<Runner>) -> Result<T>,
    ) -> Result<T> {
        let setup = self.setup()?;
        let stop = crate::signals::stop_request()?;
        let whole = async {
            let runner = Runner::start(setup).await?;
            if let Some(remark) = runner.age_remark() {
                log(&printable(&remark));
            }
            let outcome = work(&runner).await;
            runner.close().await;
            outcome
        };
        tokio::select! {
            outcome = whole => outcome,
            signal = stop => Err(crate::signals::Stopped(signal).into()),
        }
    }

    pub fn has_gateway(&self) -> bool {
        self.gateway.is_some()
    }

    pub fn models_file(&self) -> Option<&Path> {
        self.models.models.as_deref()
    }

    /// What may be files that the client needs: the models file, and each word of the adapter's command.
    pub fn inputs(&self) -> impl Iterator<Item = &Path> {
        self.command.iter().map(Path::new).chain(self.models_file())
    }

    /// A `mockvisor run` command with these arguments and this client, quoted for a shell.
    pub fn run_command(&self, arguments: &[String]) -> String {
        let mut words = arguments.to_vec();
        if let Some(path) = self.models_file() {
            words.extend(["--models".into(), path_argument(path)]);
        }
        self.command_without_models(&words)
    }

    /// The same, for where the models file has another path.
    pub fn command_without_models(&self, arguments: &[String]) -> String {
        let mut words = vec!["mockvisor".to_owned(), "run".into()];
        words.extend_from_slice(arguments);
        let flags = [
            ("--client", self.client.clone()),
            ("--gateway", self.gateway.clone()),
            (
                "--gateway-key",
                self.gateway_key.as_ref().map(|_| "KEY".into()),
            ),
            ("--port", self.port.map(|port| port.to_string())),
            ("--jobs", self.jobs.map(|jobs| jobs.to_string())),
            (
                "--timeout",
                self.timeout.map(|time| time.as_secs_f64().to_string()),
            ),
        ];
        for (flag, value) in flags {
            if let Some(value) = value {
                words.extend([flag.into(), value]);
            }
        }
        for (name, value) in &self.gateway_header {
            let value = if is_credential(name) { "VALUE" } else { value };
            words.extend(["--gateway-header".into(), format!("{name}: {value}")]);
        }
        words.extend(self.models.leniency_flags());
        if !self.command.is_empty() {
            words.push("--".into());
        }
        let command = self.command.iter();
        words.extend(command.map(|word| word.to_string_lossy().into_owned()));
        shell_line(&words)
    }
}

/// `NAME: VALUE`, as curl takes it, or `NAME=VALUE`.
fn header(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text
        .split_once([':', '='])
        .ok_or("give a name and a value, as in 'x-provider: anthropic'")?;
    Ok((name.trim().into(), value.trim().into()))
}
