about: Two turns and one call of pi's own tool.
turns:
  - steps:
      - tool: { name: read, input: { path: weather.txt, limit: 20 } }
      - say: It is snowing in Tromsø — and three degrees below zero.
  - steps:
      - say: Wear a warm coat, and take a café break when your hands get cold.
