//! Judges any amount of traffic in bounded memory, by showing the judge a window of it at a time.
//!
//! Windows overlap, so a request still meets the response that it goes on from. A paused turn stays in the window
//! until it is resumed.

use std::collections::HashSet;

use mockvisor_server::{Exchange, Transcript};
use serde_json::Value;

use crate::judge::catalog::{Level, PAUSE_RESUMED};
use crate::judge::{Finding, judge};

/// In bytes of memory, as [`weight`] estimates them.
const WINDOW_WEIGHT: usize = 96 << 20;
const OVERLAP_WEIGHT: usize = WINDOW_WEIGHT / 3;

/// Takes the exchanges of a program or a file, in the order of their numbers.
#[derive(Default)]
pub(crate) struct WindowedJudge {
    window: Vec<(Exchange, usize)>,
    /// What has come since the last window was judged.
    new_weight: usize,
    /// The number of the last exchange whose findings are final.
    settled: u64,
    judged: Judged,
}

#[derive(Default)]
pub(crate) struct Judged {
    pub findings: Vec<Finding>,
    /// The last window, and before it each exchange that has a finding.
    pub exchanges: Vec<Exchange>,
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

    pub fn finish(mut self) -> Judged {
        let (exchanges, findings) = self.judge_window();
        for finding in findings {
            self.accept(finding);
        }
        self.judged.exchanges.extend(exchanges);
        self.judged
    }

    fn move_on(&mut self) {
        let weights: Vec<usize> = self.window.iter().map(|(_, weight)| *weight).collect();
        let (exchanges, findings) = self.judge_window();
        let mut overlap = 0;
        let carried = weights.iter().rev().take_while(|weight| {
            overlap += **weight;
            overlap <= OVERLAP_WEIGHT
        });
        let first_carried = weights.len() - carried.count().max(1);
        // The verdict on the last exchange may depend on the next.
        let last = exchanges.last().map(|last| last.number);
        let mut paused = None;
        for finding in findings {
            if is_open_pause(&finding) {
                paused = finding.request;
            } else if finding.request != last {
                self.accept(finding);
            }
        }
        self.settled = last.unwrap_or(0).saturating_sub(1);
        self.new_weight = 0;

        let shown: HashSet<u64> = self
            .judged
            .findings
            .iter()
            .filter_map(|finding| finding.request)
            .collect();
        for (index, (exchange, weight)) in exchanges.into_iter().zip(weights).enumerate() {
            if index >= first_carried || Some(exchange.number) == paused {
                self.window.push((exchange, weight));
            } else if shown.contains(&exchange.number) && weight <= OVERLAP_WEIGHT {
                self.judged.exchanges.push(exchange);
            }
        }
    }

    fn judge_window(&mut self) -> (Vec<Exchange>, Vec<Finding>) {
        let mut transcript = Transcript::default();
        transcript.exchanges = self
            .window
            .drain(..)
            .map(|(exchange, _)| exchange)
            .collect();
        let mut findings = judge(&transcript, None).findings;
        findings.retain(|finding| {
            is_open_pause(finding) || finding.request.is_none_or(|number| number > self.settled)
        });
        (transcript.exchanges, findings)
    }

    fn accept(&mut self, finding: Finding) {
        let is_same = |earlier: &Finding| {
            earlier.check == finding.check
                && earlier.rule == finding.rule
                && earlier.level == finding.level
        };
        if !self.judged.findings.iter().any(is_same) {
            self.judged.findings.push(finding);
        }
    }
}

/// A later request may still resume it.
fn is_open_pause(finding: &Finding) -> bool {
    finding.is(&PAUSE_RESUMED)
        && finding.level == Level::Must
        && finding.path.is_none()
        && finding.rule.is_none()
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
