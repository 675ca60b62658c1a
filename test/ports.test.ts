import { EventEmitter } from "node:events";
import { expect, onTestFinished, test } from "vitest";
import { openMirror } from "#client";
import { systemRuntime } from "#core";
import { openJournal } from "#journal";
import { servePort } from "#server";
import { closing, notes, scratch } from "./support/scratch.ts";

async function mirrored(adapt = (port) => port, others = 0) {
  const journal = closing(await openJournal({ path: scratch() }));
  const session = await journal.create({ id: "a", events: notes(1) });
  await Promise.all(Array.from({ length: others }, () => journal.create()));
  const { port1, port2 } = new MessageChannel();
  const served = servePort(journal, adapt(port1));
  onTestFinished(() => served.close());
  const clock = { skewMs: 0 };
  const runtime = { ...systemRuntime, now: () => systemRuntime.now() + clock.skewMs };
  const mirror = closing(await openMirror(port2, { runtime }));
  const view = mirror.open("a");
  const shows = (freshness, length) => expect.poll(view.getSnapshot).toMatchObject({ freshness, records: { length } });
  await shows("live", 1);
  return { journal, mirror, session, served, clock, view, shows };
}

test("a mirror over a port comes back after its machine has slept", async () => {
  const { session, clock, view, shows } = await mirrored();
  clock.skewMs += 60_000;
  expect(view.getSnapshot().freshness).toBe("stale");
  await session.append(notes(1, 2));
  await shows("live", 2);
});

test("a list of rows that takes many messages crosses a port whole", async () => {
  const { journal, mirror } = await mirrored(undefined, 300);
  await expect.poll(() => mirror.rows().getSnapshot().length).toBe((await journal.list()).length);
});

test("a port that is an EventEmitter and no EventTarget, as in Electron's main process, is served", async () => {
  const { session, shows } = await mirrored((port) => {
    const emitter = new EventEmitter();
    return Object.assign(emitter, {
      postMessage: (data) => port.postMessage(data),
      start: () => port.on("message", (data) => emitter.emit("message", { data })),
      close: () => port.close(),
    });
  });
  await session.append(notes(1, 2));
  await shows("live", 2);
});

test("a mirror whose port is closed keeps what it shows, and says so", async () => {
  const { served, view, shows } = await mirrored();
  served.close();
  await shows("stale", 1);
  await expect.poll(() => view.getSnapshot().error.code).toBe("closed");
});
