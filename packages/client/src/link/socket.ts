import WebSocket from "ws";
import { limits, socketWire, type Wire } from "#core";

export function openSocket(url: URL, signal: AbortSignal): Promise<Wire> {
  return new Promise((resolve, reject) => {
    const socket = new WebSocket(url, { maxPayload: limits.messageBytes, perMessageDeflate: false });
    const abort = (): void => socket.terminate();
    signal.addEventListener("abort", abort);
    socket.on("error", reject);
    socket.once("open", () => {
      signal.removeEventListener("abort", abort);
      resolve(socketWire(socket));
    });
  });
}
