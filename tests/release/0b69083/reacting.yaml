templates: true
turns:
  - when: { user_matches: 'Ship (?<version>\d+)' }
    steps:
      - advisor: { advice: Deploy it once. }
      - tool: { name: deploy, input: { version: '{{ version }}' } }
      - if:
          result_says: failed
          then:
            - say: Version {{ version }} did not ship.
          else:
            - say: Version {{ version }} is live.
