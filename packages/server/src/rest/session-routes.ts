import * as v from "valibot";
import { Generation, Row, Snapshot, WorkspaceName } from "#core";
import { connectingMs } from "../chat.ts";
import { fields } from "../json-schema.ts";
import { Messages, readMessages } from "../messages.ts";
import { pageRows } from "../row-pages.ts";
import { flag, none, paged, text, whole } from "./fields.ts";
import { type Route, route } from "./route.ts";
import { openStream } from "./stream.ts";

export const sessionRoutes: Route[] = [
  route(
    {
      id: "listSessions",
      method: "get",
      path: "/sessions",
      summary: "Lists sessions, newest first",
      statuses: [200],
      query: fields({
        limit: v.optional(whole(1000), "100"),
        cursor: text,
        order: v.optional(v.picklist(["createdAt", "updatedAt"]), "createdAt"),
        workspace: v.optional(WorkspaceName),
        rescued: flag,
      }),
      output: v.object({ items: v.array(Row), ...paged }),
    },
    async ({ host, query: { workspace, rescued, ...paging } }) => {
      const rows = await host.list({ rescued: rescued === "true", workspace });
      return { body: pageRows(rows, paging) };
    },
  ),
  route(
    {
      id: "getSession",
      method: "get",
      path: "/sessions/{address}",
      summary: "Gives a session's row",
      statuses: [200],
      query: none,
      output: Row,
    },
    async ({ host, subject }) => ({ body: (await host.session(subject)).row }),
  ),
  route(
    {
      id: "deleteSession",
      method: "delete",
      path: "/sessions/{address}",
      summary: "Deletes a session on its host, and so everywhere",
      statuses: [204],
      query: fields({ generation: v.optional(Generation) }),
      output: v.null(),
    },
    async ({ host, subject: address, query }) => {
      const generation = query.generation ?? (await host.session(address)).generation;
      return { body: await host.call("remove", { address, generation }) };
    },
  ),
  route(
    {
      id: "getMessages",
      method: "get",
      path: "/sessions/{address}/messages",
      summary: "Gives prompts and replies, with their tokens and cost",
      statuses: [200],
      query: fields({
        lastTurns: v.optional(whole(1_000_000)),
        binary: v.optional(v.picklist(["include", "omit"])),
        cursor: text,
      }),
      output: Messages,
    },
    async ({ host, subject, query }) => ({ body: await readMessages(host, subject, query) }),
  ),
  route(
    {
      id: "getSnapshot",
      method: "get",
      path: "/sessions/{address}/snapshot",
      summary: "Gives the last records of a chat, and how fresh they are",
      statuses: [200],
      query: fields({ records: v.optional(whole(100_000)), offline: flag }),
      output: Snapshot,
    },
    async ({ host, subject, query: { records, offline } }) => ({
      body: await host.snapshot(subject, { records, waitMs: offline === "true" ? 0 : connectingMs }),
    }),
  ),
  route(
    {
      id: "streamRecords",
      method: "get",
      path: "/sessions/{address}/stream",
      summary: "Streams records from the start, then live. An event's id is its cursor, so Last-Event-ID resumes",
      statuses: [200],
      query: fields({ after: text }),
      output: Snapshot.entries.records.item,
      streams: true,
    },
    async ({ host, subject, query, header, revoked }) => ({
      body: await openStream(host, subject, header("last-event-id") || query.after, revoked),
    }),
  ),
];
