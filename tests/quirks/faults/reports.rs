//! Faults in what the caller is told, and in the adapter itself.

use serde_json::{Value, json};

use super::Table;
use crate::client::blocks::*;
use crate::client::conversation::{input_tokens, totals};

pub(super) fn fill(t: &mut Table) {
    t.must("http-error-surfaced");
    t.add(
        "swallows-http-errors",
        "error-400 retry-exhausted error-mid-turn",
        |h| {
            h.reports(|report, _| {
                if report["error"]["status"].is_u64() {
                    report["outcome"] = "completed".into();
                    remove(report, "error");
                }
            })
        },
    );

    t.should("error-details-reported");
    t.add("hides-error-details", "error-401 retry-exhausted", |h| {
        h.reports(|report, _| {
            if report["outcome"] == "error" {
                report["error"] = json!({"status": 500, "type": "api_error", "message": "failed"})
            }
        })
    });
    t.add("mislabels-an-error-event", "error-event-every-time", |h| {
        h.reports(|report, _| {
            if report["error"]["type"].is_string() && report["error"]["status"].is_null() {
                report["error"]["type"] = "invalid_request_error".into()
            }
        })
    });

    t.must("text-reported");
    t.add("decodes-each-read-alone", "wire-single-bytes.stream", |h| {
        h.decode = |reads| {
            reads
                .iter()
                .map(|read| String::from_utf8_lossy(read))
                .collect()
        }
    });
    t.add("trims-each-delta", "text-whitespace.stream", |h| {
        h.on_event = |event, _| {
            if let Some(text) = event.pointer_mut("/delta/text") {
                rewrite(text, |text| text.trim().into());
            }
            Ok(())
        }
    });
    t.add("reports-only-the-first-block", "advisor-plain", |h| {
        h.reports(|report, turn| {
            report["text"] = of_type(&turn.replies, "text")
                .next()
                .map_or("", |b| text(&b["text"]))
                .into()
        })
    });
    t.add("reports-thinking-as-text", "thinking-budget", |h| {
        h.reports(|report, turn| {
            report["text"] = blocks(&turn.replies)
                .flat_map(|b| [text(&b["thinking"]), text(&b["text"])])
                .collect::<String>()
                .into()
        })
    });
    t.add("reports-advice-as-text", "advisor-plain", |h| {
        h.reports(|report, turn| {
            report["text"] = blocks(&turn.replies)
                .flat_map(|b| [text(&b["content"]["text"]), text(&b["text"])])
                .collect::<String>()
                .into()
        })
    });
    t.add(
        "doubles-text-on-retry",
        "close-mid-text.stream error-event-mid-text",
        |h| h.keeps_partial = true,
    );

    t.must("tool-calls-run");
    t.add("runs-each-call-twice", "tool-single", |h| {
        h.reports(|report, _| list_mut(&mut report["tool_calls"]).extend_from_within(..))
    });
    t.add("runs-alike-calls-once", "tool-parallel", |h| {
        h.reports(|report, _| {
            let calls = list_mut(&mut report["tool_calls"]);
            calls.sort_by_key(Value::to_string);
            calls.dedup();
        })
    });
    t.add("runs-calls-with-no-input", "tool-input-fragments", |h| {
        h.reports(|report, _| {
            list_mut(&mut report["tool_calls"])
                .iter_mut()
                .for_each(|call| call["input"] = json!({}))
        })
    });
    t.add("runs-the-advisor-as-a-tool", "advisor-then-tool", |h| {
        h.reports(|report, turn| {
            let calls = of_type(&turn.replies, "server_tool_use")
                .map(|b| json!({"name": b["name"], "input": b["input"]}));
            list_mut(&mut report["tool_calls"]).extend(calls);
        })
    });

    t.must("stop-reason-reported");
    t.add(
        "always-says-end-turn",
        "stop-max-tokens stop-refusal",
        |h| h.reports(|report, _| report["stop_reason"] = "end_turn".into()),
    );
    t.add(
        "reports-the-first-stop-reason",
        "pause-advisor tool-single",
        |h| {
            h.reports(|report, turn| {
                report["stop_reason"] = turn
                    .replies
                    .first()
                    .map(|first| first["stop_reason"].clone())
                    .into()
            })
        },
    );
    t.add(
        "reports-the-advisors-stop-reason",
        "advisor-truncated",
        |h| {
            h.reports(|report, _| {
                if let Some(reason) = report.pointer("/advice/0/stop_reason") {
                    report["stop_reason"] = reason.clone()
                }
            })
        },
    );

    t.must("stop-details-reported");
    t.add(
        "ignores-streamed-stop-details",
        "stop-refusal-details.stream",
        |h| {
            h.on_event = |event, _| {
                remove(&mut event["delta"], "stop_details");
                Ok(())
            }
        },
    );

    t.must("citations-reported");
    t.add("keeps-only-the-last-citation", "text-cited-document", |h| {
        h.on_reply = |reply, _| {
            for block in list_mut(&mut reply["content"]) {
                if let Some(last) = list(&block["citations"]).last() {
                    block["citations"] = json!([last]);
                }
            }
            Ok(())
        }
    });

    t.must("advice-reported");
    t.add("reports-no-advice", "advisor-plain", |h| {
        h.reports(|report, _| report["advice"] = json!([]))
    });
    t.add(
        "reports-only-plain-advice",
        "advisor-redacted error-overloaded",
        |h| {
            h.reports(|report, _| {
                list_mut(&mut report["advice"]).retain(|advice| advice["type"] == "advisor_result")
            })
        },
    );
    t.add("reports-only-the-first-advice", "advisor-every-turn", |h| {
        h.reports(|report, _| list_mut(&mut report["advice"]).truncate(1))
    });

    t.must("usage-reported");
    t.add(
        "adds-the-two-usages",
        "advisor-plain.stream tool-single.stream",
        |h| {
            h.on_event = |event, so_far| {
                if event["type"] == "message_delta" {
                    for key in ["input_tokens", "output_tokens"] {
                        event["usage"][key] = (number(&event["usage"][key])
                            + number(&so_far.message["usage"][key]))
                        .into();
                    }
                }
                Ok(())
            }
        },
    );
    t.add("keeps-the-first-input-count", "advisor-plain.stream", |h| {
        h.on_event = |event, _| {
            remove(&mut event["usage"], "input_tokens");
            Ok(())
        }
    });
    t.add("drops-iterations", "advisor-plain", |h| {
        h.reports(|report, _| {
            list_mut(&mut report["usage"])
                .iter_mut()
                .for_each(|usage| remove(usage, "iterations"))
        })
    });
    t.add("reports-only-the-first-usage", "pause-advisor", |h| {
        h.reports(|report, _| list_mut(&mut report["usage"]).truncate(1))
    });
    t.add("zeroes-cache-counts", "advisor-caching", |h| {
        h.reports(|report, _| {
            for usage in list_mut(&mut report["usage"]) {
                usage
                    .get_mut("iterations")
                    .into_iter()
                    .flat_map(list_mut)
                    .for_each(|entry| entry["cache_read_input_tokens"] = 0.into());
            }
        })
    });
    t.add(
        "adds-up-top-level-cache-counts",
        "history-cached-prefix",
        |h| {
            h.reports(|report, _| {
                for usage in list_mut(&mut report["usage"]) {
                    usage["cache_read_input_tokens"] =
                        (2 * number(&usage["cache_read_input_tokens"])).into();
                }
            })
        },
    );

    t.must("context-size-reported");
    t.add("takes-summed-input-for-context", "advisor-plain", |h| {
        h.reports(|report, turn| {
            report["context_tokens"] = input_tokens(&turn.last()["usage"]).into()
        })
    });

    t.must("billing-reported");
    t.add("never-bills-the-advisor", "advisor-plain", |h| {
        h.reports(|report, _| report["billed"] = totals(list(&report["usage"]).iter()))
    });
    t.add("bills-the-executor-twice", "advisor-plain", |h| {
        h.reports(|report, _| {
            report["billed"] = totals(
                list(&report["usage"])
                    .iter()
                    .flat_map(|usage| list(&usage["iterations"]).iter().chain([usage])),
            );
        })
    });

    t.must("adapter-answers");
    t.add("crashes", "tool-single", |h| {
        h.answer = |_| std::process::exit(3)
    });
    t.add_hanging("hangs", "tool-single.stream", |h| {
        h.answer = |_| loop {
            std::thread::park()
        }
    });
    t.add("logs-to-stdout", "tool-single", |h| {
        h.answer = |report| println!("done\n{report}")
    });
    t.add("answers-another-case", "tool-single", |h| {
        h.answer = |report| println!("{}", json!({"id": "other", "turns": report["turns"]}))
    });
    t.add("reports-no-turns", "tool-single", |h| {
        h.answer = |report| println!("{}", json!({"id": report["id"], "turns": []}))
    });
}
