import * as v from "valibot";
import {
  agentLimits,
  asChatEvent,
  foldRow,
  type Host,
  hasCode,
  type Session,
  type SessionRecord,
  Transcript,
} from "#core";
import { readChat } from "../chat.ts";
import { groupMessages } from "../messages.ts";
import { clipped } from "./briefs.ts";

export const Outcome = v.object({
  promptId: v.string(),
  state: v.pipe(
    v.picklist(["completed", "accepted", "queued", "dropped"]),
    v.description("accepted: not done yet, so call view later. queued: waits for its machine to be in reach."),
  ),
  /** As far as it has come. */
  reply: v.string(),
  stopReason: v.nullable(v.string()),
  error: v.nullable(v.string()),
});
type Outcome = v.InferOutput<typeof Outcome>;

/** Gives each record after the handle's head to `done`, until that says so, `waitMs` passes or `signal` aborts. */
async function follow(
  session: Session,
  waitMs: number,
  signal: AbortSignal,
  done: (record: SessionRecord) => boolean,
): Promise<void> {
  if (waitMs === 0 || signal.aborted) return;
  const ending = new AbortController();
  const end = (): void => ending.abort();
  const timer = setTimeout(end, waitMs);
  signal.addEventListener("abort", end);
  try {
    for await (const { records } of session.read({ after: session.row.cursor, follow: true, signal: ending.signal })) {
      if (records.some(done)) return;
    }
  } finally {
    clearTimeout(timer);
    signal.removeEventListener("abort", end);
  }
}

/** Prompts, and waits until the turn ends or the agent needs a person. */
export async function converse(
  session: Session,
  prompt: string,
  { waitMs, wake }: { waitMs: number; wake?: boolean | undefined },
  signal: AbortSignal,
): Promise<Outcome> {
  const { promptId, state } = await session.send(prompt, { wake });
  const outcome: Outcome = { promptId, state, reply: "", stopReason: null, error: null };
  const blocked = session.row.requests.length > 0 || (state === "queued" && !wake);
  const transcript = new Transcript();
  await follow(session, blocked ? 0 : waitMs, signal, (record) => {
    transcript.add(record);
    const event = asChatEvent(record.event);
    if (!event || !("promptId" in event) || event.promptId !== promptId) return event?.type === "request.opened";
    if (event.type === "prompt.completed") {
      Object.assign(outcome, { state: "completed", stopReason: event.reason, error: event.error ?? null });
    } else if (event.type === "prompt.dropped") {
      Object.assign(outcome, { state: "dropped", error: event.reason });
    } else {
      outcome.state = "accepted";
    }
    return outcome.state !== "accepted";
  });
  const reply = groupMessages(transcript.items).find((each) => each.role === "agent" && each.promptId === promptId);
  return { ...outcome, reply: clipped(reply?.text ?? "") };
}

/** Waits until no turn runs or waits, or the agent needs a person. */
export async function settle(session: Session, waitMs: number, signal: AbortSignal): Promise<void> {
  const row = { ...session.row };
  const settled = (): boolean => row.requests.length > 0 || (row.promptId === null && row.queuedCount === 0);
  if (settled()) return;
  await follow(session, waitMs, signal, ({ at, event }) => {
    foldRow(row, at, event);
    return settled();
  });
}

/** Drops the prompts that wait, so that none takes the turn's place, then stops the turn. Says whether there was any. */
export async function stop(host: Host, session: Session, signal: AbortSignal): Promise<boolean> {
  const { address, outbox, queuedCount } = session.row;
  const unsent = outbox.filter(({ state }) => state === "queued");
  for (const { id } of unsent) await host.call("outbox.drop", { id });
  let stopped = unsent.length > 0;
  try {
    if (queuedCount > 0) {
      const { records } = await readChat(host.source, address, { lastTurns: agentLimits.queuedPrompts + 1 });
      for (const { promptId } of new Transcript(records).queued) stopped = (await session.cancel(promptId)) || stopped;
    }
    if (!(await session.cancel())) return stopped;
  } catch (error) {
    // With only prompts that never left this machine, there is nothing for its host to stop.
    if (stopped && session.row.promptId === null && queuedCount === 0 && hasCode(error, "unreachable")) return true;
    throw error;
  }
  await follow(session, 2 * agentLimits.cancelMs, signal, ({ event }) => event.type === "prompt.completed");
  return true;
}
