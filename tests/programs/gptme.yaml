about: Two turns. gptme ends on a call of `complete`, and meanwhile asks a small model for a title.
turns:
  - when: { model: haiku }
    steps:
      - say: Arctic forecast
  - when: { user_says: What is the weather }
    steps:
      - tool: { name: read, input: { path: weather.txt, start_line: 1 } }
      - say: It is snowing in Tromsø — and three degrees below zero.
  - when: { user_says: What should I wear }
    steps:
      - say: Wear a warm coat, and take a café break when your hands get cold.
      - tool: { name: complete, input: { reason: done } }
otherwise:
  - tool: { name: complete, input: { reason: done } }
