import { join } from "node:path";
import { DurableStreamTestServer, FileBackedStreamStore } from "@durable-streams/server";

const [port, folder] = process.argv.slice(2);
const server = new DurableStreamTestServer({ host: "127.0.0.1", port: Number(port) });
// With its default of 100 open files, appends to more streams than that at once fail.
server.store = new FileBackedStreamStore({ dataDir: join(folder, "streams"), maxFileHandles: 4096 });
await server.start();
