# yaml-language-server: $schema=mockvisor.schema.json
about: The executor consults the advisor, and later meets an overloaded one.
turns:
  # The first turn of any conversation.
  - steps:
      - say: "Let me consult the advisor. "
      - advisor: { advice: Close the input channel first., takes_ms: 2000 }
      # To call a tool that the request declares:
      # - tool: { name: run_bash, input: { command: go test } }
      - say: Here is the pool.
  # Any turn in which the user says "limit".
  - when: { user_says: limit }
    steps:
      - advisor: { error: overloaded }
      - say: I added the limit.
# Every other turn.
otherwise:
  - say: Is there anything else?
