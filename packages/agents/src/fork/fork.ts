import {
  AfterseqError,
  addressIn,
  type CallInput,
  counted,
  describeMissing,
  type Forked,
  hasCode,
  headOf,
  inWorkspace,
  type Row,
  recordsOf,
  type SessionRecord,
  type Source,
  splitAddress,
  stubType,
  systemRuntime,
  workspaceOf,
} from "#core";
import { type Briefing, brief } from "../runner/briefing.ts";
import { type History, readHistory } from "./history.ts";

type Request = CallInput<"fork.peer">;

/**
 * Goes on with a chat in a new session. The host or mux that is given must reach both. With `launch`, the session is made on the peer whose
 * name that gives; it is called only once the history is in hand, so that no machine is started in vain.
 */
export async function forkSession(
  { source }: { source: Source },
  request: Request,
  launch?: () => Promise<string>,
): Promise<Forked> {
  const history = await readHistory(source, request.address, request.at);
  const { peer, id } = splitAddress(request.to ?? "");
  const host = launch ? await launch() : peer;
  const address = addressIn({ peer: host }, id || newId(history.row, host));
  const row = await create(source, address, request, history);
  try {
    return await fill(source, row, history, request.at === undefined);
  } catch (error) {
    // If this fails too, the session refuses prompts, and says to remove it.
    await source.call("remove", { address, generation: row.generation }).catch(() => {});
    throw error;
  }
}

/** On its own host, a workspace's chat goes on in that workspace. */
function newId({ address, id }: Row, peer: string | undefined): string {
  const workspace = peer === undefined && address === id ? workspaceOf(id) : undefined;
  return addressIn({ workspace }, systemRuntime.newId().slice(1, 11));
}

/** The address without its workspace, which that workspace's users never see. */
function shown({ address }: Row): string {
  const workspace = workspaceOf(address);
  return workspace === undefined ? address : address.replace(inWorkspace(workspace), "");
}

async function create(source: Source, address: string, request: Request, { row, end }: History): Promise<Row> {
  const agent = request.agent ?? (await agentLike(source, address, row.agent));
  const metadata = { forkedFrom: shown(row), forkedAtSeq: String(end.seq), forking: "true" };
  const input = { address, agent, title: row.title ?? undefined, metadata };
  if (request.cwd !== undefined || row.cwd === null) return source.call("create", { ...input, cwd: request.cwd });
  // The same folder, if the agent may run there.
  return source.call("create", { ...input, cwd: row.cwd }).catch((error) => {
    if (!hasCode(error, "forbidden")) throw error;
    return source.call("create", input);
  });
}

/** The agent of that name on the new session's host, or else its only one. */
async function agentLike(source: Source, address: string, name: string | null): Promise<string | undefined> {
  if (name === null) return undefined;
  const names = (await source.call("agent.ls", { address })).map((agent) => agent.name);
  if (names.includes(name)) return name;
  if (names.length <= 1) return names[0];
  throw new AfterseqError(
    "invalid",
    `The new host has no agent "${name}". Name one with --agent: ${names.join(", ")}.`,
  );
}

async function fill(source: Source, created: Row, history: History, toHead: boolean): Promise<Forked> {
  const { address, agent } = created;
  const { row: from, start, end, whySkipped } = history;
  let cursor = headOf(created);
  const stubs: number[] = [];
  const send = async (records: Omit<SessionRecord, "seq">[], last: boolean): Promise<void> => {
    const [times, events] = [records.map(({ at }) => at), records.map(({ event }) => event)];
    cursor = await source.call("fork.receive", { address, cursor, json: JSON.stringify(events), times, last });
  };
  for (const page of history.pages) {
    const records = recordsOf(page).map(({ seq, at, event }) => {
      if (event.type !== stubType) return { at, event };
      stubs.push(seq);
      return {
        at,
        event: { type: "notice", level: "warning", text: "An event that was too big for the copy is missing." },
      };
    });
    await send(records, false);
  }
  const copyEnd = toHead && from.freshness === "stale" ? end.seq : undefined;
  const missing = describeMissing(from, { skipped: start.seq, whySkipped, copyEnd, stubs });
  const waiting = toHead ? from.queuedCount + from.outbox.length : 0;
  if (waiting > 0) missing.push(`Left behind: ${counted(waiting, "prompt")} that had not run yet.`);
  const briefing = agent === null ? undefined : await brief(source, address, cursor);
  const summary = [
    end.seq === 0
      ? `Forked from ${shown(from)}, with no records.`
      : `Forked from ${shown(from)}, with records ${start.seq + 1} to ${end.seq}.`,
    briefing
      ? describe(briefing, agent)
      : "It has no agent, so it takes no prompts. Fork with --agent for one that does.",
    ...(missing.length > 0 ? missing : ["No record is missing."]),
    "Files do not travel with a fork: only the chat was copied.",
  ];
  await send([{ at: systemRuntime.now(), event: { type: "notice", text: summary.join(" ") } }], true);
  const given = briefing && { messages: briefing.messages, toolCalls: briefing.toolCalls, partial: briefing.partial };
  return { row: await source.call("row", { address }), given: given ?? null, missing, summary };
}

function describe({ text, messages, toolCalls, partial }: Briefing, agent: string | null): string {
  if (text === "") return `Nothing had been said, so the agent "${agent}" is given no transcript.`;
  const what = `${partial ? "the last " : ""}${counted(messages, "message")} and ${counted(toolCalls, "tool call")}`;
  const cuts = `${partial ? "Earlier ones do not fit. " : ""}Thoughts and images are left out, and long texts are cut.`;
  return `With its first prompt, the agent "${agent}" is given a transcript of ${what}. ${cuts}`;
}
