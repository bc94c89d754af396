//! Ways in which sound clients differ. No group may give any finding, on any case.

use serde_json::{Value, json};

use crate::client::blocks::*;
use crate::client::conversation::turn_boundary;
use crate::client::{BASE_FEATURES, Quirk};

type Group = &'static [(&'static str, Quirk)];

pub const GROUPS: &[(&str, Group)] = &[
    ("another-spelling", SPELLING),
    ("another-policy", POLICY),
    ("another-design", DESIGN),
];

/// The losses that real clients have today. Together they may only warn.
pub const LOSSY: &str =
    "strips-advice-with-the-tool,drops-the-advice-stop-reason,merges-text-ahead-of-the-call";

/// The same request in other words. The order matters, since the last ones change its shape.
const SPELLING: Group = &[
    ("bearer-auth", |h| {
        h.sends(|r| r.headers[0] = ("authorization", format!("Bearer {}", r.headers[0].1)))
    }),
    ("newer-version", |h| {
        h.sends(|r| r.headers[1].1 = "2026-10-21".into())
    }),
    ("beta-query", |h| {
        h.sends(|r| r.path = "/v1/messages?beta=true")
    }),
    ("unrelated-betas", |h| {
        h.sends(|r| r.betas.insert(0, "files-api-2025-04-14"))
    }),
    ("adds-metadata", |h| {
        h.sends(|r| r.settings["metadata"] = json!({"user_id": "u1"}))
    }),
    ("omits-stream-false", |h| {
        h.sends(|r| {
            if !r.is_streamed() {
                remove(&mut r.settings, "stream")
            }
        })
    }),
    ("retries-a-broken-stream-unstreamed", |h| {
        h.sends(|r| {
            if r.follows_break {
                remove(&mut r.settings, "stream")
            }
        })
    }),
    ("system-as-blocks", |h| {
        h.sends(|r| {
            if let Some(system) = r.settings.get_mut("system") {
                *system = json!([text_block(text(system))])
            }
        })
    }),
    ("spells-out-auto", |h| {
        h.sends(|r| {
            if !r.tools.is_empty() && r.settings["tool_choice"].is_null() {
                r.settings["tool_choice"] = json!({"type": "auto"})
            }
        })
    }),
    ("adds-nulls", |h| {
        h.sends(|r| {
            r.edit_blocks("text", |b| b["citations"] = b["citations"].take());
            r.edit_blocks("server_tool_use", |b| b["cache_control"] = Value::Null);
            r.edit_blocks("advisor_tool_result", |b| {
                if !is_failed_advice(b) {
                    b["content"]["stop_reason"] = b["content"]["stop_reason"].take()
                }
            });
            r.edit_advisor(|a| {
                ["max_uses", "max_tokens", "caching"]
                    .iter()
                    .for_each(|key| a[key] = a[key].take())
            });
        })
    }),
    ("drops-the-direct-caller", |h| {
        h.sends(|r| r.edit_blocks("tool_use", |b| remove(b, "caller")))
    }),
    ("merges-a-pause-with-its-resume", |h| {
        h.sends(|r| r.merge_assistant_messages())
    }),
    ("keeps-an-empty-reply", |h| {
        h.sends(|r| {
            if let Some(at) = r
                .messages
                .windows(2)
                .position(|pair| pair.iter().all(starts_turn))
            {
                r.messages.insert(at + 1, message("assistant", Vec::new()));
            }
        })
    }),
    ("drops-what-a-summary-stands-for", |h| {
        h.sends(|r| {
            let has_summary = |m: &Value| content(m).iter().any(|b| b["type"] == "compaction");
            r.messages
                .drain(..r.messages.iter().rposition(has_summary).unwrap_or(0));
        })
    }),
    ("reverses-tools", |h| h.sends(|r| r.tools.reverse())),
    ("says-tools-are-custom", |h| {
        h.sends(|r| {
            r.tools
                .iter_mut()
                .filter(|t| t["type"].is_null())
                .for_each(|t| t["type"] = "custom".into())
        })
    }),
    ("spells-an-enum-as-a-union", |h| {
        h.sends(|r| {
            let schemas = r
                .tools
                .iter_mut()
                .filter_map(|t| t.pointer_mut("/input_schema/properties")?.as_object_mut());
            for parameter in schemas
                .flat_map(|all| all.values_mut())
                .filter(|one| one["enum"].is_array())
            {
                let choices: Vec<_> = list(&parameter["enum"])
                    .iter()
                    .map(|one| json!({"const": one}))
                    .collect();
                *parameter = json!({"anyOf": choices});
            }
        })
    }),
    ("says-results-are-no-errors", |h| {
        h.sends(|r| r.edit_blocks("tool_result", |b| b["is_error"] = false.into()))
    }),
    ("reverses-results", |h| {
        h.sends(|r| {
            r.edit_contents("user", |c| {
                let results = c.iter().take_while(|b| b["type"] == "tool_result").count();
                c[..results].reverse();
            })
        })
    }),
    ("sorts-keys", |h| {
        h.sends(|r| {
            r.messages
                .iter_mut()
                .chain(&mut r.tools)
                .for_each(Value::sort_all_objects)
        })
    }),
    ("string-content", |h| {
        h.sends(|r| {
            for message in &mut r.messages {
                if let [only] = content(message)
                    && only["type"] == "text"
                    && only["citations"].is_null()
                {
                    message["content"] = only["text"].clone();
                }
            }
        })
    }),
];

/// A client that says what it lacks, and recovers in the ways that the vendor documents.
const DESIGN: Group = &[
    ("lacks-the-advisor", |h| {
        h.features = vec!["stream", "tools", "thinking", "retries", "timeout", "usage"];
        h.lacks.push("advisor");
        h.on_case = |case| {
            assert!(
                list(&case["turns"])
                    .iter()
                    .all(|turn| turn["advisor"].is_null())
            )
        }
    }),
    ("always-streams", |h| {
        h.lacks.push("unstreamed");
        h.sends(|r| r.settings["stream"] = true.into())
    }),
    ("keeps-a-window-of-turns", |h| {
        h.lacks.push("whole_history");
        h.sends(|r| drop(r.messages.drain(..turn_boundary(&r.messages, 2))))
    }),
    ("asks-for-the-rest", |h| h.asks_for_the_rest = true),
    ("renews-its-key", |h| {
        h.retries = |f| f.is_retryable() || f.status == Some(401);
        h.sends(|r| {
            r.headers
                .push(("authorization", format!("Bearer token-{}", r.attempt)))
        })
    }),
];

/// Other sound choices, by an adapter with only the base features.
const POLICY: Group = &[
    ("base-features", |h| h.features = BASE_FEATURES.into()),
    ("always-sends-the-beta", |h| {
        h.sends(|r| r.betas = vec![crate::client::request::ADVISOR_BETA])
    }),
    ("marks-the-cache", |h| {
        h.sends(|r| {
            let mark = json!({"type": "ephemeral"});
            r.messages[0]["content"][0]["cache_control"] = mark.clone();
            r.tools
                .iter_mut()
                .take(1)
                .filter(|tool| tool["cache_control"].is_null())
                .for_each(|tool| tool["cache_control"] = mark.clone());
        })
    }),
    ("results-as-blocks", |h| {
        h.sends(|r| {
            r.edit_blocks("tool_result", |b| {
                if b["content"] != "" {
                    b["content"] = json!([text_block(text(&b["content"]))])
                }
            })
        })
    }),
    ("one-message-for-each-block", |h| {
        h.sends(|r| {
            let split = |m: &Value| {
                content(m)
                    .iter()
                    .map(|b| message(text(&m["role"]), vec![b.clone()]))
                    .collect::<Vec<_>>()
            };
            r.messages = r.messages.iter().flat_map(split).collect();
        })
    }),
    ("keeps-a-last-thought", |h| h.drops_last_thoughts = false),
    ("raises-on-a-cut", |h| {
        h.retries = |f| !f.broken && f.is_retryable()
    }),
    ("needs-no-message-stop", |h| {
        h.is_whole = |so_far| so_far.message["stop_reason"].is_string()
    }),
    ("reads-only-retry-after-seconds", |h| {
        h.backoff = |f| f.retry_after.unwrap_or_default()
    }),
    ("reports-only-the-last-response", |h| {
        h.reports(|report, turn| {
            let mut texts = turn.replies.chunks(1).map(joined_text);
            report["text"] = texts
                .rfind(|text| !text.is_empty())
                .unwrap_or_default()
                .into();
        })
    }),
    ("reports-calls-in-reverse", |h| {
        h.reports(|report, turn| {
            if turn.count("tool_use") == 1 {
                list_mut(&mut report["tool_calls"]).reverse()
            }
        })
    }),
    ("reports-no-stop-reason", |h| {
        h.reports(|report, _| report["stop_reason"] = Value::Null)
    }),
    ("reports-nothing-but-an-error", |h| {
        h.reports(|report, _| {
            if report["outcome"] == "error" {
                *report = json!({"outcome": "error", "error": report["error"]})
            }
        })
    }),
    ("exits-after-every-case", |h| {
        h.answer = |report| {
            println!("{report}");
            std::process::exit(0)
        }
    }),
];
