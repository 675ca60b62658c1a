// Each test sends bad input to a server of its own, which has a small heap, while a good client goes on appending.

import { once } from "node:events";
import { join } from "node:path";
import fc from "fast-check";
import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import WebSocket from "ws";
import { connect } from "#client";
import { AppendFramer, AppendUnframer, limits, linkPath, pack, parseLink, startOf, unpack } from "#core";
import { smallHeap, Trial } from "../../scripts/faults/trial.ts";
import { closing, notes } from "../support/scratch.ts";
import { batch, mangled, mangledBytes, packedArray, runs } from "./values.ts";

const trial = new Trial(1);
let link: string;
let good;
let session;
let appended = 0;

beforeAll(async () => {
  link = await trial.start(smallHeap).ask("host", { path: join(trial.folder, "journal") });
  good = await connect(link);
  session = await good.create({ id: "good" });
});
afterEach(carryOn);
afterAll(async () => {
  await good.close();
  await trial.close();
});

async function carryOn() {
  expect((await session.append(notes(1))).seq).toBe(++appended);
}

/** A socket that sends what it is told to. */
async function dial(headers = {}) {
  const { url, token } = parseLink(link, {});
  const socket = new WebSocket(`ws://${url.host}${linkPath}`, { headers });
  closing({ close: () => socket.terminate() });
  const frames = [];
  let received = Buffer.alloc(0);
  socket.on("error", () => {});
  socket.on("message", (bytes) => {
    received = Buffer.concat([received, bytes]);
    for (let end; received.length >= 4 && received.length >= 4 + received.readUInt32BE(); ) {
      end = 4 + received.readUInt32BE();
      frames.push(...unpack(received.subarray(4, end)));
      received = received.subarray(end);
    }
  });
  const closed = new Promise((resolve) => socket.on("close", resolve));
  await once(socket, "open");
  const sendBytes = (bytes) => {
    for (let at = 0; at < bytes.length; at += limits.messageBytes)
      socket.send(bytes.subarray(at, at + limits.messageBytes));
  };
  const send = (...some) => sendBytes(batch(pack(some)));
  const isOver = () => socket.readyState === WebSocket.CLOSED || frames.some(({ kind }) => kind === "refused");
  /** Resolves with the frame that `wanted` picks, or with nothing once the link is over. */
  const next = (wanted) =>
    new Promise((resolve) => {
      const look = () => {
        const frame = frames.find(wanted);
        if (!frame && !isOver()) return;
        socket.off("message", look).off("close", look);
        resolve(frame);
      };
      socket.on("message", look).on("close", look);
      look();
    });
  const hello = async () => {
    send({ kind: "hello", version: 1, token });
    await next(({ kind }) => kind === "welcome");
    return wire;
  };
  const wire = { socket, frames, closed, sendBytes, send, next, hello };
  return wire;
}

const welcomed = async () => (await dial()).hello();
const meta = { kind: "call", id: 2 ** 40, name: "meta", json: "{}" };
/** Whether the link still answers. */
const answers = async ({ send, next }) => {
  send(meta);
  return (await next(({ id }) => id === meta.id)) !== undefined;
};
const prefix = (length) => batch(Buffer.alloc(0)).fill(Buffer.from(length.toString(16).padStart(8, "0"), "hex"));

test("a socket message past the limit ends that link alone", async () => {
  const wire = await welcomed();
  wire.socket.send(Buffer.alloc(limits.messageBytes + 1));
  expect(await wire.closed).toBe(1009);
});

test("compression of messages is not agreed to, so no message can inflate", async () => {
  expect((await dial()).socket.extensions).toBe("");
});

test("a frame past the limit is refused at its first four bytes, and the limit is small until a token is shown", async () => {
  for (const [wire, limit] of [
    [await dial(), limits.helloBytes],
    [await welcomed(), limits.frameBytes],
  ]) {
    wire.sendBytes(prefix(limit + 1));
    expect(await answers(wire)).toBe(false);
  }
});

test.each([
  ["twelve million arrays", () => packedArray(12e6, 0x90)],
  ["an array that claims four billion items", () => Buffer.from("ddffffffff00", "hex")],
  ["a million levels of nesting", () => Buffer.alloc(1e6, 0x91)],
])("a frame of %s ends its link before it is decoded", async (_, body) => {
  const wire = await welcomed();
  wire.sendBytes(batch(body()));
  expect(await answers(wire)).toBe(false);
});

test.each([
  ["six million objects", () => `[{"type":"a","b":[${"{},".repeat(6e6)}0]}]`],
  ["ten million levels of nesting", () => "[".repeat(1e7)],
  ["one level too many", () => `[{"type":"a","b":${"[".repeat(256)}${"]".repeat(256)}}]`],
  ["an event past the limit", () => `[{"type":"a"},{"type":"${"a".repeat(limits.eventBytes)}"}]`],
])("an append of %s is refused whole, and its link goes on", async (_, text) => {
  const wire = await welcomed();
  wire.send(new AppendFramer().frame(1, [{ address: "good", generation: session.generation, json: text() }]));
  expect(await wire.next(({ id }) => id === 1)).toMatchObject({ heads: [], failures: [[0, { code: "too_large" }]] });
  expect(await answers(wire)).toBe(true);
});

test("a bad append fails alone, among those that share its frame", async () => {
  const { address, generation } = await good.create();
  const sound = { address, generation, json: '[{"type":"a"}]' };
  const faults = [
    { address: "\0" },
    { generation: "?" },
    { json: '[{"type":"a"},' },
    { json: '{"type":"b"}]' },
    { key: "" },
    ...["{", '{"type":"no chunk"}', '{"type":"a","update":{"content":{"text":"","shared":{}}}}'].map((json) => ({
      json: { form: { json }, text: "" },
    })),
    // An emoji, cut in two.
    ...["\ud83d", "\ude00"].map((text) => ({
      json: { form: { json: '{"type":"a","update":{"content":{"text":""}}}' }, text },
    })),
  ];
  const wire = await welcomed();
  wire.send(new AppendFramer().frame(1, [sound, ...faults.map((fault) => ({ ...sound, ...fault })), sound]));
  const got = (column) => wire.frames.flatMap((frame) => frame[column] ?? []);
  await expect.poll(() => got("heads")).toEqual([0, 1, expect.any(Number), 11, 2, expect.any(Number)]);
  expect(
    got("failures")
      .map(([index, { code }]) => `${index} ${code}`)
      .sort(),
  ).toEqual(faults.map((_, i) => `${i + 1} invalid`).sort());
});

test("text that is not well-formed is refused, and not mended on its way", async () => {
  const { address, generation } = await good.create();
  const json = `[{"type":"a","text":"${"x".repeat(100)}\ud800"}]`;
  await expect(good.source.append({ address, generation, json })).rejects.toMatchObject({ code: "invalid" });
});

test("appends reach their own sessions when a link has named more than it can number", () => {
  const [framer, unframer] = [new AppendFramer(), new AppendUnframer()];
  const request = (n) => ({ address: `s${n}`, generation: `g${n}`, json: `[${n}]` });
  for (let from = 0; from < 2.5 * limits.requestsPerLink; from += 200) {
    const requests = [request(0), ...Array.from({ length: 200 }, (_, i) => request(from + i))];
    expect(JSON.stringify(unframer.requests(framer.frame(1, requests)))).toBe(JSON.stringify(requests));
  }
});

test("a frame that comes a byte at a time is put together", async () => {
  const wire = await welcomed();
  for (const byte of batch(pack([{ ...meta, json: `{${" ".repeat(9000)}}` }]))) wire.socket.send(Buffer.of(byte));
  expect(await wire.next(({ id }) => id === meta.id)).toMatchObject({ kind: "reply" });
});

test("attaches and watches past their limits are refused", async () => {
  const wire = await welcomed();
  const request = { address: "good", cursor: startOf(session.generation), follow: true, newest: false };
  const last = limits.attachesPerLink + 100;
  for (let id = 1; id <= last; id += 100) {
    wire.send(
      ...Array.from({ length: Math.min(100, last - id + 1) }, (_, i) => ({ kind: "attach", id: id + i, request })),
    );
    if (id % 4000 === 1) await carryOn();
  }
  for (let i = 0; i <= limits.watchesPerLink; i++) wire.send({ kind: "watch", id: 1e6 + i, buckets: [] });
  await wire.next(({ id, kind }) => id === 1e6 + limits.watchesPerLink && kind === "failed");
  expect(wire.frames.filter(({ error }) => error?.code === "busy").length).toBe(101);
  wire.socket.terminate();
});

test("a flood of sockets with no token loses its oldest, and a good client still gets in", async () => {
  const strangers = [];
  for (let i = 0; i < 11; i++) strangers.push(...(await Promise.all(Array.from({ length: 100 }, () => dial()))));
  await Promise.all(strangers.slice(0, 50).map(({ closed }) => closed));
  expect(await answers(await welcomed())).toBe(true);
  expect(strangers.flatMap(({ frames }) => frames)).toEqual([]);
});

test("a socket that pings and never reads is dropped", async () => {
  const wire = await welcomed();
  wire.socket.pause();
  let pings = 0;
  for (; wire.socket.readyState === WebSocket.OPEN && pings < 1e6; pings += 1000) {
    for (let i = 0; i < 1000; i++) wire.socket.ping(Buffer.alloc(125));
    await new Promise((resolve) => wire.socket.send(batch(pack([])), resolve));
  }
  expect(pings).toBeLessThan(1e6);
});

test.each([
  [{ origin: "https://elsewhere.example" }, false],
  [{ origin: "null" }, false],
  [{ origin: "http://127.0.0.1:1" }, false],
  [{ origin: "http://rebound.example", host: "rebound.example" }, false],
  [{ origin: "http://127.0.0.1.rebound.example", host: "127.0.0.1.rebound.example" }, false],
  [{ "sec-fetch-site": "same-origin", host: "rebound.example" }, false],
  [{ origin: "http://localhost:7", host: "localhost:7" }, true],
])("a browser that sends %o gets a link: %s", async (headers, allowed) => {
  const outcome = await dial(headers).then(
    () => "open",
    ({ message }) => message,
  );
  expect(outcome).toBe(allowed ? "open" : "Unexpected server response: 403");
});

test("mangled frames are answered or refused, and never as an internal error", async () => {
  const { generation } = await good.create({ id: "target" });
  const cursor = startOf(generation);
  const samples = [
    new AppendFramer().frame(1, [{ address: "target", generation, json: '[{"type":"a"}]', key: "k", times: [1] }]),
    new AppendFramer().frame(1, [{ address: "target", generation, json: "[]", ifCursor: cursor }]),
    { kind: "page", id: 2, request: { address: "target", before: cursor, afterSeq: 0, records: 5 } },
    { kind: "attach", id: 3, request: { address: "target", cursor, follow: true, newest: true } },
    { kind: "call", id: 4, name: "snapshot", json: '{"address":"target","records":5}' },
    { kind: "watch", id: 5, buckets: [1, 2] },
    { kind: "credit", id: 3, bytes: 100 },
    { kind: "detach", id: 3 },
  ];
  const bodies = samples.flatMap((frame) => [
    mangled(frame).map((each) => Buffer.from(pack([each]))),
    mangledBytes(Buffer.from(pack([frame]))),
  ]);
  const seen = new Set();
  let wire = await welcomed();
  const property = fc.asyncProperty(fc.oneof(...bodies), async (body) => {
    wire.sendBytes(batch(body));
    const goesOn = await answers(wire);
    const frames = wire.frames.splice(0);
    for (const { kind } of frames) seen.add(kind);
    if (!goesOn) {
      wire.socket.terminate();
      wire = await welcomed();
    }
    expect(frames.filter(({ error }) => error?.code === "internal")).toEqual([]);
  });
  await fc.assert(property, runs(300));
  expect([...seen]).toEqual(expect.arrayContaining(["appended", "page", "rows", "failed", "refused"]));
});
