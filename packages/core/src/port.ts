// A port cannot be opened again, but a link ends whenever its machine sleeps. So one port carries any number of links,
// one after another. Each message names its link, and one with no bytes ends it.

import { AfterseqError } from "./error.ts";
import type { Wire } from "./link/wire.ts";
import { isObject } from "./records/digest.ts";
import type { Cancel } from "./runtime.ts";

type Heard = [type: "message" | "close", listener: (event: object) => void];

/** A browser's or Node's MessagePort, or Electron's MessagePortMain. */
export type Port = { postMessage(message: unknown): void; start(): void; close(): void } & (
  | { addEventListener(...heard: Heard): void; removeEventListener(...heard: Heard): void }
  | { on(...heard: Heard): unknown; off(...heard: Heard): unknown }
);

type Receiver = (link: number, bytes: Uint8Array | undefined) => void;

let lastLink = 0;

function listen(port: Port, ...[type, listener]: Heard): Cancel {
  if ("addEventListener" in port) {
    port.addEventListener(type, listener);
    return () => void port.removeEventListener(type, listener);
  }
  port.on(type, listener);
  return () => void port.off(type, listener);
}

function onMessage(port: Port, receive: Receiver): Cancel {
  return listen(port, "message", (event) => {
    const data = "data" in event ? event.data : undefined;
    if (isObject(data) && typeof data.link === "number")
      receive(data.link, data.bytes instanceof Uint8Array ? data.bytes : undefined);
  });
}

function wireOf(port: Port, link: number, subscribe: (receive: Receiver) => Cancel): Wire {
  let stops: Cancel[] = [];
  return {
    open({ data, closed }) {
      const end = (message: string): void => closed(new AfterseqError("unreachable", message));
      stops = [
        subscribe((from, bytes) => from === link && (bytes ? data(bytes) : end("The link was closed."))),
        listen(port, "close", () => end("The port was closed.")),
      ];
    },
    send(bytes, flushed) {
      // Posting a view would copy all of the buffer under it.
      port.postMessage({ link, bytes: new Uint8Array(bytes) });
      flushed();
    },
    close() {
      for (const stop of stops) stop();
      port.postMessage({ link });
    },
  };
}

/** Gives a function that opens a link over `port`. */
export function portDialler(port: Port): () => Wire {
  let closed = false;
  listen(port, "close", () => {
    closed = true;
  });
  return () => {
    if (closed) throw new AfterseqError("closed", "The port was closed. Connect again with a new one.");
    port.start();
    return wireOf(port, ++lastLink, (receive) => onMessage(port, receive));
  };
}

/** Hands `accept` each link that the other end opens, and closes the one before. Closing this closes the port. */
export function acceptOnPort(port: Port, accept: (wire: Wire) => { close(): void }): { close(): void } {
  let current: { link: number; served: { close(): void } } | undefined;
  const receivers = new Set<Receiver>();
  const subscribe = (receive: Receiver): Cancel => {
    receivers.add(receive);
    return () => void receivers.delete(receive);
  };
  const stop = onMessage(port, (link, bytes) => {
    if (bytes && link !== current?.link) {
      current?.served.close();
      current = { link, served: accept(wireOf(port, link, subscribe)) };
    }
    for (const receive of receivers) receive(link, bytes);
  });
  port.start();
  return {
    close() {
      stop();
      current?.served.close();
      port.close();
    },
  };
}
