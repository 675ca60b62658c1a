import { type Cancel, type Host, type SessionRecord, splitAddress } from "#core";
import { History, openToRead } from "../../chat/history.ts";
import { Ticker } from "../../chat/ticker.ts";
import type { Context } from "../../context.ts";
import { safeJsonLines } from "../../terminal/text.ts";

export interface TailFlags {
  after?: string;
  afterSeq?: number;
  records?: number;
  follow?: boolean;
}

export async function tail(context: Context, prefix: string, flags: TailFlags): Promise<void> {
  const host = await context.connect();
  const session = await openToRead(host, await context.resolve(prefix));
  const { after, records: count } = flags;
  const afterSeq = count === undefined ? flags.afterSeq : Math.max(0, session.row.lastSeq - count);
  const ticker = new Ticker();
  const print = (records: SessionRecord[]): Promise<void> => {
    context.write(context.json ? safeJsonLines(records) : ticker.add(records));
    return context.drained();
  };
  // A rescued copy never grows.
  const follows = flags.follow && !session.row.rescued;
  const unwatch =
    follows && process.stderr.isTTY
      ? noteOutages(host, session.address, (text) => {
          context.write(ticker.end());
          context.note(text);
        })
      : undefined;
  const history = new History(host, session);
  try {
    if (follows) for await (const { records } of session.read({ after, afterSeq, follow: true })) await print(records);
    else for await (const records of history.read({ after, afterSeq })) await print(records);
  } finally {
    unwatch?.();
    context.write(ticker.end());
  }
  for (const sentence of history.missing()) context.note(sentence);
}

/** Tells a person why nothing comes, and when that is over. */
function noteOutages(host: Host, address: string, note: (text: string) => void): Cancel {
  const who = splitAddress(address).peer ?? "The daemon";
  let stale = false;
  return host.watch((update) => {
    const row = update.kind === "failed" ? undefined : update.rows.find((each) => each.address === address);
    if (!row || stale === (row.freshness === "stale")) return;
    stale = !stale;
    note(stale ? `${who} is out of reach. Waiting; nothing will be missed.` : `${who} is back.`);
  });
}
