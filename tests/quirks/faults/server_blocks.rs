//! Faults in how server calls and their results go back to the API.

use serde_json::{Value, json};

use super::Table;
use super::history::{cut_anywhere, edit_advice, shortened};
use crate::client::blocks::*;

pub(super) fn fill(t: &mut Table) {
    t.must("server-blocks-kept");
    t.add(
        "drops-advice",
        "advisor-plain advisor-redacted advisor-then-tool",
        |h| h.sends(|r| r.drop_blocks(is_advice)),
    );
    t.add(
        "drops-only-failed-advice",
        "error-overloaded error-unavailable",
        |h| h.sends(|r| r.drop_blocks(is_failed_advice)),
    );
    t.add("drops-only-redacted-advice", "advisor-redacted", |h| {
        h.sends(|r| r.drop_blocks(is_redacted_advice))
    });
    t.add("drops-advice-when-streaming", "advisor-plain.stream", |h| {
        h.sends(|r| {
            if r.is_streamed() {
                r.drop_blocks(is_advice)
            }
        })
    });
    t.add(
        "drops-the-call-and-keeps-the-result",
        "advisor-plain",
        |h| h.sends(|r| r.drop_blocks(is_advisor_call)),
    );
    t.add(
        "drops-whole-pairs",
        "advisor-plain advisor-every-turn",
        |h| h.sends(|r| drop_pairs(&mut r.messages, is_advice)),
    );
    t.add("drops-failed-pairs", "error-prompt-too-long", |h| {
        h.sends(|r| drop_pairs(&mut r.messages, is_failed_advice))
    });
    t.add("keeps-only-the-latest-pair", "advisor-every-turn", |h| {
        h.sends(|r| {
            let latest = blocks(&r.messages).filter(|b| is_advice(b)).last().cloned();
            drop_pairs(&mut r.messages, |b| {
                is_advice(b) && Some(b) != latest.as_ref()
            });
        })
    });
    t.add(
        "drops-a-result-that-opens-a-response",
        "pause-advisor pending-beside-tool",
        |h| {
            h.sends(|r| {
                r.edit_contents("assistant", |c| {
                    if is_advice(&c[0]) {
                        c.remove(0);
                    }
                })
            })
        },
    );
    t.add("drops-a-pending-call", "pending-beside-tool", |h| {
        h.sends(|r| {
            let pending = pending_calls(&r.messages);
            r.drop_blocks(|b| pending.contains(&b["id"]));
        })
    });
    t.add("drops-search-results", "web-search web-search-error", |h| {
        h.sends(|r| r.drop_type("web_search_tool_result"))
    });
    t.add("drops-fetch-results", "web-fetch-error", |h| {
        h.sends(|r| r.drop_type("web_fetch_tool_result"))
    });
    t.add("compacts-anywhere", "history-compacted-after-pause", |h| {
        h.compact_from = cut_anywhere
    });
    t.add(
        "keeps-only-the-last-response-of-a-pause",
        "pause-twice",
        |h| {
            h.sends(|r| {
                r.messages.dedup_by(|later, earlier| {
                    let replace = later["role"] == "assistant" && earlier["role"] == "assistant";
                    if replace {
                        *earlier = later.take();
                    }
                    replace
                })
            })
        },
    );
    t.add("drops-truncated-advice", "advisor-truncated", |h| {
        h.sends(|r| {
            drop_pairs(&mut r.messages, |b| {
                b["content"]["stop_reason"] == "max_tokens"
            })
        })
    });
    t.add("sends-server-calls-as-client-calls", "advisor-plain", |h| {
        h.sends(|r| r.edit_blocks("server_tool_use", |b| b["type"] = "tool_use".into()))
    });
    t.add("puts-results-before-calls", "advisor-plain", |h| {
        h.sends(|r| {
            r.edit_contents("assistant", |c| {
                if let Some(at) = c.iter().position(is_advice).filter(|at| *at > 0) {
                    c.swap(at - 1, at)
                }
            })
        })
    });

    t.must("server-blocks-unchanged");
    t.add("alters-the-blob", "advisor-redacted", |h| {
        h.sends(|r| {
            r.edit_blocks("advisor_tool_result", |b| {
                edit_advice(b, "encrypted_content", str::to_lowercase)
            })
        })
    });
    t.add("unpads-the-blob", "advisor-truncated-redacted", |h| {
        h.sends(|r| {
            r.edit_blocks("advisor_tool_result", |b| {
                edit_advice(b, "encrypted_content", |blob| {
                    blob.replace('+', "-").replace('/', "_").replace('=', "")
                })
            })
        })
    });
    t.add("shortens-long-advice", "text-long", |h| {
        h.sends(|r| r.edit_blocks("advisor_tool_result", |b| edit_advice(b, "text", shortened)))
    });
    t.add(
        "rebuilds-advice-as-plain",
        "advisor-redacted error-overloaded",
        |h| {
            h.sends(|r| {
                r.edit_blocks("advisor_tool_result", |b| {
                    b["content"] =
                        json!({"type": "advisor_result", "text": text(&b["content"]["text"])})
                })
            })
        },
    );
    t.add("flattens-advice-to-a-string", "advisor-plain", |h| {
        h.sends(|r| {
            r.edit_blocks("advisor_tool_result", |b| {
                b["content"] = b["content"].to_string().into()
            })
        })
    });
    t.add("knows-one-error-code", "error-model-not-found", |h| {
        h.sends(|r| {
            r.edit_blocks("advisor_tool_result", |b| {
                edit_advice(b, "error_code", |_| "unavailable".into())
            })
        })
    });
    t.add("loses-streamed-server-input", "web-search.stream", |h| {
        h.on_event = |event, so_far| {
            if so_far.last_block()["type"] == "server_tool_use"
                && event["type"] == "content_block_delta"
            {
                *event = Value::Null;
            }
            Ok(())
        }
    });
    t.add("sends-empty-input-as-a-string", "advisor-plain", |h| {
        h.sends(|r| r.edit_blocks("server_tool_use", |b| b["input"] = "".into()))
    });
    t.add("renames-server-ids", "advisor-plain", |h| {
        h.sends(|r| {
            r.edit_blocks("server_tool_use", |b| {
                rewrite(&mut b["id"], str::to_lowercase)
            });
            r.edit_blocks("advisor_tool_result", |b| {
                rewrite(&mut b["tool_use_id"], str::to_lowercase)
            });
        })
    });
    t.add("trims-advice", "text-whitespace", |h| {
        h.sends(|r| {
            r.edit_blocks("advisor_tool_result", |b| {
                edit_advice(b, "text", |text| text.trim().into())
            })
        })
    });
    t.add("drops-encrypted-search-content", "web-search", |h| {
        h.sends(|r| {
            r.edit_blocks("web_search_tool_result", |b| {
                b["content"]
                    .as_array_mut()
                    .into_iter()
                    .flatten()
                    .for_each(|hit| remove(hit, "encrypted_content"))
            })
        })
    });

    t.must("pending-call-left-alone");
    t.add("answers-the-pending-call", "pending-beside-tool pending-between-tools", |h| {
        h.sends(|r| {
            for id in pending_calls(&r.messages) {
                let result = json!({"type": "tool_result", "tool_use_id": id, "content": "No such tool."});
                if let Some(last) = r.messages.last_mut().filter(|last| last["role"] == "user") {
                    list_mut(&mut last["content"]).push(result);
                }
            }
        })
    });
    t.add(
        "invents-an-advisor-result",
        "pending-beside-tool pause-advisor",
        |h| {
            h.sends(|r| {
                let error =
                    json!({"type": "advisor_tool_result_error", "error_code": "unavailable"});
                for id in pending_calls(&r.messages) {
                    let result =
                        json!({"type": "advisor_tool_result", "tool_use_id": id, "content": error});
                    r.edit_contents("assistant", |c| {
                        if let Some(at) = c.iter().position(|b| b["id"] == id) {
                            c.insert(at + 1, result.clone())
                        }
                    });
                }
            })
        },
    );
    t.add(
        "reminds-while-a-call-is-pending",
        "pending-with-reminder",
        |h| h.may_remind = |_| true,
    );
    t.add("adds-text-after-results", "pending-beside-tool", |h| {
        h.sends(|r| {
            r.edit_contents("user", |c| {
                if c[0]["type"] == "tool_result" {
                    c.push(text_block("Go on."))
                }
            })
        })
    });
    t.add(
        "keeps-a-pending-call-after-an-error",
        "pause-then-error pending-then-error",
        |h| h.tidy = |_| {},
    );
}
