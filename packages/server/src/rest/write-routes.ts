import { createHash } from "node:crypto";
import * as v from "valibot";
import {
  AfterseqError,
  addressIn,
  Count,
  calls,
  checkEvent,
  Generation,
  type Host,
  hasCode,
  isEvent,
  parseCursor,
  Row,
  type Session,
  type SessionEvent,
  SessionKey,
  WorkspaceName,
} from "#core";
import { replaced } from "../chat.ts";
import { fields } from "../json-schema.ts";
import { none, text } from "./fields.ts";
import { type Route, route } from "./route.ts";

const Events = v.array(v.custom<SessionEvent>(isEvent, 'an event is a JSON object with a string "type"'));
/** A write names its history: by the generation, or by the cursor that its author saw. */
const history = { generation: v.optional(Generation), cursor: text };
const { content: Content, promptId: PromptId } = calls.prompt.input.entries;
const { title, agent, cwd, metadata } = calls.create.input.entries;

async function sessionAt(
  host: Host,
  address: string,
  { generation, cursor }: { generation?: string | undefined; cursor?: string | undefined },
): Promise<Session> {
  const named = [generation, cursor === undefined ? undefined : parseCursor(cursor).generation].filter(Boolean);
  if (named.length === 0) {
    throw new AfterseqError("invalid", 'A write names the "generation" or "cursor" that the session\'s row gave.');
  }
  const session = await host.session(address);
  if (named.some((each) => each !== session.generation)) throw replaced(address);
  return session;
}

/** Before they are written out again, which would turn a number that is too large into null. */
function checked(events: SessionEvent[]): SessionEvent[] {
  for (const [index, event] of events.entries()) checkEvent(event, () => `Event ${index + 1}`);
  return events;
}

const NewSession = fields({
  id: text,
  key: v.optional(SessionKey),
  workspace: v.optional(WorkspaceName),
  peer: text,
  title,
  agent,
  cwd,
  metadata,
  events: v.optional(Events),
  prompt: v.optional(v.union([v.string(), Content])),
});

type NewSession = v.InferOutput<typeof NewSession>;
type Created = Row & { created: boolean };

async function create(host: Host, { id, key, prompt, ...birth }: NewSession): Promise<Created> {
  if (birth.events) checked(birth.events);
  if (key) {
    if (id !== undefined) throw new AfterseqError("invalid", 'Give an "id" or a "key", not both.');
    const { session, created } = await host.getOrCreate({ ...birth, key, prompt });
    return { ...(prompt === undefined ? session : await host.session(session.address)).row, created };
  }
  if (prompt !== undefined) throw new AfterseqError("invalid", 'A first "prompt" needs a "key", so that it runs once.');
  const session = await host.create({ ...birth, id });
  return { ...session.row, created: true };
}

const fingerprint = (value: unknown): string =>
  createHash("sha256").update(JSON.stringify(value)).digest("hex").slice(0, 20);

/** The row names the request that made it, and a repeat leads to the same id. So any daemon knows one, at any time. */
async function createOnce(host: Host, body: NewSession, idempotencyKey: string): Promise<Created> {
  const createdBy = fingerprint([idempotencyKey, body]);
  const metadata = { ...body.metadata, createdBy };
  if (body.key) {
    const row = await create(host, { ...body, metadata });
    return { ...row, created: row.metadata.createdBy === createdBy };
  }
  const { id = fingerprint(idempotencyKey) } = body;
  try {
    return await create(host, { ...body, id, metadata });
  } catch (error) {
    if (!hasCode(error, "exists")) throw error;
    const { row } = await host.session(addressIn(body, id));
    if (row.metadata.createdBy === createdBy) return { ...row, created: true };
    if (body.id !== undefined) throw error;
    throw new AfterseqError("conflict", "This Idempotency-Key was already used for another session.");
  }
}

export const writeRoutes: Route[] = [
  route(
    {
      id: "createSession",
      method: "post",
      path: "/sessions",
      summary: "Creates a session or, with a key, gets or creates one",
      statuses: [201, 200],
      idempotent: true,
      query: none,
      body: NewSession,
      output: v.object({ ...Row.entries, created: v.boolean() }),
    },
    async ({ host, body, key }) => {
      const row = await (key === undefined ? create(host, body) : createOnce(host, body, key));
      return { status: row.created ? 201 : 200, body: row };
    },
  ),
  route(
    {
      id: "sendPrompt",
      method: "post",
      path: "/sessions/{address}/prompts",
      summary: "Prompts the session's agent, or queues the prompt for a peer out of reach",
      statuses: [202],
      idempotent: true,
      query: none,
      body: fields({
        ...history,
        text: v.optional(v.pipe(v.string(), v.nonEmpty("a prompt cannot be empty"))),
        content: v.optional(Content),
        promptId: v.optional(PromptId),
        wake: v.optional(v.boolean()),
      }),
      output: calls.prompt.output,
    },
    async ({ host, subject, body, key }) => {
      const { text, content, cursor, wake, promptId = key } = body;
      const prompt = text ?? content;
      if (prompt === undefined || (text !== undefined && content)) {
        throw new AfterseqError("invalid", 'A prompt has either "text" or "content".');
      }
      return { body: await (await sessionAt(host, subject, body)).send(prompt, { promptId, cursor, wake }) };
    },
  ),
  route(
    {
      id: "answerRequest",
      method: "post",
      path: "/sessions/{address}/answers",
      summary: "Answers an open request",
      statuses: [200],
      idempotent: true,
      query: none,
      body: fields({ ...history, requestId: v.string(), optionId: text, text }),
      output: v.object({ requestId: v.string() }),
    },
    async ({ host, subject, body, key }) => {
      const { requestId, optionId, text, cursor } = body;
      await (await sessionAt(host, subject, body)).answer(requestId, { optionId, text, cursor, key });
      return { body: { requestId } };
    },
  ),
  route(
    {
      id: "cancelTurn",
      method: "post",
      path: "/sessions/{address}/cancel",
      summary: "Stops the running turn, or with a promptId only that one",
      statuses: [200],
      idempotent: true,
      query: none,
      body: fields({ ...history, promptId: v.optional(PromptId) }),
      output: calls.cancel.output,
    },
    async ({ host, subject, body, key }) => {
      const { address, generation } = await sessionAt(host, subject, body);
      return { body: await host.call("cancel", { address, generation, promptId: body.promptId, key }) };
    },
  ),
  route(
    {
      id: "appendEvents",
      method: "post",
      path: "/sessions/{address}/events",
      summary: "Appends all the events or none, and answers once they are on disk",
      statuses: [200],
      idempotent: true,
      query: none,
      body: fields({ generation: Generation, events: Events, ifCursor: text }),
      output: v.object({ generation: Generation, seq: Count, cursor: v.string() }),
    },
    async ({ host, subject, body, key }) => {
      const options = { key, ifCursor: body.ifCursor };
      return { body: await (await sessionAt(host, subject, body)).append(checked(body.events), options) };
    },
  ),
];
