client:
  advisor: { model: house-advisor }
otherwise:
  - advisor: { advice: Use the house style. }
  - say: I used it.
