import { Redis } from "ioredis";
import { type Contender, startServer } from "./contender.ts";

const pageSize = 2000;

export async function startRedis(program: string): Promise<Contender> {
  const settings = ["--bind", "127.0.0.1", "--appendonly", "yes", "--appendfsync", "always", "--save", ""];
  const server = await startServer((port, folder) => [program, "--port", port, "--dir", folder, ...settings]);
  return {
    ...server,
    name: "Redis Streams",
    syncs: true,
    compresses: false,
    async connect(port) {
      const redis = new Redis({ port, host: "127.0.0.1", enableAutoPipelining: true, lazyConnect: true, protocol: 2 });
      await redis.connect();
      let closed = false;
      return {
        // Ids that count from 1 let a reader ask for every page at once.
        create: async (name) => (event) => redis.xadd(name, "1-*", "e", JSON.stringify(event)),
        async read(name, count, take) {
          const pages = [];
          for (let from = 0; from < count; from += pageSize) {
            const page = redis.xrange(name, `1-${from}`, `1-${from + pageSize - 1}`);
            pages.push(page.then((entries) => entries.map(([, [, json]]) => take(JSON.parse(json)))));
          }
          await Promise.all(pages);
        },
        async follow(_group, names, take) {
          const last = new Map(names.map((name) => [name, "0-0"]));
          const follow = async () => {
            for (;;) {
              for (const [name, entries] of await redis.xread(
                "BLOCK",
                0,
                "STREAMS",
                ...last.keys(),
                ...last.values(),
              )) {
                for (const [, [, json]] of entries) take(JSON.parse(json));
                last.set(name, entries.at(-1)[0]);
              }
            }
          };
          follow().catch((error) => closed || Promise.reject(error));
        },
        async close() {
          closed = true;
          redis.disconnect();
        },
      };
    },
  };
}
