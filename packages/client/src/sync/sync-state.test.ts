import { expect, test } from "vitest";
import { emptyRow, ownRow } from "#core";
import { freshnessOf, initialState, isHidden, step } from "./sync-state.ts";

const at = (seq, digest = seq, generation = "g") => ({ generation, seq, digest });
const rowAt = ({ generation, seq, digest }, more = {}) =>
  ownRow({ ...emptyRow({ id: "a", generation, createdAt: 0 }), lastSeq: seq, digest, ...more }, null);

/** A session with a copy up to 5, whose host has just listed `head`. */
function session(demand, head = at(5)) {
  let state = initialState(rowAt(at(5)));
  const give = (input) => {
    const result = step(state, input);
    state = result.state;
    return result.effects.map(({ kind }) => kind);
  };
  give({ kind: "demand", demand });
  give({ kind: "cursor", cursor: at(5) });
  const first = give({ kind: "row", row: rowAt(head) });
  return {
    first,
    give,
    page: (start, end, attach = state.attach.id) => give({ kind: "page", attach, start, end, caughtUp: true }),
    verdict: (kind, attach = state.attach.id) => give({ kind: "verdict", attach, verdict: { kind }, canRescue: true }),
    timeUp: () => give({ kind: "timer", timer: state.lastId }),
    get state() {
      return state;
    },
    get freshness() {
      return freshnessOf(state);
    },
  };
}

test("a copy is current when its cursor equals its row's, and equal seqs prove nothing", () => {
  expect(session("keep")).toMatchObject({ first: [], freshness: "live" });
  expect(session("keep", at(5, 99))).toMatchObject({ first: ["attach"], freshness: "syncing" });
  expect(session("keep", at(5, 5, "other"))).toMatchObject({ first: ["attach"], freshness: "syncing" });
});

test("nothing from an earlier attach is heard, even if it would fit", () => {
  const each = session("follow");
  const earlier = each.state.attach.id;
  each.give({ kind: "unlinked" });
  each.give({ kind: "row", row: rowAt(at(5)) });
  const before = each.state;
  expect([each.page(at(5), at(6), earlier), each.verdict("deleted", earlier)]).toEqual([[], []]);
  expect(each.state).toBe(before);
});

test.each([
  ["another digest", at(5, 99), at(6)],
  ["an earlier seq", at(4), at(6)],
  ["a later seq of another generation", at(7, 7, "other"), at(8, 8, "other")],
  ["a later seq, with no records", at(7), at(7)],
])("a page that starts at %s is not kept", (_, start, end) => {
  const each = session("follow");
  expect(each.page(start, end)).toEqual(["detach", "timer"]);
  expect([each.state.cursor, each.freshness]).toEqual([at(5), "stale"]);
});

test("a page is not kept on a copy that the row has outdated", () => {
  const each = session("follow", at(1, 1, "other"));
  expect(isHidden(each.state)).toBe(true);
  expect(each.page(at(5), at(6))).not.toContain("keep");
});

test.each([
  ["goes back", rowAt(at(3))],
  ["has another digest at the cursor", rowAt(at(6, 99))],
  ["names another generation", rowAt(at(9, 9, "other"))],
  ["reports damage", rowAt(at(6), { damagedAt: 2 })],
  ["has been away and back", rowAt(at(6), { moves: 2 })],
  ["is gone", null],
])("a row that %s has the cursor judged again", (_, row) => {
  const each = session("follow");
  each.page(at(5), at(6));
  expect(each.give({ kind: "row", row })).toEqual(["detach", "attach"]);
});

test("a row that trails the pages prompts no second attach", () => {
  const each = session("keep", at(6));
  expect(each.page(at(5), at(7))).toEqual(["keep", "detach", "timer"]);
  expect(each.give({ kind: "row", row: rowAt(at(7)) })).toEqual([]);
});

test("a generation that is gone is not attached again while the row still names it", () => {
  for (const [verdict, effect] of [
    ["deleted", "purge"],
    ["unknown", "rescue"],
  ]) {
    expect(session("follow").verdict(verdict)).toEqual(["detach", effect, "timer"]);
  }
});

test.each([
  ["is ahead of the row", (each) => each.page(at(5), at(7))],
  ["is behind the row", (each) => each.page(at(5), at(5))],
  ["has another digest than the row", (each) => each.page(at(5), at(6, 99))],
  ["disowns the row's generation", (each) => each.verdict("unknown")],
])("an answer that %s is asked for again if the row does not follow", (_, answer) => {
  const each = session("keep", at(6));
  expect(answer(each)).toContain("timer");
  expect([each.timeUp(), each.freshness]).toEqual([["attach"], "syncing"]);
});

test("what one link confirmed does not count on the next", () => {
  const each = session("keep");
  each.give({ kind: "unlinked" });
  expect(each.freshness).toBe("stale");
  each.give({ kind: "row", row: rowAt(at(6)) });
  expect(each.freshness).toBe("syncing");
});

test("a session is no fresher than its host says that it is", () => {
  const each = session("keep");
  each.give({ kind: "row", row: { ...rowAt(at(5)), freshness: "stale" } });
  expect(each.freshness).toBe("stale");
});

test("being level with a stale row gives no grace once the hop beyond is back", () => {
  const each = session("follow");
  each.give({ kind: "row", row: { ...rowAt(at(5)), freshness: "stale" } });
  each.give({ kind: "row", row: rowAt(at(100)) });
  expect(each.freshness).toBe("syncing");
});

test("a generation that was gone is asked for again once the hop beyond is back and still lists it", () => {
  const each = session("follow");
  each.verdict("unknown");
  each.give({ kind: "row", row: { ...rowAt(at(5)), freshness: "stale" } });
  expect(each.give({ kind: "row", row: rowAt(at(5)) })).toEqual(["attach"]);
});
