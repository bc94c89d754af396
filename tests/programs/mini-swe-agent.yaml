about: One task. The agent wants a call in each response, and ends when a command prints its closing words.
otherwise:
  - tool: { name: bash, input: { command: cat weather.txt } }
  - say: It is snowing in Tromsø — and three degrees below zero.
  - tool: { name: bash, input: { command: echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT } }
