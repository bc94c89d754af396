//! Faults in when the client sends again: pauses, tools and retries.

use std::sync::Once;
use std::time::Duration;

use super::Table;
use crate::client::Failure;
use crate::client::blocks::*;
use crate::client::conversation::Next;

pub(super) fn fill(t: &mut Table) {
    t.must("pause-resumed");
    t.add("never-resumes", "pause-advisor pause-text-only", |h| {
        h.next = |turn| turn.stop_if(turn.stop_reason() == "pause_turn")
    });
    t.add("resumes-only-once", "pause-twice", |h| {
        h.next = |turn| turn.stop_if(turn.count("pause_turn") > 1)
    });
    t.add("resumes-only-three-times", "pause-five-times", |h| {
        h.next = |turn| turn.stop_if(turn.count("pause_turn") > 3)
    });
    t.add(
        "resumes-only-for-a-pending-call",
        "pause-text-only pause-after-result",
        |h| {
            h.next = |turn| {
                turn.stop_if(
                    turn.stop_reason() == "pause_turn" && pending_calls(&turn.replies).is_empty(),
                )
            }
        },
    );
    t.add("never-resumes-with-thinking", "pause-with-thinking", |h| {
        h.next =
            |turn| turn.stop_if(turn.stop_reason() == "pause_turn" && turn.last_has("thinking"))
    });
    t.add(
        "resumes-with-a-user-message",
        "pause-advisor pause-text-only",
        |h| {
            h.sends(|r| {
                if r.is_resume() {
                    r.messages
                        .push(message("user", vec![text_block("Continue.")]))
                }
            })
        },
    );
    t.add("resumes-without-the-paused-content", "pause-advisor", |h| {
        h.sends(|r| {
            if r.is_resume() {
                r.messages.pop();
            }
        })
    });

    t.add(
        "gives-up-silently-after-ten-resumes",
        "pause-twelve-times",
        |h| {
            h.next = |turn| turn.stop_if(turn.count("pause_turn") > 10);
            h.reports(|report, _| report["stop_reason"] = "end_turn".into())
        },
    );
    t.should("pause-resumed");
    t.add("resumes-only-ten-times", "pause-twelve-times", |h| {
        h.next = |turn| turn.stop_if(turn.count("pause_turn") > 10)
    });
    t.add("raises-after-ten-resumes", "pause-twelve-times", |h| {
        h.on_reply = |_, request| match of_type(&request.messages, "server_tool_use").count() {
            10.. => Err(Failure::fatal("too many pauses")),
            _ => Ok(()),
        }
    });

    t.must("stops-when-done");
    t.add("goes-on-after-a-server-call", "advisor-plain", |h| {
        h.next = |turn| match turn.next() {
            Next::Stop if turn.last_has("server_tool_use") => Next::Resume,
            next => next,
        }
    });
    t.add("goes-on-after-a-refusal", "stop-refusal", |h| {
        h.next = |turn| {
            if turn.stop_reason() == "refusal" {
                Next::Resume
            } else {
                turn.next()
            }
        }
    });
    t.add("goes-on-after-max-tokens", "stop-max-tokens", |h| {
        h.next = |turn| {
            if turn.stop_reason() == "max_tokens" && turn.replies.len() == 1 {
                Next::Resume
            } else {
                turn.next()
            }
        }
    });

    t.must("requests-limited");
    t.add("ignores-max-requests", "tool-request-limit", |h| {
        h.on_case = |case| case["max_requests"] = 100.into()
    });

    t.must("cut-call-not-run");
    t.add(
        "runs-a-half-written-call",
        "tool-half-written tool-out-of-context tool-refused",
        |h| {
            h.next = |turn| {
                if turn.last_has("tool_use") {
                    Next::RunTools
                } else {
                    turn.next()
                }
            }
        },
    );

    t.must("transient-retried");
    t.add("never-retries", "retry-429 retry-500 retry-529", |h| {
        h.retries = |_| false
    });
    t.add("does-not-retry-529", "retry-529", |h| {
        h.retries = |f| f.is_retryable() && f.status != Some(529)
    });
    t.add("does-not-retry-429", "retry-429", |h| {
        h.retries = |f| f.is_retryable() && f.status != Some(429)
    });
    t.add("retries-once-too-few", "retry-exhausted", |h| {
        h.retries_used = |r, _| r.attempt + 1
    });
    t.add("shares-retries-across-a-turn", "retry-each-request", |h| {
        h.retries_used = |r, _| r.failures
    });
    t.add("does-not-retry-a-resume", "pause-retried-resume", |h| {
        h.retries_used = |r, _| if r.is_resume() { u64::MAX } else { r.attempt }
    });
    t.add("does-not-retry-502", "retry-502", |h| {
        h.retries = |f| f.is_retryable() && f.status != Some(502)
    });

    t.must("permanent-not-retried");
    t.add(
        "retries-everything",
        "error-400 error-401 error-413 advisor-bad-pair",
        |h| h.retries = |_| true,
    );
    t.add("retries-404", "error-404", |h| {
        h.retries = |f| f.is_retryable() || f.status == Some(404)
    });

    t.should("should-retry-obeyed");
    t.add("ignores-x-should-retry", "retry-forbidden", |h| {
        h.retries = |f| f.is_transient()
    });

    t.must("retry-after-obeyed");
    t.add("ignores-retry-after", "retry-after", |h| {
        h.backoff = |_| Duration::ZERO
    });
    t.add("reads-seconds-as-milliseconds", "retry-after", |h| {
        h.backoff = |f| f.retry_after.unwrap_or_default() / 1000
    });
    t.add(
        "obeys-retry-after-only-for-429",
        "retry-after-overload",
        |h| {
            h.backoff = |f| {
                f.retry_after
                    .filter(|_| f.status == Some(429))
                    .unwrap_or_default()
            }
        },
    );

    t.add(
        "waits-only-before-the-first-retry",
        "retry-after-twice",
        |h| {
            h.backoff = |f| {
                static WAITED: Once = Once::new();
                let mut wait = Duration::ZERO;
                WAITED.call_once(|| wait = f.retry_after_ms.unwrap_or_default());
                wait
            }
        },
    );

    t.must("retries-limited");
    t.add("retries-once-too-often", "retry-exhausted", |h| {
        h.retries_used = |r, _| r.attempt.saturating_sub(1)
    });
    t.add("takes-zero-retries-for-the-default", "retry-off", |h| {
        h.on_case = |case| {
            if case["max_retries"] == 0 {
                case["max_retries"] = 2.into()
            }
        }
    });
    t.add(
        "retries-cuts-in-a-second-layer",
        "close-every-time error-event-every-time",
        |h| h.retries_used = |r, f| if f.broken { r.attempt / 5 } else { r.attempt },
    );
}
