about: Two turns and one call, for the programs that are given a tool of ours.
turns:
  - steps:
      - tool: { name: weather, input: { city: Tromsø, unit: celsius } }
      - say: It is snowing in Tromsø — and three degrees below zero.
  - steps:
      - say: Wear a warm coat, and take a café break when your hands get cold.
