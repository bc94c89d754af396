//! The real clients that come with an adapter, and how to get one running.
//!
//! `catalog` lists the clients and reads `NAME@VERSION`. `project` says, with no I/O, which files and
//! commands make up an adapter in each language. `cache` carries that out in the cache folder, with the
//! dependencies of the day that `release_date` finds. `export` writes the project out for a user to start from.
//! The adapters' sources are embedded from `adapters/`.

mod cache;
mod catalog;
mod export;
mod project;
mod release_date;

use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

pub use cache::install;
pub use catalog::names;
pub use export::write_adapter;

/// Why a client could not be installed, or its adapter written out.
#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    #[error("there is no client named {0:?}. The clients are: {known}", known = names().collect::<Vec<_>>().join(", "))]
    UnknownClient(String),
    #[error("{0:?} is not a version. Give one exact release, as in NAME@1.2.0")]
    BadVersion(String),
    #[error(
        "this system names no cache folder. Set MOCKVISOR_CACHE to a folder to install clients in"
    )]
    NoCacheFolder,
    #[error(
        "`{program}` was not found, and this client needs it. Install {toolchain}, and put it on PATH"
    )]
    MissingToolchain {
        program: String,
        toolchain: &'static str,
    },
    #[error("`{command}` failed in {} ({status}):\n{output}", dir.display())]
    CommandFailed {
        command: String,
        dir: PathBuf,
        status: ExitStatus,
        output: String,
    },
    #[error("{cause}\n{hint}")]
    TooOld {
        cause: Box<ClientError>,
        hint: String,
    },
    #[error("{} already exists. Remove it, or choose another folder", .0.display())]
    WouldOverwrite(PathBuf),
    #[error("{}: {error}", path.display())]
    Io { path: PathBuf, error: io::Error },
}

impl ClientError {
    /// For `map_err`: names the path that an operation failed on.
    fn at(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |error| Self::Io {
            path: path.to_owned(),
            error,
        }
    }
}
