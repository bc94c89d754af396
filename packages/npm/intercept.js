// Makes `fetch` and `node:http` ask where a request goes, just before they send it.

const diagnostics = require("node:diagnostics_channel");
const http = require("node:http");
const http2 = require("node:http2");
const { URL } = require("node:url");
const vm = require("node:vm");

const KEY_HEADERS = ["x-api-key", "api-key"];
const DROPPED_HEADERS = ["host", "cookie", "proxy-authorization", "x-amz-security-token"];
// Every copy of undici, the one inside Node included, keeps its dispatcher under one of these.
const DISPATCHERS = [1, 2].map((version) => Symbol.for(`undici.globalDispatcher.${version}`));
const ADVICE = "Give the client `fake.baseURL` and `fake.apiKey`";
const OWN_DISPATCHER =
  "This request has a dispatcher of its own, which cannot be led to the sandbox, so it was not sent. " +
  `${ADVICE}, or leave the dispatcher out in tests.`;
const OWN_CONNECTION =
  "This request makes its own connection or has written its headers, so it cannot be led to the sandbox, " +
  `and was not sent. ${ADVICE}.`;
const NO_HTTP2 =
  "The sandbox does not speak HTTP/2, so this request cannot be led to it, and was not sent. Have the client use " +
  "HTTP/1.1 in tests. For AWS's SDK, pass `requestHandler: new NodeHttpHandler()`.";

/**
 * Gives the URL and the key that a request must use instead, if it is one to redirect. It throws if the request must
 * not be sent at all.
 * @typedef {(url: URL) => {url: URL, apiKey: string} | undefined} FindDetour
 */

/**
 * @param {FindDetour} findDetour
 * @returns {() => void} What undoes it.
 */
function intercept(findDetour) {
  const undos = [...interceptFetch(findDetour), ...interceptHttp(findDetour), interceptHttp2(findDetour)];
  return () => {
    for (const undo of undos) undo();
  };
}

/**
 * A client keeps the `fetch` that it was made with, so replacing that would come too late. But every `fetch`
 * hands its requests to the global dispatcher.
 * @param {FindDetour} findDetour
 */
function interceptFetch(findDetour) {
  /** @param {{origin?: string | URL, path: string}} request */
  const detourOf = ({ origin, path }) => {
    const url = origin && absolute(new URL(origin).origin, path);
    return url ? findDetour(url) : undefined;
  };
  /** @param {any} options What undici hands a dispatcher. */
  function redirected(options) {
    const detour = detourOf(options);
    if (!detour) return options;
    const { origin, pathname, search } = detour.url;
    const headers = withDummyKey(options.headers ?? {}, detour.apiKey);
    return { ...options, origin, path: pathname + search, headers };
  }
  /** @param {any} message undici announces each request before it is sent, whichever dispatcher has it. */
  function stopIfNotRedirected({ request }) {
    const error = reasonToStop(() => detourOf(request), OWN_DISPATCHER);
    if (error) (request.onError ?? request.onResponseError).call(request, error);
  }

  // Jest gives a test a global object of its own, while Node's `fetch` goes on using the real one.
  const realGlobal = vm.runInThisContext("globalThis");
  // Node makes the dispatcher only when something that belongs to `fetch` is first used.
  new realGlobal.Headers();
  const found = [globalThis, realGlobal].flatMap((scope) => DISPATCHERS.map((key) => scope[key] ?? []));
  const undos = [...new Set(found.flat())].map((dispatcher) =>
    patch(dispatcher, "dispatch", (dispatch, _, options, handler) =>
      dispatch.call(dispatcher, redirected(options), handler),
    ),
  );
  diagnostics.subscribe("undici:request:create", stopIfNotRedirected);
  return [...undos, () => diagnostics.unsubscribe("undici:request:create", stopIfNotRedirected)];
}

/**
 * A request of `node:http` or `node:https` asks its agent for a connection, and nearly all agents inherit that method.
 * Any other is stopped when it gets its connection, before it has sent anything.
 * @param {FindDetour} findDetour
 */
function interceptHttp(findDetour) {
  /** @param {any} request */
  const detourOf = (request) => {
    const url = absolute(`${request.protocol}//${request.getHeader("host") ?? request.host}`, request.path);
    return url && findDetour(url);
  };
  return [
    patch(http.Agent.prototype, "addRequest", (addRequest, agent, request, ...rest) => {
      let detour;
      try {
        detour = detourOf(request);
        if (detour && request.headersSent) throw new Error(OWN_CONNECTION);
      } catch (error) {
        return request.onSocket(undefined, error);
      }
      if (!detour) return addRequest.call(agent, request, ...rest);
      const { protocol, host, hostname, port, pathname, search } = detour.url;
      const headers = { ...withDummyKey(request.getHeaders(), detour.apiKey), host };
      for (const name of request.getHeaderNames()) request.removeHeader(name);
      for (const [name, value] of Object.entries(headers)) request.setHeader(name, value);
      // A new agent has no TLS, no proxy and no connection to production.
      Object.assign(request, { agent: new http.Agent(), protocol, host: hostname, path: pathname + search });
      return addRequest.call(request.agent, request, { host: hostname, port });
    }),
    patch(http.ClientRequest.prototype, "onSocket", (onSocket, request, socket, ...rest) => {
      const error = socket && reasonToStop(() => detourOf(request), OWN_CONNECTION);
      if (!error) return onSocket.call(request, socket, ...rest);
      socket.destroy();
      return onSocket.call(request, undefined, error);
    }),
  ];
}

/** @param {FindDetour} findDetour */
function interceptHttp2(findDetour) {
  return patch(http2, "connect", (connect, _, authority, ...rest) => {
    if (URL.canParse(authority) && findDetour(new URL(authority))) throw new Error(NO_HTTP2);
    return connect(authority, ...rest);
  });
}

/**
 * A request to a proxy has the whole URL as its path.
 * @param {string} origin
 * @param {string} path
 */
function absolute(origin, path) {
  const url = path.startsWith("/") ? origin + path : path;
  return URL.canParse(url) ? new URL(url) : undefined;
}

/**
 * The error for a request that is about to be sent, if it should have been redirected.
 * @param {() => unknown} findDetour
 * @param {string} message
 */
function reasonToStop(findDetour, message) {
  try {
    return findDetour() && new Error(message);
  } catch (error) {
    return error;
  }
}

/**
 * @param {any} owner
 * @param {string} name
 * @param {(original: any, self: any, ...rest: any[]) => unknown} replacement
 * @returns {() => void} What undoes it.
 */
function patch(owner, name, replacement) {
  const original = owner[name];
  owner[name] = function (/** @type {unknown[]} */ ...rest) {
    return replacement(original, this, ...rest);
  };
  return () => Object.assign(owner, { [name]: original });
}

/**
 * @param {any} headers An object, a list of pairs, or a flat list of names and values.
 * @param {string} apiKey
 */
function withDummyKey(headers, apiKey) {
  const flat = [...(headers[Symbol.iterator] ? headers : Object.entries(headers))].flat();
  /** @type {Record<string, string>} */
  const replaced = {};
  for (let index = 0; index < flat.length; index += 2) {
    const [name, value] = [String(flat[index]).toLowerCase(), flat[index + 1]];
    if (KEY_HEADERS.includes(name)) replaced[name] = apiKey;
    // An AWS signature holds no secret, and tells the fake which platform is meant.
    else if (name === "authorization" && !/^AWS4-/.test(value)) replaced[name] = `Bearer ${apiKey}`;
    else if (!DROPPED_HEADERS.includes(name)) replaced[name] = value;
  }
  return replaced;
}

exports.ADVICE = ADVICE;
exports.intercept = intercept;
