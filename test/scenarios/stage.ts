// A real journal, server, link and mux on the simulator's clock, with a script's hand between host and client:
// it can hold, release, drop or make up any frame, and act between any two.

import { expect } from "vitest";
import { connect, openMirror, openMux } from "#client";
import { AfterseqError, concat, pack, unpack } from "#core";
import { openJournalAt } from "#journal";
import { Connection } from "../../packages/server/src/socket/connection.ts";
import { Disk } from "../simulator/disk.ts";
import { Process, World } from "../simulator/world.ts";

/** `count` events of the history called `label`. */
export const said = (label: string, count: number, from = 1) =>
  Array.from({ length: count }, (_, i) => ({ type: "note", text: `${label} ${from + i}` }));

export const textsOf = (records) => records.map(({ event }) => event.text);
export const texts = (label: string, count: number, from = 1) => said(label, count, from).map(({ text }) => text);

/** Turns a stream of bytes back into batches of frames. */
function batches(receive: (frames) => void) {
  let buffer = new Uint8Array();
  return (bytes: Uint8Array) => {
    buffer = concat([buffer, bytes]);
    while (buffer.length >= 4) {
      const end = 4 + new DataView(buffer.buffer).getUint32(0);
      if (buffer.length < end) return;
      const frames = unpack(buffer.slice(4, end));
      buffer = buffer.slice(end);
      receive(frames);
    }
  };
}

function batchOf(frames) {
  const bytes = concat([new Uint8Array(4), pack(frames)]);
  new DataView(bytes.buffer).setUint32(0, bytes.length - 4);
  return bytes;
}

/** Serves whatever `source` is at the time. */
export class ScriptedServer {
  source;
  up = true;
  token = "";
  dials = 0;
  /** Every frame that clients sent, and that they were given. */
  readonly received = [];
  readonly delivered = [];
  held = [];
  #holds = (_frame) => false;
  #sockets = [];
  readonly stage: Stage;

  constructor(stage: Stage) {
    this.stage = stage;
  }

  get target() {
    return { dial: async () => this.#accept() };
  }

  /** Keeps frames of these kinds, or those that pass a test, from the client. With no argument, holds no more. */
  hold(...what) {
    this.#holds = typeof what[0] === "function" ? what[0] : ({ kind }) => what.includes(kind);
  }

  /** Takes the held frames away, to be given later, out of order, or never. */
  take() {
    return this.held.splice(0);
  }

  async give(frames) {
    for (const { frame, socket } of frames) socket.give([frame]);
    await this.stage.settle();
  }

  async release() {
    this.hold();
    await this.give(this.take());
  }

  /** Answers the latest attach with a failure. */
  async failAttach() {
    const { id } = this.received.findLast(({ kind }) => kind === "attach");
    const frame = { kind: "failed", id, error: { code: "internal", message: "Scripted failure." } };
    await this.give([{ frame, socket: this.#sockets.at(-1) }]);
  }

  async cut() {
    for (const socket of this.#sockets.splice(0)) socket.close();
    await this.stage.settle();
  }

  async goDown() {
    this.up = false;
    await this.cut();
  }

  /** The open sockets swallow every byte from now on, and close nothing. */
  swallow() {
    for (const socket of this.#sockets) socket.swallows = true;
  }

  #accept() {
    this.dials += 1;
    if (!this.up) throw new AfterseqError("unreachable", "Connection refused.");
    const { world, process } = this.stage;
    const ends = {};
    const later = (run) => void (socket.swallows || world.after(1, run));
    const socket = {
      swallows: false,
      give: (frames) =>
        later(() => {
          this.delivered.push(...frames);
          ends.client.data(batchOf(frames));
        }),
      close: () =>
        later(() => Object.values(ends).map((end) => end.closed(new AfterseqError("unreachable", "Closed.")))),
    };
    const fromServer = batches((frames) => {
      const held = frames.filter(this.#holds);
      this.held.push(...held.map((frame) => ({ frame, socket })));
      socket.give(frames.filter((frame) => !held.includes(frame)));
    });
    const fromClient = batches((frames) => {
      this.received.push(...frames);
      later(() => ends.server.data(batchOf(frames)));
    });
    const wire = (side, forward) => ({
      open: (events) => Object.assign(ends, { [side]: events }),
      send(bytes, flushed) {
        forward(bytes);
        world.after(0, flushed);
      },
      close: socket.close,
    });
    const source = new Proxy(
      {},
      {
        get:
          (_, method) =>
          (...args) =>
            this.source[method](...args),
      },
    );
    new Connection(wire("server", fromServer), (token) => (token === this.token ? { source } : undefined), process);
    this.#sockets.push(socket);
    return { wire: wire("client", fromClient), token: "" };
  }
}

class ScriptedHost extends ScriptedServer {
  journal;
  disk: Disk;

  async boot(image?) {
    const { world, process } = this.stage;
    this.disk = new Disk(world, image);
    this.journal = await this.stage.run(openJournalAt(this.disk.location(process), process));
    this.source = this.journal.source;
  }

  image() {
    return new Map(this.disk.durable);
  }

  /** Comes back from an image, as after a restart. */
  async restore(image) {
    await this.goDown();
    await this.boot(image);
    this.up = true;
  }

  async create(id: string, events = [], options = {}) {
    const session = await this.stage.run(this.journal.create({ id, ...options }));
    await this.append(id, events);
    return session;
  }

  async append(id: string, events) {
    await this.stage.run(this.journal.session(id).then((session) => session.append(events)));
    await this.stage.settle();
  }

  async remove(id: string) {
    await this.stage.run(this.journal.session(id).then((session) => session.remove()));
    await this.stage.settle();
  }

  /** In one commit, so that no list lacks the id. */
  async recreate(id: string, events, options = {}) {
    const old = await this.stage.run(this.journal.session(id));
    await this.stage.run(Promise.all([old.remove(), this.journal.create({ id, ...options })]));
    await this.append(id, events);
  }
}

export class Stage {
  readonly world = new World(1);
  readonly process = new Process(this.world);
  readonly #watched = new Set<() => void>();

  constructor() {
    this.world.afterStep = () => {
      for (const look of this.#watched) look();
    };
  }

  /** Lets everything happen that needs no timeout. */
  settle = (durationMs = 700) => this.world.runFor(durationMs);
  run = <T>(work: Promise<T>) => this.world.await("a step of the script", work);

  async host() {
    const host = new ScriptedHost(this);
    await host.boot();
    return host;
  }

  /** `disk` outlives the mux. */
  async mux(peers, { disk = new Disk(this.world), ...options } = {}) {
    const process = new Process(this.world);
    const all = { location: disk.location(process), runtime: process, ...options };
    const targets = Object.entries(peers).map(([name, { target }]) => [name, target]);
    const opening =
      peers instanceof ScriptedServer
        ? openMirror(peers.target, all)
        : openMux({ ...all, peers: Object.fromEntries(targets) });
    const mux = await this.run(opening);
    await this.settle();
    return Object.assign(mux, { disk, process });
  }

  connect(host: ScriptedServer) {
    return this.run(connect(host.target, this.process));
  }

  /** Opens a view, and checks after every step of the world that it is one unbroken run of one history. */
  async view(mux, address: string) {
    const view = mux.open(address);
    const frames = [];
    const look = () => {
      const snapshot = view.getSnapshot();
      if (snapshot === frames.at(-1)) return;
      frames.push(snapshot);
      const { records, row, cursor } = snapshot;
      expect(records.every(({ seq }, i) => seq === records[0].seq + i)).toBe(true);
      if (records.length > 0) expect(cursor.split(".")[0]).toBe(row.generation);
    };
    this.#watched.add(look);
    await this.settle();
    return {
      ...view,
      frames,
      get now() {
        return view.getSnapshot();
      },
      get texts() {
        return textsOf(view.getSnapshot().records);
      },
      /** The labels on screen, frame by frame, without repeats. A frame that mixed two would show as `old+new`. */
      get story() {
        const labels = frames.map(({ records }) =>
          [...new Set(textsOf(records).map((text) => text?.split(" ")[0]))].join("+"),
        );
        return labels.filter((label, i) => label !== (labels[i - 1] ?? ""));
      },
    };
  }
}

/** A host with the chat `old 1` to `old 3` at `vm/a`, and a mux that has a copy of it. */
export async function withCopy(options?) {
  const stage = new Stage();
  const host = await stage.host();
  await host.create("a", said("old", 3));
  return { stage, host, mux: await stage.mux({ vm: host }, options) };
}
