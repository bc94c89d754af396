//! Faults that were first seen in clients outside our catalog, or in the fixed bugs of those within it.

use serde_json::{Value, json};

use super::Table;
use crate::client::blocks::*;
use crate::client::conversation::Next;
use crate::client::request::Request;
use crate::client::{Failure, Habits};

pub(super) fn fill(t: &mut Table) {
    features(t);
    settings(t);

    t.must("tool-calls-run");
    t.add(
        "converts-lookalike-strings",
        "tool-input-lookalikes",
        converts_lookalikes,
    );
    t.add("drops-null-arguments", "tool-input-values", |h| {
        h.reports(|report, _| remove(&mut report["tool_calls"][0]["input"], "owner"))
    });

    t.must("citations-kept");
    t.add(
        "drops-citations-from-history",
        "web-search-cited text-cited-document",
        drops_citations,
    );

    t.must("container-kept");
    t.add(
        "drops-the-container",
        "code-execution-beside-tool.stream code-execution-beside-tool.unstreamed",
        drops_container,
    );

    t.must("server-blocks-kept");
    t.add(
        "drops-a-search-between-thoughts",
        "thinking-around-search",
        drops_search_after_thought,
    );

    t.should("empty-reply-accepted");
    t.add("raises-on-a-lone-thought", "thinking-alone", |h| {
        h.on_reply = |reply, _| match content(reply) {
            [only] if only["type"] == "thinking" => Err(Failure::fatal("no text")),
            _ => Ok(()),
        }
    });

    t.must("response-accepted");
    t.add(
        "adds-server-input-to-the-call-before",
        "web-search-after-tool.stream",
        |h| {
            h.on_event = |event, so_far| {
                let follows_call = content(&so_far.message)
                    .iter()
                    .any(|b| b["type"] == "tool_use");
                let is_servers = so_far.last_block()["type"] == "server_tool_use";
                // Two inputs in one buffer are no JSON.
                if follows_call && is_servers && !text(&event["delta"]["partial_json"]).is_empty() {
                    return Err(Failure::fatal("a tool's input is not JSON"));
                }
                Ok(())
            }
        },
    );
    t.add("raises-on-redacted-thinking", "thinking-redacted", |h| {
        h.on_reply = |reply, _| match content(reply)
            .iter()
            .find(|b| b["type"] == "redacted_thinking")
        {
            Some(_) => Err(Failure::fatal("unsupported block")),
            None => Ok(()),
        }
    });

    t.must("billing-reported");
    t.add("bills-no-cached-input", "usage-cached", |h| {
        h.reports(|report, turn| {
            report["billed"]["input_tokens"] = turn.last()["usage"]["input_tokens"].clone()
        })
    });

    t.must("refusal-not-repeated");
    t.add(
        "asks-again-after-a-refusal",
        "stop-refusal-details",
        asks_again_after_refusal,
    );

    t.must("cut-call-not-run");
    t.add(
        "runs-a-refused-call-in-the-next-turn",
        "history-after-refused-call history-after-cut-call",
        |h| h.runs_left_over_calls = Some(true),
    );
    t.add(
        "runs-a-refused-call-after-the-next-question",
        "history-after-refused-call",
        |h| h.runs_left_over_calls = Some(false),
    );

    t.must("stop-reason-reported");
    t.add("streams-no-stop-reason", "tool-single.stream", |h| {
        h.on_reply = |reply, request| {
            if request.is_streamed() && reply["stop_reason"] == "end_turn" {
                reply["stop_reason"] = Value::Null;
            }
            Ok(())
        }
    });
    t.add("has-no-word-for-a-refusal", "stop-refusal", |h| {
        h.reports(|report, turn| {
            if turn.stop_reason() == "refusal" {
                report["stop_reason"] = Value::Null
            }
        })
    });
    t.should("stop-reason-reported");
    t.add("has-one-word-for-both-limits", "stop-context-window", |h| {
        h.reports(|report, _| report["stop_reason"] = "max_tokens".into())
    });

    t.add(
        "takes-an-unknown-reason-for-the-end",
        "unknown-stop-reason",
        |h| h.reports(|report, _| report["stop_reason"] = "end_turn".into()),
    );

    t.must("tool-results-sent");
    t.add(
        "stops-at-a-call-and-tells-no-reason",
        "tool-parallel",
        |h| {
            h.next = |turn| turn.stop_if(turn.stop_reason() == "tool_use");
            h.reports(|report, turn| {
                if turn.stop_reason() == "tool_use" {
                    report["stop_reason"] = Value::Null
                }
            })
        },
    );
    t.should("tool-results-sent");
    t.add("respaces-json-results", "tool-many", |h| {
        h.sends(|r| {
            r.edit_blocks("tool_result", |b| {
                rewrite(&mut b["content"], |text| text.replace("\", \"", "\",\""))
            })
        })
    });

    t.should("request-sent");
    t.add("knows-only-the-default-model", "thinking-budget", |h| {
        h.validate = |r| match text(&r.settings["model"]) {
            "claude-sonnet-5" => Ok(()),
            other => Err(Failure::fatal(format!("unknown model {other}"))),
        }
    });
}

fn features(t: &mut Table) {
    t.must("feature-used");
    t.add("claims-threads-and-uses-none", "tool-single.threads", |h| {
        h.on_case = |case| remove(case, "threads")
    });
    t.should("feature-used");
    t.add(
        "claims-cache-marks-and-places-none",
        "history-cache-marks",
        |h| h.on_case = |case| remove(case, "cache"),
    );
    t.add(
        "claims-compaction-and-keeps-all",
        "history-compacted-after-pause",
        |h| h.compact_from = |_, _| 0,
    );
}

fn settings(t: &mut Table) {
    t.must("request-settings");
    t.add(
        "has-a-default-system-prompt",
        "stop-max-tokens",
        has_default_system_prompt,
    );
    t.add("drops-defs", "tool-schema-references", drops_defs);
    t.add(
        "closes-every-object",
        "tool-schema-open.stream",
        closes_objects,
    );
    t.add("drops-the-items-of-lists", "tool-schema-nested", |h| {
        h.sends(|r| edit_schemas(r, &|part| remove(part, "items")))
    });
    t.add(
        "takes-a-parameter-named-title-for-a-keyword",
        "tool-schema-nested",
        |h| h.sends(|r| edit_schemas(r, &|part| remove(part, "title"))),
    );
    t.add(
        "forgets-the-tools-after-an-error",
        "history-settings-after-error",
        |h| {
            h.sends(|r| {
                if r.follows_failed_turn {
                    r.tools.clear()
                }
            })
        },
    );

    t.should("request-settings");
    t.add(
        "has-instructions-of-its-own",
        "stop-max-tokens",
        adds_instructions,
    );
    t.add(
        "drops-the-limits-of-parameters",
        "tool-schema-nested",
        |h| h.sends(|r| edit_schemas(r, &|part| remove(part, "maximum"))),
    );
}

/// Edits every object in the schemas of the request's tools.
fn edit_schemas(request: &mut Request, edit: &dyn Fn(&mut Value)) {
    fn walk(value: &mut Value, edit: &dyn Fn(&mut Value)) {
        if value.is_object() {
            edit(value);
        }
        match value {
            Value::Object(fields) => fields.values_mut().for_each(|inner| walk(inner, edit)),
            Value::Array(items) => items.iter_mut().for_each(|inner| walk(inner, edit)),
            _ => {}
        }
    }
    for schema in request
        .tools
        .iter_mut()
        .filter_map(|tool| tool.get_mut("input_schema"))
    {
        walk(schema, edit);
    }
}

fn converts_lookalikes(h: &mut Habits) {
    h.reports(|report, _| {
        for call in list_mut(&mut report["tool_calls"]) {
            for value in call["input"].as_object_mut().unwrap().values_mut() {
                match text(value) {
                    "None" | "null" => *value = Value::Null,
                    "true" => *value = true.into(),
                    "1" => *value = 1.into(),
                    _ => {}
                }
            }
        }
    })
}

fn drops_citations(h: &mut Habits) {
    h.sends(|r| r.edit_blocks("text", |block| remove(block, "citations")))
}

fn drops_container(h: &mut Habits) {
    h.sends(|r| remove(&mut r.settings, "container"))
}

fn drops_search_after_thought(h: &mut Habits) {
    h.sends(|r| {
        r.edit_contents("assistant", |content| {
            let types = [
                "thinking",
                "server_tool_use",
                "web_search_tool_result",
                "thinking",
            ];
            let is_match = |four: &[Value]| four.iter().map(|block| text(&block["type"])).eq(types);
            if let Some(start) = content.windows(4).position(is_match) {
                content.drain(start + 1..start + 3);
            }
        })
    })
}

fn asks_again_after_refusal(h: &mut Habits) {
    h.next = |turn| {
        let is_bare = turn.stop_reason() == "refusal" && content(turn.last()).is_empty();
        if is_bare && turn.count("refusal") == 1 {
            Next::Resume
        } else {
            turn.next()
        }
    }
}

fn has_default_system_prompt(h: &mut Habits) {
    h.sends(|r| {
        if r.settings["system"].is_null() {
            r.settings["system"] = "You are a helpful assistant.".into()
        }
    })
}

fn adds_instructions(h: &mut Habits) {
    h.sends(|r| {
        r.settings["system"] = json!(format!(
            "Work step by step. {}",
            text(&r.settings["system"])
        ))
    })
}

fn drops_defs(h: &mut Habits) {
    h.sends(|r| edit_schemas(r, &|part| remove(part, "$defs")))
}

fn closes_objects(h: &mut Habits) {
    h.sends(|r| {
        edit_schemas(r, &|part| {
            if part["type"] == "object" {
                part["additionalProperties"] = false.into()
            }
        })
    })
}
