use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use mockvisor_server::Server;
use mockvisor_server::internal::printable;
use notify::{Event, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::mpsc;

use crate::options::{FakeOptions, log};
use crate::{built_in, script_files, signals};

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
    #[command(flatten)]
    fake: FakeOptions,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let stop = signals::stop_request()?;
    let addresses = tokio::net::lookup_host((args.host.as_str(), args.port))
        .await
        .into_iter()
        .flatten();
    let address = addresses
        .min()
        .with_context(|| format!("`{}` is no address or host name", args.host))?;
    let (changed, changes) = mpsc::channel(1);
    let _watcher = watch(&args.scripts, changed).inspect_err(|error| {
        log(&printable(&format!(
            "warning: scripts will not reload on save: {error}"
        )))
    });

    let mut builder = args.fake.builder()?.address(address);
    let mut loaded = HashMap::new();
    let sources = script_files::find(&args.scripts)?;
    for source in &sources {
        let script = source.load()?;
        loaded.insert(source.name(), Ok(script.file().clone()));
        builder = builder.script(source.name(), script);
    }
    let server = builder.start().await;
    let server =
        server.with_context(|| format!("cannot listen on {address}. Try another --port, or 0"))?;
    console::Term::stdout().write_line(&format!("ANTHROPIC_BASE_URL={}", server.base_url()))?;
    if !address.ip().is_loopback() {
        log(&format!(
            "warning: anyone who can reach {address} can read every transcript and add scripts."
        ));
    }
    if !args.fake.quiet {
        script_files::explain_choice(&sources).inspect(|hint| log(hint));
        log(&format!(
            "Watch conversations at {}/_mock/",
            server.base_url()
        ));
    }
    tokio::select! {
        _ = stop => {}
        () = reload_on(changes, &args, &server, loaded) => {}
    }
    Ok(ExitCode::SUCCESS)
}

fn watch(arguments: &[PathBuf], changed: mpsc::Sender<()>) -> notify::Result<RecommendedWatcher> {
    let mut watcher = notify::recommended_watcher(move |event: notify::Result<Event>| {
        // Our own reading must not count as a change.
        if event.is_ok_and(|event| !event.kind.is_access()) {
            let _ = changed.try_send(());
        }
    })?;
    for path in arguments
        .iter()
        .filter_map(|argument| argument.canonicalize().ok())
    {
        if path.is_dir() {
            watcher.watch(&path, RecursiveMode::Recursive)?;
        } else {
            // Editors save by putting a new file in the old one's place, so its folder is what to watch.
            watcher.watch(
                path.parent().unwrap_or(Path::new("/")),
                RecursiveMode::NonRecursive,
            )?;
        }
    }
    Ok(watcher)
}

/// What each script held when it was last read, so that only a change is reported.
type Loaded = HashMap<String, Result<mockvisor_server::internal::ScriptFile, String>>;

/// Never returns.
async fn reload_on(
    mut changes: mpsc::Receiver<()>,
    args: &Args,
    server: &Server,
    mut loaded: Loaded,
) {
    /// A save is several events, and the file is incomplete between them.
    const SETTLE: Duration = Duration::from_millis(50);
    const LISTING: &str = "";

    while changes.recv().await.is_some() {
        tokio::time::sleep(SETTLE).await;
        let still_there =
            |path: &&PathBuf| path.exists() || built_in::find(&path.to_string_lossy()).is_some();
        let scripts = match script_files::find(&Vec::from_iter(
            args.scripts.iter().filter(still_there).cloned(),
        )) {
            Ok(sources) => {
                loaded.remove(LISTING);
                for (name, _) in
                    loaded.extract_if(|name, _| sources.iter().all(|source| source.name() != *name))
                {
                    log(&printable(&format!(
                        "warning: the file of {name} is gone. The last good script stays in use."
                    )));
                }
                sources
                    .iter()
                    .map(|source| (source.name(), source.load()))
                    .collect()
            }
            Err(error) => vec![(LISTING.to_owned(), Err(error))],
        };
        for (name, script) in scripts {
            let now = script
                .as_ref()
                .map(|script| script.file().clone())
                .map_err(ToString::to_string);
            if loaded.insert(name.clone(), now.clone()).as_ref() == Some(&now) {
                continue;
            }
            match script {
                Ok(script) => {
                    server.load(&name, script);
                    if !args.fake.quiet {
                        log(&printable(&format!("Reloaded {name}")));
                    }
                }
                Err(error) => log(&printable(&format!(
                    "error: {error}\nThe last good script stays in use."
                ))),
            }
        }
    }
    std::future::pending().await
}
