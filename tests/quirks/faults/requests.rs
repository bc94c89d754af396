//! Faults in a request's settings, tools and headers.

use serde_json::json;

use super::Table;
use crate::client::Failure;
use crate::client::blocks::*;

pub(super) fn fill(t: &mut Table) {
    t.must("request-sent");
    t.add("refuses-the-advisor-tool", "advisor-plain", |h| {
        h.validate = |r| {
            if r.has_advisor() {
                Err(Failure::fatal("unknown tool type"))
            } else {
                Ok(())
            }
        }
    });

    t.must("request-settings");
    t.add("uses-its-own-max-tokens", "stop-max-tokens", |h| {
        h.sends(|r| r.settings["max_tokens"] = 999.into())
    });
    t.add("adds-a-stop-sequence", "tool-single", |h| {
        h.sends(|r| r.settings["stop_sequences"] = json!(["\nObservation:"]))
    });
    t.add("drops-a-server-tools-callers", "web-search-options", |h| {
        h.sends(|r| {
            r.tools
                .iter_mut()
                .for_each(|tool| remove(tool, "allowed_callers"))
        })
    });
    t.add("drops-the-thinking-setting", "thinking-budget", |h| {
        h.sends(|r| remove(&mut r.settings, "thinking"))
    });
    t.add(
        "sends-the-system-prompt-once",
        "advisor-every-turn.stream advisor-every-turn.unstreamed",
        |h| {
            h.sends(|r| {
                if r.round + r.turn > 0 {
                    remove(&mut r.settings, "system")
                }
            })
        },
    );
    t.add("drops-thinking-on-resume", "pause-with-thinking", |h| {
        h.sends(|r| {
            if r.is_resume() {
                remove(&mut r.settings, "thinking")
            }
        })
    });
    t.add("drops-tool-choice", "advisor-forced", |h| {
        h.sends(|r| remove(&mut r.settings, "tool_choice"))
    });
    t.add("drops-client-tools-after-a-call", "tool-long-loop", |h| {
        h.sends(|r| {
            if r.round > 0 {
                r.tools.retain(|tool| tool["name"] == "advisor")
            }
        })
    });
    t.add(
        "keeps-the-first-executor",
        "advisor-executor-changed",
        |h| {
            h.on_case = |case| {
                list_mut(&mut case["turns"])
                    .iter_mut()
                    .skip(1)
                    .for_each(|turn| remove(turn, "model"))
            }
        },
    );
    t.add(
        "drops-the-system-prompt-on-resume",
        "pause-advisor.stream pause-twice.unstreamed",
        |h| {
            h.sends(|r| {
                if r.is_resume() {
                    remove(&mut r.settings, "system")
                }
            })
        },
    );
    t.add(
        "drops-the-system-prompt-after-tools",
        "tool-single.stream pending-beside-tool.unstreamed",
        |h| {
            h.sends(|r| {
                if r.round > 0 && !r.is_resume() {
                    remove(&mut r.settings, "system")
                }
            })
        },
    );
    t.add("drops-client-tools-on-resume", "pause-then-tool", |h| {
        h.sends(|r| {
            if r.is_resume() {
                r.tools.retain(|tool| tool["name"] == "advisor")
            }
        })
    });
    t.add("drops-tool-descriptions", "tool-single", |h| {
        h.sends(|r| {
            r.tools
                .iter_mut()
                .for_each(|tool| remove(tool, "description"))
        })
    });
    t.add("drops-tool-schemas", "tool-input-fragments", |h| {
        h.sends(|r| {
            r.tools
                .iter_mut()
                .filter_map(|tool| tool.get_mut("input_schema"))
                .for_each(|schema| *schema = json!({"type": "object"}))
        })
    });
    t.add("drops-required-parameters", "tool-many", |h| {
        h.sends(|r| {
            r.tools
                .iter_mut()
                .for_each(|tool| remove(&mut tool["input_schema"], "required"))
        })
    });
    t.add("drops-enums", "tool-many", |h| {
        h.sends(|r| {
            let levels = r
                .tools
                .iter_mut()
                .filter_map(|tool| tool.pointer_mut("/input_schema/properties/level"));
            levels.for_each(|level| remove(level, "enum"))
        })
    });
    t.add("drops-thinking-on-retry", "thinking-retried", |h| {
        h.sends(|r| {
            if r.attempt > 0 {
                remove(&mut r.settings, "thinking")
            }
        })
    });
    t.add(
        "stops-streaming-after-an-http-error",
        "retry-529.stream",
        |h| {
            h.sends(|r| {
                if r.attempt > 0 {
                    remove(&mut r.settings, "stream")
                }
            })
        },
    );
    t.add("always-uses-one-model", "thinking-budget", |h| {
        h.sends(|r| r.settings["model"] = "claude-sonnet-5".into())
    });

    t.must("advisor-tool-sent");
    t.add("omits-the-advisor", "advisor-plain", |h| {
        h.sends(|r| r.tools.retain(|tool| tool["name"] != "advisor"))
    });
    t.add("omits-advisor-max-tokens", "advisor-truncated", |h| {
        h.sends(|r| r.edit_advisor(|a| remove(a, "max_tokens")))
    });
    t.add("omits-max-uses", "advisor-max-uses", |h| {
        h.sends(|r| r.edit_advisor(|a| remove(a, "max_uses")))
    });
    t.add("omits-allowed-callers", "advisor-allowed-callers", |h| {
        h.sends(|r| r.edit_advisor(|a| remove(a, "allowed_callers")))
    });
    t.add("omits-caching", "advisor-caching", |h| {
        h.sends(|r| r.edit_advisor(|a| remove(a, "caching")))
    });
    t.add("prefixes-the-advisor-model", "advisor-plain", |h| {
        h.sends(|r| {
            r.edit_advisor(|a| rewrite(&mut a["model"], |model| format!("anthropic/{model}")))
        })
    });
    t.add("gives-the-advisor-a-schema", "advisor-plain", |h| {
        h.sends(|r| r.edit_advisor(|a| a["input_schema"] = json!({"type": "object"})))
    });
    t.add("sends-a-bad-pair", "advisor-plain", |h| {
        h.sends(|r| r.edit_advisor(|a| a["model"] = "claude-haiku-4-5".into()))
    });
    t.add(
        "keeps-a-stale-advisor",
        "advisor-changed advisor-removed advisor-added advisor-executor-changed",
        |h| {
            h.on_case = |case| {
                let first = case["turns"][0]["advisor"].clone();
                list_mut(&mut case["turns"])
                    .iter_mut()
                    .for_each(|turn| turn["advisor"] = first.clone());
            }
        },
    );
    t.add("resumes-without-the-advisor", "pause-advisor", |h| {
        h.sends(|r| {
            if r.is_resume() {
                r.tools.retain(|tool| tool["name"] != "advisor")
            }
        })
    });
    t.add("drops-advisor-options-on-resume", "pause-bare-call", |h| {
        h.sends(|r| {
            if r.is_resume() {
                r.edit_advisor(|a| {
                    ["max_uses", "max_tokens", "caching"]
                        .iter()
                        .for_each(|key| remove(a, key))
                })
            }
        })
    });
    t.add(
        "drops-advisor-options-after-tools",
        "advisor-options",
        |h| {
            h.sends(|r| {
                if r.round > 0 && !r.is_resume() {
                    r.edit_advisor(|a| {
                        ["max_uses", "max_tokens", "caching"]
                            .iter()
                            .for_each(|key| remove(a, key))
                    })
                }
            })
        },
    );
    t.add(
        "drops-the-advisor-after-its-failure",
        "error-overloaded",
        |h| {
            h.sends(|r| {
                if blocks(&r.messages).any(is_failed_advice) {
                    r.tools.retain(|tool| tool["name"] != "advisor")
                }
            })
        },
    );

    t.must("advisor-beta-sent");
    t.add("sends-no-beta", "advisor-plain", |h| {
        h.sends(|r| r.drop_advisor_beta())
    });
    t.add("drops-the-beta-with-the-tool", "advisor-removed", |h| {
        h.sends(|r| {
            if !r.has_advisor() {
                r.drop_advisor_beta()
            }
        })
    });
    t.add("drops-the-beta-on-retry", "pause-retried-resume", |h| {
        h.sends(|r| {
            if r.attempt > 0 {
                r.drop_advisor_beta()
            }
        })
    });
    t.add(
        "drops-the-beta-when-streaming",
        "advisor-plain.stream",
        |h| {
            h.sends(|r| {
                if r.is_streamed() {
                    r.drop_advisor_beta()
                }
            })
        },
    );

    t.must("no-empty-content");
    t.add(
        "keeps-empty-text",
        "text-empty-block.stream text-empty-after-advice.unstreamed",
        |h| h.worth_keeping = |_| true,
    );

    // In a thread, the marks on stored messages do not count.
    t.must("cache-marks-limited");
    t.add(
        "marks-every-tool-result",
        "history-cache-marks tool-long-loop.stream",
        |h| {
            h.sends(|r| {
                r.edit_blocks("tool_result", |b| {
                    b["cache_control"] = json!({"type": "ephemeral"})
                })
            })
        },
    );
    t.add("marks-every-question", "history-six-turns.stream", |h| {
        h.sends(|r| {
            r.edit_contents("user", |c| {
                if c[0]["type"] == "text" {
                    c[0]["cache_control"] = json!({"type": "ephemeral"})
                }
            })
        })
    });
    t.add("marks-all-advice", "history-six-turns.stream", |h| {
        h.sends(|r| {
            r.edit_blocks("advisor_tool_result", |b| {
                b["cache_control"] = json!({"type": "ephemeral"})
            })
        })
    });

    t.must("request-valid");
    t.add("sends-no-version", "tool-single", |h| {
        h.sends(|r| r.headers.retain(|(name, _)| *name != "anthropic-version"))
    });
    t.add("sends-a-bad-temperature", "tool-single", |h| {
        h.sends(|r| r.settings["temperature"] = (-5).into())
    });
    t.add(
        "declares-the-advisor-again-each-turn",
        "advisor-plain",
        |h| {
            h.sends(|r| {
                if r.turn > 0 && r.has_advisor() {
                    r.tools.extend(r.tools.last().cloned())
                }
            })
        },
    );
}
