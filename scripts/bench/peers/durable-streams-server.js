import { DurableStreamTestServer } from "@durable-streams/server";

await new DurableStreamTestServer({
  host: "127.0.0.1",
  port: Number(process.argv[2]),
  dataDir: process.argv[3],
}).start();
