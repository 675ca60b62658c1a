import {
  AfterseqError,
  advance,
  type Cursor,
  deliveries,
  type Freshness,
  formatCursor,
  type Host,
  hasCode,
  type Page,
  parseCursor,
  recordsOf,
  type Session,
  startOf,
  toUtf8,
  verdictError,
} from "#core";
import { replaced } from "../chat.ts";

/** Often enough that proxies keep a quiet stream open. */
const heartbeatMs = 5000;
const retryMs = 1000;

/**
 * A session's records as server-sent events. It fails, before there is a response, for a cursor of another history.
 * The next page is read only when the last has been taken, so a slow reader holds one page.
 */
export async function openStream(
  host: Host,
  address: string,
  after: string | undefined,
  revoked: AbortSignal | undefined,
): Promise<ReadableStream<Uint8Array>> {
  const resumed = after === undefined ? undefined : parseCursor(after);
  const session = await host.session(address).catch((error) => {
    throw resumed && hasCode(error, "not_found") ? new AfterseqError("history_ended", error.message) : error;
  });
  const start = resumed ?? startOf(session.generation);
  await judge(host, session, start);
  if (revoked?.aborted) throw new AfterseqError("unauthorized", "This token was revoked.");

  const ending = new AbortController();
  const pages = session.pages({ after: formatCursor(start), follow: true, signal: ending.signal });
  let end = (): void => {};
  return new ReadableStream<Uint8Array>({
    start(stream) {
      const freshness = freshnessEvents(host, session);
      const beat = async (opening = ""): Promise<void> => {
        if (stream.desiredSize !== 1) return;
        stream.enqueue(toUtf8(`${opening}:\n\n`));
        const change = await freshness();
        if (change && !ending.signal.aborted) stream.enqueue(toUtf8(change));
      };
      const timer = setInterval(beat, heartbeatMs);
      const revoke = (): void => {
        end();
        stream.close();
      };
      end = () => {
        clearInterval(timer);
        revoked?.removeEventListener("abort", revoke);
        ending.abort();
        // A reader that is waiting to be taken from never looks at the signal again.
        pages.return(undefined).catch(() => {});
      };
      revoked?.addEventListener("abort", revoke);
      void beat(`retry: ${retryMs}\n`);
    },
    async pull(stream) {
      const next = await pages
        .next()
        .then(({ value }) => ({ text: value && eventsOf(value), last: false }))
        .catch((error) => ({ text: named("ended", AfterseqError.from(error)), last: true }));
      if (ending.signal.aborted) return;
      stream.enqueue(toUtf8(next.text));
      if (!next.last) return;
      end();
      stream.close();
    },
    cancel: () => end(),
  });
}

/** Asks for the verdict on `cursor`. A host that is out of reach gives none, and the stream then waits for it. */
async function judge(host: Host, { address, generation }: Session, cursor: Cursor): Promise<void> {
  try {
    for await (const delivery of deliveries(host.source, { address, cursor, follow: false, newest: false })) {
      if (delivery.kind === "verdict") throw verdictError(address, delivery.verdict);
      return;
    }
  } catch (error) {
    if (!hasCode(error, "unreachable")) throw error;
    if (cursor.generation !== generation) throw replaced(address);
  }
}

function eventsOf({ blocks }: Page): string {
  let text = "";
  for (const block of blocks) {
    let cursor = block.start;
    for (const record of recordsOf({ blocks: [block] })) {
      // A stub's cursor cannot be worked out from the stub, but it ends its block.
      cursor = record.seq === block.end.seq ? block.end : advance(cursor, record);
      text += `id: ${formatCursor(cursor)}\ndata: ${JSON.stringify(record)}\n\n`;
    }
  }
  return text;
}

function named(event: string, data: unknown): string {
  return `event: ${event}\ndata: ${JSON.stringify(data)}\n\n`;
}

/** Each call gives an event if a peer's chat has gone stale or come back since the last. */
function freshnessEvents(host: Host, { address, id }: Session): () => Promise<string | undefined> {
  let told: Freshness = "live";
  return async () => {
    const row = address === id ? undefined : await host.call("row", { address }).catch(() => undefined);
    if (!row || row.freshness === "syncing" || row.freshness === told) return undefined;
    told = row.freshness;
    return named("freshness", { freshness: row.freshness, syncedAt: row.syncedAt });
  };
}
