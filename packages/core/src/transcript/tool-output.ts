// Some agents repeat all of a tool's output in each update. The journal holds only what was added; these two undo
// each other.

import type { ChatEvent } from "../chat-events.ts";
import { isObject } from "../digest.ts";

type Extension = NonNullable<ChatEvent<"agent.update">["extends"]>[number];
type Path = Extension["path"];
type Update = ChatEvent<"agent.update">["update"];

/** Shorter repeats cost less than the note that would replace them. */
const minSharedChars = 64;

/** Rebuilds `value`, passing each string through `replace` with the string that `previous` has at the same path. */
function mapStrings(
  value: unknown,
  previous: unknown,
  path: Path,
  replace: (text: string, before: string | undefined, path: Path) => string,
): unknown {
  if (typeof value === "string") return replace(value, typeof previous === "string" ? previous : undefined, path);
  if (Array.isArray(value)) {
    return value.map((item, i) =>
      mapStrings(item, Array.isArray(previous) ? previous[i] : undefined, [...path, i], replace),
    );
  }
  if (!isObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [
      key,
      mapStrings(item, isObject(previous) ? previous[key] : undefined, [...path, key], replace),
    ]),
  );
}

function mapUpdate(update: Update, previous: unknown, replace: Parameters<typeof mapStrings>[3]): Update {
  const { sessionUpdate, toolCallId, ...rest } = update;
  const mapped = mapStrings(rest, previous, [], replace);
  return { ...update, ...(isObject(mapped) ? mapped : {}) };
}

/** `update` without the text that repeats `previous`, the same tool call's last update. */
export function shortenUpdate(
  update: Update,
  previous: Update | undefined,
): Pick<ChatEvent<"agent.update">, "update" | "extends"> {
  const extensions: Extension[] = [];
  const short = mapUpdate(update, previous, (text, before, path) => {
    if (before === undefined || before.length < minSharedChars) return text;
    let keep = text.startsWith(before) ? before.length : 0;
    while (keep < before.length && text.charCodeAt(keep) === before.charCodeAt(keep)) keep++;
    if (keep < minSharedChars) return text;
    extensions.push({ path, keep });
    return text.slice(keep);
  });
  return extensions.length > 0 ? { update: short, extends: extensions } : { update };
}

/** The update as the agent sent it. Where the window lacks its start, an ellipsis stands for that. */
export function restoreUpdate(event: ChatEvent<"agent.update">, previous: Update | undefined): Update {
  if (!event.extends) return event.update;
  const keeps = new Map(event.extends.map(({ path, keep }) => [JSON.stringify(path), keep]));
  return mapUpdate(event.update, previous, (text, before, path) => {
    const keep = keeps.get(JSON.stringify(path));
    if (keep === undefined) return text;
    // The stand-in keeps the length of what is missing, so that later updates still cut at the right place.
    return (before ?? "…".padEnd(Math.min(keep, maxMissingChars), missing)).slice(0, keep) + text;
  });
}

const maxMissingChars = 16 * 1024 * 1024;
/** A noncharacter, so never part of real output. */
const missing = "\uffff";

/** `update` as a reader should see it, with one ellipsis for each stretch that the window lacks. */
export function withoutMissing(update: Update): Update {
  return mapUpdate(update, undefined, (text) =>
    text[1] === missing ? `…${text.slice(text.lastIndexOf(missing) + 1)}` : text,
  );
}
