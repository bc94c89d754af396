//! Starts a user's program against the fake.

use std::ffi::OsString;
use std::path::Path;

use mockvisor_harness::internal::child::{client_variables, isolate};
use tokio::process::Command;

use crate::options::DUMMY_KEY;

/// The program with its arguments, in an environment that leads it to the fake and nowhere else.
pub fn against_fake(words: &[OsString], base_url: &str) -> Command {
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    isolate(&mut command);
    command.envs(client_variables(base_url, DUMMY_KEY));
    command
}

/// What reports call the program.
pub fn name(words: &[OsString]) -> String {
    let file = Path::new(&words[0]).file_name().unwrap_or_default();
    file.to_string_lossy().into_owned()
}
