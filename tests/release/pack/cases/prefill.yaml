client:
  model: claude-haiku-4-5
  tools: [{ name: read_file }]
turns:
  - user: Go on.
    tool_choice: { type: auto }
    prefill: "Next,"
    steps:
      - say: " the tests."
