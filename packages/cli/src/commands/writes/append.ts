import { createHash } from "node:crypto";
import { fstatSync } from "node:fs";
import { performance } from "node:perf_hooks";
import {
  type Cursor,
  checkEvent,
  counted,
  formatCursor,
  hasCode,
  Key,
  limits,
  messageOf,
  parse,
  parseJson,
  systemRuntime,
  within,
} from "#core";
import { CommandError, exitCodeOf, exitCodes } from "../../command.ts";
import type { Context } from "../../context.ts";
import { linesOf } from "../../terminal/lines.ts";
import { safeLine } from "../../terminal/text.ts";

interface Batch {
  /** Each event as JSON. */
  events: string[];
  lastLine: number;
}

/** Events wait this long, in all, for a live producer to write more. */
const lingerMs = 250;

/**
 * The input as few appends as the limit allows, and at least one. With `live`, also whenever the input keeps it
 * waiting. Without, the same events are always cut at the same places.
 */
export async function* batchesOf(
  input: AsyncIterable<Buffer>,
  live: boolean,
  maxBytes: number = limits.appendBytes,
): AsyncGenerator<Batch> {
  const chunks = linesOf(input, limits.appendBytes);
  let batch: Batch = { events: [], lastLine: 0 };
  let bytes = 1;
  let waitedMs = 0;
  const take = (): Batch => {
    const taken = batch;
    batch = { events: [], lastLine: taken.lastLine };
    bytes = 1;
    waitedMs = 0;
    return taken;
  };
  for (;;) {
    const reading = chunks.next();
    if (live && batch.events.length > 0) {
      const before = performance.eventLoopUtilization();
      const arrived = await within(systemRuntime, Math.max(0, lingerMs - waitedMs), reading);
      waitedMs += performance.eventLoopUtilization(before).idle;
      if (!arrived || waitedMs >= lingerMs) yield take();
    }
    const { done, value: lines } = await reading;
    if (done) break;
    for (const { number, text } of lines) {
      const event = parseJson(text, `line ${number}`);
      checkEvent(event, () => `The event on line ${number}`);
      const json = JSON.stringify(event);
      const more = Buffer.byteLength(json) + 1;
      if (bytes + more > maxBytes) yield take();
      batch.events.push(json);
      batch.lastLine = number;
      bytes += more;
    }
  }
  if (batch.events.length > 0 || batch.lastLine === 0) yield take();
}

/** Each part of a long input lands once, so running the command again goes on where it stopped. */
function keyOfPart(key: string, part: number): string {
  return part === 0 ? key : `${createHash("sha256").update(key).digest("hex")}.${part}`;
}

export async function append(context: Context, address: string, key: string | undefined): Promise<void> {
  if (key !== undefined) parse(Key, key, "key");
  const host = await context.connect();
  const { generation } = await host.session(address);
  if (process.stdin.isTTY) context.note("Type one JSON event a line, and end with Ctrl-D.");
  let head: Cursor | undefined;
  let [parts, count, lastLine, sending] = [0, 0, 0, false];
  try {
    for await (const batch of batchesOf(process.stdin, key === undefined && !fstatSync(0).isFile())) {
      if (!process.stdin.isTTY) context.progress(`Appending ${counted(count + batch.events.length, "event")}`);
      sending = true;
      const json = `[${batch.events.join()}]`;
      head = await host.source.append({ address, generation, json, ...(key && { key: keyOfPart(key, parts++) }) });
      sending = false;
      count += batch.events.length;
      lastLine = batch.lastLine;
    }
  } catch (error) {
    const unsure = sending && hasCode(error, "unreachable", "storage");
    const kept = lastLine > 0 ? `Lines 1 to ${lastLine} were appended.` : "Nothing was appended.";
    const retry = key ? "It is safe to run this again." : "With --key, a second try is always safe.";
    const outcome = unsure ? `${lastLine > 0 ? `${kept} The next` : "The"} events may not have landed. ${retry}` : kept;
    throw new CommandError(`${messageOf(error)}\n${outcome}`, sending ? exitCodeOf(error, true) : exitCodes.failed);
  } finally {
    process.stdin.destroy();
  }
  if (!head) return;
  const { seq } = head;
  context.result(
    { generation, seq, cursor: formatCursor(head) },
    () => `${counted(count, "event")} in ${safeLine(address)}, up to seq ${seq}.`,
  );
}
