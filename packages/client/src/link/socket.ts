import { limits, socketWire, type Wire } from "#core";

export async function openSocket(url: URL, signal: AbortSignal): Promise<Wire> {
  // Loaded here, because commands reach their daemon without it, and it would be a third of their start-up.
  const { default: WebSocket } = await import("ws");
  signal.throwIfAborted();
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
