import { readdirSync } from "node:fs";
import { join } from "node:path";
import { deflateRawSync } from "node:zlib";
import fc from "fast-check";
import { expect, test } from "vitest";
import { connect, openMux } from "#client";
import { Address, emptyRow, limits, ownRow, pack, parse, Row, sealBlocks, startOf, systemRuntime, unpack } from "#core";
import { closing, notes, readAll, scratch } from "../support/scratch.ts";
import { batch, forge, mangled, mangledBytes, packedArray, resigned, runs } from "./values.ts";

const start = startOf("g");
const blockOf = (events, from = start) =>
  sealBlocks(
    from,
    events.map((event, i) => ({ seq: from.seq + i + 1, at: 1, event })),
  )[0];
const honest = blockOf(notes(3));
const rowAt = ({ seq, digest }, id = "a") =>
  ownRow({ ...emptyRow({ id, generation: "g", createdAt: 1 }), lastSeq: seq, digest }, null);
const list = (rows) => ({ kind: "rows", json: JSON.stringify({ kind: "list", rows, changed: null }) });
const page = (blocks, from = start) => ({ kind: "page", start: from, blocks, caughtUp: true });

/** A host in this process that answers each kind of frame as `script` says: with frames, or with a batch's bytes. */
function mockHost(script) {
  const heard = { attach: 0, page: 0, dial: 0 };
  const answers = {
    hello: () => [{ kind: "welcome", version: 1, hostId: "h" }],
    watch: () => [list([rowAt(honest.end)])],
    call: () => [{ kind: "reply", json: JSON.stringify(rowAt(honest.end)) }],
    attach: ({ request }) => [page(request.cursor.seq === 0 ? [honest.bytes] : [], request.cursor)],
    page: () => [{ kind: "failed", error: { code: "invalid", message: "No." } }],
    ...script,
  };
  const dial = async () => {
    heard.dial += 1;
    let events;
    const wire = {
      open(given) {
        events = given;
      },
      send(bytes, flushed) {
        flushed();
        for (const frame of unpack(bytes.subarray(4))) {
          heard[frame.kind] += 1;
          for (const answer of answers[frame.kind]?.(frame) ?? []) {
            const reply = batch(answer instanceof Uint8Array ? answer : pack([{ id: frame.id, ...answer }]));
            setImmediate(() => events.data(reply));
          }
        }
      },
      close() {},
    };
    return { wire, token: "" };
  };
  return { dial, heard };
}

/** No timer fires, so whatever a client does again and again here, it does without pause. */
const frozen = { ...systemRuntime, now: () => 1, after: () => () => {} };
async function turns(count: number) {
  for (let i = 0; i < count; i++) await new Promise(setImmediate);
}

const deflated = (raw, fields = {}) => forge({ rawBytes: raw.length, start, body: deflateRawSync(raw), ...fields });
const bodyOf = (event) => [[1], [0], [], "", [], [event]];
const aroundEvent = (value) => Buffer.concat([pack(bodyOf({ type: "a", value: null })).subarray(0, -1), value]);
const jsonAround = (value) => Buffer.from(JSON.stringify(bodyOf({ type: "a", b: null })).replace("null", value));
/** Blocks of `count` chunks each, all of one form. */
const chunkBlocks = (blocks, count, fields = {}) => {
  const form = JSON.stringify({ type: "a", update: { content: { text: "" } }, ...fields });
  const [zeros, ones] = [0, 1].map((n) => Array(count).fill(n));
  const raw = Buffer.from(pack([zeros, ones, zeros, "", [form], []]));
  const place = (seq) => (seq === 0 ? start : { seq, digest: 1 });
  return Array.from({ length: blocks }, (_, i) => deflated(raw, { count, start: place(i * count) }));
};
const manyBigBlocks = () => {
  const raw = Buffer.from(pack(bodyOf({ type: "a".repeat(1e6) })));
  const body = deflateRawSync(raw);
  const place = (seq) => (seq === 0 ? start : { seq, digest: 1 });
  return Array.from({ length: 2000 }, (_, seq) => forge({ rawBytes: raw.length, start: place(seq), body }));
};

test.each([
  ["inflates past what it says", () => [deflated(Buffer.alloc(2e7), { rawBytes: 100 })]],
  ["says that it inflates to 4 GB", () => [deflated(Buffer.alloc(10), { rawBytes: 2 ** 32 - 1 })]],
  ["decodes to five million arrays", () => [deflated(aroundEvent(packedArray(5e6, 0x90)))]],
  ["does so as JSON", () => [deflated(jsonAround(`[${"[],".repeat(5e6)}0]`), { encoding: 2 })]],
  ["is nested 2,000 deep", () => [deflated(aroundEvent(Buffer.concat([Buffer.alloc(2000, 0x91), Buffer.of(0)])))]],
  ["is so as JSON", () => [deflated(jsonAround(`${"[".repeat(2e3)}${"]".repeat(2e3)}`), { encoding: 2 })]],
  ["is one of 2,000 that inflate to 2 GB together", manyBigBlocks],
  ["stands for a million chunks", () => chunkBlocks(1, 1e6)],
  ["is one of 200 that stand for 100,000 chunks together", () => chunkBlocks(200, 500)],
  ["repeats a big form", () => chunkBlocks(1, 500, { big: "a".repeat(5000) })],
  ["has a form that its chunks would share a part of", () => chunkBlocks(1, 500, { shared: {} })],
])("a block that %s is an error for a reader and for a view", async (_, make) => {
  const blocks = make();
  const { dial } = mockHost({ attach: () => [page(blocks)] });
  const host = closing(await connect({ dial }));
  await expect(readAll(await host.session("a")).then(() => "read")).rejects.toMatchObject({
    code: expect.stringMatching(/damaged|unreachable/),
  });

  const mux = closing(await openMux({ peers: { vm: { dial } }, runtime: frozen }));
  const view = mux.open("vm/a");
  await expect.poll(() => view.getSnapshot().error?.code).toMatch(/damaged|unreachable/);
  expect(view.getSnapshot()).toMatchObject({ records: [], freshness: "stale" });
});

test("a block that is forged in the same way, within the limits, is read", async () => {
  const forged = [
    deflated(aroundEvent(Buffer.of(1))),
    deflated(jsonAround("1"), { encoding: 2 }),
    ...chunkBlocks(1, 500),
  ];
  const counts = [];
  for (const block of forged) {
    const host = closing(await connect({ dial: mockHost({ attach: () => [page([block])] }).dial }));
    counts.push((await readAll(await host.session("a"))).length);
  }
  expect(counts).toEqual([1, 1, 500]);
});

const verdict = (kind) => ({ kind: "verdict", verdict: { kind } });
let digest = 0;
test.each([
  ["gives records and then disowns them", () => [page([blockOf(notes(1, ++digest)).bytes]), verdict("diverged")]],
  ["calls its records damaged as soon as it has sent them", () => [page([honest.bytes]), verdict("damaged")]],
  ["disowns every cursor", () => [verdict("diverged")]],
  ["says that a listed session is deleted", () => [verdict("deleted")]],
  ["says that the session has moved to itself", () => [{ kind: "verdict", verdict: { kind: "moved", hostId: "h" } }]],
  ["fails every attach", () => [{ kind: "failed", error: { code: "storage", message: "No." } }]],
  ["never gets as far as its row", ({ request }) => [page([], request.cursor)]],
  ["drops the link at every attach", () => [Buffer.of(0xc1)]],
])("a host that %s is not asked again and again without pause", async (_, attach) => {
  const { dial, heard } = mockHost({ attach });
  const mux = closing(await openMux({ peers: { vm: { dial } }, runtime: frozen }));
  mux.open("vm/a");
  await turns(300);
  expect(heard.attach).toBeGreaterThan(0);
  expect(heard.attach + heard.page + heard.dial).toBeLessThan(20);
});

test("a view of big events holds a bounded amount of them", async () => {
  const raw = Buffer.from(pack(bodyOf({ type: "a".repeat(4e6) })));
  const body = deflateRawSync(raw);
  const place = (seq) => (seq === 0 ? start : { generation: "g", seq, digest: 1 });
  const at = (seq) => page([forge({ rawBytes: raw.length, start: place(seq - 1), body })], place(seq - 1));
  const { dial } = mockHost({
    watch: () => [list([rowAt(place(100))])],
    attach: () => Array.from({ length: 30 }, (_, i) => at(71 + i)),
    page: ({ request }) => [at(request.before.seq)],
  });
  const view = closing(await openMux({ peers: { vm: { dial } } })).open("vm/a");
  await expect.poll(() => !view.getSnapshot().loading && view.getSnapshot().records.at(-1)?.seq).toBe(100);
  expect(view.getSnapshot().records.length * raw.length).toBeLessThan(5 * limits.eventBytes);
});

test("a host's ids and rows reach no file outside the copies, no other peer, and do not stop the next open", async () => {
  const folder = scratch();
  const path = join(folder, "copies");
  const ids = ["..", "../../escape", "..\\..\\escape", "/tmp/escape", "../other/a", "__proto__", "x".repeat(799), "b"];
  const rows = ids.map((id) => rowAt(honest.end, id));
  const posing = { ...rowAt(honest.end, "c"), rescued: { from: "other/a", reason: "unknown", at: 1, firstSeq: 1 } };
  const endless = (frame) => ({ ...frame, json: frame.json.replace('"createdAt":1', '"createdAt":1e999') });
  const hosts = {
    vm: mockHost({ watch: () => [list([...rows, posing])] }),
    far: mockHost({ watch: () => [endless(list([rowAt(honest.end)]))] }),
    other: mockHost({}),
  };
  const mux = await openMux({
    path,
    peers: Object.fromEntries(Object.entries(hosts).map(([name, { dial }]) => [name, { dial }])),
  });
  await mux.sync().catch(() => {});
  // These rows go on to the mux's own clients, which would refuse the whole list for one bad row.
  for (const row of await mux.call("list", {}))
    expect(parse(Row, JSON.parse(JSON.stringify(row)), "row").rescued).toBeNull();
  await mux.removePeer("vm");
  for (const { address } of await mux.call("list", {})) parse(Address, address, "address");
  await mux.close();

  expect(readdirSync(folder)).toEqual(["copies"]);
  const again = closing(await openMux({ path }));
  expect((await again.call("copies", {})).error).toBeNull();
  expect((await again.snapshot("other/a")).records.length).toBe(3);
});

test("mangled frames from a host never throw out of a client, nor leave a view with a broken run", async () => {
  const next = blockOf(notes(2, 4), honest.end);
  const change = { kind: "change", rows: [rowAt(next.end)], removed: ["a"] };
  const forAttach = fc.oneof(
    ...[page([honest.bytes]), page([next.bytes], honest.end), verdict("unknown"), verdict("diverged")].map(mangled),
    mangledBytes(honest.bytes).map((bytes) => page([resigned(bytes)])),
    mangledBytes(next.bytes).map((bytes) => page([resigned(bytes)], honest.end)),
    mangledBytes(Buffer.from(pack([{ id: 2, ...page([honest.bytes]) }]))),
  );
  const forWatch = mangled(change).map((body) => ({ kind: "rows", json: JSON.stringify(body) }));
  const some = (frames) => fc.array(frames, { minLength: 1, maxLength: 3 });
  let shown = 0;
  const property = fc.asyncProperty(some(forAttach), fc.array(forWatch, { maxLength: 1 }), async (pages, rows) => {
    let left = 3;
    const attach = () => (left-- > 0 ? pages : []);
    const { dial } = mockHost({ attach, page: attach, watch: () => [list([rowAt(honest.end)]), ...rows] });
    const mux = await openMux({ peers: { vm: { dial } }, runtime: frozen });
    const view = mux.open("vm/a");
    for (let turn = 0; turn < 10; turn++) {
      await turns(1);
      const { records } = view.getSnapshot();
      expect(records.every(({ seq }, i) => seq === records[0].seq + i)).toBe(true);
      shown += records.length;
    }
    await mux.close();

    left = 1;
    const host = await connect({ dial }, frozen);
    const reading = host
      .session("a")
      .then(readAll)
      .catch((error) => error);
    await turns(5);
    await host.close();
    const outcome = await reading;
    if (outcome instanceof Error) expect(outcome.name).toBe("AfterseqError");
  });
  await fc.assert(property, runs(400));
  expect(shown).toBeGreaterThan(0);
});
