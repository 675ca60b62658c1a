// What any host does with a prompt, an answer or a cancel: it checks it and journals it. The session's worker, here or
// on another host, acts on what was journaled.

import {
  AfterseqError,
  agentLimits,
  type CallHandlers,
  type CallInput,
  checkEvent,
  noAgent,
  type OpenRequest,
  type Row,
  type Runtime,
  type SessionEvent,
  type Source,
} from "#core";
import { isForking } from "./guard.ts";
import { Ledger, type Prompt } from "./ledger.ts";
import type { Workers } from "./workers.ts";

export function promptHandlers(source: Source, workers: Workers, runtime: Runtime): CallHandlers {
  const at = <T>(address: string, generation: string, work: (ledger: Ledger) => Promise<T>): Promise<T> =>
    workers.exclusive(address, () => work(new Ledger(source, address, generation)));
  return {
    async prompt(input) {
      await at(input.address, input.cursor.generation, (ledger) => accept(ledger, workers, input));
      return { promptId: input.promptId, state: "accepted" };
    },
    async answer(input) {
      const answerId = input.key ?? runtime.newId();
      await at(input.address, input.cursor.generation, (ledger) => answer(ledger, workers, input, answerId));
      return null;
    },
    cancel: async ({ address, generation, promptId, key }) => ({
      cancelled: await at(address, generation, (ledger) =>
        key === undefined ? cancel(ledger, workers, promptId) : cancelOnce(ledger, workers, promptId, key),
      ),
    }),
  };
}

async function agentRow(ledger: Ledger): Promise<Row> {
  const row = await ledger.row();
  if (row.agent === null) throw noAgent(row.address);
  if (!isForking(row)) return row;
  const advice = "If the fork was cut short, remove this session and fork again.";
  throw new AfterseqError("conflict", `"${row.address}" is a fork whose history is still arriving. ${advice}`);
}

async function accept(ledger: Ledger, workers: Workers, input: CallInput<"prompt">): Promise<void> {
  const { promptId, content, cursor } = input;
  const prompt = { promptId, content };
  checkEvent({ type: "prompt.submitted", ...prompt }, "The prompt");
  // First of all, so that a prompt whose acknowledgement was lost meets none of the refusals below.
  if (await ledger.hasHappened(`accept:${promptId}`)) return checkRepeat(ledger, prompt);
  const row = await agentRow(ledger);
  await ledger.check(cursor, row);
  workers.agent(row);
  if (row.queuedCount >= agentLimits.queuedPrompts) {
    throw new AfterseqError("busy", `${row.queuedCount} prompts are waiting in "${row.address}". Let some run first.`);
  }
  const worker = await workers.take(row);
  if (await worker?.submit(prompt, await ledger.row())) return;
  if (!(await ledger.appendOnce(`accept:${promptId}`, [{ type: "prompt.queued", ...prompt }]))) {
    await checkRepeat(ledger, prompt);
  }
}

async function checkRepeat(ledger: Ledger, prompt: Prompt): Promise<void> {
  for (const type of ["prompt.submitted", "prompt.queued"]) {
    if (await ledger.happenedAs(`accept:${prompt.promptId}`, [{ type, ...prompt }])) return;
  }
  throw new AfterseqError("conflict", `The id "${prompt.promptId}" was already used for another prompt.`);
}

async function answer(ledger: Ledger, workers: Workers, input: CallInput<"answer">, answerId: string): Promise<void> {
  const { cursor, requestId, optionId, text } = input;
  const before = await agentRow(ledger);
  await ledger.check(cursor, before);
  // This closes a request whose turn died with its host.
  const worker = await workers.take(before);
  const request = (await ledger.row()).requests.find((open) => open.requestId === requestId);
  if (request) checkAnswer(request, input);
  // `answerId` tells two equal answers apart, so that only one of them wins.
  const event = { type: "request.closed", requestId, outcome: "answered", optionId, text, answerId };
  const once = `close:${requestId}` as const;
  if (!(await (request ? ledger.appendOnce(once, [event]) : ledger.happenedAs(once, [event])))) {
    const causes = "it was answered already, or its turn has ended";
    throw new AfterseqError("conflict", `Request "${requestId}" is not open: ${causes}. See \`afterseq pending\`.`);
  }
  worker?.turn?.answer(requestId, { optionId, text });
}

function checkAnswer({ kind, options }: OpenRequest, { optionId, text }: CallInput<"answer">): void {
  const takesText = kind !== "permission";
  const chosen = text === undefined && options.some((option) => option.optionId === optionId);
  if (chosen || (takesText && text !== undefined && optionId === undefined)) return;
  const listed = options.length > 0 ? [`one of ${options.map((option) => `"${option.optionId}"`).join(", ")}`] : [];
  throw new AfterseqError(
    "invalid",
    `This request takes ${[...listed, ...(takesText ? ["text"] : [])].join(", or ")}.`,
  );
}

async function cancel(ledger: Ledger, workers: Workers, wanted: string | undefined): Promise<boolean> {
  const before = await ledger.row();
  if (before.agent === null || isForking(before)) return false;
  const promptId = wanted ?? before.promptId;
  if (promptId === null) return false;
  if (promptId !== before.promptId && (await ledger.queue(before)).some((each) => each.promptId === promptId)) {
    const dropped = { type: "prompt.dropped", promptId, reason: "it was cancelled" };
    if (await ledger.appendOnce(`dequeue:${promptId}`, [dropped])) return true;
  }
  const worker = await workers.take(before);
  if (worker) return worker.turn?.promptId === promptId && worker.turn.cancel();
  if ((await ledger.row()).promptId !== promptId) return false;
  await ledger.append(JSON.stringify([{ type: "prompt.cancelling", promptId }]));
  return true;
}

/** Journals which prompt the cancel found before acting on it, so that a repeat can find no other. */
async function cancelOnce(ledger: Ledger, workers: Workers, wanted: string | undefined, key: string): Promise<boolean> {
  const row = await ledger.row();
  if (row.agent === null || isForking(row) || row.movingTo !== undefined) return false;
  const once = wanted === undefined ? (`stop:${key}` as const) : (`drop:${key}` as const);
  const finding = (promptId = ""): SessionEvent[] => [{ type: "prompt.cancelling", promptId }];
  const queued = wanted === undefined ? [] : await ledger.queue(row);
  const open = [row.promptId ?? undefined, ...queued.map(({ promptId }) => promptId)];
  const found = open.find((promptId) => wanted === undefined || promptId === wanted);
  if (await ledger.appendOnce(once, finding(found))) {
    if (found !== undefined) await cancel(ledger, workers, found);
    return found !== undefined;
  }
  if (await ledger.happenedAs(once, finding())) return false;
  if (wanted === undefined || (await ledger.happenedAs(once, finding(wanted)))) return true;
  throw new AfterseqError("conflict", `The key "${key}" was already used to cancel another prompt.`);
}
