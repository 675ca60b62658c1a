import type { IncomingMessage, RequestListener } from "node:http";
import { getRequestListener, type HttpBindings } from "@hono/node-server";
import { type Context, Hono } from "hono";
import { cors } from "hono/cors";
import type { ContentfulStatusCode } from "hono/utils/http-status";
import * as v from "valibot";
import { AfterseqError, type ErrorCode, formatBytes, fromUtf8, Host, Key, limits, parse, parseJson } from "#core";
import type { Access, Authenticate } from "../socket/connection.ts";
import { hostRoutes } from "./host-routes.ts";
import { openApi } from "./openapi.ts";
import type { Reply, Route } from "./route.ts";
import { sessionRoutes } from "./session-routes.ts";
import { writeRoutes } from "./write-routes.ts";

const base = "/api/v1";
const routes = [...sessionRoutes, ...writeRoutes, ...hostRoutes];

const statuses: Record<ErrorCode, ContentfulStatusCode> = {
  invalid: 400,
  unauthorized: 401,
  forbidden: 403,
  not_found: 404,
  exists: 409,
  conflict: 409,
  history_ended: 410,
  too_large: 413,
  busy: 429,
  damaged: 500,
  internal: 500,
  unsupported: 422,
  agent: 422,
  incompatible: 502,
  unreachable: 503,
  storage: 503,
  locked: 503,
  closed: 503,
};

type Env = { Bindings: HttpBindings; Variables: { access: Access } };

/** The REST API. A browser's request gets here only from an allowed page, so CORS has nothing more to refuse. */
export function restListener(authenticate: Authenticate): RequestListener {
  const app = new Hono<Env>();
  const allowing = cors({ origin: (origin) => origin, maxAge: 600 });
  app.use((context, next) => (context.req.header("origin") === undefined ? next() : allowing(context, next)));
  app.use((context, next) => {
    const token = /^Bearer +(\S+)$/i.exec(context.req.header("authorization") ?? "")?.[1];
    const access = token === undefined ? undefined : authenticate(token);
    if (!access) throw new AfterseqError("unauthorized", "Send a token of this host, as Authorization: Bearer TOKEN.");
    context.set("access", access);
    return next();
  });
  app.get(`${base}/openapi.json`, (context) => context.json(openApi(base, routes)));
  const pathOf = (route: Route): string => base + route.path.replace(/{\w+}/, ":subject");
  for (const route of routes) {
    app.on(route.method, pathOf(route), async (context) => respond(context, route, await run(context, route)));
  }
  for (const route of routes) {
    const allow = routes.flatMap(({ path, method }) => (path === route.path ? [method.toUpperCase()] : [])).join(", ");
    const error = new AfterseqError("invalid", `This path takes ${allow}.`);
    app.all(pathOf(route), (context) => context.json({ error }, 405, { allow }));
  }
  app.notFound((context) =>
    fail(context, new AfterseqError("not_found", `There is no such route. ${base}/openapi.json lists them.`)),
  );
  app.onError((error, context) => fail(context, AfterseqError.from(error)));
  // A library leaves its host program's Request and Response as they are.
  return getRequestListener(app.fetch, { overrideGlobalObjects: false });
}

async function run(context: Context<Env>, route: Route): Promise<Reply> {
  const { req } = context;
  const { source, revoked } = context.get("access");
  const body = route.body && parseJson((await readBody(context.env.incoming)) || "{}", "body");
  // A body can take long to arrive.
  if (revoked?.aborted) throw new AfterseqError("unauthorized", "This token was revoked.");
  const subject = req.param("subject") ?? "";
  const header = (name: string): string | undefined => req.header(name);
  const key = parse(v.optional(Key), route.idempotent && header("idempotency-key"), "Idempotency-Key");
  return route.run({ host: new Host(source), subject, query: req.query(), body, key, header, revoked });
}

/** Not hono's `bodyLimit`, which fails on a chunked body unless the global Request is replaced. */
async function readBody(incoming: IncomingMessage): Promise<string> {
  const check = (bytes: number): void => {
    if (bytes <= limits.appendBytes) return;
    throw new AfterseqError("too_large", `A request is at most ${formatBytes(limits.appendBytes)}.`);
  };
  check(Number(incoming.headers["content-length"] ?? 0));
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of incoming.iterator({ destroyOnReturn: false })) {
    bytes += chunk.length;
    check(bytes);
    chunks.push(chunk);
  }
  return fromUtf8(Buffer.concat(chunks));
}

const headers = { "cache-control": "no-store", "x-content-type-options": "nosniff" };

async function respond(context: Context, route: Route, { status = route.statuses[0], body }: Reply): Promise<Response> {
  if (status === 204) return context.body(null, status);
  if (!(body instanceof ReadableStream)) {
    return context.body(JSON.stringify(body), status, { ...headers, "content-type": "application/json" });
  }
  // Nobody will read it, so nobody else would close it.
  if (context.req.method === "HEAD" || context.req.raw.signal.aborted) await body.cancel();
  const streaming = { "content-type": "text/event-stream", "transfer-encoding": "chunked", "x-accel-buffering": "no" };
  return context.body(body, status, { ...headers, ...streaming });
}

function fail(context: Context, error: AfterseqError): Response {
  const challenge = error.code === "unauthorized" && { "www-authenticate": "Bearer" };
  return context.json({ error }, statuses[error.code], { ...headers, ...challenge });
}
