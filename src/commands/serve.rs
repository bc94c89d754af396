//! `mockvisor serve`: the fake, left running.

mod explorations;
mod fixtures;
mod log_queue;
mod reload;
mod switches;

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use tokio::sync::oneshot;

use self::log_queue::LogQueue;
use self::reload::Reloader;
use crate::options::FakeOptions;
use crate::{script_files, signals};

#[derive(clap::Args)]
pub struct Args {
    /// Scripts, folders of scripts, or built-in names. Given one script, the bare URL plays it
    #[arg(value_name = "FILE_OR_DIR")]
    scripts: Vec<PathBuf>,
    /// The address to listen on
    #[arg(long, default_value = "127.0.0.1")]
    host: String,
    /// The port to listen on. 0 picks a free one
    #[arg(long, default_value_t = 4010)]
    port: u16,
    /// Stop when stdin is closed. Given a pipe, the fake ends with the process that started it
    #[arg(long)]
    until_stdin_closes: bool,
    /// Let a request that the script cannot answer wait, and answer it yourself in the inspector
    #[arg(long)]
    interactive: bool,
    #[command(flatten)]
    fake: FakeOptions,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let stop = signals::stop_request()?;
    let address = resolve(&args.host, args.port).await?;
    let log = LogQueue::to_stderr();
    // This looks at the files before they are loaded, so that no save falls between the two.
    let reloader = Reloader::new(&args.scripts);

    let mut builder = args
        .fake
        .builder()?
        .address(address)
        .interactive(args.interactive)
        .fixture_support(fixtures::SUPPORT);
    if !args.fake.quiet {
        let log = log.clone();
        builder = builder.log(move |line| log.push(line));
    }
    let sources = script_files::find(&args.scripts)?;
    for source in &sources {
        builder = builder.script(source.name(), source.load()?);
    }
    let server = builder
        .start()
        .await
        .with_context(|| format!("cannot listen on {address}. Try another --port, or 0"))?;
    let base_url = server.base_url();

    if !address.ip().is_loopback() {
        log.push(&format!(
            "warning: anyone who can reach {address} can read every transcript and add scripts."
        ));
    }
    if !args.fake.quiet {
        if let Some(hint) = script_files::explain_choice(&sources) {
            log.push(&hint);
        }
        let what_to_do = if args.interactive {
            "Answer requests"
        } else {
            "Watch conversations"
        };
        log.push(&format!("{what_to_do} at {base_url}/_mock/"));
    }
    console::Term::stdout().write_line(&format!("ANTHROPIC_BASE_URL={base_url}"))?;

    let reloading = reloader.run(|change| match change {
        reload::Change::Loaded(name, script) => {
            server.load(&name, script);
            if !args.fake.quiet {
                log.push(&format!("Reloaded {name}"));
            }
        }
        reload::Change::Problem(problem) => log.push(&problem),
    });
    tokio::select! {
        _ = stop => {}
        () = stdin_closed(), if args.until_stdin_closes => {}
        () = reloading => {}
    }
    log.finish();
    Ok(ExitCode::SUCCESS)
}

/// Prefers IPv4, which more clients try first.
async fn resolve(host: &str, port: u16) -> Result<SocketAddr> {
    let addresses = tokio::net::lookup_host((host, port)).await;
    let lowest = addresses.ok().and_then(Iterator::min);
    lowest.with_context(|| format!("`{host}` is no address or host name"))
}

async fn stdin_closed() {
    let (closed, when_closed) = oneshot::channel();
    // The runtime would wait for a blocking task of its own when it stops, and so for stdin.
    std::thread::spawn(move || {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        closed.send(())
    });
    let _ = when_closed.await;
}
