// Some agents repeat all of a tool's output in each update. The journal holds only what was added, and the fold puts
// the rest back.

import type { ChatEvent, Repeat } from "../records/chat-events.ts";
import { isObject } from "../records/digest.ts";

type Path = Repeat["path"];
type Update = ChatEvent<"agent.update">["update"];
type Shortened = Pick<ChatEvent<"agent.update">, "update" | "extends">;

/** The last value at a path. `gap` counts the characters or items at its start that a reader's window lacks. */
interface Last {
  gap: number;
  value: string | unknown[];
}

/** Shorter repeats cost less than the note that would replace them. */
const minRepeatChars = 64;
const minRepeatItems = 4;
/** A writer that has forgotten a call only writes more. */
const maxShortenedCalls = 64;

/** Remembers what each open tool call has reported. Use one to shorten a run of updates, and another to restore it. */
export class ToolOutputs {
  readonly #calls = new Map<string, Map<string, Last>>();

  /** A call's final update stays whole, so that a reader who has only the end of a chat sees all of the output. */
  shorten(update: Update): Shortened {
    const lasts = this.#lastsOf(update);
    const [oldest] = this.#calls.keys();
    if (oldest !== undefined && this.#calls.size > maxShortenedCalls) this.#calls.delete(oldest);
    if (!lasts) return { update };
    const repeats: Repeat[] = [];
    const visit = (value: unknown, path: Path): unknown => {
      if (typeof value !== "string" && !Array.isArray(value)) return mapFields(value, path, visit);
      const key = JSON.stringify(path);
      const before = lasts.get(key)?.value;
      if (typeof value === "string") {
        lasts.set(key, { gap: 0, value });
        const repeat = typeof before === "string" ? repeatedText(value, before) : undefined;
        if (!repeat) return value;
        repeats.push({ path, ...repeat });
        return value.slice(0, repeat.at ?? 0) + value.slice((repeat.at ?? 0) + repeat.keep);
      }
      // As JSON, because an agent in this process may go on to change the same array.
      const items = value.map((item) => JSON.stringify(item));
      lasts.set(key, { gap: 0, value: items });
      let keep = 0;
      while (Array.isArray(before) && keep < Math.min(items.length, before.length) && items[keep] === before[keep])
        keep++;
      if (keep < minRepeatItems) keep = 0;
      else repeats.push({ path, keep });
      return value.slice(keep).map((item, i) => visit(item, [...path, keep + i]));
    };
    const short = mapUpdate(update, visit);
    return repeats.length > 0 ? { update: short, extends: repeats } : { update };
  }

  /** The update as the agent sent it. Where the window lacks the start of a text, an ellipsis stands for that. */
  restore({ update, extends: repeats = [] }: Shortened): Update {
    const lasts = this.#lastsOf(update);
    if (!lasts) return update;
    const byPath = new Map(repeats.map((repeat) => [JSON.stringify(repeat.path), repeat]));
    const visit = (value: unknown, path: Path): unknown => {
      if (typeof value !== "string" && !Array.isArray(value)) return mapFields(value, path, visit);
      const key = JSON.stringify(path);
      const { keep = 0, from = 0, at = 0 } = byPath.get(key) ?? {};
      const last = lasts.get(key);
      const known = last && typeof last.value === typeof value ? last : undefined;
      const kept = known?.value.slice(Math.max(0, from - known.gap), Math.max(0, from + keep - known.gap)) ?? [];
      const gap = kept.length < keep ? at + keep - kept.length : 0;
      if (typeof value === "string") {
        const text = (gap > 0 ? "" : value.slice(0, at)) + (typeof kept === "string" ? kept : "") + value.slice(at);
        lasts.set(key, { gap, value: text });
        return gap > 0 ? `…${text}` : text;
      }
      const items = [...kept, ...value.map((item, i) => visit(item, [...path, keep + i]))];
      lasts.set(key, { gap, value: items });
      return items;
    };
    return mapUpdate(update, visit);
  }

  /** Undefined for anything but an update of a call that goes on. */
  #lastsOf({ toolCallId, status }: Update): Map<string, Last> | undefined {
    if (typeof toolCallId !== "string") return undefined;
    const lasts = this.#calls.get(toolCallId) ?? new Map<string, Last>();
    this.#calls.delete(toolCallId);
    if (status === "completed" || status === "failed") return undefined;
    this.#calls.set(toolCallId, lasts);
    return lasts;
  }
}

type Visit = (value: unknown, path: Path) => unknown;

function mapFields(value: unknown, path: Path, visit: Visit): unknown {
  if (!isObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, visit(item, [...path, key])]));
}

function mapUpdate(update: Update, visit: Visit): Update {
  const { sessionUpdate, toolCallId, status, ...rest } = update;
  const mapped = mapFields(rest, [], visit);
  return { ...update, ...(isObject(mapped) ? mapped : {}) };
}

/** The longer of two repeats: a start that the texts share, or the end of `before`, moved up as the output scrolled. */
function repeatedText(text: string, before: string): Omit<Repeat, "path"> | undefined {
  if (before.length < minRepeatChars) return undefined;
  let shared = text.startsWith(before) ? before.length : 0;
  while (shared < before.length && text.charCodeAt(shared) === before.charCodeAt(shared)) shared++;
  // Never between the halves of an emoji, of which a window might hold only the second.
  if (/[\udc00-\udfff]/.test(text.charAt(shared)) && shared > 0) shared--;
  const end = before.length - shared < minRepeatChars ? -1 : text.lastIndexOf(before.slice(-minRepeatChars));
  if (end >= 0) {
    let [at, from] = [end, before.length - minRepeatChars];
    while (at > 0 && from > 0 && text.charCodeAt(at - 1) === before.charCodeAt(from - 1))
      [at, from] = [at - 1, from - 1];
    if (before.length - from > shared) return { keep: before.length - from, from, at };
  }
  return shared < minRepeatChars ? undefined : { keep: shared };
}
