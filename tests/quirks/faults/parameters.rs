//! Faults in the further parameters of a request, and in what those make the API send.

use serde_json::{Value, json};

use super::Table;
use crate::client::Failure;
use crate::client::blocks::*;

pub(super) fn fill(t: &mut Table) {
    t.must("request-settings");
    t.add("drops-stop-sequences-after-a-call", "stop-sequence", |h| {
        h.sends(|r| {
            if r.round > 0 {
                remove(&mut r.settings, "stop_sequences")
            }
        })
    });
    t.add("lowers-the-effort", "effort", |h| {
        h.sends(|r| r.settings["output_config"]["effort"] = "high".into())
    });
    t.add(
        "streams-without-the-output-format",
        "output-format.stream",
        |h| {
            h.sends(|r| {
                if r.is_streamed() {
                    remove(&mut r.settings, "output_config")
                }
            })
        },
    );
    t.add("leaves-parallel-calls-on", "serial-calls", |h| {
        h.sends(|r| remove(&mut r.settings, "tool_choice"))
    });
    t.add("does-not-send-disabled", "thinking-off", |h| {
        h.sends(|r| {
            if r.settings["thinking"]["type"] == "disabled" {
                remove(&mut r.settings, "thinking")
            }
        })
    });
    t.add("caps-max-tokens", "text-high-limit", |h| {
        h.sends(|r| r.settings["max_tokens"] = number(&r.settings["max_tokens"]).min(8192).into())
    });

    t.should("request-sent");
    t.add(
        "needs-a-stream-for-a-high-limit",
        "text-high-limit.unstreamed",
        |h| {
            h.validate = |r| {
                if !r.is_streamed() && number(&r.settings["max_tokens"]) > 21_333 {
                    return Err(Failure::fatal("Streaming is required for long requests"));
                }
                Ok(())
            }
        },
    );

    t.should("empty-reply-accepted");
    t.add(
        "raises-if-a-sequence-leaves-nothing",
        "stop-sequence",
        |h| {
            h.on_reply = |reply, _| {
                if reply["stop_reason"] == "stop_sequence" && content(reply).is_empty() {
                    return Err(Failure::fatal("the response is empty"));
                }
                Ok(())
            }
        },
    );

    t.should("stop-reason-reported");
    t.add("has-no-word-for-a-sequence", "stop-sequence", |h| {
        h.reports(|report, _| report["stop_reason"] = "end_turn".into())
    });

    t.must("server-blocks-kept");
    t.add("drops-mcp-blocks", "mcp-calls", |h| {
        h.sends(|r| r.drop_blocks(|b| text(&b["type"]).starts_with("mcp_")))
    });
    t.add("gives-mcp-results-to-the-user", "mcp-calls.stream", |h| {
        h.sends(|r| {
            let results: Vec<_> = of_type(&r.messages, "mcp_tool_result").cloned().collect();
            r.drop_type("mcp_tool_result");
            if let Some(answers) = r.messages.get_mut(2) {
                list_mut(&mut answers["content"]).extend(results)
            }
        })
    });

    t.must("server-blocks-unchanged");
    t.add("forgets-that-an-mcp-call-failed", "mcp-calls", |h| {
        h.sends(|r| r.edit_blocks("mcp_tool_result", |b| remove(b, "is_error")))
    });
    t.add("ignores-streamed-mcp-input", "mcp-calls.stream", |h| {
        h.on_event = |event, so_far| {
            if so_far.last_block()["type"] == "mcp_tool_use"
                && event["type"] == "content_block_delta"
            {
                *event = Value::Null;
            }
            Ok(())
        }
    });

    t.must("tool-results-sent");
    t.add("sends-an-image-as-text", "tool-result-image", |h| {
        h.sends(|r| {
            r.edit_blocks("tool_result", |b| {
                b["content"] = json!(b["content"].to_string())
            })
        })
    });
}
