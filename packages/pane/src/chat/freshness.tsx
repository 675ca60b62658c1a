import { type Row, splitAddress } from "afterseq/client";
import type { ReactNode } from "react";
import { Icon } from "../controls/icon.tsx";
import { Problem } from "../controls/problem.tsx";
import { RescueNote } from "../deferred.tsx";
import { useAction } from "../state/action.ts";
import { allows } from "../state/daemon.ts";
import { usePane } from "../state/pane.ts";
import type { ReadingSnapshot } from "../state/reading.ts";
import { useValue } from "../state/value.ts";
import { formatMoment } from "../text/labels.ts";

const labels = { live: "Live", syncing: "Catching up", stale: "Offline copy" };

export function FreshnessMark({ chat }: { chat: ReadingSnapshot }): ReactNode {
  const rescued = Boolean(chat.row?.rescued);
  return (
    <span className="state freshness" data-state={rescued ? "rescued" : chat.freshness}>
      {rescued ? "Rescued copy" : labels[chat.freshness]}
    </span>
  );
}

/** How old a stale chat is, why, and what can be done. */
export function OfflineNote({ chat, row }: { chat: ReadingSnapshot; row: Row }): ReactNode {
  const { mux, daemon } = usePane();
  const facts = useValue(daemon.facts);
  const [link] = useValue(mux.peers());
  const waking = useAction();
  // The first dial takes a moment, in which the mark alone says that this is a copy.
  if (chat.freshness !== "stale" || row.rescued || link?.state === "connecting") return null;
  const linked = link?.state === "connected";
  const peer = facts.peers.find(({ name }) => name === splitAddress(row.address).peer);
  const fault = row.error ?? (peer?.error?.code === "unreachable" ? null : peer?.error);
  const busy = waking.busy || peer?.state === "waking";
  return (
    <div className="offline-note" role="status">
      <Icon name="offline" />
      <div>
        Offline copy{chat.syncedAt !== null && ` from ${formatMoment(chat.syncedAt)}`}, may be out of date.{" "}
        {linked && fault?.message}
        <Problem text={waking.error} />
      </div>
      {linked && peer?.canWake && allows(facts, "prompt") && (
        <button
          type="button"
          className="button"
          disabled={busy}
          onClick={() => waking.run(() => mux.wakePeer(peer.name))}
        >
          {busy ? "Waking…" : `Wake ${peer.name}`}
        </button>
      )}
    </div>
  );
}

/** On a chat, its rescued copies. On a rescued copy, where it is from. */
export function RescueNotes({ row }: { row: Row }): ReactNode {
  const rows = useValue(usePane().mux.rows());
  const copies = rows.filter(({ address, rescued }) =>
    row.rescued ? address === row.address : rescued?.from === row.address,
  );
  return copies.map(
    (copy) => copy.rescued && <RescueNote key={copy.address} copy={copy} rescue={copy.rescued} shown={row} />,
  );
}
