// How one session of one peer is kept in step: (state, input) → (state, effects), with no I/O, clock or chance.
//
//             row differs, or a view opens             page that joins, or a newer one
//    at rest ─────────────────────────────▶ attached ◀───────────────────────────────▶ keep it
//       ▲  ▲           caught up               │ │ │
//       │  └───────────────────────────────────┘ │ └─ failed ──▶ waiting ── timer, or news ──▶ at rest
//       └── purge or rescue, cursor cleared ◀── verdict ──▶ halted (moved, or no room to rescue)
//
// 1. Every attach carries a cursor, and its first page is taken only because the host found that cursor on its history.
// 2. Only the present attach is heard. Whatever outdates an attach ends it, and its late replies are dropped by id.
// 3. A row never changes the copy. It hides a copy of another generation, and prompts an attach; a verdict settles it.
// 4. `caughtUp` rests on what the present link has said, and is cleared with it.
// 5. An answer that the row contradicts holds for a heartbeat, and is then asked for again. Rows trail answers and can
//    be skipped, so a host that went elsewhere and was restored to the row's own cursor may never change that row.

import {
  backoffMs,
  type Cursor,
  type Failure,
  type Freshness,
  headOf,
  limits,
  type Row,
  sameCursor,
  startOf,
  type Verdict,
} from "#core";

/** `keep` brings the copy up to the row; `follow` stays attached. */
export type Demand = "none" | "keep" | "follow";

export interface SyncState {
  /** The last row that the host gave. */
  readonly row: Row;
  /** False once the host's list lacks the session. */
  readonly listed: boolean;
  /** Whether a link is up and has given its complete list. */
  readonly linked: boolean;
  readonly demand: Demand;
  /** The end of what has been taken. */
  readonly cursor: Cursor | null;
  /** `about` is the row that prompted it. */
  readonly attach: { readonly id: number; readonly follow: boolean; readonly about: string } | null;
  /** The row that the last finished attach was about. Rows can trail pages, and must not prompt the same attach again. */
  readonly answered: string | null;
  readonly caughtUp: boolean;
  /** The grace for a cursor that differs from its row: the seq that settles it, and the timer that ends it. */
  readonly apart: { readonly seq: number; readonly timer: number } | null;
  /** The timer that allows the next attach. */
  readonly waiting: number | null;
  readonly failures: number;
  /** How often this link has ended the copy's history. */
  readonly rescues: number;
  readonly error: Failure | null;
  /** A verdict that could not be acted on. The copy stays as it is, stale. */
  readonly halted: Verdict | null;
  /** Numbers attaches and timers. */
  readonly lastId: number;
}

export type SyncInput =
  /** Null when the host's list lacks the session. `awaitsCopy`: it has just moved here, and its copy is due to follow. */
  | { kind: "row"; row: Row | null; awaitsCopy?: boolean }
  | { kind: "unlinked" }
  | { kind: "demand"; demand: Demand }
  /** The copy now ends here: it was loaded, adopted, dropped or found damaged. */
  | { kind: "cursor"; cursor: Cursor | null }
  | { kind: "page"; attach: number; start: Cursor; end: Cursor; caughtUp: boolean }
  | { kind: "verdict"; attach: number; verdict: Verdict; canRescue: boolean; canFollow: boolean }
  | { kind: "failed"; attach: number; error: Failure }
  | { kind: "timer"; timer: number }
  /** What followed from a `moved` verdict is done. */
  | { kind: "left" }
  /** What halted it, or made it fail, may have changed. */
  | { kind: "reconsider" };

export type SyncEffect =
  | { kind: "attach"; id: number; cursor: Cursor; follow: boolean }
  | { kind: "detach" }
  /** Keep the page that was the input. */
  | { kind: "keep" }
  | { kind: "purge" }
  | { kind: "rescue"; reason: "diverged" | "unknown" | "damaged" }
  | { kind: "moved" }
  /** In place of any earlier timer. */
  | { kind: "timer"; timer: number; delayMs: number };

export function initialState(row: Row): SyncState {
  return {
    ...unconfirmed,
    row,
    listed: true,
    linked: false,
    demand: "none",
    cursor: null,
    attach: null,
    failures: 0,
    rescues: 0,
    lastId: 0,
    halted: null,
  };
}

/** What is forgotten when the link ends, or the host's history may have changed. */
const unconfirmed = { answered: null, caughtUp: false, apart: null, waiting: null, error: null } as const;

/** Past this many on one link, each waits longer, or a host that disowns all that it sends would be asked without pause. */
const promptRescues = 3;

export function step(state: SyncState, input: SyncInput): { state: SyncState; effects: SyncEffect[] } {
  const effects: SyncEffect[] = [];
  const stale = "attach" in input && input.attach !== state.attach?.id;
  return { state: stale ? state : settle(take(state, input, effects), effects), effects };
}

function take(state: SyncState, input: SyncInput, effects: SyncEffect[]): SyncState {
  switch (input.kind) {
    case "row": {
      const next = takeRow(state, input.row, effects);
      return input.awaitsCopy ? wait(next, limits.heartbeatMs, effects) : next;
    }
    case "unlinked":
      return { ...detach(state, effects), ...unconfirmed, linked: false, failures: 0, rescues: 0 };
    case "demand": {
      const next = { ...state, demand: input.demand };
      if (input.demand === "none") return { ...detach(next, effects), ...unconfirmed, cursor: null, halted: null };
      return state.attach?.follow === (input.demand === "follow") ? next : detach(next, effects);
    }
    case "cursor":
      return { ...detach(state, effects), ...unconfirmed, cursor: input.cursor, halted: null };
    case "left":
      return gone(detach(state, effects), effects);
    case "page":
      return takePage(state, input, effects);
    case "verdict":
      return takeVerdict(detach(state, effects), input, effects);
    case "failed":
      return fail(state, input.error, effects);
    case "timer":
      if (input.timer === state.waiting) return { ...state, waiting: null };
      return input.timer === state.apart?.timer ? { ...state, apart: null, answered: null, caughtUp: false } : state;
    case "reconsider":
      return state.linked ? { ...state, halted: null, waiting: null, error: null } : state;
  }
}

function takeRow(state: SyncState, row: Row | null, effects: SyncEffect[]): SyncState {
  const next = { ...state, row: row ?? state.row, listed: row !== null, linked: true };
  const old = state.row;
  const continues =
    state.linked &&
    state.listed &&
    next.listed &&
    next.row.generation === old.generation &&
    next.row.damagedAt === old.damagedAt &&
    next.row.moves === old.moves &&
    (next.row.lastSeq > old.lastSeq || next.row.cursor === old.cursor) &&
    (next.row.lastSeq !== state.cursor?.seq ||
      sameCursor(headOf(next.row), state.cursor) ||
      next.row.cursor === old.cursor);
  if (!continues) return { ...detach(next, effects), ...unconfirmed, halted: null };
  // The hop beyond the host is back. What was level with a stale row, or was answered before, proves nothing now, and no
  // backoff need be waited out.
  return old.freshness === "stale" && next.row.freshness !== "stale"
    ? { ...next, waiting: null, caughtUp: false, answered: null }
    : next;
}

function takePage(state: SyncState, page: Extract<SyncInput, { kind: "page" }>, effects: SyncEffect[]): SyncState {
  const { start, end } = page;
  const from = position(state);
  const jumps = start.generation === from.generation && start.seq > from.seq && end.seq > start.seq;
  if (isHidden(state) || !(jumps || sameCursor(start, from))) {
    return fail(state, { code: "history_ended", message: "The host sent records of another history." }, effects);
  }
  if (end.seq > start.seq) effects.push({ kind: "keep" });
  const next = { ...state, cursor: end };
  if (!page.caughtUp) return next;
  const done = { ...next, failures: 0, error: null, answered: state.attach?.about ?? null };
  // The row may have moved on since this page was read. If it stays ahead, `apart` takes this back.
  return { ...(state.attach?.follow ? done : detach(done, effects)), caughtUp: true };
}

function takeVerdict(
  state: SyncState,
  { verdict, canRescue, canFollow }: Extract<SyncInput, { kind: "verdict" }>,
  effects: SyncEffect[],
): SyncState {
  const { seq } = position(state);
  const cleared = { ...state, ...unconfirmed, cursor: null };
  const halted = { ...state, ...unconfirmed, halted: verdict };
  switch (verdict.kind) {
    case "deleted":
      effects.push({ kind: "purge" });
      return gone(state, effects);
    case "moved":
      if (!canFollow || !isMove(verdict))
        return fail(state, { code: "conflict", message: "The session is moving between hosts." }, effects);
      effects.push({ kind: "moved" });
      return halted;
    case "unknown":
    case "diverged":
    case "damaged":
      if (!canRescue) return halted;
      effects.push({ kind: "rescue", reason: verdict.kind });
      if (verdict.kind === "unknown") return gone(state, effects);
      cleared.rescues += 1;
      if (cleared.rescues > promptRescues) {
        const error = { code: "history_ended", message: "The host keeps disowning the records that it sent." } as const;
        return fail({ ...cleared, failures: cleared.rescues - promptRescues }, error, effects);
      }
      // Starting afresh cannot mend a verdict on the very start, so that waits like a failure.
      return seq > 0
        ? cleared
        : fail(cleared, { code: "damaged", message: "The host cannot read this session." }, effects);
  }
}

/** The host no longer has the cursor's generation. If the row still names it, the row has a heartbeat to follow. */
function gone(state: SyncState, effects: SyncEffect[]): SyncState {
  const next = { ...state, ...unconfirmed, cursor: null, halted: null };
  const named = state.listed && state.row.generation === position(state).generation;
  return named ? wait(next, limits.heartbeatMs, effects) : next;
}

function fail(state: SyncState, error: Failure, effects: SyncEffect[]): SyncState {
  const next = { ...detach(state, effects), error, caughtUp: false, failures: state.failures + 1 };
  return wait(next, backoffMs(state.failures), effects);
}

function wait(state: SyncState, delayMs: number, effects: SyncEffect[]): SyncState {
  const timer = state.lastId + 1;
  effects.push({ kind: "timer", timer, delayMs });
  return { ...state, apart: null, waiting: timer, lastId: timer };
}

function detach(state: SyncState, effects: SyncEffect[]): SyncState {
  if (!state.attach) return state;
  effects.push({ kind: "detach" });
  return { ...state, attach: null };
}

/** Draws what follows from any input: whether it is caught up, and whether to attach. */
function settle(state: SyncState, effects: SyncEffect[]): SyncState {
  if (!state.linked || state.halted || state.waiting !== null || state.demand === "none") return state;
  if (isOver(state)) return state;
  const { row } = state;
  const cursor = position(state);
  const level =
    state.listed && sameCursor(cursor, headOf(row)) && !(row.damagedAt !== null && row.damagedAt <= cursor.seq);

  const follow = state.demand === "follow";
  const about = state.listed ? row.cursor : "unlisted";
  const answered = !follow && !level && state.answered === about;

  let next = state;
  if (level && !follow) next = { ...next, error: null };
  if (level && !next.error) next = { ...next, caughtUp: true };
  if (next.apart && (level || cursor.seq >= next.apart.seq)) next = { ...next, apart: null };
  if (!next.apart && (answered || (next.caughtUp && cursor.seq < row.lastSeq))) {
    const timer = next.lastId + 1;
    effects.push({ kind: "timer", timer, delayMs: limits.heartbeatMs });
    next = { ...next, apart: { seq: Math.max(row.lastSeq, cursor.seq + 1), timer }, lastId: timer };
  }

  if (next.attach || answered || (level && !follow)) return next;
  const id = next.lastId + 1;
  effects.push({ kind: "attach", id, cursor, follow });
  return { ...next, attach: { id, follow, about }, lastId: id };
}

/** A finished move, by its number among the session's moves. */
export type Move = Extract<Verdict, { kind: "moved" }> & { moves: number };

/** A `moved` verdict has no number while the session is still arriving at the very host that gives it. */
export function isMove(verdict: Verdict | null | undefined): verdict is Move {
  return verdict?.kind === "moved" && verdict.moves !== undefined;
}

/** The cursor, or the start of the row's generation when nothing has been taken. */
export function position({ cursor, row }: SyncState): Cursor {
  return cursor ?? startOf(row.generation);
}

/** Whether the copy is of a generation that the host no longer lists, and so must not be shown. */
export function isHidden({ cursor, row, halted }: SyncState): boolean {
  return cursor !== null && cursor.generation !== row.generation && halted === null;
}

/** Whether the session is gone from its host, and nothing of it is left here. */
export function isOver({ listed, cursor }: SyncState): boolean {
  return !listed && cursor === null;
}

export function freshnessOf(state: SyncState): Freshness {
  if (!state.linked || state.halted || state.error) return "stale";
  const current = state.listed && (state.caughtUp || state.demand === "none");
  return current || state.row.freshness === "stale" ? state.row.freshness : "syncing";
}
