about: The conversations in the inspector's screenshot.
turns:
  - when: { user_says: worker pool }
    steps:
      - say: Shutdown order is easy to get wrong, so I'll ask first.
      - advisor:
          advice: Close the input channel first, then wait for the workers, and only then close the results.
          takes_ms: 135000
          output_tokens: 1400
      - tool: { name: run_bash, input: { command: go test -race ./pool } }
      - say: The tests pass.
  - when: { user_says: flaky }
    steps:
      - say: The test reads the clock twice.
      - cut: { how: close, at: middle }
      - say: I froze it.
otherwise:
  - advisor: { advice: Keep it simple. }
  - say: Done.
