otherwise:
  - advisor: { advice: Wait for me., pause: true }
  - say: I waited.
