house-advisor:
  like: claude-opus-4-8
  aliases: [house-advisor-latest]
  name: House advisor
  released: 2027-01-31
  retired: false
  advises: [claude-sonnet-5]
  redacts_advice: false
  context: 2000000
  output: 64000
  cache_minimum: 512
  refuses_thinking: [enabled]
  thinks_by_default: false
  keeps_thinking: true
  effort: [low, high]
  prefill: false
  temperature: false
  temperature_with_top_p: false
  forced_tool_choice: true
  system_role: true
  inference_geo: global
  bytes_per_token: 3.5
  tool_prompt_tokens: 300
claude-sonnet-5:
  cache_minimum: 2048
