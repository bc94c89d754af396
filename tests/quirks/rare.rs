//! Faults that need a combination which no written case has, for the fuzzer to find.

use crate::client::Quirk;
use crate::client::blocks::*;

pub struct Rare {
    pub name: &'static str,
    pub check: &'static str,
    pub quirk: Quirk,
}

pub const FAULTS: &[Rare] = &[
    Rare {
        name: "drops-caching-on-resume",
        check: "advisor-tool-sent",
        quirk: |h| {
            h.sends(|r| {
                if r.is_resume() {
                    r.edit_advisor(|a| remove(a, "caching"))
                }
            })
        },
    },
    Rare {
        name: "drops-max-uses-on-retry",
        check: "advisor-tool-sent",
        quirk: |h| {
            h.sends(|r| {
                if r.attempt > 0 {
                    r.edit_advisor(|a| remove(a, "max_uses"))
                }
            })
        },
    },
    Rare {
        name: "drops-thinking-after-failed-advice",
        check: "thinking-kept",
        quirk: |h| {
            h.sends(|r| {
                r.edit_contents("assistant", |c| {
                    c.dedup_by(|b, before| b["type"] == "thinking" && is_failed_advice(before))
                })
            })
        },
    },
    Rare {
        name: "drops-the-beta-when-all-advice-failed",
        check: "advisor-beta-sent",
        quirk: |h| {
            h.sends(|r| {
                if !r.has_advisor()
                    && of_type(&r.messages, "advisor_tool_result").all(is_failed_advice)
                {
                    r.drop_advisor_beta()
                }
            })
        },
    },
    Rare {
        name: "drops-failed-advice-that-waited-for-a-tool",
        check: "server-blocks-kept",
        quirk: |h| {
            h.sends(|r| {
                let waited = r
                    .messages
                    .windows(2)
                    .filter(|pair| pair[0]["role"] == "user")
                    .map(|pair| &pair[1]["content"][0]);
                let failed: Vec<_> = waited.filter(|b| is_failed_advice(b)).cloned().collect();
                r.drop_blocks(|b| failed.contains(b));
            })
        },
    },
    Rare {
        name: "never-resumes-after-parallel-calls",
        check: "pause-resumed",
        quirk: |h| {
            h.next = |turn| {
                let parallel = turn
                    .replies
                    .chunks(1)
                    .any(|reply| of_type(reply, "tool_use").count() > 1);
                turn.stop_if(parallel && turn.stop_reason() == "pause_turn")
            }
        },
    },
    Rare {
        name: "does-not-retry-a-resume-in-a-later-turn",
        check: "transient-retried",
        quirk: |h| {
            h.retries_used = |r, _| {
                if r.turn > 0 && r.is_resume() {
                    u64::MAX
                } else {
                    r.attempt
                }
            }
        },
    },
    Rare {
        name: "loses-advice-after-two-pauses-in-a-later-turn",
        check: "advice-reported",
        quirk: |h| {
            h.reports(|report, turn| {
                if turn.number > 0 && turn.count("pause_turn") > 1 {
                    list_mut(&mut report["advice"]).pop();
                }
            })
        },
    },
];

/// Faults from public reports whose kind the fuzzer must generate too, each with its check.
pub const GENERATED_TOO: [(&str, &str); 12] = [
    ("drops-stop-sequences-after-a-call", "request-settings"),
    ("claims-threads-and-uses-none", "feature-used"),
    ("converts-lookalike-strings", "tool-calls-run"),
    ("drops-defs", "request-settings"),
    ("closes-every-object", "request-settings"),
    ("has-a-default-system-prompt", "request-settings"),
    ("forgets-the-tools-after-an-error", "request-settings"),
    ("drops-citations-from-history", "citations-kept"),
    ("has-no-word-for-a-refusal", "stop-reason-reported"),
    ("asks-again-after-a-refusal", "refusal-not-repeated"),
    ("drops-the-container", "container-kept"),
    ("drops-a-search-between-thoughts", "server-blocks-kept"),
];
