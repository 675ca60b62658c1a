import { AfterseqError } from "#core";
import { Connection } from "../../packages/server/src/socket/connection.ts";
import type { Process, World } from "./world.ts";

/** Something that can be dialled. `source` is unset while it is down. */
export interface Listener {
  process: Process;
  source: unknown;
}

class Socket {
  /** Swallows everything, the close too. */
  halfOpen = false;
  readonly ends;
  readonly #world: World;
  readonly #network: Network;

  constructor(world: World, network: Network, processes: Process[]) {
    this.#world = world;
    this.#network = network;
    this.ends = processes.map((process) => ({ process, events: undefined, closed: false, busyUntil: 0 }));
    processes.forEach((process, side) => {
      process.onKill.add((silently) => {
        this.halfOpen ||= silently;
        this.#close(side);
      });
    });
  }

  get open() {
    return !this.halfOpen && this.ends.every(({ closed }) => !closed);
  }

  wire(side: number) {
    const end = this.ends[side];
    return {
      open(events) {
        end.events = events;
      },
      send: (bytes, flushed) => {
        const copy = bytes.slice();
        this.#deliver(
          1 - side,
          ({ data }) => data(copy),
          () => end.process.run(flushed),
        );
      },
      close: () => this.#close(side),
    };
  }

  /** Both ends learn at once, and what was on its way is lost. */
  cut() {
    this.halfOpen = true;
    for (const { process, events } of this.ends)
      process.run(() => events?.closed(new AfterseqError("unreachable", "Cut.")));
  }

  #close(side: number) {
    if (this.ends[side].closed) return;
    this.ends[side].closed = true;
    this.#deliver(1 - side, ({ closed }) => closed(new AfterseqError("unreachable", "Closed.")));
  }

  #deliver(side: number, receive: (events) => void, flushed?: () => void) {
    if (this.halfOpen) return;
    const end = this.ends[side];
    const { now } = this.#world;
    const delayMs = this.#network.delayMs();
    end.busyUntil = this.#network.queues
      ? Math.max(end.busyUntil, now) + delayMs
      : Math.max(end.busyUntil, now + delayMs);
    this.#world.after(end.busyUntil - this.#world.now, () => {
      if (this.halfOpen) return;
      flushed?.();
      end.process.run(() => end.closed || (end.events && receive(end.events)));
    });
  }
}

export class Network {
  /** The longest that a message takes at present. */
  maxDelayMs = 3;
  /** Whether each message waits for the one before it, as on a link short of bandwidth. */
  queues = false;
  #sockets: Socket[] = [];
  readonly #world: World;

  constructor(world: World) {
    this.#world = world;
  }

  delayMs() {
    return this.#world.dice.int(1, this.maxDelayMs);
  }

  openSocket() {
    this.#sockets = this.#sockets.filter(({ open }) => open);
    return this.#world.dice.pick(this.#sockets);
  }

  /** A target for `connect`, `openMux` or `openMirror`, with the real server behind it. */
  target(from: Process, to: Listener) {
    const dial = async () => {
      await new Promise((resolve) => from.after(this.delayMs(), resolve));
      const { process, source } = to;
      if (!source || !process.alive) throw new AfterseqError("unreachable", "Connection refused.");
      const socket = new Socket(this.#world, this, [from, process]);
      this.#sockets.push(socket);
      process.run(() => new Connection(socket.wire(1), () => ({ source }), process));
      return { wire: socket.wire(0), token: "" };
    };
    return { dial };
  }
}
