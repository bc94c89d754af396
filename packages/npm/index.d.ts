/// <reference lib="esnext.disposable" />

/** Takes the body of a request, and returns the steps to play. */
export type ScriptFunction = (request: Body) => readonly unknown[] | Promise<readonly unknown[]>;

/** A script as a function, as data, as YAML or JSON text, as a file's path or URL, or as a built-in one's name. */
export type Script = ScriptFunction | string | object;

export interface Options {
  /** What scripted waits are divided by. The default is 1. */
  speed?: number;
  /** The ids of checks that the test breaks on purpose. */
  allow?: readonly string[];
  /** Whether a broken `must` check makes `close()` fail, or that no request arrived. The default is true. */
  checkRequests?: boolean;
  /** Whether a step that never played makes `close()` fail. The default is true. */
  checkScript?: boolean;
  /** Models and advisor pairs to add: the path or URL of a file for `--models`, or the same as data or text. */
  models?: string | object;
}

// biome-ignore lint/suspicious/noExplicitAny: a test reads into a body freely, as into what JSON.parse returns
type Body = any;

/** A request and its response. The response's `body` is whole even if it was streamed. */
export interface Exchange {
  number: number;
  request: { method: string; path: string; headers: Record<string, string>; body: Body };
  response: { status: number; headers: Record<string, string>; body: Body; stream?: string };
  /** Where the request overruled the script, and what passed unchecked. */
  notes: string[];
  /** The id of the rule that refused the request. */
  rule: string | null;
}

/** A call of a tool, and what the app returned for it. */
export interface ToolResult {
  name: string;
  input: Body;
  content: Body;
  is_error: boolean;
}

export interface Tokens {
  input_tokens: number;
  output_tokens: number;
  cache_creation_input_tokens: number;
  cache_read_input_tokens: number;
}

/** A script with its own state and transcript. */
export interface Fake extends AsyncDisposable {
  /** What to give a client as its base URL. */
  readonly baseURL: string;
  /** What to give a client as its key. */
  readonly apiKey: string;
  /** An environment for a child process: that of this process, with the SDKs pointed here. */
  readonly env: Readonly<Record<string, string | undefined>>;
  /** The requests so far and their responses, oldest first. */
  exchanges(): Promise<Exchange[]>;
  /** What the app has returned for each call of a tool, oldest first. */
  toolResults(): Promise<ToolResult[]>;
  /** The tokens so far, by the id of the model, the advisor included. */
  usage(): Promise<Record<string, Tokens>>;
  /** Moves the clock that caches, rate limits and batches follow. No real time passes. */
  advanceClock(ms: number): Promise<void>;
  /** Gives the verdict now. It rejects if a request broke a `must` check, or a scripted step never played. */
  verify(): Promise<void>;
  /** Gives the verdict, as `verify()` does, and frees the sandbox. */
  close(): Promise<void>;
}

/** Opens a sandbox that plays the script and gets this test's requests. With no script, it gives stock answers. */
export function mockvisor(script?: Script, options?: Options): Promise<Fake>;

export interface ExploreOptions extends Options {
  /** Globs for the ids of the variations to try. The default is all of them. */
  only?: readonly string[];
  /** The tools that the fake may make up a call of. The default is none. */
  call?: readonly string[];
  /** How long a varied run may take. The default is 20 seconds, plus ten times as long as the clean run. */
  timeoutMs?: number;
}

/** What a check found, in the form that a JSON report has. */
export type Finding = Body;

/**
 * Runs the body once for each variation of the script, each time with a new sandbox, which it also closes.
 * If the app fails under any of them, it rejects with an error that has `findings`.
 */
export function explore(
  script: Script | undefined,
  body: (fake: Omit<Fake, "close" | typeof Symbol.asyncDispose>) => unknown,
  options?: ExploreOptions,
): Promise<{ runs: number; findings: Finding[] }>;
