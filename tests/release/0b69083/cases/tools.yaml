client: { cache: true, thinking: { type: adaptive } }
turns:
  - user: Where does the build fail?
    steps:
      - think: Read the log first.
      - advisor: { advice: Start with the linker. }
      - tool: { name: read_log, input: { path: build.log } }
      - say: The linker lacks a library.
  - user: Mend it.
    steps:
      - say: It is mended.
