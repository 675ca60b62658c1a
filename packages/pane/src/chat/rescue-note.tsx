import { hasCode, type Mux, type Rescue, type Row, sameCursor } from "afterseq/client";
import { type ReactNode, useCallback } from "react";
import { Icon } from "../controls/icon.tsx";
import { useAnswer } from "../state/action.ts";
import { usePane } from "../state/pane.ts";
import { hrefOf } from "../state/route.ts";
import { formatMoment, machineOf, plural } from "../text/labels.ts";

const causes: Record<Rescue["reason"], string> = {
  diverged: "was restored",
  unknown: "was rebuilt or restored",
  damaged: "has damage on its disk",
  moved: "handed this chat to a host that is not known here",
  peer_removed: "was removed as a peer",
  unconfirmed: "may have been restored",
};

/** How many of a rescued copy's records its host lacks. Cursors are equal up to where two histories part, and no further. */
async function countOnlyHere(mux: Mux, address: string): Promise<number> {
  const { rescued, generation, lastSeq } = await mux.call("row", { address });
  if (!rescued) return 0;
  const isShared = async (seq: number): Promise<boolean> => {
    const there = await mux.call("locate", { address: rescued.from, generation, seq }).catch((error) => {
      if (!hasCode(error, "not_found", "history_ended", "invalid", "damaged")) throw error;
    });
    return there !== undefined && sameCursor(there, await mux.call("locate", { address, generation, seq }));
  };
  let [shared, parted] = [rescued.firstSeq - 1, lastSeq + 1];
  while (parted - shared > 1) {
    const middle = Math.floor((shared + parted) / 2);
    if (await isShared(middle)) shared = middle;
    else parted = middle;
  }
  return lastSeq - shared;
}

export function RescueNote({ copy, rescue, shown }: { copy: Row; rescue: Rescue; shown: Row }): ReactNode {
  const { mux } = usePane();
  const { address } = copy;
  const origin = mux
    .rows()
    .getSnapshot()
    .find((row) => row.address === rescue.from);
  // Only the host can say what it has, so the count waits for it.
  const countable = origin !== undefined && origin.freshness !== "stale";
  const { value: count } = useAnswer(
    useCallback(async () => (countable ? countOnlyHere(mux, address) : undefined), [mux, address, countable]),
  );
  const outcome =
    count === undefined
      ? `a copy of ${plural(copy.lastSeq - rescue.firstSeq + 1, "record")} is kept here`
      : `${plural(count, "record")} ${count === 1 ? "exists" : "exist"} only here`;
  const onCopy = shown.address === address;
  return (
    <p className="rescue-note">
      <Icon name="rescued" />
      <span>
        <b>{machineOf(copy)}</b> {causes[rescue.reason]}, and {outcome}.{" "}
        {onCopy && `This is the chat as it was until ${formatMoment(rescue.at)}.`}
      </span>
      {!onCopy && <a href={hrefOf({ screen: "chat", address })}>Read them</a>}
      {onCopy && origin && <a href={hrefOf({ screen: "chat", address: origin.address })}>See it as it is now</a>}
    </p>
  );
}
