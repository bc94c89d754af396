about: Every kind of step that ends in a whole answer.
client:
  thinking: { type: adaptive }
turns:
  - steps:
      - think: I should look this up.
      - say: "Let me ask. "
      - ping: middle
      - advisor: { advice: Look for a data race., takes_ms: 75000, output_tokens: 40 }
      - web_search: { query: data race, results: [{ title: Races, url: "https://example.com/races" }] }
      - server_tool: { name: web_fetch, input: { url: "https://example.com/" }, error: url_not_accessible }
      - wait: 31000
      - together:
          - advisor: { error: overloaded }
          - tool: { name: run_bash, input: { command: go vet } }
      - raw: { type: text, text: There is a data race. }
      - extra: { later_key: 1 }
  - when: { user_says: fix it }
    steps:
      - fail: { status: 529, times: 1, retry_after_ms: 1, should_retry: true, message: Try later. }
      - say: I am fixing it
      - cut: { how: error, at: middle, times: 1, status: 500 }
      - stop: pause_turn
      - say: ", and it is fixed."
otherwise:
  - say: Is there anything else?
