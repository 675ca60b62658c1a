import { AfterseqError, isObject, type OpenRequest, type Row, type Session, truncate } from "#core";
import { drawRequest } from "../../chat/request.ts";
import { CommandError, exitCodes } from "../../command.ts";
import type { Context } from "../../context.ts";
import { colors } from "../../terminal/colors.ts";
import { safeLine } from "../../terminal/text.ts";

export interface AnswerFlags {
  request?: string;
  text?: string;
}

export async function pending(context: Context): Promise<void> {
  const rows = await (await context.connect()).call("list", { waiting: true });
  const open = rows
    .filter(({ rescued }) => !rescued)
    .flatMap(({ address, freshness, requests }) => requests.map((request) => ({ address, freshness, ...request })));
  if (open.length === 0 && !context.json) context.note("Nothing is waiting for an answer.");
  const blocks = open.map((request) => {
    const stale = request.freshness === "stale" ? colors.yellow(" (stale: its host is out of reach)") : "";
    return `${colors.bold(safeLine(request.address))}${stale}\n${drawRequest(request.address, request)}`;
  });
  context.result(open, () => blocks.join("\n\n"));
}

export async function answer(
  context: Context,
  address: string,
  option: string | undefined,
  flags: AnswerFlags,
): Promise<void> {
  const { request: requestId, text } = flags;
  const asks = requestId === undefined && option === undefined && text === undefined && context.interactive;
  if (!asks && (requestId === undefined || (option === undefined) === (text === undefined))) {
    throw new AfterseqError(
      "invalid",
      "Give --request ID, and either an option or --text. `afterseq pending` lists them.",
    );
  }
  const session = await (await context.connect()).session(address);
  const request = session.row.requests.find((open) => open.requestId === requestId);
  const given =
    requestId === undefined
      ? await askFor(context, session)
      : { requestId, ...(option === undefined ? { text } : { optionId: optionNamed(request, option) ?? option }) };
  await session.answer(given.requestId, given);
  context.result({ address, ...given }, () => "Answered.");
}

/** Ids differ from agent to agent, so an option also goes by its kind or its name, where only one has that. */
function optionNamed(request: OpenRequest | undefined, word: string): string | undefined {
  const options = request?.options ?? [];
  if (options.some(({ optionId }) => optionId === word)) return word;
  const [only, another] = options.filter(
    ({ kind, name }) => kind === word || name.toLowerCase() === word.toLowerCase(),
  );
  return another ? undefined : only?.optionId;
}

async function askFor(
  context: Context,
  session: Session,
): Promise<{ requestId: string; optionId?: string; text?: string }> {
  const request = firstRequest(session.row);
  const { requestId, kind, title, options } = request;
  const lines = [
    title,
    await detailOf(session, request),
    ...options.map(({ name }, i) => `  ${i + 1}. ${safeLine(name)}`),
  ];
  context.note(lines.filter((line) => line !== "").join("\n"));
  for (;;) {
    const reply = (await context.ask(kind === "permission" ? "Which?" : "Your answer:")).trim();
    if (reply === "") throw new CommandError("No answer was given, so the request stays open.");
    const optionId =
      (/^\d+$/.test(reply) ? options[Number(reply) - 1]?.optionId : undefined) ?? optionNamed(request, reply);
    if (optionId !== undefined) return { requestId, optionId };
    if (kind !== "permission") return { requestId, text: reply };
  }
}

function firstRequest({ address, freshness, requests: [request] }: Row): OpenRequest {
  if (freshness === "stale") {
    throw new CommandError(
      `The host of "${address}" is out of reach, and answers are never queued.`,
      exitCodes.unreachable,
    );
  }
  if (!request) throw new CommandError(`Nothing in "${address}" is waiting for an answer.`);
  return request;
}

/** What the tool would be run with, which a title may not show. */
async function detailOf(session: Session, { seq }: OpenRequest): Promise<string> {
  for await (const { records } of session.read({ afterSeq: seq - 1 })) {
    const detail = records[0]?.event.detail;
    const input = isObject(detail) && isObject(detail.toolCall) ? detail.toolCall.rawInput : undefined;
    return truncate(JSON.stringify(input, null, 2) ?? "", 10_000);
  }
  return "";
}
