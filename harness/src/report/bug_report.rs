//! A finding as a folder to attach to a bug report.

use std::path::{Path, PathBuf};

use mockvisor_script::text::{printable, redact_keys};
use mockvisor_server::Exchange;
use serde_json::{Value, json};

use super::causes::Cause;
use super::{ClientInfo, terminal};
use crate::files::{self, FileError, safe_name};

/// One cause, as its smallest run shows it.
pub struct BugReport<'a> {
    /// The client that has the bug.
    pub client: &'a ClientInfo,
    /// The bug.
    pub cause: &'a Cause<'a>,
    /// The case, and any other file that the command needs, each with its name.
    pub inputs: Vec<(String, String)>,
    /// The command that shows the finding again, from inside the folder.
    pub command: String,
}

impl BugReport<'_> {
    /// Writes it as a folder inside `parent`, and gives that folder's path.
    pub fn write(&self, parent: &Path) -> Result<PathBuf, FileError> {
        let case = self.cause.runs[0].0;
        let folder = parent.join(safe_name(&format!("{}-{}", self.cause.check, case.id)));
        let mut contents = self.inputs.clone();
        contents.push(("README.md".into(), self.readme()));
        contents.push(("reported.json".into(), pretty(&json!(case.reported))));
        if !case.stderr.is_empty() {
            contents.push(("stderr.txt".into(), case.stderr.clone()));
        }
        for exchange in &case.exchanges {
            let number = exchange.number;
            let request = pretty(&json!(exchange.request));
            contents.push((format!("{number}-request.json"), request));
            contents.push((format!("{number}-response.http"), response(exchange)));
        }
        for (name, text) in contents {
            files::write(&folder.join(name), redact_keys(&text).as_bytes())?;
        }
        Ok(folder)
    }

    fn readme(&self) -> String {
        let case = self.cause.runs[0].0;
        // Another cause of the same check in this run shares the folder.
        let findings = case.findings.iter();
        let findings = findings.filter(|finding| finding.check == self.cause.check);
        let findings: Vec<String> = findings.map(ToString::to_string).collect();
        let case_file = self.inputs.first().map_or("", |(name, _)| name);
        let found = format!(
            "client: {}\ncase:   {case_file}\nabout:  {}\nruns:   {}\n\n{}",
            terminal::client(self.client),
            case.about,
            terminal::run_list(&self.cause.runs),
            findings.join("\n")
        );
        format!(
            "# A finding of `{check}`\n\n\
             Mockvisor {version}, a fake of the Messages API, played a case with this client and found:\n\n{found}\n\n\
             To see it again, run this in this folder. Correct the path of an adapter of your own first.\n\n{command}\n\n\
             `mockvisor serve CASE` plays the same responses to any program.\n\n\
             | File | Holds |\n|---|---|\n\
             | The `.yaml` file | The case: what the client is asked, and what the models do |\n\
             | `N-request.json` | Request N as it arrived, without credentials |\n\
             | `N-response.http` | Its response: the status, the headers and the bytes of the body |\n\
             | `reported.json` | What the client gave its caller in each turn |\n",
            check = self.cause.check,
            version = env!("CARGO_PKG_VERSION"),
            found = code_block(&found),
            command = code_block(&self.command),
        )
    }
}

/// A Markdown code block. It is indented, since backticks in the text could close a fenced one.
fn code_block(text: &str) -> String {
    terminal::indented(&terminal::indented(&printable(text)))
}

fn pretty(value: &Value) -> String {
    format!("{value:#}\n")
}

fn response(exchange: &Exchange) -> String {
    let response = &exchange.response;
    let mut text = format!("HTTP/1.1 {}\n", response.status);
    for (name, value) in &response.headers {
        text += &format!("{name}: {value}\n");
    }
    if let Some(cut) = &response.cut {
        text += &format!("x-mockvisor-broke-off: {}\n", json!(cut));
    }
    let body = response.stream.clone();
    format!("{text}\n{}", body.unwrap_or(response.body.to_string()))
}
