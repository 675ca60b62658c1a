import type { Socket } from "node:net";
import type { AfterseqError, Wire } from "#core";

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
