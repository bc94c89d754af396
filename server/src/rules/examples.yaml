# For each rule that a body and its headers decide: a request that breaks it, and a near miss that passes.
# Both are laid over `both`, and that over a greeting to Sonnet 5 that asks for one token. `betas`, `version`
# and `path` are no keys of the body. Keys that start with a dot only hold anchors. `made_up` marks a near miss
# with a URL, an id, a version or a file that does not exist, so `verify --upstream` does not send it.
- rule: version-invalid
  refused: { version: "2024-02-02" }
  accepted: { version: "2026-10-21" }
- rule: version-invalid
  made_up: true
  refused: { version: "2023-01-01" }
  accepted: { version: "2027-03-01" }
- rule: beta-unknown
  made_up: true
  refused: { betas: "pdfs-2024-09-25,kettle-2026-09-26" }
  accepted: { betas: "pdfs-2024-09-25,kettle-2026-09-27" }
- rule: beta-missing
  both: { model: claude-opus-5, speed: standard }
  accepted: { betas: fast-mode-2026-02-01 }
- rule: beta-missing
  both: { thinking: { type: adaptive, display: updates } }
  accepted: { betas: thinking-display-updates-2026-08-18 }
- rule: beta-missing
  both: { model: claude-haiku-4-5, tools: [{ type: computer_20250124, name: computer, display_width_px: 800, display_height_px: 600 }] }
  refused: { betas: computer-use-2025-11-24 }
  accepted: { betas: computer-use-2025-01-24 }
- rule: field-missing
  refused: { messages: [{ role: user, content: [{ type: text }] }] }
  accepted: { messages: [{ role: user, content: [&hello { type: text, text: Hello }] }] }
- rule: field-invalid
  refused: { max_tokens: 100.0 }
  accepted: { max_tokens: 100 }
- rule: field-invalid
  refused: { max_tokens: -1 }
  accepted: { max_tokens: 0 }
- rule: field-invalid
  refused: { thinking: null }
  accepted: { metadata: null, stop_sequences: null, container: null }
- rule: field-invalid
  refused: { messages: [{ role: developer, content: Hello }] }
- rule: field-invalid
  refused: { messages: [{ role: user, content: [Hello] }] }
- rule: field-unknown
  refused: { messages: [{ role: user, content: [{ type: text, text: Hello, index: null }] }] }
  accepted: { messages: [{ role: user, content: [{ type: text, text: Hello, citations: null }] }] }
- rule: field-unknown
  both: { path: /v1/messages/count_tokens }
  refused: { service_tier: auto }
  accepted: { system: Be kind. }
- rule: field-removed
  both: { top_p: 0.99 }
  refused: { version: "2026-10-21" }
- rule: type-unknown
  refused: { tools: [{ type: function, name: look, input_schema: &object { type: object } }] }
  accepted: { tools: [&look { type: custom, name: look, input_schema: *object }] }
- rule: type-unknown
  refused: { thinking: { type: always } }
  accepted: { thinking: { type: auto } }

- rule: model-unknown
  refused: { model: claude-sonet-5 }
- rule: model-retired
  refused: { model: claude-sonnet-4-0 }
  accepted: { model: claude-sonnet-4-5 }
- rule: model-parameter
  both: { inference_geo: us }
  refused: { model: claude-opus-4-5 }
- rule: model-parameter
  both: { speed: fast, betas: fast-mode-2026-02-01 }
  refused: { model: claude-haiku-4-5 }
  accepted: { model: claude-opus-4-6 }
- rule: max-tokens-limit
  refused: { max_tokens: 128001 }
  accepted: { max_tokens: 128000 }
- rule: max-tokens-zero
  both: { max_tokens: 0, tools: [*look] }
  refused: { tool_choice: { type: any } }
- rule: stop-sequences
  refused: { stop_sequences: [END, "\n\n"] }
  accepted: { stop_sequences: [END, "\n\nUser:"] }
- rule: user-id-email
  refused: { metadata: { user_id: "user kim@example.org" } }
  accepted: { metadata: { user_id: "kim@desk" } }
- rule: task-budget
  both: { betas: task-budgets-2026-03-13 }
  refused: { output_config: { task_budget: { type: tokens, total: 19999 } } }
  accepted: { output_config: { task_budget: { type: tokens, total: 20000 } } }
- rule: diagnostics-id
  made_up: true
  refused: { diagnostics: { previous_message_id: chatcmpl-7 } }
  accepted: { diagnostics: { previous_message_id: msg_017 } }

- rule: temperature-range
  both: { model: claude-sonnet-4-6 }
  refused: { temperature: 1.2 }
  accepted: { temperature: 0 }
- rule: temperature-deprecated
  refused: { temperature: 0.3 }
  accepted: { temperature: 1 }
- rule: temperature-deprecated
  refused: { top_p: 1 }
  accepted: { top_p: 0.99 }
- rule: top-p-range
  both: { model: claude-sonnet-4-6 }
  refused: { top_p: 1.1 }
  accepted: { top_p: 1 }
- rule: top-k-range
  both: { model: claude-sonnet-4-6 }
  refused: { top_k: -2 }
  accepted: { top_k: -1 }
- rule: temperature-with-top-p
  both: { model: claude-opus-4-6, temperature: 0.4 }
  refused: { top_p: 0.8 }
  accepted: { top_k: 8 }
- rule: sampling-with-thinking
  both: { model: claude-opus-4-6, thinking: { type: adaptive } }
  refused: { top_p: 0.94 }
  accepted: { top_p: 0.95 }
- rule: effort-level
  both: { model: claude-opus-4-5 }
  refused: { output_config: { effort: max } }
  accepted: { output_config: { effort: high } }
- rule: effort-level
  both: { model: claude-haiku-4-5 }
  refused: { output_config: { effort: low } }
  accepted: { output_config: {} }
- rule: effort-without-thinking
  both: { model: claude-opus-5, thinking: { type: disabled } }
  refused: { output_config: { effort: max } }
  accepted: { output_config: { effort: high } }
- rule: thinking-type
  both: { max_tokens: 1025, thinking: { type: enabled, budget_tokens: 1024 } }
  accepted: { model: claude-opus-4-6 }
- rule: thinking-type
  both: { thinking: { type: adaptive } }
  refused: { model: claude-opus-4-5 }
- rule: thinking-type
  both: { model: claude-sonnet-5-5 }
  refused: { thinking: { type: disabled } }
  accepted: { thinking: { type: between_tools } }
- rule: thinking-budget
  both: { model: claude-haiku-4-5, max_tokens: 1025 }
  refused: { thinking: { type: enabled, budget_tokens: 1023 } }
  accepted: { thinking: { type: enabled, budget_tokens: 1024 } }
- rule: thinking-budget
  both: { model: claude-sonnet-4-6, max_tokens: 1024, thinking: { type: enabled, budget_tokens: 1024 } }
  accepted: { betas: interleaved-thinking-2025-05-14 }
- rule: thinking-forced-tool
  both: { model: claude-opus-4-6, tools: [*look], tool_choice: { type: any } }
  refused: { max_tokens: 1025, thinking: { type: enabled, budget_tokens: 1024 } }
  accepted: { thinking: { type: adaptive } }
- rule: thinking-signature
  refused:
    messages: [&ask { role: user, content: Hello },
      { role: assistant, content: [{ type: thinking, thinking: Hm., signature: EqQB }, *hello] }, *ask]
  accepted: { messages: [*ask, &reply { role: assistant, content: Hello }, *ask] }

- rule: system-role
  both: { messages: [*ask, &aside { role: system, content: Be kind. }] }
  refused: { model: claude-opus-4-7 }
- rule: system-placement
  refused: { messages: [*ask, *reply, *aside] }
  accepted: { messages: [*ask, *aside, *reply, *ask] }
- rule: system-placement
  both: { betas: mid-conversation-output-config-2026-07-01 }
  refused: { messages: [*aside, *ask] }
  accepted: { model: claude-opus-5, messages: [&lower { role: system, content: [], output_config: { effort: low } }, *ask] }
- rule: block-role
  made_up: true
  refused:
    messages: [*ask, { role: assistant, content: [&photo { type: image, source: { type: url, url: "https://example.com/a.png" } }] }, *ask]
  accepted: { messages: [{ role: user, content: [*photo] }] }
- rule: block-role
  both:
    messages: [*ask, { role: assistant, content: [&note { type: document, source: &plain { type: text, media_type: text/plain, data: Tea is hot. } }] }, *ask]
  refused: { version: "2026-10-21" }
- rule: prefill
  refused: { messages: [*ask, *reply] }
  accepted: { messages: [*ask, { role: assistant, content: "" }] }
- rule: prefill-whitespace
  both: { model: claude-haiku-4-5 }
  refused: { messages: [*ask, { role: assistant, content: "Dear\t" }] }
  accepted: { messages: [*ask, { role: assistant, content: "\tDear" }] }
- rule: messages-empty
  refused: { messages: [] }
- rule: content-empty
  refused: { messages: [*ask, *reply, { role: user, content: "" }] }
  accepted: { messages: [*ask, { role: assistant, content: [] }, *ask, { role: user, content: "" }] }
- rule: text-empty
  refused: { messages: [{ role: user, content: [*hello, { type: text, text: "" }] }] }
  accepted: { messages: [{ role: user, content: [*hello, { type: text, text: " " }] }] }
- rule: text-blank
  refused: { messages: [{ role: user, content: "\t" }] }
  accepted: { messages: [{ role: user, content: "\t" }, *ask] }
- rule: text-blank
  refused: { system: "\n" }
  accepted: { system: "" }

- rule: forced-tool-model
  both: { model: claude-fable-5-1, tools: [*look] }
  refused: { tool_choice: { type: tool, name: look } }
  accepted: { tool_choice: { type: auto } }
- rule: forced-tool-unknown
  both: { tools: [*look] }
  refused: { tool_choice: { type: tool, name: peek } }
  accepted: { tool_choice: { type: tool, name: look } }
- rule: forced-tool-unknown
  refused: { tool_choice: { type: any } }
  accepted: { tool_choice: { type: none } }
- rule: tool-schema
  refused: { tools: [{ name: look, input_schema: { type: array } }] }
  accepted: { tools: [*look] }
- rule: tool-schema
  refused: { tools: [{ name: look, input_schema: { type: object, properties: { at: { type: float } } } }] }
  accepted: { tools: [{ name: look, input_schema: { type: object, properties: { at: { type: [number, "null"] } } } }] }
- rule: tool-schema
  refused: { tools: [{ name: look, input_schema: { type: object, oneOf: [*object] } }] }
  accepted: { tools: [{ name: look, input_schema: { type: object, properties: { at: { oneOf: [*object] } } } }] }
- rule: tool-schema
  refused: { tools: [{ name: look, input_schema: { type: object, properties: { $top: *object } } }] }
  accepted: { tools: [{ name: look, input_schema: { type: object, properties: { page.top: *object } } }] }
- rule: tool-names
  refused: { tools: [*look, *look] }
  accepted: { tools: [*look, &later { name: later, input_schema: *object, defer_loading: true }] }
- rule: tools-all-deferred
  refused: { tools: [*later] }
  accepted: { tools: [*later, *look] }
- rule: tool-model
  both: { model: claude-haiku-4-5 }
  refused: { tools: [{ type: web_fetch_20260209, name: web_fetch }] }
  accepted: { tools: [{ type: web_fetch_20250910, name: web_fetch }] }
- rule: tool-model
  both:
    betas: computer-use-2025-11-24
    tools: [{ type: computer_20251124, name: computer, display_width_px: 800, display_height_px: 600 }]
  refused: { model: claude-sonnet-5-5 }
- rule: web-domains
  refused: { tools: [{ type: web_search_20250305, name: web_search, allowed_domains: [] }] }
  accepted: { tools: [{ type: web_search_20250305, name: web_search, allowed_domains: null }] }
- rule: web-domains
  refused: { tools: [{ type: web_search_20250305, name: web_search, allowed_domains: [a.example], blocked_domains: [b.example] }] }
  accepted: { tools: [{ type: web_search_20250305, name: web_search, allowed_domains: [a.example] }] }
- rule: mcp-servers
  made_up: true
  both: { mcp_servers: [{ type: url, name: notes, url: "https://example.com/mcp" }] }
  refused: { betas: mcp-client-2025-11-20 }
  accepted: { betas: mcp-client-2025-04-04 }
- rule: mcp-servers
  made_up: true
  both: { betas: mcp-client-2025-11-20, tools: [{ type: mcp_toolset, mcp_server_name: notes }] }
  accepted: { mcp_servers: [{ type: url, name: notes, url: "https://example.com/mcp" }] }
- rule: container-without-tool
  both: { container: { skills: [{ type: anthropic, skill_id: xlsx }] } }
  accepted: { tools: [&code { type: code_execution_20250825, name: code_execution }] }
- rule: container-missing
  made_up: true
  both:
    tools: [*code, { name: look, input_schema: *object, allowed_callers: [code_execution_20250825] }]
    messages:
      - *ask
      - role: assistant
        content:
          - { type: server_tool_use, id: srvtoolu_a, name: code_execution, input: {} }
          - { type: tool_use, id: a, name: look, input: {}, caller: { type: code_execution_20250825, tool_id: srvtoolu_a } }
      - &answer { role: user, content: [&result { type: tool_result, tool_use_id: a, content: Seen. }] }
  accepted: { container: container_011CTea }

- rule: strict-schema
  refused: { output_config: { format: { type: json_schema, schema: *object } } }
  accepted: { output_config: { format: &format { type: json_schema, schema: { type: object, additionalProperties: false } } } }
- rule: strict-schema
  refused: { output_config: { format: { type: json_schema, schema: { type: integer, multipleOf: 5 } } } }
  accepted: { output_config: { format: { type: json_schema, schema: { type: string, maxLength: 5 } } } }
- rule: strict-schema
  refused: { output_config: { format: { type: json_schema, schema: { type: string, pattern: '\btea' } } } }
  accepted: { output_config: { format: { type: json_schema, schema: { type: string, pattern: '\\btea' } } } }
- rule: strict-schema
  refused: { output_config: { format: { type: json_schema, schema: { $defs: { A: { $ref: "#/$defs/B" }, B: { $ref: "#/$defs/A" } } } } } }
  accepted: { output_config: { format: { type: json_schema, schema: { $ref: "#/$defs/A", $defs: { A: { type: string } } } } } }
- rule: strict-schema
  refused: { tools: [{ name: look, strict: true, input_schema: &listing { type: object, additionalProperties: false, properties: { at: { type: array, maxItems: 3 } } } }] }
  accepted: { tools: [{ name: look, input_schema: *listing }] }

- rule: strict-schema
  both: { output_config: { format: { type: json_schema, schema: { type: string, nullable: true } } } }
  refused: { model: claude-opus-5-6 }
  accepted: { model: claude-opus-5-5 }

- rule: cache-marks
  both: { system: [&marked { type: text, text: Hello, cache_control: &mark { type: ephemeral } }, *marked, *marked, *marked] }
  refused: { cache_control: *mark }
- rule: cache-marks
  both: { cache_control: *mark, messages: [{ role: user, content: [*marked] }] }
  refused: { system: [*marked, *marked, *marked] }
  accepted: { system: [*marked, *marked] }
- rule: cache-mark-place
  refused: { messages: [{ role: user, content: [*hello, { type: text, text: "", cache_control: *mark }] }] }
  accepted: { messages: [{ role: user, content: [*hello, *marked] }] }
- rule: cache-mark-place
  both: { .call: &call { role: assistant, content: [&use { type: tool_use, id: a, name: look, input: {} }] } }
  refused: { messages: [*ask, *call, { role: user, content: [{ type: tool_result, tool_use_id: a, content: [*marked, *hello] }] }] }
  accepted: { messages: [*ask, *call, { role: user, content: [{ type: tool_result, tool_use_id: a, content: [*hello, *marked] }] }] }
- rule: cache-ttl-order
  both: { .long: &long { type: ephemeral, ttl: 1h } }
  refused: { system: [*marked], cache_control: *long }
  accepted: { system: [{ type: text, text: Hello, cache_control: *long }], cache_control: *mark }
- rule: cache-ttl-order
  both: { messages: [{ role: user, content: [*marked] }] }
  refused: { cache_control: *long }
  accepted: { cache_control: *mark }

- rule: cache-scope
  both: { betas: prompt-caching-scope-2026-01-05, .shared: &shared { type: text, text: Hello, cache_control: { type: ephemeral, scope: global } } }
  refused: { system: [*marked, *shared] }
  accepted: { system: [*shared, *marked] }

- rule: media-data
  # The start of a GIF of one pixel.
  refused: { messages: [{ role: user, content: [{ type: image, source: { type: base64, media_type: image/png, data: R0lGODlhAQABAAAAACwAAAAAAQABAAACAkQBADs= } }] }] }
  accepted: { messages: [{ role: user, content: [{ type: image, source: { type: base64, media_type: image/gif, data: R0lGODlhAQABAAAAACwAAAAAAQABAAACAkQBADs= } }] }] }
- rule: media-data
  made_up: true
  # "Tea, not a PDF", and a PDF's header with one object.
  refused: { messages: [{ role: user, content: [{ type: document, source: { type: base64, media_type: application/pdf, data: VGVhLCBub3QgYSBQREY= } }] }] }
  accepted: { messages: [{ role: user, content: [{ type: document, source: { type: base64, media_type: application/pdf, data: JVBERi0xLjcKMSAwIG9iago8PD4+CmVuZG9iago= } }] }] }
- rule: media-limit
  made_up: true
  # GIFs that are 8,001 and 8,000 pixels wide.
  refused: { messages: [{ role: user, content: [{ type: image, source: { type: base64, media_type: image/gif, data: R0lGODlhQR8BAAAAACwAAAAAAQABAAACAkQBADs= } }] }] }
  accepted: { messages: [{ role: user, content: [{ type: image, source: { type: base64, media_type: image/gif, data: R0lGODlhQB8BAAAAACwAAAAAAQABAAACAkQBADs= } }] }] }
- rule: media-url
  made_up: true
  refused: { messages: [{ role: user, content: [{ type: image, source: { type: url, url: "http://example.com/a.png" } }] }] }
  accepted: { messages: [{ role: user, content: [*photo] }] }
- rule: file-id
  made_up: true
  refused: { messages: [{ role: user, content: [{ type: image, source: { type: file, file_id: a.png } }] }] }
  accepted: { messages: [{ role: user, content: [*photo] }] }
- rule: count-tokens-file
  both: { path: /v1/messages/count_tokens }
  refused: { messages: [{ role: user, content: [{ type: document, source: { type: file, file_id: file_011CTea } }] }] }
  accepted: { messages: [{ role: user, content: [*note] }] }
- rule: count-tokens-server-tool
  both: { path: /v1/messages/count_tokens }
  refused: { tools: [*code] }
  accepted: { tools: [{ type: bash_20250124, name: bash }, &search { type: web_search_20250305, name: web_search }] }
- rule: citations-mixed
  refused: { messages: [{ role: user, content: [&citable { type: document, source: *plain, citations: { enabled: true } }, *note] }] }
  accepted: { messages: [{ role: user, content: [*citable, *citable] }] }
- rule: citations-with-format
  both: { output_config: { format: *format } }
  refused: { messages: [{ role: user, content: [*citable] }] }
  accepted: { messages: [{ role: user, content: [*note] }] }
- rule: citations-in-user-text
  both:
    messages:
      - role: user
        content:
          - *citable
          - type: text
            text: It is hot.
            citations: [{ type: char_location, cited_text: Tea, document_index: 0, document_title: null, start_char_index: 0, end_char_index: 3 }]
  refused: { version: "2026-10-21" }

- rule: context-edit
  both: { betas: context-management-2025-06-27, context_management: { edits: [&clear { type: clear_thinking_20251015 }] } }
  refused: { model: claude-sonnet-4-6 }
- rule: context-edit
  both: { betas: context-management-2025-06-27 }
  refused: { context_management: { edits: [&prune { type: clear_tool_uses_20250919 }, *clear] } }
  accepted: { context_management: { edits: [*clear, *prune] } }
- rule: context-edit
  both: { betas: compact-2026-01-12 }
  refused: { context_management: { edits: [{ type: compact_20260112, trigger: { type: input_tokens, value: 30000 } }] } }
  accepted: { context_management: &compact { edits: [{ type: compact_20260112, trigger: { type: input_tokens, value: 50000 } }] } }
- rule: compaction-without-edit
  both: { betas: compact-2026-01-12, messages: [{ role: assistant, content: [{ type: compaction, content: We spoke of tea. }] }, *ask] }
  accepted: { context_management: *compact }

- rule: tool-result-orphan
  refused: { messages: [*ask, *reply, *answer] }
  accepted: { messages: [*ask, *call, *answer] }
- rule: tool-result-missing
  refused: { messages: [*ask, *call, { role: user, content: [*hello, *result] }] }
  accepted: { messages: [*ask, *call, { role: user, content: [*result, *hello] }] }
- rule: tool-result-repeated
  refused: { messages: [*ask, *call, *answer, *answer] }
  accepted: { messages: [*ask, *call, *answer, *ask] }
- rule: tool-id-repeated
  refused: { messages: [*ask, *call, *call, *answer] }
  accepted: { messages: [*ask, *call, *answer, *call, *answer] }
- rule: tool-error-content
  refused: { messages: [*ask, *call, { role: user, content: [{ type: tool_result, tool_use_id: a, is_error: true, content: [] }] }] }
  accepted: { messages: [*ask, *call, { role: user, content: [{ type: tool_result, tool_use_id: a, is_error: false, content: [] }] }] }
- rule: tool-result-status
  both: { messages: [*ask, *call, { role: user, content: [{ type: tool_result, tool_use_id: a, status: running }] }] }
  accepted: { tools: [{ type: wait_20261101, name: wait }] }
- rule: tool-reference
  both: { messages: [*ask, *call, { role: user, content: [{ type: tool_result, tool_use_id: a, content: [{ type: tool_reference, tool_name: later }] }] }] }
  refused: { tools: [*look] }
  accepted: { tools: [*look, *later] }
- rule: toolset-name
  both: { .named: &named { role: user, content: [{ type: tool_result, tool_use_id: a, toolset_name: browser }] } }
  refused: { messages: [*ask, *call, *named] }
  accepted: { messages: [*ask, { role: assistant, content: [{ type: tool_use, id: a, name: look, input: {}, toolset_name: browser }] }, *named] }

- rule: server-result-orphan
  both:
    betas: &advised advisor-tool-2026-03-01
    .consult: &consult { type: server_tool_use, id: srvtoolu_a, name: advisor, input: {} }
    .advice: &advice { type: advisor_tool_result, tool_use_id: srvtoolu_a, content: { type: advisor_result, text: Go. } }
  refused: { messages: [*ask, { role: assistant, content: [*advice] }, *ask] }
  accepted: { messages: &consulted [*ask, { role: assistant, content: [*consult, *advice] }, *ask] }
- rule: server-result-missing
  both: { betas: *advised, tools: [&advisor { type: advisor_20260301, name: advisor, model: claude-opus-5 }] }
  refused: { messages: [*ask, &pending { role: assistant, content: [*consult] }, *ask] }
  accepted: { messages: [*ask, *pending] }
- rule: server-tool-removed
  both: { betas: *advised, messages: [*ask, *pending] }
  accepted: { tools: [*advisor] }
- rule: advisor-beta
  both: { tools: [*advisor] }
  accepted: { betas: *advised }
- rule: advisor-beta-history
  both: { messages: *consulted }
  accepted: { betas: *advised }
- rule: advisor-definition
  both: { betas: *advised }
  refused: { tools: [{ type: advisor_20260301, name: advisor, model: claude-opus-5, description: Helps. }] }
  accepted: { tools: [{ type: advisor_20260301, name: advisor, model: claude-opus-5, max_uses: null }] }
- rule: advisor-definition
  both: { betas: *advised }
  refused: { tools: [{ type: advisor_20260301, name: advisor }] }
  accepted: { tools: [*advisor] }
- rule: field-invalid
  both: { betas: *advised }
  refused:
    messages: [*ask, { role: assistant, content: [
      { type: server_tool_use, id: srvtoolu_a, name: advisor, input: {}, cache_control: { type: ephemeral, ttl: 2h } }, *advice] }, *ask]
  accepted: { messages: *consulted }
- rule: advisor-model
  both: { betas: *advised }
  refused: { tools: [{ type: advisor_20260301, name: advisor, model: anthropic/claude-opus-5 }] }
  accepted: { tools: [*advisor] }
- rule: advisor-pair
  both: { betas: *advised, tools: [*advisor] }
  refused: { model: claude-fable-5-1 }
  accepted: { model: claude-fable-5 }
- rule: advisor-max-tokens
  both: { betas: *advised }
  refused: { tools: [{ type: advisor_20260301, name: advisor, model: claude-opus-5, max_tokens: 1023 }] }
  accepted: { tools: [{ type: advisor_20260301, name: advisor, model: claude-opus-5, max_tokens: 1024 }] }
- rule: advisor-max-tokens
  both: { betas: *advised }
  refused: { tools: [{ type: advisor_20260301, name: advisor, model: claude-opus-5, max_tokens: 128001 }] }
  accepted: { tools: [{ type: advisor_20260301, name: advisor, model: claude-opus-5, max_tokens: 128000 }] }
- rule: advisor-blob
  both: { betas: *advised }
  refused:
    messages: [*ask, { role: assistant, content: [*consult,
      { type: advisor_tool_result, tool_use_id: srvtoolu_a, content: { type: advisor_redacted_result, encrypted_content: EqQB } }] }, *ask]
  accepted: { messages: *consulted }

# What a schema cannot hold.
- rule: strict-schema
  refused: { output_config: { format: { type: json_schema, schema: { type: array, items: {} } } } }
  accepted: { output_config: { format: { type: json_schema, schema: { type: array, items: &text { type: string } } } } }
- rule: strict-schema
  refused: { output_config: { format: { type: json_schema, schema: { type: array, items: { description: Anything. } } } } }
  accepted: { output_config: { format: { type: json_schema, schema: { type: array, items: { description: One., const: 1 } } } } }
- rule: strict-schema
  refused: { output_config: { format: { type: json_schema, schema: { type: array, items: [*text, *text] } } } }
  accepted: { output_config: { format: { type: json_schema, schema: { type: array, items: *text, minItems: 1 } } } }
- rule: strict-schema
  refused: { output_config: { format: { type: json_schema, schema: { type: array, prefixItems: [*text] } } } }
  accepted: { output_config: { format: { type: json_schema, schema: { type: array, items: *text, nullable: true } } } }
- rule: strict-schema
  refused: { output_config: { format: { type: json_schema, schema: { type: [string, "null"], enum: [green, null] } } } }
  accepted: { output_config: { format: { type: json_schema, schema: { anyOf: [{ type: string, enum: [green] }, { type: "null" }] } } } }
- rule: strict-schema
  refused: { output_config: { format: { type: json_schema, schema: { type: string, enum: [green, 7] } } } }
  accepted: { output_config: { format: { type: json_schema, schema: { enum: [green, 7] } } } }
- rule: strict-schema
  refused: { output_config: { format: { type: json_schema, schema: { type: string, enum: [] } } } }
  accepted: { output_config: { format: { type: json_schema, schema: { type: string, enum: [green] } } } }
- rule: strict-schema
  refused: { output_config: { format: { type: json_schema, schema: { type: string, format: colour } } } }
  accepted: { output_config: { format: { type: json_schema, schema: { type: string, format: uuid } } } }
- rule: strict-schema
  refused: { output_config: { format: { type: json_schema, schema: { type: string, not: { const: tea } } } } }
  accepted: { output_config: { format: { type: json_schema, schema: { type: string, const: tea } } } }
- rule: strict-schema
  refused: { output_config: { format: { type: json_schema, schema: { type: string, anyOf: [*text] } } } }
  accepted: { output_config: { format: { type: json_schema, schema: { description: Text., anyOf: [*text] } } } }
- rule: strict-schema
  refused: { output_config: { format: { type: json_schema, schema: { anyOf: [&to { $ref: "#/$defs/A" }], $defs: &defs { A: *text } } } } }
  accepted: { output_config: { format: { type: json_schema, schema: { type: array, items: { anyOf: [*to] }, $defs: *defs } } } }
- rule: strict-schema
  refused: { output_config: { format: { type: json_schema, schema: { allOf: [*text, *to], $defs: *defs } } } }
  accepted: { output_config: { format: { type: json_schema, schema: { type: array, items: { allOf: [*to] }, $defs: *defs } } } }
- rule: strict-schema
  refused: { output_config: { format: { type: json_schema, schema: { type: array, items: *to } } } }
  accepted: { output_config: { format: { type: json_schema, schema: { type: array, items: *to, $defs: *defs } } } }
- rule: strict-schema
  refused: { output_config: { format: { type: json_schema, schema: { type: object, additionalProperties: false, properties: { a: *text, b: { $ref: "#/properties/a" } } } } } }
  accepted: { output_config: { format: { type: json_schema, schema: { type: object, additionalProperties: false, properties: { a: *text, b: *text } } } } }
- rule: strict-schema
  refused: { output_config: { format: { type: json_schema, schema: { type: object, additionalProperties: false, x-order: 1 } } } }
  accepted: { output_config: { format: { type: json_schema, schema: { type: object, additionalProperties: false, title: Order } } } }
- rule: strict-schema
  refused: { output_config: { format: { type: json_schema, schema: { type: object, additionalProperties: false, dependentRequired: { a: [b] } } } } }
  accepted: { output_config: { format: { type: json_schema, schema: { type: object, additionalProperties: false, properties: { dependentRequired: *text } } } } }
- rule: strict-schema
  refused: { output_config: { format: { type: json_schema, schema: { type: string, pattern: '^(?!tea)' } } } }
  accepted: { output_config: { format: { type: json_schema, schema: { type: string, pattern: '^(?:tea)' } } } }
- rule: strict-schema
  refused: { output_config: { format: { type: json_schema, schema: { type: string, pattern: '^(tea)\1' } } } }
  accepted: { output_config: { format: { type: json_schema, schema: { type: string, pattern: '^(tea)1' } } } }
- rule: strict-schema
  refused: { output_config: { format: { type: json_schema, schema: { type: string, pattern: '^(tea' } } } }
  accepted: { output_config: { format: { type: json_schema, schema: { type: string, pattern: '^\(tea' } } } }
- rule: strict-schema
  refused: { output_config: { format: { type: json_schema, schema: { type: string, pattern: '^(a+b){0,7}$' } } } }
  accepted: { output_config: { format: { type: json_schema, schema: { type: string, pattern: '^a+b{0,7}$' } } } }
- rule: strict-schema
  refused: { output_config: { format: { type: json_schema, schema: { type: string, pattern: '^.{5}$' } } } }
  accepted: { output_config: { format: { type: json_schema, schema: { type: string, pattern: '^.+[a-z]{5}$' } } } }
- rule: strict-schema
  refused: { output_config: { format: { type: json_schema, schema: { type: string, pattern: '^[\S]{1,8}$' } } } }
  accepted: { output_config: { format: { type: json_schema, schema: { type: string, pattern: '^[\w]{1,8}$' } } } }
- rule: strict-schema
  refused: { output_config: { format: { type: json_schema, schema: { type: string, pattern: '^[a-z]{1,2000}$' } } } }
  accepted: { output_config: { format: { type: json_schema, schema: { type: string, pattern: '^[a-z]{1,500}$' } } } }
- rule: strict-schema
  refused: { output_config: { format: { type: json_schema, schema: { type: STRING } } } }
  accepted: { output_config: { format: { type: json_schema, schema: { type: string } } } }
- rule: strict-schema
  refused: { output_config: { format: { type: json_schema, schema: { type: string, enum: [tea, tea] } } } }
  accepted: { output_config: { format: { type: json_schema, schema: { type: string, enum: [tea, milk] } } } }
- rule: strict-schema
  refused: { output_config: { format: { type: json_schema, schema: { type: object, additionalProperties: false, required: null } } } }
  accepted: { output_config: { format: { type: json_schema, schema: { type: object, additionalProperties: false, required: [] } } } }
- rule: strict-schema
  refused: { output_config: { format: { type: json_schema, schema: { type: object, additionalProperties: false, minItems: 1 } } } }
  accepted: { output_config: { format: { type: json_schema, schema: { type: array, items: *text, minItems: 1 } } } }
- rule: tool-examples
  both: { .place: &place { type: object, required: [at], properties: { at: { type: string, format: date } } } }
  refused: { tools: [{ name: look, input_schema: *place, input_examples: [{ at: today }, { at: 7 }] }] }
  accepted: { tools: [{ name: look, input_schema: *place, input_examples: [{ at: today }] }] }

# What a model lacks.
- rule: tool-model
  refused: { tools: [{ type: text_editor_20250429, name: str_replace_based_edit_tool }] }
  accepted: { tools: [{ type: text_editor_20250728, name: str_replace_based_edit_tool }] }
- rule: tool-model
  both: { tools: [&browser { type: browser_toolset_20260801 }] }
  refused: { model: claude-sonnet-4-6 }
- rule: task-budget
  both: { betas: task-budgets-2026-03-13, output_config: { task_budget: { type: tokens, total: 20000 } } }
  refused: { model: claude-sonnet-4-6 }
- rule: task-budget
  both:
    betas: task-budgets-2026-03-13,compact-2026-01-12
    output_config: { task_budget: { type: tokens, total: 20000, remaining: 500 } }
  refused: { context_management: *compact }
- rule: prefill-setting
  both: { model: claude-haiku-4-5, messages: [*ask, *reply] }
  refused: { output_config: { format: *format } }

# What a system message may change.
- rule: effort-change
  both: { betas: &turns mid-conversation-output-config-2026-07-01, messages: [*ask, *reply, *lower, *ask] }
  refused: { model: claude-opus-4-8 }
  accepted: { model: claude-opus-5 }
- rule: effort-change
  both: { betas: *turns, model: claude-sonnet-5-5, thinking: { type: between_tools }, messages: [*ask, *reply, *lower, *ask] }
  accepted: { output_config: { effort: low } }
- rule: turn-scoped-message
  both: { betas: mid-conversation-system-clear-at-2026-08-21, model: claude-opus-5 }
  refused: { messages: [*ask, { role: system, clear_at: next_user_message, content: [*marked] }] }
  accepted: { messages: [*ask, { role: system, clear_at: next_user_message, content: [*hello] }] }
- rule: tool-change
  both:
    betas: inline-tools-2026-09-15
    model: claude-opus-5
    messages: [*ask, { role: system, content: [{ type: tool_removal, tool: { type: tool_reference, name: look } }] }]
  accepted: { tools: [*look] }
- rule: tool-change
  both:
    betas: inline-tools-2026-09-15
    model: claude-opus-5
    messages: [*ask, { role: system, content: [{ type: tool_addition, tool: { type: tool_definition, definition: *search } }] }]
  refused: { tools: [{ name: web_search, input_schema: *object }] }
  accepted: { tools: [*search] }

# Tools that code may call, and what needs code.
- rule: programmatic-calling
  refused: { tools: [&filtering { type: web_search_20260209, name: web_search }, *code] }
  accepted: { tools: [*filtering, &newer { type: code_execution_20260120, name: code_execution }] }
- rule: programmatic-calling
  both: { tool_choice: { type: tool, name: web_search } }
  refused: { tools: [*filtering] }
  accepted: { tools: [&direct { type: web_search_20260209, name: web_search, allowed_callers: [direct] }] }
- rule: programmatic-calling
  both: { tool_choice: { type: auto, disable_parallel_tool_use: true } }
  refused: { tools: [*filtering] }
  accepted: { tools: [*direct] }
- rule: programmatic-calling
  both: { .closed: &closed { type: object, additionalProperties: false }, .coded: &coded [code_execution_20260120] }
  refused: { tools: [*newer, { name: look, input_schema: *closed, allowed_callers: *coded, strict: true }] }
  accepted: { tools: &scripted [*newer, { name: look, input_schema: *closed, allowed_callers: *coded }] }
- rule: programmatic-calling
  both: { .tree: &tree { type: object, properties: { below: { $ref: "#" } } } }
  refused: { tools: [*newer, { name: look, input_schema: *tree, allowed_callers: *coded }] }
  accepted: { tools: [*newer, { name: look, input_schema: *tree }] }
- rule: beta-without-tool
  both: { betas: skills-2025-10-02 }
  accepted: { tools: [*code] }
- rule: container-without-tool
  made_up: true
  both: { container: container_011CTea }
  accepted: { tools: [*code] }
- rule: container-without-tool
  refused: { messages: [{ role: user, content: [{ type: container_upload, file_id: file_011CTea }] }] }
- rule: caller-missing
  both:
    tools: [*filtering]
    .run: &run { type: server_tool_use, id: srvtoolu_a, name: code_execution, input: {} }
    .ran: &ran { type: code_execution_tool_result, tool_use_id: srvtoolu_a,
      content: { type: code_execution_result, stdout: Tea, stderr: "", return_code: 0, content: [] } }
    .caller: &caller { type: code_execution_20260120, tool_id: srvtoolu_a }
    .nested: &nested { type: server_tool_use, id: srvtoolu_b, name: web_search, input: { query: tea }, caller: *caller }
    .nothing: &nothing { type: web_search_tool_result, tool_use_id: srvtoolu_b, content: [], caller: *caller }
  refused: { messages: [*ask, { role: assistant, content: [*nested, *nothing, *hello] }, *ask] }
  accepted: { messages: &filtered [*ask, { role: assistant, content: [*run, *nested, *nothing, *ran, *hello] }, *ask] }
- rule: container-missing
  both: { tools: [*filtering, *look] }
  refused: { messages: [*ask, { role: assistant, content: [*run, *nested, *use] }, *answer] }
  accepted: { messages: [*ask, { role: assistant, content: [*run, *nested, *nothing, *ran, *use] }, *answer] }
- rule: server-result-missing
  made_up: true
  both: { tools: [*filtering, *look], container: container_a }
  refused: { messages: [*ask, { role: assistant, content: [*run, *nested, *use] }, { role: user, content: [*result, *hello] }] }
  accepted: { messages: [*ask, { role: assistant, content: [*run, *nested, *use] }, *answer] }
- rule: tool-result-content
  made_up: true
  both:
    tools: *scripted
    container: container_011CTea
    .call: &from_code { role: assistant, content: [*run, { type: tool_use, id: a, name: look, input: {}, caller: *caller }] }
  refused: { messages: [*ask, *from_code, { role: user, content: [{ type: tool_result, tool_use_id: a, content: [*note] }] }] }
  accepted: { messages: [*ask, *from_code, *answer] }

# The order of server calls and their results.
- rule: server-result-missing
  both:
    tools: [*filtering]
    .seek: &seek { type: server_tool_use, id: srvtoolu_b, name: web_search, input: { query: tea } }
    .none: &none { type: web_search_tool_result, tool_use_id: srvtoolu_b, content: [] }
  refused: { messages: [*ask, { role: assistant, content: [*run, *seek, *none, *ran, *hello] }, *ask] }
  accepted: { messages: *filtered }
- rule: server-result-missing
  both: { tools: [*search, *look], .mixed: &mixed { role: assistant, content: [*seek, *use] } }
  refused: { messages: [*ask, *mixed, *answer, *call, *answer] }
  accepted: { messages: [*ask, *mixed, *answer, { role: assistant, content: [*none, *use] }, *answer] }
- rule: tool-result-missing
  both: { tools: [*search, *look] }
  refused: { messages: [*ask, { role: assistant, content: [*use, *seek, *none] }, *answer] }
  accepted: { messages: [*ask, &sought { role: assistant, content: [*seek, *none, *use] }, *answer] }
- rule: tool-result-missing
  both:
    betas: server-side-fallback-2026-06-01
    .handover: &handover { type: fallback, from: { model: claude-fable-5 }, to: { model: claude-opus-4-8 } }
  refused: { messages: [*ask, { role: assistant, content: [*use, *handover, *hello] }, *answer] }
  accepted: { messages: [*ask, { role: assistant, content: [*handover, *hello, *use] }, *answer] }
- rule: tool-id-repeated
  refused: { messages: [*ask, *sought, *answer, *sought, *answer] }
  accepted: { messages: [*ask, *sought, *answer, *reply, *ask, *sought, *answer] }
- rule: server-tool-removed
  made_up: true
  both:
    betas: mcp-client-2025-04-04
    messages: [*ask, { role: assistant, content: [{ type: mcp_tool_use, id: mcptoolu_a, name: find, server_name: notes, input: {} }] }]
  accepted: { mcp_servers: [{ type: url, name: notes, url: "https://example.com/mcp" }] }
- rule: tool-reference
  both:
    .finder: &finder { type: tool_search_tool_regex_20251119, name: tool_search_tool_regex }
    messages:
      - *ask
      - role: assistant
        content:
          - { type: server_tool_use, id: srvtoolu_a, name: tool_search_tool_regex, input: { pattern: later } }
          - type: tool_search_tool_result
            tool_use_id: srvtoolu_a
            content: { type: tool_search_tool_search_result, tool_references: [{ type: tool_reference, tool_name: later }] }
      - *ask
  refused: { tools: [*finder] }
  accepted: { tools: [*finder, *later] }

# The options of the web tools, and what comes back from a search.
- rule: web-domains
  refused: { tools: [{ type: web_search_20250305, name: web_search, allowed_domains: ["*.example.com"] }] }
  accepted: { tools: [{ type: web_search_20250305, name: web_search, allowed_domains: ["example.com/*"] }] }
- rule: web-domains
  refused: { tools: [{ type: web_search_20250305, name: web_search, blocked_domains: [example.com, example.com] }] }
  accepted: { tools: [{ type: web_search_20250305, name: web_search, blocked_domains: [example.com, example.org] }] }
- rule: web-location
  refused: { tools: [{ type: web_search_20250305, name: web_search, user_location: { type: approximate, country: SG } }] }
  accepted: { tools: [{ type: web_search_20250305, name: web_search, user_location: { type: approximate, city: Singapore } }] }
- rule: web-location
  refused: { tools: [{ type: web_search_20250305, name: web_search, user_location: { type: approximate } }] }
  accepted: { tools: [{ type: web_search_20250305, name: web_search, user_location: { type: approximate, country: US } }] }
- rule: tool-reference
  both:
    .fetch: &fetch { type: web_fetch_20250910, name: web_fetch,
      url_sources: { client_tool_results: { type: only, tools: [{ type: tool_reference, name: look }] } } }
  refused: { tools: [*fetch] }
  accepted: { tools: [*fetch, *look] }
- rule: citation-source
  both:
    .cited: &cited { type: text, text: It is hot., citations: [{ type: web_search_result_location,
      url: "https://example.com", title: Tea, cited_text: Tea is hot., encrypted_index: EqQB }] }
  refused: { messages: [*ask, { role: assistant, content: [*cited] }, *ask] }
  accepted: { messages: [*ask, { role: assistant, content: [*seek, *none, *hello] }, *ask] }
- rule: search-blob
  refused:
    messages: [*ask, { role: assistant, content: [*seek, { type: web_search_tool_result, tool_use_id: srvtoolu_b,
      content: [{ type: web_search_result, url: "https://example.com", title: Tea, encrypted_content: "" }] }] }, *ask]
  accepted: { messages: [*ask, { role: assistant, content: [*seek, *none] }, *ask] }
- rule: field-invalid
  refused: { messages: [*ask, { role: assistant, content: [*seek, { type: web_search_tool_result, tool_use_id: srvtoolu_b, content: "[]" }] }, *ask] }
  accepted: { messages: [*ask, { role: assistant, content: [*seek, *none] }, *ask] }
- rule: type-unknown
  both: { .get: &get { type: server_tool_use, id: srvtoolu_f, name: web_fetch, input: {} } }
  refused:
    messages: [*ask, { role: assistant, content: [*get, { type: web_fetch_tool_result, tool_use_id: srvtoolu_f,
      content: { type: error, error_code: unavailable } }] }, *ask]
  accepted:
    messages: [*ask, { role: assistant, content: [*get, { type: web_fetch_tool_result, tool_use_id: srvtoolu_f,
      content: { type: web_fetch_tool_result_error, error_code: unavailable } }] }, *ask]
- rule: field-invalid
  both: { model: claude-opus-5, betas: fast-mode-2026-02-01 }
  refused: { speed: slow }
  accepted: { speed: standard }
- rule: field-invalid
  refused: { inference_geo: eu }
  accepted: { inference_geo: global }
- rule: model-parameter
  both: { betas: server-side-fallback-2026-07-01, fallbacks: default }
  accepted: { model: claude-opus-5 }
- rule: fallbacks
  both: { betas: server-side-fallback-2026-07-01, model: claude-opus-5-5 }
  refused: { fallbacks: [{ model: claude-sonnet-5 }] }
  accepted: { fallbacks: [{ model: claude-opus-5 }] }
- rule: field-unknown
  both: { betas: server-side-fallback-2026-07-01, model: claude-opus-5-5 }
  refused: { fallbacks: [{ model: claude-opus-5, temperature: 1 }] }
  accepted: { fallbacks: [{ model: claude-opus-5, max_tokens: 1 }] }

# What a block may hold.
- rule: field-invalid
  refused: { messages: [*ask, *call, { role: user, content: [{ type: tool_result, tool_use_id: a, content: { seen: true } }] }] }
  accepted: { messages: [*ask, *call, { role: user, content: [{ type: tool_result, tool_use_id: a, content: null }] }] }
- rule: tool-result-content
  both: { .found: &found { type: search_result, source: notes, title: Tea, content: [*hello] } }
  refused: { messages: [*ask, *call, { role: user, content: [{ type: tool_result, tool_use_id: a, content: [*found, *hello] }] }] }
  accepted: { messages: [*ask, *call, { role: user, content: [{ type: tool_result, tool_use_id: a, content: [*found] }, *hello] }] }
- rule: source-empty
  refused: { messages: [{ role: user, content: [{ type: document, source: { type: content, content: [] } }] }] }
  accepted: { messages: [{ role: user, content: [{ type: document, source: { type: content, content: [*hello] } }] }] }
- rule: source-empty
  refused: { messages: [{ role: user, content: [{ type: search_result, source: notes, title: Tea, content: [{ type: text, text: "" }] }] }] }
  accepted: { messages: [{ role: user, content: [*found] }] }
- rule: cache-mark-place
  refused: { messages: [{ role: user, content: [{ type: document, source: { type: content, content: [*marked, *hello] } }] }] }
  accepted: { messages: [{ role: user, content: [{ type: document, source: { type: content, content: [*hello, *marked] } }] }] }
- rule: cache-mark-place
  refused: { messages: [*ask, *call, { role: user, content: [{ type: tool_result, tool_use_id: a, content: [*marked], cache_control: *mark }] }] }
  accepted: { messages: [*ask, *call, { role: user, content: [{ type: tool_result, tool_use_id: a, content: [*hello], cache_control: *mark }] }] }
- rule: image-oversized
  made_up: true
  both:
    # A GIF that is 2,000 pixels wide.
    messages: [{ role: user, content: [{ type: image, transformations: { oversized_image: error },
      source: { type: base64, media_type: image/gif, data: R0lGODlh0AcBAAAAACwAAAAAAQABAAACAkQBADs= } }] }]
  refused: { model: claude-haiku-4-5 }
- rule: thinking-signature
  refused: { messages: [*ask, { role: assistant, content: [{ type: thinking, thinking: "", signature: "" }, *hello] }, *ask] }
  accepted: { messages: [*ask, *reply, *ask] }

# Toolsets.
- rule: toolset-entry
  both: { tools: [*browser] }
  refused: { betas: fine-grained-tool-streaming-2025-05-14 }
- rule: toolset-entry
  refused: { tools: [*browser, { name: browser, input_schema: *object }] }
  accepted: { tools: [*browser, { type: computer_toolset_20260801 }, { name: screenshot, input_schema: *object }] }
- rule: toolset-entry
  refused: { tools: [{ type: browser_toolset_20260801, configs: { zoom: { defer_loading: true } } }] }
  accepted: { tools: [{ type: browser_toolset_20260801, configs: { zoom: { enabled: false, defer_loading: true } } }] }
- rule: toolset-entry
  both: { tools: [*browser] }
  refused: { tool_choice: { type: tool, name: screenshot } }
  accepted: { tool_choice: { type: auto } }
- rule: browser-state
  both:
    tools: [*browser]
    .tabs: &tabs { type: browser_state, tabs: [&tab { tab_id: one, title: Tea, url: "https://example.com", active: true }] }
    .list: &list { role: assistant, content: [{ type: tool_use, id: a, name: list_tabs, input: {}, toolset_name: browser }] }
  refused: { messages: [*ask, *call, { role: user, content: [{ type: tool_result, tool_use_id: a, content: [*tabs] }] }] }
  accepted: { messages: &listed [*ask, *list, { role: user, content: [{ type: tool_result, tool_use_id: a, toolset_name: browser, content: [*tabs] }] }] }
- rule: browser-state
  both: { tools: [*browser] }
  refused: { messages: [*ask, *list, { role: user, content: [{ type: tool_result, tool_use_id: a, toolset_name: browser, content: One tab. }] }] }
  accepted: { messages: [*ask, *list, { role: user, content: [{ type: tool_result, tool_use_id: a, toolset_name: browser, content: It failed., is_error: true }] }] }
- rule: browser-state
  both: { tools: [*browser] }
  refused:
    messages: [*ask, *list, { role: user, content: [{ type: tool_result, tool_use_id: a, toolset_name: browser,
      content: [{ type: browser_state, tabs: [*tab, *tab] }] }] }]
  accepted: { messages: *listed }
- rule: tool-result-content
  both:
    tools: [*browser]
    .read: &read { role: assistant, content: [{ type: tool_use, id: a, name: get_page_text, input: {}, toolset_name: browser }] }
  refused: { messages: [*ask, *read, { role: user, content: [{ type: tool_result, tool_use_id: a, toolset_name: browser, content: [*note] }] }] }
  accepted: { messages: [*ask, *read, { role: user, content: [{ type: tool_result, tool_use_id: a, toolset_name: browser, content: [*hello, *tabs] }] }] }
