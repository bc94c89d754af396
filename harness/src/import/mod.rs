//! Turns saved traffic into scripts that serve its responses.
//!
//! [`call`] keeps what a script needs of an exchange, and [`steps`] writes one response. [`sequence`] joins
//! responses, and [`turns`] arranges them so that each request finds its own. [`allowances`] lets go the rules
//! that would refuse a recorded request today.

mod allowances;
mod call;
mod sequence;
mod steps;
#[cfg(test)]
mod tests;
mod turns;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use mockvisor_script::ScriptFile;
use mockvisor_script::settings::Wire;
use mockvisor_server::Script;
use mockvisor_server::internal::traffic::remove_keys_from;
use serde_json::{Value, json};

use self::allowances::Allowances;
use self::call::{Answer, Call};
use crate::files::FileError;
use crate::traffic::{self, Problem, Route, Saved, TrafficItem, files};

/// A script has at most this size, so there is no use in reading on.
const MAX_SCRIPT_BYTES: usize = 16 << 20;
const MOST_WARNINGS: usize = 50;

/// A script made from saved traffic.
pub struct Imported {
    /// The script.
    pub script: Script,
    /// What the script leaves out, or plays differently.
    pub warnings: Vec<String>,
}

/// How a script's requests find their responses.
#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    /// By their own history, unless that cannot tell the recorded calls apart.
    ByHistory,
    /// By the order in which they arrive, as a cassette plays.
    ByArrival,
}

/// Makes a script that serves the responses in a file.
pub fn import(path: &Path, order: Order) -> Result<Imported, FileError> {
    import_file(path, order).map_err(FileError::at(path))
}

/// Each file in a folder, with its script. A file with no Messages responses has none.
pub fn import_folder(
    folder: &Path,
    order: Order,
) -> Result<impl Iterator<Item = (PathBuf, Result<Option<Imported>, FileError>)>, FileError> {
    let files = files::find(&[folder.into()])?;
    Ok(files.into_iter().map(move |file| {
        let outcome = match import_file(&file.path, order) {
            Ok(imported) => Ok(Some(imported)),
            Err(Problem::NotTraffic(_)) => Ok(None),
            Err(problem) => Err(FileError::at(&file.path)(problem)),
        };
        (file.path, outcome)
    }))
}

fn import_file(path: &Path, order: Order) -> Result<Imported, Problem> {
    let mut importer = Importer::default();
    traffic::read_file(path, &mut |item| match item {
        TrafficItem::Exchange(saved) => importer.add(&saved),
        TrafficItem::Request(_) | TrafficItem::History(_) => Ok(()),
    })?;
    importer.finish(order)
}

/// Takes a file's exchanges one by one.
#[derive(Default)]
pub(crate) struct Importer {
    calls: Vec<Call>,
    /// The index of the call that got each message id.
    by_message_id: HashMap<String, usize>,
    size: usize,
    wire: Wire,
    allowances: Allowances,
    warnings: Vec<String>,
    other_routes: usize,
    /// Some request has a strict tool or an output format. What was recorded plays, whether it fits or not.
    has_schemas: bool,
}

impl Importer {
    pub fn add(&mut self, saved: &Saved) -> Result<(), String> {
        if saved.route() != Route::Messages || !saved.is_messages_traffic() {
            self.other_routes += 1;
            return Ok(());
        }
        if !saved.is_success() && !(400..600).contains(&saved.status()) && !saved.is_cut() {
            self.warn(saved, "left out, since it got a redirect or no response");
            return Ok(());
        }
        if saved.is_success() && saved.body.is_missing() && !saved.is_cut() {
            self.warn(saved, "left out, since the response's body was not saved");
            return Ok(());
        }
        self.has_schemas |= promises_a_schema(saved.asked());
        // Where a recorder has scrubbed the ids, the call before is the best guess.
        let continued = saved.asked()["thread"]["previous_message_id"].as_str();
        let continued = continued.and_then(|id| self.calls.get(*self.by_message_id.get(id)?));
        let call = Call::of(saved, continued.or(self.calls.last()))
            .map_err(|problem| placed(saved, &problem))?;
        self.size += call.size();
        if self.size > MAX_SCRIPT_BYTES {
            let limit = MAX_SCRIPT_BYTES >> 20;
            return Err(format!(
                "its responses are over a script's limit of {limit} MB. Keep only the incident"
            ));
        }
        if let Answer::Reply(reply) = &call.answer {
            let message = &reply.message;
            steps::fit_wire(&mut self.wire, message);
            let opens_with_result = message
                .blocks
                .first()
                .is_some_and(|block| block.contains_key("tool_use_id"));
            if opens_with_result && self.calls.is_empty() {
                let warning = "it opens with the result of an earlier response's call, so play it to a history \
                               that holds that call";
                self.warn(saved, warning);
            }
            if let Some(broken) = message.broken.as_ref().filter(|_| !saved.is_cut()) {
                if broken.error.is_null() {
                    self.warn(
                        saved,
                        "the stream ends before `message_stop`, so the script cuts it there",
                    );
                } else if let Some(status) = broken.status() {
                    self.warn(
                        saved,
                        &format!(
                            "the stream's error plays with the usual type and message of a {status}"
                        ),
                    );
                }
            }
        }
        for warning in self.allowances.add(saved, &call) {
            self.warn(saved, &warning);
        }
        if let Some(id) = call.message_id() {
            self.by_message_id.insert(id.into(), self.calls.len());
        }
        self.calls.push(call);
        Ok(())
    }

    pub fn finish(mut self, order: Order) -> Result<Imported, Problem> {
        if self.calls.is_empty() {
            return Err(Problem::NotTraffic(
                "it holds no response to a POST to /v1/messages".into(),
            ));
        }
        if self.other_routes > 0 {
            let count = self.other_routes;
            self.warnings.push(format!(
                "exchanges left out, since they are no POST to /v1/messages: {count}"
            ));
        }
        let compile = |turns: ScriptFile| {
            Script::from_file(without_keys(ScriptFile {
                wire: self.wire,
                allow_rules: self.allowances.rules(),
                off_schema: self.has_schemas,
                ..turns
            }))
        };
        let by_history = (order == Order::ByHistory).then(|| turns::by_history(&self.calls));
        let script = match by_history.flatten().map(compile) {
            Some(Ok(script)) => Ok(script),
            _ => compile(turns::by_arrival(&self.calls)),
        };
        let script = script
            .map_err(|error| Problem::Unreadable(format!("no script can play this: {error}")))?;
        Ok(Imported {
            script,
            warnings: self.warnings,
        })
    }

    fn warn(&mut self, saved: &Saved, warning: &str) {
        if self.warnings.len() < MOST_WARNINGS {
            self.warnings.push(placed(saved, warning));
        }
    }
}

fn promises_a_schema(asked: &Value) -> bool {
    let mut tools = asked["tools"].as_array().into_iter().flatten();
    tools.any(|tool| tool["strict"] == true)
        || asked["output_config"]["format"].is_object()
        || asked["output_format"].is_object()
}

fn without_keys(file: ScriptFile) -> ScriptFile {
    let mut json = json!(file);
    remove_keys_from(&mut json);
    serde_json::from_value(json).expect("a script reads back as it was written")
}

fn placed(saved: &Saved, remark: &str) -> String {
    match saved.place.as_str() {
        "" => remark.into(),
        place => format!("{place}: {remark}"),
    }
}
