// Run with: node --test

import assert from "node:assert/strict";
import { test } from "node:test";
import { mockvisor } from "mockvisor";
import { fixTheTests } from "../apps/agent.cjs";

test("the model hears that a tool failed", async (t) => {
  const fake = await mockvisor(`
    turns:
      - steps:
          - tool: { name: run_tests }
          - if: { result_is_error: true, then: [say: They fail.], else: [say: They pass.] }
  `);
  t.after(fake.close);
  assert.equal(await fixTheTests(fake, () => assert.fail("1 failed")), "They fail.");
});
