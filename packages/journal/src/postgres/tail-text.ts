// A session's small appends wait to be sealed as text. The latest are in its row, and a commit sends only what it adds.
// That goes in front, since PostgreSQL leaves the unchanged end of a row out of its log.
//
//   tail:   append ... append  seq before  digest before       JSON holds no bare NUL, so that ends each field
//   append: time  form  text                                   but the last
//
// The form is empty if the text is JSON. A number N stands for the Nth of the forms before it, counted from the newest.
// A tail has no checksum: its records must lead to the digest at its end.

import { ChunkForm, ChunkJson, type Cursor, decodeEvents, type EventsJson, sameCursor } from "#core";
import { runOf } from "../pieces.ts";
import type { Run } from "../store.ts";

export interface TailText {
  readonly text: string;
  /** The last few that it spells out, newest first. Those that another daemon wrote are not looked for. */
  readonly forms: readonly ChunkForm[];
  /** What a commit has added, until that is in its statement. */
  unsent: string;
}

export const noTail: TailText = { text: "", forms: [], unsent: "" };
const knownForms = 4;

/** `tail`, which is empty or ends where the run starts, with the run added. */
export function extended(tail: TailText, { start, at, json }: Run): TailText {
  let { forms } = tail;
  let added: string;
  if (typeof json === "string" || json.text.includes("\0")) {
    added = `${at}\0\0${typeof json === "string" ? json : JSON.stringify(decodeEvents(json))}\0`;
  } else {
    const index = forms.indexOf(json.form);
    if (index < 0) forms = [json.form, ...forms.slice(0, knownForms - 1)];
    added = `${at}\0${index < 0 ? json.form.json : index + 1}\0${json.text}\0`;
  }
  if (tail.text === "") added += `${start.seq}\0${start.digest}`;
  return { text: added + tail.text, forms, unsent: added + tail.unsent };
}

/** The seq before its first record. */
export function startSeqOf(text: string): number {
  const end = text.lastIndexOf("\0");
  return Number(text.slice(text.lastIndexOf("\0", end - 1) + 1, end));
}

/** Oldest first. None if it is damaged, which leaves a gap for the journal to find. */
export function runsIn(text: string, end: Cursor): Run[] {
  const fields = text.split("\0");
  let start: Cursor = { generation: end.generation, digest: Number(fields.pop()), seq: Number(fields.pop()) };
  const runs: Run[] = [];
  const forms: (ChunkForm | undefined)[] = [];
  try {
    while (fields.length > 0) {
      const [content = "", name = "", at] = [fields.pop(), fields.pop(), fields.pop()];
      if (name.startsWith("{")) forms.push(ChunkForm.parse(name));
      const json: EventsJson | undefined = name ? ChunkJson.from(forms.at(-(Number(name) || 1)), content) : content;
      if (json === undefined) return [];
      const run = runOf(start, Number(at), json, typeof json === "string" ? JSON.parse(json) : undefined);
      runs.push(run);
      start = run.end;
    }
  } catch {
    return [];
  }
  return sameCursor(start, end) ? runs : [];
}
