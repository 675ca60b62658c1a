import { createReadStream } from "node:fs";
import {
  AfterseqError,
  asChatEvent,
  type ChatEvent,
  type ContentBlock,
  formatBytes,
  type Host,
  hasCode,
  isObject,
  limits,
  messageOf,
  type Session,
  sleep,
  systemRuntime,
} from "#core";
import { drawRequest } from "../../chat/request.ts";
import { CommandError } from "../../command.ts";
import type { Context } from "../../context.ts";
import { safe, safeLine } from "../../terminal/text.ts";

export interface SendFlags {
  wait?: boolean;
  wake?: boolean;
  image?: string[];
}

const outboxPollMs = 200;
/** How each kind of image starts, in hex. */
const imageTypes = { png: /^89504e47/, jpeg: /^ffd8ff/, gif: /^47494638/, webp: /^52494646.{8}57454250/ };

export async function send(context: Context, address: string, text: string, flags: SendFlags): Promise<void> {
  const content = await contentOf(text, flags.image ?? []);
  const host = await context.connect();
  const session = await host.session(address);
  const sent = await session.send(content, { wake: flags.wake });
  const queued = `Its host is ${flags.wake ? "being woken" : "out of reach"}, so the prompt is queued as ${sent.promptId}. It runs when the host is back.`;
  if (!flags.wait) return context.result(sent, () => (sent.state === "queued" ? queued : "Accepted."));
  if (sent.state === "queued") {
    context.note(queued);
    await leftOutbox(context, host, sent.promptId);
  }
  const { reply, reason, error } = await follow(context, session, sent.promptId);
  context.result({ promptId: sent.promptId, state: "completed", reason, error, reply }, () => undefined);
  if (reason === "error") throw new CommandError(error ?? "The turn ended in an error.");
  if (reason === "cancelled" || reason === "interrupted") throw new CommandError(`The turn was ${reason}.`);
  if (reason !== "end_turn") context.note(`The turn ended: ${reason}.`);
}

async function contentOf(given: string, images: string[]): Promise<ContentBlock[]> {
  const text =
    given === "-" ? new TextDecoder().decode(await readAll(process.stdin, "stdin", limits.eventBytes)) : given;
  const content: ContentBlock[] = text.trim() === "" ? [] : [{ type: "text", text }];
  for (const file of images) {
    const bytes = await readAll(createReadStream(file), file, (limits.eventBytes / 4) * 3);
    const type = Object.entries(imageTypes).find(([, start]) => start.test(bytes.toString("hex", 0, 12)))?.[0];
    if (!type) throw new AfterseqError("invalid", `${file} is not a PNG, JPEG, GIF or WebP image.`);
    content.push({ type: "image", mimeType: `image/${type}`, data: bytes.toString("base64") });
  }
  if (content.length === 0) throw new AfterseqError("invalid", "The prompt is empty.");
  return content;
}

async function readAll(input: AsyncIterable<Buffer>, name: string, maxBytes: number): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  try {
    for await (const chunk of input) {
      chunks.push(chunk);
      bytes += chunk.length;
      if (bytes > maxBytes) throw new Error(`it is over the ${formatBytes(maxBytes)} that fit in a prompt`);
    }
  } catch (error) {
    throw new CommandError(`Cannot send ${name}: ${messageOf(error)}.`);
  }
  return Buffer.concat(chunks);
}

async function leftOutbox(context: Context, host: Host, promptId: string): Promise<void> {
  context.progress("Waiting for the host");
  for (; ; await sleep(systemRuntime, outboxPollMs)) {
    const item = (await host.call("outbox", {})).find(({ id }) => id === promptId);
    if (!item) return;
    if (item.state === "held") throw new CommandError(`The prompt is held: ${item.reason} See \`afterseq outbox\`.`);
  }
}

/** The events from a prompt's start to its end. */
async function* turnEvents(session: Session, promptId: string): AsyncGenerator<ChatEvent> {
  let after = session.row.cursor;
  let state: "absent" | "prompt.queued" | "prompt.submitted" = "absent";
  // The first read ends at the head. If the prompt is not there by then, it never will be.
  for (const follow of [false, true]) {
    try {
      for await (const { records, cursor } of session.read({ after, follow })) {
        after = cursor;
        for (const event of records.flatMap((record) => asChatEvent(record.event) ?? [])) {
          if ("promptId" in event && event.promptId === promptId) {
            if (event.type === "prompt.dropped") throw new CommandError(`The prompt was not run: ${event.reason}.`);
            if (event.type === "prompt.queued" || event.type === "prompt.submitted") state = event.type;
          }
          if (state === "prompt.submitted") yield event;
        }
      }
      if (state === "absent") throw new CommandError("The prompt was dropped from the outbox.");
    } catch (error) {
      if (!hasCode(error, "unreachable", "storage")) throw error;
    }
  }
}

/** Prints the reply as it comes, and on stderr what the agent does and asks. */
async function follow(
  context: Context,
  session: Session,
  promptId: string,
): Promise<ChatEvent<"prompt.completed"> & { reply: string }> {
  let reply = "";
  /** Half of an emoji, or of a line ending, whose other half has not come yet. */
  let held = "";
  let midLine = false;
  const say = (text: string): void => {
    reply += text;
    midLine = !text.endsWith("\n");
    const whole = (held + text).replace(/[\ud800-\udbff\r]$/, "");
    held = (held + text).slice(whole.length);
    if (!context.json) context.write(safe(whole));
  };
  const aside = (text: string): void => {
    if (midLine) say("\n");
    context.note(text);
  };
  context.progress("Waiting for the agent");
  for await (const event of turnEvents(session, promptId)) {
    if (event.type === "prompt.completed") {
      context.progress();
      if (midLine && !context.json) context.write("\n");
      return { ...event, reply };
    }
    if (event.type === "request.opened") aside(drawRequest(session.address, event));
    if (event.type === "notice") aside(event.text);
    if (event.type !== "agent.update" || event.subagent !== undefined) continue;
    const { sessionUpdate, content, title } = event.update;
    if (sessionUpdate === "tool_call" && typeof title === "string") aside(`· ${safeLine(title)}`);
    if (sessionUpdate !== "agent_message_chunk" || !isObject(content) || typeof content.text !== "string") continue;
    context.progress();
    if (content.text !== "") say(content.text);
  }
  throw new CommandError("The chat ended before the turn did.");
}
