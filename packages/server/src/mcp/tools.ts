import * as v from "valibot";
import { calls, type Host, Row, SearchHit, SearchResult, type Session, searchLimits } from "#core";
import { readChat } from "../chat.ts";
import { fields } from "../json-schema.ts";
import { Messages } from "../messages.ts";
import { newChat } from "../new-chat.ts";
import { activeRows } from "../row-pages.ts";
import { Brief, briefsOf } from "./briefs.ts";
import { type Tool, tool } from "./tool.ts";
import { converse, Outcome, settle, stop } from "./turns.ts";

const text = (description: string): v.GenericSchema<string> =>
  v.pipe(v.string(), v.nonEmpty(), v.description(description));
const between = (min: number, max: number, description: string): v.GenericSchema<number> =>
  v.pipe(v.number(), v.integer(), v.minValue(min), v.maxValue(max), v.description(description));

const address = text("The session: ID on this machine, PEER/ID on another");
const prompt = text("What to tell the agent");
const cursor = v.optional(text("The nextCursor of an earlier result"));
const Seconds = between(0, 3600, "How long to wait for the turn to end. The turn goes on either way");
/** Under the minute after which most clients give a call up. */
const waitSeconds = v.optional(Seconds, 50);

const Summary = v.pick(Row, [
  "address",
  "id",
  "title",
  "agent",
  "status",
  "requests",
  "messageCount",
  "updatedAt",
  "canPrompt",
  "freshness",
  "syncedAt",
]);
const Turn = v.object({ ...Summary.entries, ...Outcome.entries });

async function turn(
  host: Host,
  ...[session, ...rest]: Parameters<typeof converse>
): Promise<v.InferOutput<typeof Turn>> {
  const outcome = await converse(session, ...rest);
  return { ...(await rowOf(host, session)), ...outcome };
}

const rowOf = (host: Host, { address }: Session): Promise<Row> => host.call("row", { address });

const reads = { readOnlyHint: true, openWorldHint: false };

export const tools: Tool[] = [
  tool(
    {
      name: "run",
      description:
        "Starts a new session with an agent, prompts it and returns its reply. Keep the address to resume it. " +
        "If the result has requests, the agent waits for a person to answer them; no tool here can.",
      input: fields({
        prompt,
        agent: v.optional(text("Needed only if the machine has several")),
        peer: v.optional(text("The machine to run on. By default, this one")),
        cwd: v.optional(text("The folder to run in, on that machine")),
        title: calls.create.input.entries.title,
        waitSeconds,
      }),
      output: Turn,
    },
    async (host, { prompt, waitSeconds, ...birth }, signal) =>
      turn(host, await newChat(host, birth), prompt, { waitMs: waitSeconds * 1000 }, signal),
  ),
  tool(
    {
      name: "resume",
      description: "Prompts an existing session, which keeps its address and its context, and returns the reply.",
      input: fields({
        address,
        prompt,
        waitSeconds,
        wake: v.optional(v.pipe(v.boolean(), v.description("Resume its machine if that is paused"))),
      }),
      output: Turn,
    },
    async (host, { address, prompt, waitSeconds, wake }, signal) =>
      turn(host, await host.session(address), prompt, { waitMs: waitSeconds * 1000, wake }, signal),
  ),
  tool(
    {
      name: "list_sessions",
      description: "Lists sessions on every machine, most recently active first, stopped and failed ones too.",
      annotations: reads,
      input: fields({ limit: v.optional(between(1, 1000, "How many"), 50), cursor }),
      output: v.object({ sessions: v.array(Summary), hasMore: v.boolean(), nextCursor: v.nullable(v.string()) }),
    },
    async (host, paging) => {
      const { items, ...rest } = await activeRows(host, paging);
      return { sessions: items, ...rest };
    },
  ),
  tool(
    {
      name: "view",
      description:
        "Reads a session: its latest turn, or the full chat. A machine out of reach is read from the copy here, " +
        "and freshness is then stale.",
      annotations: reads,
      input: fields({
        address,
        mode: v.optional(v.picklist(["latest", "full"]), "latest"),
        waitSeconds: v.optional(Seconds, 0),
        cursor,
      }),
      output: v.object({
        ...Summary.entries,
        ...v.pick(Messages, ["hasMore", "nextCursor", "partial"]).entries,
        messages: v.array(Brief),
      }),
    },
    async (host, { address, mode, waitSeconds, cursor }, signal) => {
      if (waitSeconds > 0) await settle(await host.session(address), waitSeconds * 1000, signal);
      const chat = await readChat(host.source, address, { lastTurns: mode === "full" ? undefined : 1, cursor });
      return { ...chat.row, ...(await briefsOf(host.source, chat)) };
    },
  ),
  tool(
    {
      name: "stop",
      description: "Stops a session's running turn and drops its waiting prompts. It stays listed, and can be resumed.",
      input: fields({ address }),
      output: v.object({ ...Summary.entries, stopped: v.boolean() }),
    },
    async (host, { address }, signal) => {
      const session = await host.session(address);
      const stopped = await stop(host, session, signal);
      return { ...(await rowOf(host, session)), stopped };
    },
  ),
  tool(
    {
      name: "search",
      description: "Searches the chats of every machine. The gaps are chats that were seen only in part, or stale.",
      annotations: reads,
      input: fields({
        text: text('Words, and "quoted phrases"'),
        address: v.optional(address),
        limit: v.optional(between(1, searchLimits.hits, "How many hits")),
        cursor,
      }),
      output: v.object({
        hits: v.array(v.omit(SearchHit, ["generation", "marks"])),
        ...v.pick(SearchResult, ["hasMore", "gaps"]).entries,
        nextCursor: v.nullable(v.string()),
      }),
    },
    async (host, { text, cursor, ...options }) => {
      const result = await host.search(text, { ...options, after: cursor });
      return { ...result, nextCursor: result.next };
    },
  ),
];
