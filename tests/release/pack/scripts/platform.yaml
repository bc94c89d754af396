about: A platform without the advisor.
refuse: advisor_tool
client: { advisor: { model: claude-opus-5 }, expects_refusal: true }
otherwise:
  - say: This is never said.
