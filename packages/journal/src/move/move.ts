// Drives the steps of a move. It keeps nothing of its own: what is left to do is read from the two hosts each time.

import {
  AfterseqError,
  type CallOutput,
  type Host,
  headOf,
  type Leg,
  notFound,
  type Row,
  type StoredRow,
  splitAddress,
} from "#core";

export interface MoveOptions {
  /** A journal, a connection or a mux. */
  from: Host;
  /** The session's address on `from`. */
  address: string;
  to: Host;
  /** When `to` is a mux: which of its peers. */
  peer?: string | undefined;
  /** Call off a move that has not arrived, so that the session stays and takes records again. */
  cancel?: boolean | undefined;
}

type State = CallOutput<"move.state">;

/** One move, as each of its two hosts is told of it. */
interface Legs {
  leaving: Leg;
  coming: Leg;
}

/**
 * Hands an idle session to another host, with its records, cursors and keys, and gives its row there. If this fails
 * part of the way, the session is frozen and nothing is lost: repeating it finishes it.
 */
export async function moveSession(options: MoveOptions): Promise<Row> {
  const { from, address, to, peer, cancel } = options;
  const { id } = splitAddress(address);
  const target = peer === undefined ? id : `${peer}/${id}`;
  const here = await from.call("move.state", { address });
  const row = settled(here);
  const there = await to.call("move.state", { address: target, generation: row?.generation });
  if (!row) {
    const generation = settled(there)?.generation;
    const { tombstone } = await from.call("move.state", { address, generation });
    if (cancel || tombstone?.kind !== "moved" || tombstone.hostId !== there.hostId) throw notFound(address);
    return to.call("row", { address: target });
  }
  if (here.hostId === there.hostId) {
    throw new AfterseqError("conflict", `"${address}" is there already: the two have one journal.`);
  }
  const frozen = row.movingTo !== undefined;
  if (frozen && row.movingTo !== there.hostId) {
    throw new AfterseqError("conflict", `"${address}" is moving to another host. Finish or cancel that move first.`);
  }
  const shared = { generation: row.generation, moves: (row.moves ?? 0) + (frozen ? 0 : 1) };
  const legs = {
    leaving: { ...shared, address, hostId: there.hostId },
    coming: { ...shared, address: target, hostId: here.hostId },
  };

  const progress = progressOf(there, legs.coming);
  if (frozen && (cancel || progress === "refused")) {
    await to.call("move.refuse", legs.coming);
    await from.call("move.thaw", legs.leaving);
    if (!cancel) return moveSession(options);
  }
  if (cancel) return from.call("row", { address });
  if (progress === "none") {
    checkVacant(there, legs.coming);
    await carry(options, legs, await from.call("move.freeze", legs.leaving));
  } else if (!frozen) {
    const advice = "as after a restore from a snapshot. `afterseq fork` goes on from this one.";
    throw new AfterseqError("conflict", `"${address}" has been moved there before and is still here, ${advice}`);
  } else if (settled(there)?.generation === row.generation) {
    // Fails unless all that is about to be deleted here is on the history there.
    await to.call("move.read", { address: target, cursor: headOf(row), key: "" });
  }
  await from.call("move.finish", legs.leaving);
  return to.call("row", { address: target });
}

function settled({ row }: State): StoredRow | undefined {
  return row && row.arrivingFrom === undefined ? row : undefined;
}

/** How far the target has come with this move. Once it has arrived, it may be deleted there, or move on. */
function progressOf(there: State, { generation, hostId, moves }: Leg): "none" | "arrived" | "refused" {
  const { tombstone } = there;
  const row = settled(there);
  if (row?.generation === generation) return (row.moves ?? 0) >= moves ? "arrived" : "none";
  if (tombstone?.kind === "moved" && tombstone.hostId === hostId && tombstone.moves === moves) return "refused";
  return (tombstone?.moves ?? 0) >= moves ? "arrived" : "none";
}

/** Before the freeze, so that a move that cannot work leaves the session as it was. */
function checkVacant(there: State, { address, generation }: Leg): void {
  const row = settled(there);
  if (!row) return;
  if (row.generation === generation && row.movingTo !== undefined) {
    throw new AfterseqError("conflict", `The move that took "${address}" away is not finished. Repeat that one first.`);
  }
  throw new AfterseqError("exists", `There is already a session "${address}". Remove it first, or fork this one.`);
}

async function carry({ from, to }: MoveOptions, { leaving, coming }: Legs, row: StoredRow): Promise<void> {
  let cursor = await to.call("move.begin", coming);
  for (let key = ""; ; ) {
    const cargo = await from.call("move.read", { address: leaving.address, cursor, key });
    if (cargo.blocks.length + cargo.receipts.length === 0) break;
    cursor = await to.call("move.receive", { ...coming, ...cargo });
    key = cargo.receipts.at(-1)?.key ?? key;
  }
  await to.call("move.arrive", { ...coming, row });
}
