import { afterAll, beforeAll } from "vitest";
import { openJournal } from "#journal";
import { hasPostgres, TestPostgres } from "./postgres.ts";
import { closing, scratch } from "./scratch.ts";

export const stores = hasPostgres ? ["level", "postgres"] : ["level"];

/** One server for a file's tests. What it returns makes places for journals, each of which can be opened many times. */
export function usePostgres(...settings: string[]) {
  const places = {
    server: undefined as TestPostgres,
    async place(store = "postgres") {
      const database = store === "postgres" ? await places.server.database() : undefined;
      const options = database ? { db: places.server.url(database) } : { path: scratch() };
      return {
        ...options,
        database,
        open: async () => closing(await openJournal(options)),
        sql: (text: string, values?: unknown[]) => places.server.sql(database, text, values),
      };
    },
  };
  beforeAll(async () => {
    // No test stops the machine, so what the server has written is as good as synced.
    if (hasPostgres) places.server = await TestPostgres.create("fsync = off", ...settings);
  });
  afterAll(() => places.server?.close());
  return places;
}

/** What an attach at `cursor` is first given. */
export async function firstDelivery(host, address: string, cursor, newest = false) {
  const attachment = host.source.attach({ address, cursor, follow: false, newest }, () => {});
  return attachment.pull().finally(() => attachment.close());
}

export const eventsOf = (records) => records.map(({ event }) => event);
