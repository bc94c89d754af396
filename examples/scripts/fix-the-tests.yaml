about: The model runs the tests until they pass, and asks its advisor after each failure.
turns:
  - steps:
      - tool: { name: run_tests }
      - while:
          result_is_error: true
          do:
            - advisor: { advice: It may be flaky. Run it again., pause: true }
            - tool: { name: run_tests }
      - say: The tests pass.
