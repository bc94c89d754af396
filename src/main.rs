//! The `mockvisor` command. Each file in [`commands`] parses one command's arguments and calls the libraries.

mod client_options;
mod commands;

mod options;
mod output;
mod program;
mod result_files;
mod script_files;
mod shell;
mod signals;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use mockvisor_harness::internal::built_in;
use mockvisor_script::text::printable;
use tokio::runtime::Builder;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Exit code 1 is for a verdict, so anything that stops a command from reaching one gets this.
const COULD_NOT_RUN: u8 = 2;

/// A deterministic fake of Anthropic's Messages API and its advisor tool, and a conformance harness for its clients.
#[derive(Parser)]
#[command(version = version())]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Serve the fake API
    Serve(commands::serve::Args),
    /// Run a program against the fake, and check what it sent
    Exec(commands::exec::Args),
    /// Find a program's bugs, by running it under every way in which the API can answer or fail
    Explore(commands::explore::Args),
    /// Run a client through cases, and judge it
    Run(commands::run::Args),
    /// Run a client through generated cases, and shrink what fails
    Fuzz(commands::fuzz::Args),
    /// Turn JSON reports into a page of clients by checks
    Report(commands::report::Args),
    /// List what is new and what is fixed, from one JSON report to another
    Diff(commands::diff::Args),
    /// Judge saved traffic: request bodies, cassettes, HAR files, transcripts and conversation logs
    Check(commands::check::Args),
    /// Write a starter script
    Init(commands::init::Args),
    /// Pass requests on to an upstream, and write them down as HAR
    Record(commands::record::Args),
    /// Turn saved traffic into scripts
    Import(commands::import::Args),
    /// List the built-in scripts
    List,
    /// Print a built-in script
    Show(commands::show::Args),
    /// Print the JSON Schema of scripts
    Schema,
    /// Write out a real client's adapter, to start your own from
    Adapter(commands::adapter::Args),
    /// List the rules by which the fake refuses requests
    Rules(commands::catalogs::Args),
    /// List the checks by which clients are judged
    Checks(commands::catalogs::Args),
    /// Compare the fake with traffic recorded from the real API, or its rules with a live server
    Verify(commands::verify::Args),
    /// Print a shell's completions
    Completions(commands::completions::Args),
}

fn version() -> &'static str {
    let day = mockvisor_server::internal::review::KNOWLEDGE_DATE;
    format!(
        "{} (answers as the API did on {day})",
        env!("CARGO_PKG_VERSION")
    )
    .leak()
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    // On one core there is no work to steal, and the simpler scheduler is faster.
    let has_cores = std::thread::available_parallelism().is_ok_and(|cores| cores.get() > 1);
    let mut runtime = if has_cores {
        Builder::new_multi_thread()
    } else {
        Builder::new_current_thread()
    };
    let outcome = runtime
        .enable_all()
        .build()
        .map_err(anyhow::Error::from)
        .and_then(|runtime| runtime.block_on(run(cli.command)));
    outcome.unwrap_or_else(|error| {
        output::log(&format!("error: {}", printable(&format!("{error:#}"))));
        let stopped = error
            .downcast_ref()
            .map(|signals::Stopped(signal)| signals::exit_code(*signal));
        ExitCode::from(stopped.unwrap_or(COULD_NOT_RUN))
    })
}

async fn run(command: Command) -> anyhow::Result<ExitCode> {
    let printed =
        |text: anyhow::Result<String>| output::print_result(&text?).map(|()| ExitCode::SUCCESS);
    match command {
        Command::Serve(args) => commands::serve::run(args).await,
        Command::Exec(args) => commands::exec::run(args).await,
        Command::Explore(args) => commands::explore::run(args).await,
        Command::Run(args) => commands::run::run(args).await,
        Command::Fuzz(args) => commands::fuzz::run(args).await,
        Command::Report(args) => commands::report::run(args),
        Command::Diff(args) => commands::diff::run(args),
        Command::Check(args) => commands::check::run(args),
        Command::Init(args) => commands::init::run(args),
        Command::Record(args) => commands::record::run(args).await,
        Command::Import(args) => commands::import::run(args),
        Command::List => printed(Ok(commands::list::text())),
        Command::Show(args) => printed(commands::show::text(args)),
        Command::Schema => printed(Ok(commands::schema::text())),
        Command::Adapter(args) => printed(commands::adapter::text(args)),
        Command::Rules(args) => printed(Ok(commands::catalogs::rules(args))),
        Command::Checks(args) => printed(Ok(commands::catalogs::checks(args))),
        Command::Verify(args) => commands::verify::run(args).await,
        Command::Completions(args) => printed(commands::completions::text(args)),
    }
}
