import { AfterseqError, type Wire } from "#core";

export function openSocket(url: URL, signal: AbortSignal): Promise<Wire> {
  return new Promise((resolve, reject) => {
    const socket = new WebSocket(url);
    socket.binaryType = "arraybuffer";
    const abort = (): void => socket.close();
    signal.addEventListener("abort", abort);
    socket.onclose = () => reject(new Error("the connection failed"));
    socket.onopen = () => {
      signal.removeEventListener("abort", abort);
      resolve({
        open({ data, closed }) {
          socket.onmessage = (event) => {
            if (event.data instanceof ArrayBuffer) data(new Uint8Array(event.data));
          };
          socket.onclose = () => closed(new AfterseqError("unreachable", "The link was closed."));
        },
        send(bytes, flushed) {
          // A browser does not say when bytes have left. The link bounds what it has in flight by itself.
          socket.send(new Uint8Array(bytes));
          flushed();
        },
        close: () => socket.close(),
      });
    };
  });
}
