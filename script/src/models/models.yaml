# The models that the fake knows. `--models FILE` takes a file of the same form: see docs/refusals.md#models.
# `like` copies another model's entry, apart from its names, dates and pairs.
# `advisors` is the model's row in the vendor's pair table.
# Fast mode has only been seen on Opus, and a model has Priority Tier unless the vendor lists it as an exception.
# Token figures are fitted to recorded traffic. Release dates are given where a recording has them.

claude-3-haiku-20240307:
  name: Claude Haiku 3
  released: 2024-03-07
  retired: true
  deprecated_at: 2026-02-19
  retires_at: 2026-04-20
  context: 200000
  output: 4096
  cache_minimum: 2048
  thinks_by_default: false
  keeps_thinking: false
  hides_thinking: false
  thinking_binding: none
  private_thinking: false
  resumption: false
  fallbacks: null
  default_fallback: null
  prefill: true
  temperature: true
  temperature_with_top_p: true
  forced_tool_choice: true
  system_role: false
  inference_geo: not_available
  redacts_advice: false
  bytes_per_token: 4.3
  tool_prompt_tokens: 264
  refuses_thinking: [adaptive, between_tools]
  effort: []
  high_effort_without_thinking: true
  programmatic_tool_calling: false
  compaction: false
  fast_mode: false
  priority_tier: true
  default_effort: high
  task_budget: false
  per_turn_effort: false
  high_resolution: false
  refuses_tools: []
  refuses_schema_keywords: []
  extended_batch_output: false
claude-instant-1.2:
  like: claude-3-haiku-20240307
  aliases: [claude-instant-1, claude-instant-1.1, claude-instant-1.1-100k]
  retired: true
  deprecated_at: 2024-09-04
  retires_at: 2024-11-06
  context: 100000
claude-2.1:
  like: claude-3-haiku-20240307
  aliases: [claude-2.0, claude-1.3, claude-1.3-100k]
  retired: true
  deprecated_at: 2025-01-21
  retires_at: 2025-07-21
claude-3-sonnet-20240229:
  like: claude-3-haiku-20240307
  name: Claude Sonnet 3
  retired: true
  deprecated_at: 2025-01-21
  retires_at: 2025-07-21
claude-3-opus-20240229:
  like: claude-3-haiku-20240307
  aliases: [claude-3-opus-latest]
  name: Claude Opus 3
  released: 2024-02-29
  retired: true
  deprecated_at: 2025-06-30
  retires_at: 2026-01-05
  cache_minimum: 1024
  tool_prompt_tokens: 530
claude-3-5-haiku-20241022:
  like: claude-3-haiku-20240307
  aliases: [claude-3-5-haiku-latest]
  name: Claude Haiku 3.5
  released: 2024-10-22
  retired: true
  deprecated_at: 2025-12-19
  retires_at: 2026-02-19
  output: 8192
claude-3-5-sonnet-20240620:
  like: claude-3-haiku-20240307
  name: Claude Sonnet 3.5
  retired: true
  deprecated_at: 2025-08-13
  retires_at: 2025-10-28
  output: 8192
  cache_minimum: 1024
  tool_prompt_tokens: 320
claude-3-5-sonnet-20241022:
  like: claude-3-5-sonnet-20240620
  aliases: [claude-3-5-sonnet-latest]
  name: Claude Sonnet 3.5
  retired: true
  deprecated_at: 2025-08-13
  retires_at: 2025-10-28
claude-3-7-sonnet-20250219:
  like: claude-3-5-sonnet-20241022
  aliases: [claude-3-7-sonnet-latest]
  name: Claude Sonnet 3.7
  released: 2025-02-24
  retired: true
  deprecated_at: 2025-10-28
  retires_at: 2026-02-19
  output: 64000
claude-sonnet-4-20250514:
  like: claude-3-7-sonnet-20250219
  aliases: [claude-sonnet-4-0, claude-4-sonnet-20250514]
  name: Claude Sonnet 4
  released: 2025-05-22
  retired: true
  deprecated_at: 2026-04-14
  retires_at: 2026-06-15
claude-opus-4-20250514:
  like: claude-sonnet-4-20250514
  aliases: [claude-opus-4-0, claude-4-opus-20250514]
  name: Claude Opus 4
  released: 2025-05-22
  retired: true
  deprecated_at: 2026-04-14
  retires_at: 2026-06-15
  output: 32000
claude-opus-4-1-20250805:
  like: claude-opus-4-20250514
  aliases: [claude-opus-4-1]
  name: Claude Opus 4.1
  released: 2025-08-05
  retired: true
  deprecated_at: 2026-06-05
  retires_at: 2026-08-05
  temperature_with_top_p: false
claude-sonnet-4-5-20250929:
  like: claude-sonnet-4-20250514
  aliases: [claude-sonnet-4-5]
  name: Claude Sonnet 4.5
  refuses_tools: [bash_20241022, text_editor_20241022, text_editor_20250124, text_editor_20250429,
    computer_20241022, computer_20251124, computer_toolset_20260801, browser_toolset_20260801]
  released: 2025-09-29
  too_weak_to_advise: true
  # Inferred from the 60 days of notice that the vendor gives.
  deprecated_at: 2026-09-30
  retires_at: 2026-11-30
  temperature_with_top_p: false
  context: 1000000
  tool_prompt_tokens: 500
  deprecated: true
  programmatic_tool_calling: true
claude-haiku-4-5-20251001:
  like: claude-sonnet-4-5-20250929
  aliases: [claude-haiku-4-5]
  name: Claude Haiku 4.5
  fallbacks: []
  released: 2025-10-15
  too_weak_to_advise: true
  context: 200000
  cache_minimum: 4096
  programmatic_tool_calling: false
  advisors: [claude-fable-5, claude-fable-5-1, claude-fable-5-2, claude-haiku-5-5, claude-mythos-5,
    claude-mythos-5-1, claude-mythos-5-2, claude-opus-4-6, claude-opus-4-7, claude-opus-4-8,
    claude-opus-5, claude-opus-5-5, claude-sonnet-4-6, claude-sonnet-5, claude-sonnet-5-5]
claude-opus-4-5-20251101:
  like: claude-haiku-4-5-20251001
  aliases: [claude-opus-4-5]
  name: Claude Opus 4.5
  fallbacks: null
  refuses_tools: [bash_20241022, text_editor_20241022, text_editor_20250124, text_editor_20250429,
    computer_20241022, computer_20250124, computer_toolset_20260801, browser_toolset_20260801]
  released: 2025-11-24
  too_weak_to_advise: true
  deprecated_at: 2026-11-23
  retires_at: 2027-01-22
  keeps_thinking: true
  effort: [low, medium, high]
  deprecated: true
  programmatic_tool_calling: true
claude-opus-4-6:
  like: claude-opus-4-5-20251101
  name: Claude Opus 4.6
  released: 2026-02-04
  context: 1000000
  output: 128000
  extended_batch_output: true
  effort: [low, medium, high, max]
  prefill: false
  inference_geo: global
  refuses_thinking: [between_tools]
  compaction: true
  fast_mode: true
  ignores_fast_mode: true
  advisors: [claude-fable-5, claude-fable-5-1, claude-fable-5-2, claude-haiku-5-5, claude-mythos-5,
    claude-mythos-5-1, claude-mythos-5-2, claude-opus-4-6, claude-opus-4-7, claude-opus-4-8,
    claude-opus-5, claude-opus-5-5, claude-sonnet-5, claude-sonnet-5-5]
claude-sonnet-4-6:
  like: claude-opus-4-6
  name: Claude Sonnet 4.6
  released: 2026-02-17
  cache_minimum: 1024
  fast_mode: false
  advisors: [claude-fable-5, claude-fable-5-1, claude-fable-5-2, claude-haiku-5-5, claude-mythos-5,
    claude-mythos-5-1, claude-mythos-5-2, claude-opus-4-6, claude-opus-4-7, claude-opus-4-8,
    claude-opus-5, claude-opus-5-5, claude-sonnet-4-6, claude-sonnet-5, claude-sonnet-5-5]
claude-opus-4-7:
  like: claude-opus-4-6
  name: Claude Opus 4.7
  task_budget: true
  high_resolution: true
  released: 2026-04-14
  hides_thinking: true
  fast_mode: false
  cache_minimum: 2048
  effort: [low, medium, high, xhigh, max]
  temperature: false
  bytes_per_token: 3.3
  tool_prompt_tokens: 675
  refuses_thinking: [enabled, between_tools]
  temperature_with_top_p: true
  advisors: [claude-fable-5, claude-fable-5-1, claude-fable-5-2, claude-mythos-5, claude-mythos-5-1,
    claude-mythos-5-2, claude-opus-4-7, claude-opus-4-8, claude-opus-5, claude-opus-5-5,
    claude-sonnet-5-5]
claude-opus-4-8:
  like: claude-opus-4-7
  name: Claude Opus 4.8
  fast_mode: true
  refuses_tools: [bash_20241022, text_editor_20241022, text_editor_20250124, text_editor_20250429,
    computer_20241022, computer_20250124]
  resumption: true
  released: 2026-05-28
  cache_minimum: 1024
  system_role: true
  tool_prompt_tokens: 290
  advisors: [claude-fable-5, claude-fable-5-1, claude-fable-5-2, claude-mythos-5, claude-mythos-5-1,
    claude-mythos-5-2, claude-opus-4-7, claude-opus-4-8, claude-opus-5, claude-opus-5-5,
    claude-sonnet-5-5]
claude-sonnet-5:
  like: claude-opus-4-8
  name: Claude Sonnet 5
  fallbacks: []
  released: 2026-06-29
  fast_mode: false
  priority_tier: false
  thinks_by_default: true
  tool_prompt_tokens: 354
  advisors: [claude-fable-5, claude-fable-5-1, claude-fable-5-2, claude-haiku-5-5, claude-mythos-5,
    claude-mythos-5-1, claude-mythos-5-2, claude-opus-4-7, claude-opus-4-8, claude-opus-5,
    claude-opus-5-5, claude-sonnet-5, claude-sonnet-5-5]
claude-opus-5:
  like: claude-sonnet-5
  name: Claude Opus 5
  fallbacks: null
  per_turn_effort: true
  released: 2026-07-24
  fast_mode: true
  cache_minimum: 512
  redacts_advice: true
  tool_prompt_tokens: 290
  high_effort_without_thinking: false
  advisors: [claude-fable-5, claude-fable-5-1, claude-fable-5-2, claude-mythos-5, claude-mythos-5-1,
    claude-mythos-5-2, claude-opus-5, claude-opus-5-5]
claude-fable-5:
  like: claude-opus-5
  name: Claude Fable 5
  fallbacks: [claude-opus-4-8, claude-opus-5]
  fast_mode: false
  priority_tier: true
  per_turn_effort: false
  # Inferred from the first of Fable 5.2's.
  default_fallback: claude-opus-4-8
  released: 2026-06-07
  refuses_thinking: [enabled, disabled, between_tools]
  advisors: [claude-fable-5, claude-fable-5-1, claude-fable-5-2, claude-mythos-5, claude-mythos-5-1,
    claude-mythos-5-2, claude-opus-5, claude-opus-5-5]
claude-mythos-preview:
  like: claude-opus-5
  name: Claude Mythos Preview
  fast_mode: false
  forced_tool_choice: false
  deprecated: true
  refuses_thinking: [disabled, between_tools]
  high_effort_without_thinking: true
claude-mythos-5:
  like: claude-fable-5
  name: Claude Mythos 5
  fallbacks: null
  priority_tier: false
  advisors: [claude-fable-5, claude-fable-5-1, claude-fable-5-2, claude-mythos-5, claude-mythos-5-1,
    claude-mythos-5-2, claude-opus-5, claude-opus-5-5]
claude-fable-5-1:
  like: claude-fable-5
  name: Claude Fable 5.1
  fallbacks: null
  priority_tier: false
  per_turn_effort: true
  thinking_binding: by_account
  forced_tool_choice: false
  advisors: [claude-fable-5-1, claude-fable-5-2, claude-mythos-5-1, claude-mythos-5-2]
claude-mythos-5-1:
  like: claude-fable-5-1
  name: Claude Mythos 5.1
  thinking_binding: always
  advisors: [claude-fable-5-1, claude-fable-5-2, claude-mythos-5-1, claude-mythos-5-2]
claude-opus-5-5:
  like: claude-fable-5-1
  name: Claude Opus 5.5
  fallbacks: [claude-opus-4-8, claude-opus-5]
  fast_mode: true
  default_effort: medium
  refuses_tools: &before_toolsets [bash_20241022, text_editor_20241022, text_editor_20250124, text_editor_20250429,
    computer_20241022, computer_20250124, computer_20251124]
  advisors: [claude-fable-5, claude-fable-5-1, claude-fable-5-2, claude-mythos-5, claude-mythos-5-1,
    claude-mythos-5-2, claude-opus-5, claude-opus-5-5]
claude-sonnet-5-5:
  like: claude-opus-5
  name: Claude Sonnet 5.5
  fast_mode: false
  thinking_binding: by_account
  forced_tool_choice: false
  refuses_tools: *before_toolsets
  refuses_thinking: [enabled, disabled]
  advisors: [claude-fable-5, claude-fable-5-1, claude-fable-5-2, claude-mythos-5, claude-mythos-5-1,
    claude-mythos-5-2, claude-opus-5, claude-opus-5-5, claude-sonnet-5-5]
claude-haiku-5-5:
  like: claude-opus-5
  name: Claude Haiku 5.5
  fast_mode: false
  thinking_binding: by_account
  refuses_tools: *before_toolsets
  advisors: [claude-fable-5, claude-fable-5-1, claude-fable-5-2, claude-haiku-5-5, claude-mythos-5,
    claude-mythos-5-1, claude-mythos-5-2, claude-opus-4-7, claude-opus-4-8, claude-opus-5,
    claude-opus-5-5, claude-sonnet-5, claude-sonnet-5-5]
claude-fable-5-2:
  like: claude-fable-5-1
  name: Claude Fable 5.2
  priority_tier: true
  thinking_binding: always
  private_thinking: true
  fallbacks: [claude-opus-4-8, claude-opus-5]
  refuses_tools: *before_toolsets
  advisors: [claude-fable-5-2, claude-mythos-5-2]
claude-mythos-5-2:
  like: claude-fable-5-1
  name: Claude Mythos 5.2
  priority_tier: true
  thinking_binding: always
  private_thinking: true
  refuses_tools: *before_toolsets
  advisors: [claude-fable-5-2, claude-mythos-5-2]
# The advisor pairs of these two are not published, and nor is much else that they may refuse.
claude-sonnet-5-6:
  like: claude-opus-5
  name: Claude Sonnet 5.6
  no_weaker_than: claude-sonnet-5-5
  fast_mode: false
  priority_tier: true
  refuses_tools: *before_toolsets
  thinking_binding: always
  released: 2026-12-21
  refuses_schema_keywords: [nullable]
  extended_batch_output: false
  refuses_thinking: [enabled, disabled, between_tools]
claude-opus-5-6:
  like: claude-opus-5
  name: Claude Opus 5.6
  no_weaker_than: claude-opus-5-5
  priority_tier: true
  default_effort: medium
  refuses_tools: *before_toolsets
  thinking_binding: always
  released: 2026-12-21
  refuses_schema_keywords: [nullable]
  extended_batch_output: false
  refuses_thinking: [enabled, disabled, between_tools]
  forced_tool_choice: false
