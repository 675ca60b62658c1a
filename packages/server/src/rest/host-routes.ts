import * as v from "valibot";
import { calls, SearchResult, searchLimits, TokenInfo, UsageReport, version } from "#core";
import { fields } from "../json-schema.ts";
import { none, paged, text, whole } from "./fields.ts";
import { type Route, route } from "./route.ts";

const { since, until, tz, workspace } = calls.usage.input.entries;

export const hostRoutes: Route[] = [
  route(
    {
      id: "getMeta",
      method: "get",
      path: "/meta",
      summary: "Gives the version and the host's id",
      statuses: [200],
      query: none,
      output: v.object({ version: v.string(), ...calls.meta.output.entries }),
    },
    async ({ host }) => ({ body: { version, ...(await host.call("meta", {})) } }),
  ),
  route(
    {
      id: "getUsage",
      method: "get",
      path: "/usage",
      summary: "Gives tokens and cost, by UTC day unless told",
      statuses: [200],
      query: fields({ since, until, tz, workspace, maxSessions: v.optional(whole(Number.MAX_SAFE_INTEGER, 0)) }),
      output: UsageReport,
    },
    async ({ host, query }) => ({ body: await host.usage(query) }),
  ),
  route(
    {
      id: "getSessionUsage",
      method: "get",
      path: "/sessions/{address}/usage",
      summary: "Gives a session's tokens and cost, with a point for each turn",
      statuses: [200],
      query: fields({ since, until, tz }),
      output: UsageReport,
    },
    async ({ host, subject, query }) => ({ body: await host.usage({ ...query, address: subject }) }),
  ),
  route(
    {
      id: "search",
      method: "get",
      path: "/search",
      summary: 'Finds words and "quoted phrases"',
      statuses: [200],
      query: fields({
        q: v.string(),
        address: text,
        workspace,
        limit: v.optional(whole(searchLimits.hits)),
        cursor: text,
      }),
      output: v.object({ items: SearchResult.entries.hits, ...paged, gaps: SearchResult.entries.gaps }),
    },
    async ({ host, query: { q, cursor, ...options } }) => {
      const { hits, hasMore, next, gaps } = await host.search(q, { ...options, after: cursor });
      return { body: { items: hits, hasMore, nextCursor: next, gaps } };
    },
  ),
  route(
    {
      id: "listTokens",
      method: "get",
      path: "/tokens",
      summary: "Lists the named tokens",
      statuses: [200],
      query: none,
      output: v.object({ items: v.array(TokenInfo), ...paged }),
    },
    async ({ host }) => ({ body: { items: await host.call("tokens", {}), hasMore: false, nextCursor: null } }),
  ),
  route(
    {
      id: "addToken",
      method: "post",
      path: "/tokens",
      summary: "Makes a token, which is shown only this once",
      statuses: [201],
      query: none,
      body: fields(calls["token.add"].input.entries),
      output: calls["token.add"].output,
    },
    async ({ host, body }) => ({ body: await host.call("token.add", body) }),
  ),
  route(
    {
      id: "removeToken",
      method: "delete",
      path: "/tokens/{name}",
      summary: "Revokes a token, and closes its sockets and streams",
      statuses: [204],
      query: none,
      output: v.null(),
    },
    async ({ host, subject }) => ({ body: await host.call("token.remove", { name: subject }) }),
  ),
];
