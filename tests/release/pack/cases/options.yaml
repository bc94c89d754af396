about: The keys of a case, with plain advice.
client:
  model: claude-haiku-4-5
  advisor: { model: claude-opus-4-8, max_uses: 2 }
  cache: true
  continue_after_error: true
  only: unstreamed
turns:
  - user: Plan it.
    reminder: Be brief.
    steps:
      - advisor: { advice: Start small. }
      - tool: { name: read_file, input: { path: a.go } }
      - say: I will start small.
  - user: Sum it up.
    advisor: null
    model: claude-sonnet-5
    compact: { keep_last: 2 }
    steps:
      - say: It is done.
