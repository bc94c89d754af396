//! Faults in reading a response: framing, events, timers and where it ends.

use serde_json::Value;

use super::Table;
use crate::client::blocks::*;
use crate::client::{ClientResult, Failure};

pub(super) fn fill(t: &mut Table) {
    t.must("response-accepted");
    t.add("splits-lines-on-u2028", "text-unicode.stream", |h| {
        h.lines = |body| {
            body.lines()
                .flat_map(|line| line.split(['\u{2028}', '\u{2029}']))
                .collect()
        }
    });
    t.add(
        "parses-empty-input-as-json",
        "tool-no-input.stream advisor-then-tool.stream",
        |h| h.parse_input = |fragments| serde_json::from_str(&fragments.concat()).ok(),
    );
    t.add(
        "parses-only-the-last-fragment",
        "tool-input-fragments.stream",
        |h| {
            h.parse_input =
                |fragments| crate::client::stream::parse_input(&fragments[fragments.len() - 1..])
        },
    );
    t.add(
        "finds-data-anywhere-in-a-line",
        "text-lookalikes.stream",
        |h| h.data = |line| Some(line.rsplit_once("data:")?.1),
    );
    t.add("limits-a-line-to-64-kb", "text-long.stream", |h| {
        h.data = |line| line[..line.floor_char_boundary(1 << 16)].strip_prefix("data:")
    });
    t.add("raises-on-a-citation", "web-search-cited.stream", |h| {
        h.on_event = |event, _| raise_if(event["delta"]["type"] == "citations_delta")
    });
    t.add("raises-on-a-pause", "pause-advisor", |h| {
        h.on_reply = |reply, _| raise_if(reply["stop_reason"] == "pause_turn")
    });
    t.add("raises-on-redacted-advice", "advisor-redacted", |h| {
        h.on_reply = |reply, _| raise_if(content(reply).iter().any(is_redacted_advice))
    });
    t.add("splits-lines-on-u0085", "text-unicode.stream", |h| {
        h.lines = |body| body.lines().flat_map(|line| line.split('\u{85}')).collect()
    });
    t.add(
        "raises-on-a-result-with-no-call",
        "pause-advisor pending-beside-tool",
        |h| h.on_reply = |reply, _| raise_if(is_advice(&reply["content"][0])),
    );

    // The API never frames a stream in these ways, so they only warn.
    t.should("response-accepted");
    t.add("knows-only-lf", "wire-crlf", |h| {
        h.lines = |body| body.split_terminator('\n').collect()
    });
    t.add(
        "ends-a-line-at-a-cr-that-ends-a-read",
        "wire-crlf-split",
        |h| {
            h.decode = |reads| {
                let alone = |read: &Vec<u8>| {
                    String::from_utf8_lossy(read)
                        .replace("\r\n", "\n")
                        .replace('\r', "\n")
                };
                reads.iter().map(alone).collect()
            };
            // Like most parsers, it needs an event's name and its data together.
            h.lines = |body| {
                body.split_inclusive("\n\n")
                    .filter(|event| event.contains("\ndata:"))
                    .flat_map(str::lines)
                    .collect()
            }
        },
    );
    t.add("needs-a-space-after-data", "wire-no-space", |h| {
        h.data = |line| line.strip_prefix("data: ")
    });
    t.add("takes-comments-for-data", "wire-comments", |h| {
        h.data = |line| line.strip_prefix("data:").or(line.strip_prefix(':'))
    });

    t.must("advisor-error-survived");
    t.add(
        "raises-on-failed-advice",
        "error-overloaded error-max-uses-exceeded",
        |h| h.on_reply = |reply, _| raise_if(content(reply).iter().any(is_failed_advice)),
    );
    t.add(
        "raises-on-one-error-code",
        "error-execution-time-exceeded",
        |h| {
            h.on_reply = |reply, _| {
                raise_if(
                    content(reply)
                        .iter()
                        .any(|b| b["content"]["error_code"] == "execution_time_exceeded"),
                )
            }
        },
    );

    t.must("unknown-tolerated");
    t.add("raises-on-an-unknown-event", "unknown-event", |h| {
        h.on_event = |event, _| raise_if(is_new(event, "message_start message_delta message_stop content_block_start content_block_delta content_block_stop ping error"))
    });
    t.add("raises-on-an-unknown-delta", "unknown-delta", |h| {
        h.on_event = |event, _| {
            raise_if(is_new(
                &event["delta"],
                "text_delta thinking_delta signature_delta input_json_delta citations_delta",
            ))
        }
    });
    t.add("raises-on-an-unknown-block", "unknown-block", |h| {
        h.on_reply = |reply, _| raise_if(!content(reply).iter().all(is_known))
    });
    t.add(
        "raises-on-an-unknown-stop-reason",
        "unknown-stop-reason",
        |h| h.on_reply = |reply, _| raise_if(reply["stop_reason"] != "end_turn"),
    );
    t.add("raises-on-an-unknown-variant", "unknown-advice", |h| {
        h.on_reply = |reply, _| {
            let known = "advisor_result advisor_redacted_result advisor_tool_result_error";
            raise_if(
                content(reply)
                    .iter()
                    .any(|b| is_advice(b) && is_new(&b["content"], known)),
            )
        }
    });

    t.should("empty-reply-accepted");
    t.add("raises-on-an-empty-reply", "text-empty-reply", |h| {
        h.on_reply = |reply, _| raise_if(content(reply).is_empty())
    });

    t.must("pings-reset-timeout");
    t.add("ignores-pings", "wait-with-pings wait-on-resume", |h| {
        h.ends_silence = |read| !read.starts_with(b"event: ping")
    });
    t.add("sets-a-deadline-on-the-stream", "wait-with-pings", |h| {
        h.ends_silence = |_| false
    });

    t.must("silence-times-out");
    t.add_hanging("times-only-the-body", "hang-before-headers", |h| {
        h.times_headers = false
    });
    t.add(
        "waits-six-times-as-long",
        "hang-without-retries.stream",
        |h| h.on_case = |case| case["timeout_ms"] = (6 * number(&case["timeout_ms"])).into(),
    );
    t.add_hanging("times-only-the-headers", "hang-mid-text", |h| {
        h.times_body = false
    });

    t.must("truncation-surfaced");
    t.add(
        "takes-any-end-for-the-end",
        "close-mid-text.stream close-before-start close-after-start close-in-wait close-mid-event reset-mid-text.stream",
        |h| h.is_whole = |_| true,
    );
    t.add(
        "takes-a-closed-block-for-the-end",
        "close-before-delta close-between-blocks close-after-tool.stream",
        |h| {
            h.is_whole =
                |so_far| so_far.stopped || !so_far.in_block && !so_far.last_block().is_null()
        },
    );
    t.add(
        "accepts-a-cut-in-tool-input",
        "close-in-tool-input.stream",
        |h| h.is_whole = |so_far| so_far.stopped || so_far.last_block()["type"] == "tool_use",
    );

    t.must("stream-error-surfaced");
    t.add(
        "ends-quietly-on-an-error-event",
        "error-event-mid-text error-event-first error-event-after-advice",
        |h| h.on_event = |event, _| end_quietly(event, true),
    );
    t.add("sees-only-an-overload", "error-event-in-wait", |h| {
        h.on_event = |event, _| end_quietly(event, event["error"]["type"] != "overloaded_error")
    });
    t.add(
        "sees-no-error-in-a-thought",
        "error-event-in-thinking",
        |h| {
            h.on_event =
                |event, so_far| end_quietly(event, so_far.last_block()["type"] == "thinking")
        },
    );
    t.add(
        "sees-only-an-error-that-comes-first",
        "error-event-mid-text",
        |h| h.on_event = |event, so_far| end_quietly(event, !so_far.last_block().is_null()),
    );
}

fn raise_if(condition: bool) -> ClientResult<()> {
    if condition {
        Err(Failure::fatal("unexpected response"))
    } else {
        Ok(())
    }
}

fn is_new(value: &Value, known: &str) -> bool {
    value["type"]
        .as_str()
        .is_some_and(|kind| known.split(' ').all(|known| known != kind))
}

fn end_quietly(event: &mut Value, condition: bool) -> ClientResult<()> {
    if condition && event["type"] == "error" {
        event["type"] = "message_stop".into();
    }
    Ok(())
}
