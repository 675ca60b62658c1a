// What a model is shown of a chat. The SDK's client drops its connection at a message of 10 MiB, so all of it is bounded.

import * as v from "valibot";
import { type Source, truncate } from "#core";
import { type Chat, chatAfter } from "../chat.ts";
import { Message, type Messages, messagesOf } from "../messages.ts";

/** One result, as JSON. It is sent twice, as structure and as text. */
const resultChars = 500_000;
const textChars = 200_000;
const listedTools = 500;
const titleChars = 200;

export const Brief = v.object({
  ...v.pick(Message, ["seq", "role", "text", "stopReason", "tokens", "cost"]).entries,
  error: v.optional(v.string()),
  tools: v.pipe(
    v.array(v.object({ title: v.string(), status: v.string() })),
    v.description(`The last ${listedTools} at most`),
  ),
});
type Brief = v.InferOutput<typeof Brief>;

/** A text that is too long loses its middle, and says so. */
export function clipped(text: string): string {
  if (text.length <= textChars) return text;
  const note = `\n[${text.length - textChars} characters are left out. \`afterseq export\` has them.]\n`;
  return (text.slice(0, textChars / 2) + note + text.slice(-textChars / 2)).toWellFormed();
}

function briefOf({ parts, text, ...message }: Message): Brief {
  const error = parts.find((part) => part.kind === "turn-end")?.error;
  const tools = parts.filter((part) => part.kind === "tool").slice(-listedTools);
  return {
    ...message,
    text: clipped(text),
    error: error && clipped(error),
    tools: tools.map(({ title, status }) => ({ title: truncate(title, titleChars), status })),
  };
}

type Briefs = Omit<Messages, "items"> & { messages: Brief[] };

async function fold(source: Source, chat: Chat): Promise<Briefs> {
  const { items, ...rest } = await messagesOf(source, chat, "include");
  return { ...rest, messages: items.map(briefOf) };
}

/** As many of a chat's last messages as fit one result. */
export async function briefsOf(source: Source, chat: Chat): Promise<Briefs> {
  const all = await fold(source, chat);
  let chars = 0;
  const over = all.messages.findLastIndex((message) => {
    chars += JSON.stringify(message).length;
    return chars > resultChars;
  });
  const first = over >= 0 && (all.messages[over + 1] ?? all.messages[over]);
  // Folded again, since a reply that is left out may go on after a note that is kept.
  return first && first !== all.messages[0] ? fold(source, chatAfter(chat, first.seq - 1)) : all;
}
