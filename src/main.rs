//! The `mockvisor` command. Each file in [`commands`] parses one command's arguments and calls the libraries.

mod built_in;
mod commands;
mod options;
mod script_files;
mod signals;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use mockvisor_server::internal::printable;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Exit code 1 is for a verdict, so anything that stops a command from reaching one gets this.
const COULD_NOT_RUN: u8 = 2;

/// A deterministic fake of Anthropic's Messages API and its advisor tool, and a conformance harness for its clients.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Serve the fake API
    Serve(commands::serve::Args),
    /// Turn a saved response or a VCR cassette into a script
    Import(commands::import::Args),
    /// Compare the fake with traffic recorded from the real API
    Verify(commands::verify::Args),
}

#[tokio::main]
async fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Serve(args) => commands::serve::run(args).await,
        Command::Import(args) => commands::import::run(args),
        Command::Verify(args) => commands::verify::run(args).await,
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {}", printable(&format!("{error:#}")));
        ExitCode::from(COULD_NOT_RUN)
    })
}
