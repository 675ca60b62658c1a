import { AfterseqError } from "../error.ts";

/** An ordered, reliable stream of bytes: a WebSocket, a process's stdio, a MessagePort. */
export interface Wire {
  /** Starts receiving. Called once, before anything is sent. */
  open(events: WireEvents): void;
  /** `flushed` is called once the bytes have left this process, or cannot. */
  send(bytes: Uint8Array, flushed: () => void): void;
  /** Ends it without waiting for the other side. */
  close(): void;
}

interface WireEvents {
  data(bytes: Uint8Array): void;
  closed(error: AfterseqError): void;
}

/** The part of a `ws` socket that a link needs. */
export interface NodeSocket {
  on(event: "message", listener: (data: unknown) => void): unknown;
  on(event: "error", listener: (error: Error) => void): unknown;
  on(event: "close", listener: () => void): unknown;
  on(event: "ping", listener: () => void): unknown;
  readonly bufferedAmount: number;
  send(bytes: Uint8Array, flushed: () => void): void;
  terminate(): void;
}

export function socketWire(socket: NodeSocket): Wire {
  return {
    open({ data, closed }) {
      socket.on("message", (message) => {
        if (message instanceof Uint8Array) data(message);
      });
      // Each ping is answered, so pings from a socket that does not read would pile up here without bound.
      let unansweredPings = 0;
      socket.on("ping", () => {
        unansweredPings = socket.bufferedAmount > 0 ? unansweredPings + 1 : 0;
        if (unansweredPings > 1000) socket.terminate();
      });
      // Without this listener, an oversized message is an uncaught exception.
      socket.on("error", (cause) =>
        closed(new AfterseqError("unreachable", `The link broke: ${cause.message}`, { cause })),
      );
      socket.on("close", () => closed(new AfterseqError("unreachable", "The link was closed.")));
    },
    send: (bytes, flushed) => socket.send(bytes, flushed),
    // A polite close can wait 30 seconds for a peer that is gone.
    close: () => socket.terminate(),
  };
}
