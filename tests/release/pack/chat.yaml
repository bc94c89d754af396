turns:
  - steps:
      - think: Ask first.
      - advisor: { advice: Keep it simple. }
      - say: Here is a plan.
  - steps:
      - advisor: { advice: Now test it. }
      - say: Here are the tests.
