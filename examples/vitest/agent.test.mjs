// Run with: npx vitest run

import { mockvisor } from "mockvisor";
import { test } from "vitest";
import { fixTheTests } from "../apps/agent.cjs";

const SCRIPT = new URL("../scripts/fix-the-tests.yaml", import.meta.url);

test.concurrent.for([0, 1, 3])(
  "the agent goes on through %i failures",
  { timeout: 60_000 },
  async (failures, { expect, onTestFinished }) => {
    const fake = await mockvisor(SCRIPT);
    onTestFinished(fake.close);
    let runs = 0;
    const runTests = () => {
      if (runs++ < failures) throw new Error("1 failed");
      return "12 passed";
    };

    expect(await fixTheTests(fake, runTests)).toBe("The tests pass.");
    const pauses = (await fake.exchanges()).filter(
      ({ response }) => response.body.stop_reason === "pause_turn",
    );
    expect(pauses).toHaveLength(failures);
  },
);
