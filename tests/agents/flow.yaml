about: Each thing that a user of the advisor meets in Managed Agents, chosen by the user's message.
turns:
  - when: { user_says: Build }
    steps:
      - think: A second opinion would help.
      - say: Let me consult the advisor.
      - advisor: { advice: Close the input channel first., takes_ms: 100, output_tokens: 1500 }
      - tool: { name: run_bash, input: { command: go test } }
      - say: The tests pass.
  - when: { user_says: late }
    steps:
      - advisor: { advice: Bound the queue., late: true }
      - say: I bounded the queue.
  - when: { user_says: overloaded }
    steps:
      - fail: { status: 529 }
      - advisor: { error: overloaded }
      - say: I went on without advice.
  - when: { user_says: slow }
    steps:
      - advisor: { advice: Nobody waits for this., takes_ms: 86400000 }
      - say: This is never said.
  - when: { user_says: Thanks }
    steps:
      - say: You are welcome.
