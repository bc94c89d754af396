// The adapter's side of Mockvisor's protocol: greet, then answer each case with a report.

export const ADVISOR_BETA = "advisor-tool-2026-03-01";

/** A request parameter in the API's own form. */
export type Param = { type: string; [key: string]: unknown };

export interface Tool {
  name: string;
  description: string;
  input_schema: { type: "object" };
  result: string;
  image?: Param | null;
}

export interface Turn {
  user: string;
  advisor?: Param | null;
  model?: string | null;
  tool_choice?: Param | null;
  reminder?: string | null;
  prefill?: string | null;
  compact?: { keep_last: number } | null;
  documents?: Param[] | null;
}

export interface Case {
  id: string;
  base_url: string;
  api_key: string;
  model: string;
  max_tokens: number;
  stream: boolean;
  system?: string | null;
  thinking?: Param | null;
  max_retries: number;
  timeout_ms: number;
  max_requests: number;
  tools: Tool[];
  turns: Turn[];
  server_tools?: Param[] | null;
  threads?: boolean | null;
  cache?: boolean | null;
  continue_after_error?: boolean | null;
  context_management?: object | null;
  fallbacks?: object[] | null;
  parameters?: Record<string, unknown> | null;
  betas?: string[] | null;
}

/** What the client gave its caller in one turn. */
export class Report {
  outcome: "completed" | "error" = "completed";
  error?: { status: number | null; type: string | null; message: string };
  stop_reason: string | null = null;
  text = "";
  tool_calls: { name: string; input: unknown }[] = [];
  advice: unknown[] = [];
  usage: unknown[] = [];
  citations: unknown[] = [];
  stop_details: unknown = null;

  /** Notes that the client ran `tool`, and returns its result. */
  run(tool: Tool, input: unknown): string {
    this.tool_calls.push({ name: tool.name, input });
    return tool.result;
  }
}

/** Plays one turn and fills in its report. What it throws is the turn's error. */
export type Play = (turn: Turn, report: Report) => Promise<void>;

export interface Greeting {
  client: string;
  version: string;
  supports: string[];
  lacks?: string[];
  lacks_options?: string[];
  /** Of the features that old releases of the client go without, whether this release has them. */
  has?: Record<string, boolean>;
  loop?: "vendor";
}

/** The tools that the server runs in this turn. */
export function serverTools(testCase: Case, turn: Turn): Param[] {
  return [...(testCase.server_tools ?? []), ...(turn.advisor ? [turn.advisor] : [])];
}

/** Plays each case on a new conversation, until stdin closes. */
export async function serve(greeting: Greeting, start: (testCase: Case) => Play): Promise<void> {
  // Stdout is for the protocol alone, so whatever the client prints goes to stderr.
  const write = process.stdout.write.bind(process.stdout);
  process.stdout.write = process.stderr.write.bind(process.stderr);
  const send = (message: object) => new Promise((sent) => write(`${JSON.stringify(message)}\n`, sent));

  const { has = {}, supports, lacks = [], ...rest } = greeting;
  const missing = Object.keys(has).filter((feature) => !has[feature]);
  await send({
    protocol: 1,
    ...rest,
    supports: supports.filter((feature) => !missing.includes(feature)),
    lacks: [...lacks, ...missing],
    too_old_for: missing,
  });
  for await (const line of lines()) {
    const testCase: Case = JSON.parse(line);
    await send({ id: testCase.id, turns: await playCase(start, testCase) });
  }
  // A client may have left a timer or a socket behind.
  process.exit();
}

/** Not `readline`, which in some releases also ends a line at U+2028. */
async function* lines(): AsyncGenerator<string> {
  let rest = "";
  for await (const chunk of process.stdin.setEncoding("utf8")) {
    const parts = (rest + chunk).split("\n");
    rest = parts.pop() ?? "";
    yield* parts.filter((line) => line.trim());
  }
}

async function playCase(start: (testCase: Case) => Play, testCase: Case): Promise<Report[]> {
  let play: Play | undefined;
  const reports = [];
  for (const turn of testCase.turns) {
    const report = new Report();
    reports.push(report);
    try {
      play ??= start(testCase);
      await play(turn, report);
    } catch (error) {
      console.error(error instanceof Error ? error.stack : error);
      report.outcome = "error";
      report.error = describe(error);
      if (!testCase.continue_after_error) break;
    }
  }
  return reports;
}

function describe(error: unknown): Report["error"] {
  // Frameworks wrap the failed request's error, and each has its own names for the fields.
  let cause = Object(error);
  while (!(cause.status ?? cause.statusCode) && (cause.lastError ?? cause.cause)) {
    cause = cause.lastError ?? cause.cause;
  }
  return {
    status: cause.status ?? cause.statusCode ?? null,
    type: (cause.error ?? cause.data)?.error?.type ?? cause.type ?? null,
    message: Object(error).message ?? String(error),
  };
}
