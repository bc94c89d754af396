otherwise:
  - say: Hello.
