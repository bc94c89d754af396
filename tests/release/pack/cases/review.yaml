about: Sealed advice, signed thinking, a pause, a tool and a retry, over two turns.
client:
  system: You review code.
  thinking: { type: adaptive }
  max_tokens: 8000
  max_retries: 1
  tools:
    - name: run_bash
      description: Runs a command.
      input_schema: { type: object, properties: { command: { type: string } } }
      result: 3 passed
turns:
  - user: Review the pool.
    steps:
      - think: A second opinion would help.
      - advisor: { advice: Close the input first., takes_ms: 40000, pause: true }
      - tool: { name: run_bash, input: { command: go test } }
      - fail: { status: 529, retry_after_ms: 1 }
      - say: The tests pass.
  - user: Anything else?
    steps:
      - advisor: { advice: Bound the queue. }
      - say: Bound the queue.
