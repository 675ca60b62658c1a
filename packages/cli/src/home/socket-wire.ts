import type { Socket } from "node:net";
import { type AfterseqError, type Runtime, systemRuntime, type Wire } from "#core";

/** The home's socket as a wire. `lost` is the error for when the other end goes. */
export function localWire(socket: Socket, lost: () => AfterseqError): Wire {
  return {
    open({ data, closed }) {
      socket.on("data", data);
      socket.on("error", () => socket.destroy());
      socket.on("close", () => closed(lost()));
    },
    send: (bytes, flushed) => void socket.write(bytes, () => flushed()),
    close: () => void socket.destroy(),
  };
}

/**
 * A runtime whose clock stands still from when `stopped` says so, which turns off a link's heartbeats and its limit on
 * silence. The system reports a local process that ends, and one that is only busy or suspended should be waited for.
 */
export function patientRuntime(stopped: () => boolean): Runtime {
  let now = systemRuntime.now();
  return {
    ...systemRuntime,
    now() {
      if (!stopped()) now = systemRuntime.now();
      return now;
    },
  };
}
