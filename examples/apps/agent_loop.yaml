about: The executor reads a file, is reminded of its advisor, and consults it across a pause.
turns:
  - steps:
      - tool: { name: read_file, input: { path: pool.go } }
      - advisor: { advice: Look for a goroutine that never returns., pause: true }
      - say: A worker blocks for ever on a full channel.
