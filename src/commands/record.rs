use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow};
use mockvisor_harness::internal::child::bypass_proxies;
use mockvisor_harness::internal::traffic::{Recorder, Upstream};
use mockvisor_script::text::printable;
use tokio::process::Command;

use crate::output::{log, print};
use crate::signals;

#[derive(clap::Args)]
pub struct Args {
    /// The base URL to pass requests on to. Nothing goes anywhere else
    #[arg(long, value_name = "URL")]
    upstream: String,
    /// The new HAR file to write
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
    /// The proxy's port on 127.0.0.1 [default: a free one]
    #[arg(long, short, value_name = "N")]
    port: Option<u16>,
    /// The program to record, with its arguments. With none, the proxy runs until it is stopped
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let upstream = Upstream::new(&args.upstream).map_err(|problem| anyhow!(problem))?;
    let warn = |warning: &str| log(&printable(&format!("warning: {warning}")));
    let recorder = Recorder::start(upstream, args.port.unwrap_or(0), &args.output, warn).await?;
    let outcome = match args.command.split_first() {
        Some((program, arguments)) => {
            let mut command = Command::new(program);
            command
                .args(arguments)
                .env("ANTHROPIC_BASE_URL", recorder.base_url());
            bypass_proxies(&mut command);
            let code = signals::run_forwarding(&mut command).await;
            code.with_context(|| format!("cannot run `{}`", program.display()))
        }
        None => {
            let stopped = signals::stop_request()?;
            let proxies = ["HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"];
            if let Some(name) = proxies.iter().find(|name| std::env::var_os(name).is_some()) {
                warn(&format!(
                    "{name} is set. Give your program NO_PROXY=127.0.0.1, or that proxy will see its key."
                ));
            }
            print(&format!("ANTHROPIC_BASE_URL={}", recorder.base_url()));
            stopped.await;
            Ok(0)
        }
    };
    let file = args.output.display();
    let exchanges = recorder.finish().await.with_context(|| file.to_string())?;
    if outcome.is_err() && exchanges == 0 {
        // An empty recording would only be in the way of the next try.
        std::fs::remove_file(&args.output)?;
    }
    let code = outcome?;
    log(&printable(&format!(
        "mockvisor: exchanges recorded in {file}: {exchanges}"
    )));
    if exchanges == 0 {
        warn("no request arrived. Does the program take its base URL from ANTHROPIC_BASE_URL?");
    }
    Ok(ExitCode::from(code))
}
