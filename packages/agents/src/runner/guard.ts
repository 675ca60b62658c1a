// Only the runner says that a turn or a request began or ended, and which of its own sessions an agent resumes.

import {
  AfterseqError,
  type AppendRequest,
  type ChunkForm,
  decodeEvents,
  type EventsJson,
  isObject,
  Lanes,
  type Row,
  type SessionEvent,
  type Source,
} from "#core";
import { keyPrefix } from "./ledger.ts";

/**
 * `agentSessionId` lists the agent's own ids for the session, `agentResumeId` is the one that holds the whole chat,
 * `agentCost` is that one's running total, and `forking` is set while a fork's history is arriving.
 */
export const runnerMetadata = ["agentSessionId", "agentResumeId", "agentCost", "forking"];

/** Whatever the text of a forged event must hold, unless it is spelled with escapes. It spares most appends a parse. */
const suspect = new RegExp(String.raw`"(?:prompt\.|request\.|agent\.started|${runnerMetadata.join("|")})|\\u00[2-7]`);

const clearedForms = new WeakSet<ChunkForm>();

function isSuspect(json: EventsJson): boolean {
  if (typeof json === "string") return suspect.test(json);
  if (clearedForms.has(json.form)) return false;
  if (suspect.test(json.form.json)) return true;
  clearedForms.add(json.form);
  return false;
}

export function isTurnEvent({ type }: SessionEvent): boolean {
  return /^(prompt|request)\./.test(type);
}

export function isForking(row: Row): boolean {
  return row.metadata.forking !== undefined;
}

function isRunnerEvent(event: SessionEvent): boolean {
  const { type, metadata } = event;
  if (type === "session.updated") return isObject(metadata) && runnerMetadata.some((key) => key in metadata);
  return type === "agent.started" || isTurnEvent(event);
}

/** Refuses the runner's events and keys, for a session that has an agent. */
export function refuseForged({ address, json, key }: Pick<AppendRequest, "address" | "json" | "key">): void {
  const forged = decodeEvents(json).find(isRunnerEvent);
  if (!forged && !key?.startsWith(keyPrefix)) return;
  const what = forged ? `this "${forged.type}" event` : `under a key that starts with "${keyPrefix}"`;
  const advice = "Use `afterseq send`, `answer` or `cancel`.";
  throw new AfterseqError("forbidden", `"${address}" has an agent, so only its host may write ${what}. ${advice}`);
}

export function guardedAppend(source: Source): Source["append"] {
  const lanes = new Lanes();
  return (request) => {
    const { json, key } = request;
    const checked = isSuspect(json) || key?.startsWith(keyPrefix);
    if (!checked && !lanes.busy(request.address)) return source.append(request);
    // Later appends wait for the check, to keep their order, and not for the commit.
    const sent = lanes.run(request.address, async () => {
      if (checked && (await source.call("row", { address: request.address })).agent !== null) refuseForged(request);
      return { landed: source.append(request) };
    });
    return sent.then(({ landed }) => landed);
  };
}
