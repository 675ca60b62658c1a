import {
  AfterseqError,
  type CallInput,
  type Cursor,
  decodeEvents,
  isObject,
  type SessionEvent,
  type Source,
} from "#core";
import { isForking, runnerMetadata } from "./guard.ts";
import { Ledger } from "./ledger.ts";
import { interruption, unanswered } from "./turn.ts";

/** What would make the new session run the old one's waiting prompts. */
const queueEvents = new Set(["prompt.queued", "prompt.dropped", "prompt.cancelling"]);
/** Metadata that is about the old session, not about its chat. */
const ownMetadata = [...runnerMetadata, "pinned"];

/** Takes a part of a fork's history. Whatever that holds, it starts no turn and leaves no request to answer. */
export async function receive(source: Source, input: CallInput<"fork.receive">): Promise<Cursor> {
  const { address, cursor, last } = input;
  const { generation } = cursor;
  const ledger = new Ledger(source, address, generation);
  const row = await ledger.row();
  if (!isForking(row)) throw new AfterseqError("conflict", `"${address}" is not waiting for a fork's history.`);
  const events = decodeEvents(input.json);
  const times = input.times.filter((_, i) => !queueEvents.has(events[i]?.type ?? ""));
  const json = JSON.stringify(events.filter(({ type }) => !queueEvents.has(type)).map(disowned));
  if (!last) return source.append({ address, generation, json, times, ifCursor: cursor });
  await source.append({ address, generation, json, times, ifCursor: cursor });
  const { requests, promptId } = await ledger.row();
  const ending = [
    ...requests.map(({ requestId }) => unanswered(requestId)),
    ...(promptId === null ? [] : [interruption(promptId)]),
    { type: "session.updated", metadata: { forking: null } },
  ];
  return ledger.append(JSON.stringify(ending));
}

function disowned(event: SessionEvent): SessionEvent {
  if (event.type !== "session.updated" || !isObject(event.metadata)) return event;
  const kept = Object.entries(event.metadata).filter(([key]) => !ownMetadata.includes(key));
  return { ...event, metadata: Object.fromEntries(kept) };
}
