/// <reference lib="esnext.disposable" />

/** A script as data, as YAML or JSON text, or as the path or URL of a file, or the name of a built-in one. */
export type Script = string | object;

export interface Options {
  /** What scripted waits are divided by. The default is 1. */
  speed?: number;
  /** The ids of checks that the test breaks on purpose. */
  allow?: readonly string[];
  /** Whether a broken `must` check makes `close()` fail. The default is true. */
  checkRequests?: boolean;
  /** Whether a step that never played makes `close()` fail. The default is true. */
  checkScript?: boolean;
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
  /** Moves the clock that caches, rate limits and batches follow. No real time passes. */
  advanceClock(ms: number): Promise<void>;
  /** Frees the sandbox. It rejects if a request broke a `must` check, or a scripted step never played. */
  close(): Promise<void>;
}

/** Makes a sandbox that plays the script. With no script, the fake gives stock answers. */
export function mockvisor(script?: Script, options?: Options): Promise<Fake>;
