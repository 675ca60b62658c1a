import pg from "pg";
import { TestPostgres } from "../../../test/support/postgres.ts";
import { type Contender, freePort } from "./contender.ts";

const insert = {
  name: "insert",
  text: "insert into events (session, event) select * from unnest($1::text[], $2::text[])",
};

/** A row for each event. The appends that wait for one statement go together in the next. */
export async function startPostgres(): Promise<Contender> {
  const database = await TestPostgres.onPort(await freePort(), "max_connections = 200");
  const open = async (port) => {
    const client = new pg.Client({ host: "127.0.0.1", port, user: "afterseq", database: "postgres" });
    // A query that is under way fails by itself.
    await client.on("error", () => {}).connect();
    return client;
  };
  const setUp = await open(database.port);
  await setUp.query(`create table events (id bigserial primary key, session text, event text);
    create index on events (session, id)`);
  await setUp.end();
  let followers = 0;
  return {
    name: "PostgreSQL",
    syncs: true,
    compresses: false,
    port: database.port,
    stop: () => database.close(),
    async connect(port) {
      const client = await open(port);
      let waiting = [];
      let writing = false;
      let following = false;
      const write = async () => {
        while (waiting.length > 0) {
          const batch = waiting;
          waiting = [];
          await client.query({ ...insert, values: [batch.map(({ name }) => name), batch.map(({ json }) => json)] });
          if (followers > 0) await client.query("notify events");
          for (const { resolve } of batch) resolve();
        }
        writing = false;
      };
      const select = async (text, values, take) => {
        const { rows } = await client.query({ text, values, rowMode: "array" });
        for (const row of rows) take(JSON.parse(row[0]));
        return rows;
      };
      return {
        create: async (name) => (event) =>
          new Promise((resolve) => {
            waiting.push({ name, json: JSON.stringify(event), resolve });
            if (!writing) process.nextTick(write);
            writing = true;
          }),
        read: async (name, _count, take) =>
          void (await select("select event from events where session = $1 order by id", [name], take)),
        async follow(_group, _names, take) {
          let last = (await client.query("select coalesce(max(id), 0) as id from events")).rows[0].id;
          let reading = Promise.resolve();
          let due = false;
          client.on("notification", () => {
            if (due) return;
            due = true;
            reading = reading.then(async () => {
              due = false;
              const query = select("select event, id from events where id > $1 order by id", [last], take);
              const rows = await query.catch((error) => (following ? Promise.reject(error) : []));
              last = rows.at(-1)?.[1] ?? last;
            });
          });
          await client.query("listen events");
          following = true;
          followers += 1;
        },
        close() {
          if (following) followers -= 1;
          following = false;
          return client.end();
        },
      };
    },
  };
}
