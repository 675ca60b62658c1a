import { once } from "node:events";
import { createServer, type RequestListener } from "node:http";
import { isIPv6 } from "node:net";
import { WebSocketServer } from "ws";
import {
  AfterseqError,
  acceptOnPort,
  answering,
  formatLink,
  Host,
  isLoopback,
  limits,
  linkPath,
  messageOf,
  type Port,
  type Source,
  socketWire,
  systemRuntime,
  wrapSource,
} from "#core";
import { inMemory, type Kept } from "./kept.ts";
import { Origins } from "./origins.ts";
import { type Authenticate, Connection } from "./socket/connection.ts";
import { newToken, sameToken } from "./token.ts";
import { type SavedTokens, Tokens } from "./tokens.ts";

export interface ServeOptions {
  /** A journal, a mux, or any other Source. */
  source: Host | Source;
  /** By default, a free one. */
  port?: number | undefined;
  /** By default, 127.0.0.1. */
  bind?: string | undefined;
  /** The token that reaches all of `source`. By default, a new one. */
  token?: string | undefined;
  /** Where the tokens that `token.add` makes are kept. By default, in memory. */
  tokens?: Kept<SavedTokens> | undefined;
  /** What other tokens reach, for an app that has its own. It takes the place of `tokens` and `token.add`. */
  authenticate?: Authenticate | undefined;
  /** The address that clients use, as when a TLS proxy stands in front. */
  publicUrl?: string | undefined;
  /** Origins of other web pages that may connect. */
  allowOrigins?: readonly string[] | undefined;
  /** Allows a bind beyond loopback, where tokens and chats cross the network unencrypted. */
  insecureHttp?: boolean | undefined;
  /** Answers plain HTTP requests outside the REST API, once they have passed the Origin and Host checks. */
  http?: RequestListener | undefined;
}

export interface Server {
  /** Where it listens. */
  url: string;
  port: number;
  token: string;
  /** What `connect`, `openMux` and `afterseq peer add` take. It holds the token: keep it secret. */
  link: string;
  /** Drops every link. The source stays open. */
  close(): Promise<void>;
}

/** Past this many sockets that have shown no token, the oldest is dropped. So a flood cannot shut a good client out. */
const maxStrangers = 1024;

export const sourceOf = (source: Host | Source): Source => (source instanceof Host ? source.source : source);

function authenticator(options: ServeOptions, token: string, url: () => string): Authenticate {
  const source = sourceOf(options.source);
  const { authenticate } = options;
  if (authenticate) return (given) => (sameToken(given, token) ? { source } : authenticate(given));
  const tokens = new Tokens(options.tokens ?? inMemory([]), () => owned, url);
  const owned: Source = wrapSource(source, {
    call: answering(tokens.calls, (name, input) => source.call(name, input)),
  });
  return (given) => (sameToken(given, token) ? { source: owned } : tokens.authenticate(given));
}

/** The REST API, which is loaded at its first request. */
function lazyRest(authenticate: Authenticate): RequestListener {
  let loaded: Promise<RequestListener> | undefined;
  return (request, response) => {
    loaded ??= import("./rest/app.ts").then(({ restListener }) => restListener(authenticate));
    loaded.then(
      (listener) => listener(request, response),
      (error) => response.writeHead(500, { "content-type": "text/plain" }).end(messageOf(error)),
    );
  };
}

/** Serves a source on one port: links, and REST under `/api/v1`. */
export async function serve(options: ServeOptions): Promise<Server> {
  const { bind = "127.0.0.1", token = newToken(), publicUrl } = options;
  if (!isLoopback(bind) && !options.insecureHttp) {
    throw new AfterseqError(
      "invalid",
      `Listening on ${bind} would send tokens and chats over the network unencrypted. ` +
        "Use ssh or a TLS proxy, or allow it with --insecure-http (insecureHttp in the library).",
    );
  }
  if (publicUrl !== undefined && !(/^https?:\/\//.test(publicUrl) && URL.canParse(publicUrl))) {
    throw new AfterseqError("invalid", `"${publicUrl}" is not a public URL. One looks like https://chats.example.com.`);
  }
  const authenticate = authenticator(options, token, () => publicUrl ?? url);
  const rest = lazyRest(authenticate);
  const everywhere = bind === "0.0.0.0" || bind === "::";
  const hostname = everywhere ? "127.0.0.1" : isIPv6(bind) ? `[${bind}]` : bind;
  const ownUrls = (port: number): string[] => [`http://${hostname}:${port}`, ...(publicUrl ? [publicUrl] : [])];
  // Made before listening too, so that a bad origin is refused while there is nothing to undo.
  let origins = new Origins(publicUrl ? [publicUrl] : [], options.allowOrigins ?? []);

  const http = createServer({ headersTimeout: 10_000, connectionsCheckingInterval: 5000 }, (request, response) => {
    const refusal = origins.refusal(request);
    const handler = request.url?.startsWith("/api/") ? rest : options.http;
    if (!refusal && handler) handler(request, response);
    else response.writeHead(refusal ? 403 : 404, { "content-type": "text/plain" }).end(refusal ?? "Not found.");
  });
  const sockets = new WebSocketServer({ noServer: true, maxPayload: limits.messageBytes, perMessageDeflate: false });
  const strangers = new Set<Connection>();
  http.on("upgrade", (request, socket, head) => {
    socket.on("error", () => socket.destroy());
    const refusal = request.url === linkPath ? origins.refusal(request) : `Links are taken at ${linkPath}.`;
    if (refusal) {
      socket.end(`HTTP/1.1 403 Forbidden\r\nConnection: close\r\n\r\n${refusal}`, () => socket.destroy());
      return;
    }
    sockets.handleUpgrade(request, socket, head, (webSocket) => {
      const known = (): void => void strangers.delete(connection);
      const connection: Connection = new Connection(socketWire(webSocket), authenticate, systemRuntime, {
        welcomed: known,
        closed: known,
      });
      strangers.add(connection);
      if (strangers.size > maxStrangers) strangers.values().next().value?.close();
    });
  });

  try {
    await once(http.listen(options.port ?? 0, bind), "listening");
  } catch (cause) {
    const inUse = cause instanceof Error && "code" in cause && cause.code === "EADDRINUSE";
    const message = inUse
      ? `Port ${options.port} is in use. Choose another, or 0 for any.`
      : `Cannot listen: ${messageOf(cause)}`;
    throw new AfterseqError(inUse ? "exists" : "invalid", message, { cause });
  }
  const address = http.address();
  const port = typeof address === "object" && address ? address.port : 0;
  const url: string = `http://${hostname}:${port}`;
  origins = new Origins(ownUrls(port), options.allowOrigins ?? []);
  return {
    url,
    port,
    token,
    link: formatLink(publicUrl ?? url, token),
    async close() {
      const closed = new Promise((resolve) => http.close(resolve));
      for (const socket of sockets.clients) socket.terminate();
      http.closeAllConnections();
      await closed;
    },
  };
}

/** Serves all of a source to whoever holds the other end of a MessagePort. */
export function servePort(source: Host | Source, port: Port): { close(): void } {
  return acceptOnPort(port, (wire) => new Connection(wire, () => ({ source: sourceOf(source) }), systemRuntime));
}
