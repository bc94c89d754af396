//! Faults in the history that goes back to the API.

use serde_json::{Value, json};

use super::Table;
use crate::client::blocks::*;

pub(super) fn fill(t: &mut Table) {
    text_faults(t);
    thinking_faults(t);
    context_faults(t);
    client_tool_faults(t);
    losses(t);
}

fn text_faults(t: &mut Table) {
    t.must("user-text-kept");
    t.add("forgets-earlier-turns", "advisor-plain", |h| {
        h.tidy = Vec::clear
    });
    t.add("keeps-only-the-latest-turns", "history-long", |h| {
        h.tidy =
            |history| drop(history.drain(..crate::client::conversation::turn_boundary(history, 46)))
    });
    t.add("repeats-the-question-on-retry", "retry-529", |h| {
        h.sends(|r| {
            if r.attempt > 0 {
                r.messages.extend(r.messages.last().cloned())
            }
        })
    });
    t.add("strips-non-ascii-from-questions", "text-unicode", |h| {
        h.sends(|r| {
            r.edit_contents("user", |c| {
                if let Some(text) = c[0].get_mut("text") {
                    rewrite(text, ascii)
                }
            })
        })
    });

    t.must("text-kept");
    t.add("drops-assistant-text", "advisor-plain", |h| {
        h.sends(|r| r.edit_contents("assistant", |c| c.retain(|b| b["type"] != "text")))
    });
    t.add("drops-text-beside-a-call", "tool-single", |h| {
        h.sends(|r| {
            r.edit_contents("assistant", |c| {
                if c.iter().any(|b| b["type"] == "tool_use") {
                    c.retain(|b| b["type"] != "text")
                }
            })
        })
    });
    t.add("shortens-long-text", "text-long", |h| {
        h.sends(|r| r.edit_blocks("text", |b| rewrite(&mut b["text"], shortened)))
    });
    t.add("collapses-whitespace", "text-whitespace", |h| {
        h.sends(|r| {
            r.edit_blocks("text", |b| {
                rewrite(&mut b["text"], |text| text.replace("  ", " "))
            })
        })
    });
    t.add("leaks-a-key-of-its-own", "advisor-plain", |h| {
        h.sends(|r| r.edit_blocks("text", |b| b["index"] = 0.into()))
    });

    t.must("nothing-added");
    t.add("doubles-the-paused-call", "pause-advisor", |h| {
        h.sends(|r| {
            let pending = pending_calls(&r.messages);
            r.edit_contents("assistant", |c| {
                c.extend(c.last().filter(|b| pending.contains(&b["id"])).cloned())
            });
        })
    });
    t.add(
        "appends-the-pause-twice",
        "pause-advisor pause-text-only",
        |h| {
            h.sends(|r| {
                if r.is_resume() {
                    r.messages.extend(r.messages.last().cloned())
                }
            })
        },
    );
    t.add("keeps-a-failed-attempt", "reset-on-resume.stream", |h| {
        h.keeps_partial = true
    });
}

fn thinking_faults(t: &mut Table) {
    t.must("thinking-kept");
    t.add(
        "drops-thinking",
        "thinking-tool-loop pause-with-thinking",
        |h| h.sends(|r| r.drop_type("thinking")),
    );
    t.add("drops-thinking-with-no-text", "thinking-hidden", |h| {
        h.sends(|r| r.drop_blocks(|b| b["thinking"] == ""))
    });
    t.add("drops-redacted-thinking", "thinking-redacted", |h| {
        h.sends(|r| r.drop_type("redacted_thinking"))
    });
    t.add("drops-signatures", "thinking-tool-loop", |h| {
        h.sends(|r| r.edit_blocks("thinking", |b| remove(b, "signature")))
    });
    t.add(
        "ignores-signature-deltas",
        "thinking-signature-only.stream",
        |h| {
            h.on_event = |event, _| {
                if event["delta"]["type"] == "signature_delta" {
                    *event = Value::Null;
                }
                Ok(())
            }
        },
    );
    t.add("edits-thinking", "thinking-budget", |h| {
        h.sends(|r| {
            r.edit_blocks("thinking", |b| {
                rewrite(&mut b["thinking"], |text| format!("{text}\n"))
            })
        })
    });
    t.add("moves-thinking-first", "thinking-between-pairs", |h| {
        h.sends(|r| r.edit_contents("assistant", |c| c.sort_by_key(|b| b["type"] != "thinking")))
    });
}

fn context_faults(t: &mut Table) {
    t.must("thinking-prefix-kept");
    t.add(
        "dates-each-request",
        "thinking-bound.stream thinking-bound.unstreamed",
        |h| {
            h.drops_stale_thinking = false;
            h.lacks.push("empty_system");
            h.sends(|r| r.settings["system"] = format!("This is request {}.", r.round).into())
        },
    );
    t.add(
        "trims-text-before-bound-thinking",
        "thinking-bound.stream",
        |h| {
            h.drops_stale_thinking = false;
            h.sends(|r| {
                if r.round > 1 {
                    r.edit_blocks("text", |b| {
                        rewrite(&mut b["text"], |text| text.trim().into())
                    })
                }
            })
        },
    );
    t.should("stale-thinking-dropped");
    t.add(
        "keeps-stale-thinking",
        "thinking-bound-tools-changed",
        |h| h.drops_stale_thinking = false,
    );

    t.must("compaction-kept");
    t.add("shortens-the-summary", "history-summary-block", |h| {
        h.sends(|r| r.edit_blocks("compaction", |b| b["content"] = "A summary.".into()))
    });
    t.should("compaction-kept");
    t.add("drops-the-summary", "history-summary-block", |h| {
        h.sends(|r| r.drop_type("compaction"))
    });
    t.should("fallback-kept");
    t.add("drops-the-handover", "stop-refusal-fallback", |h| {
        h.sends(|r| r.drop_type("fallback"))
    });
}

fn client_tool_faults(t: &mut Table) {
    t.must("tool-calls-kept");
    t.add("drops-client-calls", "tool-single", |h| {
        h.sends(|r| r.drop_type("tool_use"))
    });
    t.add("reads-integers-as-floats", "tool-large-integers", |h| {
        h.sends(|r| {
            r.edit_blocks("tool_use", |b| {
                b["input"]["id"] = b["input"]["id"].as_f64().into()
            })
        })
    });
    t.add("empties-call-input", "tool-input-fragments", |h| {
        h.sends(|r| r.edit_blocks("tool_use", |b| b["input"] = json!({})))
    });
    t.add("sends-input-as-a-string", "tool-single", |h| {
        h.sends(|r| r.edit_blocks("tool_use", |b| b["input"] = b["input"].to_string().into()))
    });
    t.add("omits-empty-input", "tool-no-input", |h| {
        h.sends(|r| {
            r.edit_blocks("tool_use", |b| {
                if b["input"] == json!({}) {
                    remove(b, "input")
                }
            })
        })
    });
    t.add("keeps-a-window-of-six-messages", "tool-long-loop", |h| {
        h.sends(|r| {
            r.messages
                .drain(1..r.messages.len().saturating_sub(6).max(1));
        })
    });
    t.add(
        "compacts-between-a-call-and-its-result",
        "history-compacted",
        |h| h.compact_from = cut_anywhere,
    );

    t.must("tool-results-sent");
    t.add("drops-an-empty-result", "tool-many", |h| {
        h.sends(|r| r.drop_blocks(|b| b["type"] == "tool_result" && b["content"] == ""))
    });
    t.add("answers-only-the-first-call", "tool-parallel", |h| {
        h.sends(|r| r.edit_contents("user", |c| c.truncate(1)))
    });
    t.add("puts-text-before-results", "tool-single", |h| {
        h.sends(|r| {
            r.edit_contents("user", |c| {
                if c[0]["type"] == "tool_result" {
                    c.insert(0, text_block("Results:"))
                }
            })
        })
    });
    t.add("answers-twice", "tool-single", |h| {
        h.sends(|r| {
            r.edit_contents("user", |c| {
                if c[0]["type"] == "tool_result" {
                    c.push(c[0].clone())
                }
            })
        })
    });
    t.add("mixes-up-results", "tool-parallel", |h| {
        h.sends(|r| {
            r.edit_contents("user", |c| {
                let first = c[0]["content"].clone();
                c.iter_mut()
                    .skip(1)
                    .filter(|b| b["type"] == "tool_result")
                    .for_each(|b| b["content"] = first.clone());
            })
        })
    });
    t.add("answers-the-wrong-id", "tool-single", |h| {
        h.sends(|r| r.edit_blocks("tool_result", |b| b["tool_use_id"] = "call_0".into()))
    });
    t.add("never-runs-tools", "tool-single", |h| {
        h.next = |turn| turn.stop_if(turn.stop_reason() == "tool_use")
    });
    t.add("shortens-long-results", "text-long", |h| {
        h.sends(|r| r.edit_blocks("tool_result", |b| rewrite(&mut b["content"], shortened)))
    });
    t.add("strips-non-ascii-from-results", "text-unicode", |h| {
        h.sends(|r| r.edit_blocks("tool_result", |b| rewrite(&mut b["content"], ascii)))
    });
    t.add("marks-results-as-errors", "tool-single", |h| {
        h.sends(|r| r.edit_blocks("tool_result", |b| b["is_error"] = true.into()))
    });
    t.add("keeps-a-half-written-call", "history-after-cut-call", |h| {
        h.tidy = |_| {}
    });
}

/// What the API accepts, and is only a warning.
fn losses(t: &mut Table) {
    t.should("advice-history-kept");
    t.add("strips-advice-with-the-tool", "advisor-removed", |h| {
        h.sends(|r| {
            if !r.has_advisor() {
                r.drop_blocks(is_advisor_block);
                r.drop_advisor_beta();
            }
        })
    });

    t.should("tool-results-sent");
    t.add("trims-results", "tool-result-verbatim", |h| {
        h.sends(|r| {
            r.edit_blocks("tool_result", |b| {
                rewrite(&mut b["content"], |text| text.trim().into())
            })
        })
    });
    t.add(
        "quotes-results-as-json",
        "tool-result-verbatim tool-single",
        |h| {
            h.sends(|r| {
                r.edit_blocks("tool_result", |b| {
                    b["content"] = b["content"].to_string().into()
                })
            })
        },
    );

    t.should("earlier-thinking-kept");
    t.add("drops-earlier-thinking", "thinking-tool-loop", |h| {
        h.sends(|r| r.drop_earlier(|b| b["type"] == "thinking"))
    });

    t.should("details-kept");
    t.add("drops-the-advice-stop-reason", "advisor-truncated", |h| {
        h.sends(|r| {
            r.edit_blocks("advisor_tool_result", |b| {
                remove(&mut b["content"], "stop_reason")
            })
        })
    });
    t.add("drops-unknown-blocks", "unknown-block", |h| {
        h.sends(|r| r.drop_blocks(|b| !is_known(b)))
    });

    t.should("layout-kept");
    t.add("merges-text-ahead-of-the-call", "advisor-plain", |h| {
        h.sends(|r| {
            r.edit_contents("assistant", |c| {
                let merged: String = c
                    .extract_if(.., |b| b["type"] == "text")
                    .map(|b| text(&b["text"]).to_owned())
                    .collect();
                if !merged.is_empty() {
                    c.insert(
                        c.iter()
                            // Text ahead of a compaction block would be lost, which is a fault.
                            .take_while(|b| {
                                text(&b["type"]).ends_with("thinking") || b["type"] == "compaction"
                            })
                            .count(),
                        text_block(&merged),
                    );
                }
            })
        })
    });
    t.add("adds-placeholder-text", "pause-bare-call", |h| {
        h.sends(|r| {
            r.edit_contents("assistant", |c| {
                if c.iter().all(is_advisor_call) {
                    c.insert(0, text_block("(no content)"))
                }
            })
        })
    });
    t.add("trims-text", "text-whitespace", |h| {
        h.sends(|r| {
            r.edit_blocks("text", |b| {
                rewrite(&mut b["text"], |text| text.trim().into())
            });
            r.drop_blocks(|b| b["text"] == "");
        })
    });

    t.should("refused-blob-dropped");
    t.add("resends-a-refused-blob", "advisor-blob-refused", |h| {
        h.recover = |_, _| {}
    });
}

pub(super) fn edit_advice(block: &mut Value, key: &str, edit: impl Fn(&str) -> String) {
    if let Some(value) = block["content"].get_mut(key) {
        rewrite(value, edit);
    }
}

pub(super) fn cut_anywhere(history: &[Value], keep: usize) -> usize {
    history.len().saturating_sub(keep)
}

pub(super) fn shortened(text: &str) -> String {
    text.chars().take(10_000).collect()
}

fn ascii(text: &str) -> String {
    text.replace(|c: char| !c.is_ascii(), "?")
}
