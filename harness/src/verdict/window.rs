//! Judges any amount of traffic in bounded memory, by showing the judge a window of it at a time.
//!
//! Windows overlap, so a request still meets the response that it goes on from. A paused turn stays in the window
//! until it is resumed.

use std::collections::HashSet;

use mockvisor_server::{Exchange, Transcript};
use serde_json::Value;

use crate::judge::catalog::PAUSE_RESUMED;
use crate::judge::{Finding, Judgement, NEVER_RESUMED, judge};

/// In bytes of memory, as [`weight`] estimates them.
const WINDOW_WEIGHT: usize = 96 << 20;
const OVERLAP_WEIGHT: usize = WINDOW_WEIGHT / 3;

/// Takes the exchanges of a program or a file, in the order of their numbers.
#[derive(Default)]
pub(super) struct WindowedJudge {
    window: Vec<(Exchange, usize)>,
    /// What has come since the last window was judged.
    new_weight: usize,
    /// The number of the last exchange whose findings are final.
    settled: u64,
    judgement: Judgement,
    /// The exchanges that have left the window, and have a finding.
    shown: Vec<Exchange>,
}

impl WindowedJudge {
    pub fn add(&mut self, exchange: Exchange) {
        if self.new_weight > WINDOW_WEIGHT - OVERLAP_WEIGHT {
            self.move_on();
        }
        let weight = weight(&exchange);
        self.new_weight += weight;
        self.window.push((exchange, weight));
    }

    /// Returns the findings, and the exchanges to show: the earlier ones that have a finding, and the last window.
    pub fn finish(mut self) -> (Judgement, Vec<Exchange>) {
        let (exchanges, judgement) = self.judge_window();
        self.judgement.merge(judgement);
        self.shown.extend(exchanges);
        (self.judgement, self.shown)
    }

    fn move_on(&mut self) {
        let weights: Vec<usize> = self.window.iter().map(|(_, weight)| *weight).collect();
        let (exchanges, mut judgement) = self.judge_window();
        let mut overlap = 0;
        let carried = weights.iter().rev().take_while(|weight| {
            overlap += **weight;
            overlap <= OVERLAP_WEIGHT
        });
        let first_carried = weights.len() - carried.count().max(1);
        // The verdict on the last exchange may depend on the next.
        let last = exchanges.last().map(|last| last.number);
        let findings = &mut judgement.findings;
        let paused = findings
            .iter()
            .find(|finding| is_open_pause(finding))
            .and_then(|pause| pause.request);
        findings.retain(|finding| !is_open_pause(finding) && finding.request != last);
        self.judgement.merge(judgement);
        self.settled = last.unwrap_or(0).saturating_sub(1);
        self.new_weight = 0;

        let shown: HashSet<u64> = self
            .judgement
            .findings
            .iter()
            .filter_map(|finding| finding.request)
            .collect();
        for (index, (exchange, weight)) in exchanges.into_iter().zip(weights).enumerate() {
            if index >= first_carried || Some(exchange.number) == paused {
                self.window.push((exchange, weight));
            } else if shown.contains(&exchange.number) && weight <= OVERLAP_WEIGHT {
                self.shown.push(exchange);
            }
        }
    }

    fn judge_window(&mut self) -> (Vec<Exchange>, Judgement) {
        let mut transcript = Transcript::default();
        transcript.exchanges = self
            .window
            .drain(..)
            .map(|(exchange, _)| exchange)
            .collect();
        let mut judgement = judge(&transcript, None);
        judgement.findings.retain(|finding| {
            is_open_pause(finding) || finding.request.is_none_or(|number| number > self.settled)
        });
        (transcript.exchanges, judgement)
    }
}

/// Whether it says that a pause was never resumed, which a later window may still disprove.
fn is_open_pause(finding: &Finding) -> bool {
    finding.key() == (PAUSE_RESUMED.id, NEVER_RESUMED)
}

/// Bounds how much of many sandboxes or files one report shows.
pub(crate) struct ReportRoom(usize);

impl Default for ReportRoom {
    fn default() -> Self {
        Self(WINDOW_WEIGHT)
    }
}

impl ReportRoom {
    /// Those of the exchanges for which there is still room.
    pub fn fit(&mut self, mut exchanges: Vec<Exchange>) -> Vec<Exchange> {
        exchanges.retain(|exchange| {
            let left = self.0.checked_sub(weight(exchange));
            self.0 = left.unwrap_or(self.0);
            left.is_some()
        });
        exchanges
    }
}

/// Roughly the bytes that an exchange takes in memory.
fn weight(exchange: &Exchange) -> usize {
    fn of(value: &Value) -> usize {
        size_of::<Value>()
            + match value {
                Value::String(text) => text.len(),
                Value::Array(items) => items.iter().map(of).sum(),
                Value::Object(entries) => {
                    128 + entries
                        .iter()
                        .map(|(key, value)| 64 + key.len() + of(value))
                        .sum::<usize>()
                }
                _ => 0,
            }
    }
    let Exchange {
        request, response, ..
    } = exchange;
    let headers = request.headers.iter().chain(&response.headers);
    1024 + of(&request.body)
        + request.expanded.as_ref().map_or(0, of)
        + of(&response.body)
        + response.stream.as_ref().map_or(0, String::len)
        + headers
            .map(|(name, value)| 64 + name.len() + value.len())
            .sum::<usize>()
}
