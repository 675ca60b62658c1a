import { join } from "node:path";
import { DurableStream, stream } from "@durable-streams/client";
import { type Contender, startServer } from "./contender.ts";

export async function startDurableStreams(): Promise<Contender> {
  const script = join(import.meta.dirname, "durable-streams-server.js");
  const server = await startServer((port, folder) => [process.execPath, script, port, folder]);
  return {
    ...server,
    name: "Durable Streams",
    syncs: true,
    compresses: true,
    // Each of 10,000 followers takes a connection of its own, and opening them takes minutes.
    skips: /^deliveries, 100 /,
    async connect(port) {
      const urlOf = (name) => `http://127.0.0.1:${port}/${name}`;
      const stops = [];
      return {
        async create(name) {
          // Its client sends the appends that overlap as one request.
          const handle = await DurableStream.create({ url: urlOf(name), contentType: "application/json" });
          return (event) => handle.append(JSON.stringify(event));
        },
        async read(name, _count, take) {
          // Not `json()`, which overflows the stack on a stream of more than about 120,000 events.
          const response = await stream({ url: urlOf(name), live: false });
          for (const event of JSON.parse(await response.text())) take(event);
        },
        async follow(_group, names, take) {
          for (const name of names) {
            // Not by long polling, which now and then gives an event twice.
            const response = await stream({ url: urlOf(name), live: "sse" });
            response.closed.catch(() => {});
            stops.push(response.subscribeJson(({ items }) => items.forEach(take)));
          }
        },
        close: async () => stops.map((stop) => stop()),
      };
    },
  };
}
