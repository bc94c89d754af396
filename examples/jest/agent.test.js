// Run with: npx jest

const { mockvisor } = require("mockvisor");
const { fixTheTests } = require("../apps/agent.cjs");

jest.setTimeout(60_000);

let fake;
afterEach(() => fake?.close());

test("an outage is retried", async () => {
  const steps = [{ fail: { status: 529, retry_after_ms: 10 } }, { say: "Done." }];
  fake = await mockvisor({ turns: [{ steps }] });
  expect(await fixTheTests(fake, jest.fn())).toBe("Done.");
});

test("tests that pass are run once", async () => {
  fake = await mockvisor(`${__dirname}/../scripts/fix-the-tests.yaml`);
  const runTests = jest.fn(() => "12 passed");
  expect(await fixTheTests(fake, runTests)).toBe("The tests pass.");
  expect(runTests).toHaveBeenCalledTimes(1);
});
