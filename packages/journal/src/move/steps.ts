// A journal's side of a move. A generation's moves are numbered, and each host remembers the last number that it saw,
// in the row or in the tombstone, so a step that is repeated or comes late can be told from a new move.
//
//   the host it leaves:   freeze ──▶ read… ─────────────────────▶ finish (tombstone)      or thaw
//   the host it goes to:        begin ──▶ receive… ──▶ arrive (listed)                    after refuse

import {
  AfterseqError,
  advance,
  type Block,
  type CallHandlers,
  type CallInput,
  type Cursor,
  decodeBlock,
  emptyRow,
  headOf,
  isStub,
  type Leg,
  pageOf,
  parse,
  parseBlock,
  SessionId,
  type StoredRow,
  sameCursor,
  sliceBlock,
} from "#core";
import { checkNotFrozen, type Draft } from "../draft.ts";
import type { Write } from "../group-commit.ts";
import type { Reader } from "../reader.ts";
import type { Records } from "../store.ts";

const receiptsPerRead = 1000;

export function moveSteps(store: Records, reader: Reader, write: Write): CallHandlers {
  const commit = <T>({ address: id }: Leg, decide: (draft: Draft) => T, bytes = 0): Promise<T> =>
    write({ id, bytes, decide });
  const done = (leg: Leg, decide: (draft: Draft, leg: Leg) => void): Promise<null> =>
    commit(leg, (draft) => decide(draft, leg)).then(() => null);
  /** A tombstone from this move or a later one: the session has been here and gone, or the move was called off. */
  const isPast = async ({ generation, moves }: Leg): Promise<boolean> =>
    ((await store.tombstone(generation))?.moves ?? 0) >= moves;
  return {
    async "move.state"({ address, generation }) {
      const [row = null] = await store.rows([address]);
      const tombstone = generation === undefined ? undefined : await store.tombstone(generation);
      return { hostId: store.hostId, row, tombstone: tombstone ?? null };
    },
    "move.freeze": (leg) => commit(leg, (draft) => freeze(draft, leg)),
    async "move.read"({ address, cursor, key }) {
      const { blocks } = await reader.after(address, cursor);
      const receipts = await store.receiptsAfter(cursor.generation, key, receiptsPerRead);
      // Fails if the session went meanwhile, and its receipts with it.
      await reader.locate(address, cursor.generation, 0);
      return { blocks: blocks.map(({ bytes }) => Buffer.from(bytes).toString("base64")), receipts };
    },
    "move.finish": (leg) => done(leg, finish),
    "move.thaw": (leg) => done(leg, thaw),
    async "move.begin"(leg) {
      parse(SessionId, leg.address, "session id");
      let refusal: unknown;
      // In its turn, since it would clear the tombstone of a cancel that was still on its way to the disk.
      const prepare = async (): Promise<void> => {
        refusal = await isPast(leg).then((past) => past && overtaken(leg), AfterseqError.from);
      };
      const decide = (draft: Draft): Cursor => {
        if (refusal) throw refusal;
        return begin(draft, leg);
      };
      return write({ id: leg.address, bytes: 0, prepare, decide });
    },
    "move.receive"(cargo) {
      const blocks = cargo.blocks.map((text) => checked(parseBlock(cargo.generation, Buffer.from(text, "base64"))));
      const bytes = cargo.blocks.reduce((sum, text) => sum + text.length, 0);
      return commit(cargo, (draft) => receive(draft, cargo, blocks), bytes);
    },
    "move.arrive": (arrival) => done(arrival, (draft) => arrive(draft, arrival)),
    async "move.refuse"(leg) {
      const tombstone = await store.tombstone(leg.generation);
      if (tombstone?.kind === "moved" && tombstone.hostId === leg.hostId && tombstone.moves === leg.moves) return null;
      if (await isPast(leg)) throw arrived(leg);
      return done(leg, refuse);
    },
  };
}

function freeze(draft: Draft, leg: Leg): StoredRow {
  const row = draft.fenced(leg.address, leg.generation);
  if (isFrozenFor(row, leg)) return row;
  checkNotFrozen(row);
  if (leg.moves !== (row.moves ?? 0) + 1) throw overtaken(leg);
  if (row.damagedAt !== null) {
    throw new AfterseqError("damaged", `Session "${row.id}" is damaged, and cannot move. Run \`afterseq verify\`.`);
  }
  // An imported chat can end in the middle of a turn that nothing is running.
  if (row.agent !== null && (row.promptId !== null || row.queuedCount > 0)) {
    throw new AfterseqError(
      "conflict",
      `Session "${row.id}" is in a turn. Wait for its end, or \`afterseq cancel\` it.`,
    );
  }
  const lease = row.lease && { epoch: row.lease.epoch, holder: null };
  return draft.put({ ...row, lease, moves: leg.moves, movingTo: leg.hostId });
}

function isFrozenFor(row: StoredRow | undefined, { generation, hostId, moves }: Leg): boolean {
  return row?.generation === generation && row.movingTo === hostId && row.moves === moves;
}

function finish(draft: Draft, leg: Leg): void {
  const { address, generation, hostId, moves } = leg;
  if (isFrozenFor(draft.row(address), leg)) draft.bury(address, generation, { kind: "moved", hostId, moves });
}

function thaw(draft: Draft, leg: Leg): void {
  const row = draft.row(leg.address);
  if (row && isFrozenFor(row, leg)) draft.put({ ...row, movingTo: undefined });
}

function isArriving(row: StoredRow | undefined, { generation, moves }: Leg): boolean {
  return row?.generation === generation && row.arrivingFrom !== undefined && row.moves === moves;
}

function begin(draft: Draft, leg: Leg): Cursor {
  const { address: id, generation, hostId, moves } = leg;
  const row = draft.row(id);
  if (row && isArriving(row, leg)) return headOf(row);
  // A store clears what is left of a generation as it stood before the commit.
  const leaves = draft.changes.some((change) => change.kind === "remove" && change.generation === generation);
  if (leaves || row?.generation === generation) throw overtaken(leg);
  draft.vacate(id);
  return headOf(draft.put({ ...emptyRow({ id, generation, createdAt: draft.now }), moves, arrivingFrom: hostId }));
}

function arriving(draft: Draft, leg: Leg): StoredRow {
  const row = draft.row(leg.address);
  if (row && isArriving(row, leg)) return row;
  throw overtaken(leg);
}

/** Takes the digests again, so that what arrives is what was sent and can be read. */
function checked(block: Block): Block {
  if (!isStub(block) && sameCursor(decodeBlock(block).reduce(advance, block.start), block.end)) return block;
  throw new AfterseqError("damaged", `The records after ${block.start.seq} do not match their digest.`);
}

function receive(draft: Draft, cargo: CallInput<"move.receive">, blocks: Block[]): Cursor {
  const row = arriving(draft, cargo);
  if (cargo.receipts.some(({ head }) => head.generation !== row.generation)) {
    throw new AfterseqError("invalid", "A receipt belongs to another session.");
  }
  // Another run of the same move may have brought some of them.
  const fresh = blocks.flatMap((block) => sliceBlock(block, row.lastSeq, block.end.seq));
  return draft.receive(row, pageOf(headOf(row), fresh).blocks, cargo.receipts);
}

function arrive(draft: Draft, { row, ...leg }: CallInput<"move.arrive">): void {
  const received = arriving(draft, leg);
  if (!sameCursor(headOf(received), headOf(row))) {
    throw new AfterseqError("conflict", `Session "${received.id}" has not been received whole.`);
  }
  const lease = row.lease && { epoch: row.lease.epoch, holder: null };
  const here = { id: received.id, damagedAt: received.damagedAt, moves: leg.moves, lease };
  draft.put({ ...row, ...here, movingTo: undefined, arrivingFrom: undefined });
}

function refuse(draft: Draft, leg: Leg): void {
  const { address, generation, hostId, moves } = leg;
  const row = draft.row(address);
  if (row?.generation === generation && row.arrivingFrom === undefined) throw arrived(leg);
  draft.bury(address, generation, { kind: "moved", hostId, moves });
  // The id may be another session's, which stays.
  if (row && row.generation !== generation) draft.put(row);
}

function overtaken({ address }: Leg): AfterseqError {
  return new AfterseqError("conflict", `Another move of "${address}" got there first. See where it is, and try again.`);
}

function arrived({ address }: Leg): AfterseqError {
  return new AfterseqError("conflict", `Session "${address}" has arrived already. Repeat the move to finish it.`);
}
