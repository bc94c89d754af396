//! The verdict on one sandbox, for a program that ran against it with no adapter.

use std::collections::BTreeMap;

use mockvisor_server::internal::{Evidence, RuleId, UnplayedStep};
use mockvisor_server::{Exchange, Script};

use crate::judge::Finding;
use crate::long_traffic::WindowedJudge;

const MOST_SCRIPT_FAULTS: usize = 20;

/// What the program did wrong, and what the script has to answer for.
pub struct SandboxVerdict {
    /// How many requests arrived.
    pub requests: usize,
    /// What the program did wrong.
    pub findings: Vec<Finding>,
    /// The scripted steps that no response played.
    pub unplayed: Vec<UnplayedStep>,
    /// The requests that the fake could not answer, because of the script or because their route is not faked.
    /// Each is in words, with the number of the first request that met it.
    pub script_faults: Vec<(u64, String)>,
    /// The fake's notes, each with the number of requests that got it.
    pub notes: BTreeMap<String, usize>,
    /// The exchanges for a report. Of a long run, the last ones and those that have findings.
    pub exchanges: Vec<Exchange>,
}

/// Judges a sandbox that plays `script`. It takes the exchanges one at a time, in bounded memory.
pub fn judge_sandbox(
    script: &Script,
    exchanges: impl IntoIterator<Item = Exchange>,
) -> SandboxVerdict {
    let mut judge = WindowedJudge::default();
    let mut requests = 0;
    let mut played = Vec::new();
    let mut script_faults: Vec<(u64, String)> = Vec::new();
    let mut notes = BTreeMap::new();
    for exchange in exchanges {
        requests += 1;
        played.extend(exchange.played.iter().cloned());
        for note in &exchange.notes {
            *notes.entry(note.clone()).or_default() += 1;
        }
        if let Some(fault) = script_fault(&exchange)
            && script_faults.len() < MOST_SCRIPT_FAULTS
            && script_faults.iter().all(|(_, earlier)| *earlier != fault)
        {
            script_faults.push((exchange.number, fault));
        }
        judge.add(exchange);
    }
    let judged = judge.finish();
    let file = script.file();
    let is_stock = file.turns.is_empty() && file.otherwise.is_none();
    SandboxVerdict {
        requests,
        findings: judged.findings,
        unplayed: if is_stock {
            Vec::new()
        } else {
            script.unplayed(&played)
        },
        script_faults,
        notes,
        exchanges: judged.exchanges,
    }
}

fn script_fault(exchange: &Exchange) -> Option<String> {
    let rule = RuleId::named(exchange.rule.as_deref()?)?;
    let message = exchange.response.body["error"]["message"]
        .as_str()
        .unwrap_or_default();
    // The fake signs the errors that the API would not have given.
    let own_words = message.strip_prefix("mockvisor: ");
    let is_own =
        rule.facts().evidence == Evidence::Own || rule == RuleId::NotFound && own_words.is_some();
    let cause = if rule.as_str().starts_with("script-") {
        "The script is at fault, not the program"
    } else {
        "The fake cannot answer this, which is not the program's fault"
    };
    is_own.then(|| format!("{cause}: {}", own_words.unwrap_or(message)))
}
