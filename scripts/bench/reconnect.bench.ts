// What crosses the wire when a mux reconnects, and 10 of its copies have changed.

import assert from "node:assert/strict";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { openMux } from "../../dist/client.js";
import { TestHome } from "../../test/support/cli.ts";
import { chunks } from "./chunks.ts";
import { figure, printTable } from "./measure.ts";

const events = chunks(200, Date.now() % 1e6);

async function measure(copies: number, changed: number) {
  const home = new TestHome();
  const sent = { up: 0, down: 0 };
  const proxy = createServer();
  try {
    const { url, token } = await home.serve(["--port", "0"]);
    proxy.on("connection", (near) => {
      const far = connect(Number(new URL(url).port), "127.0.0.1");
      for (const [from, to, way] of [
        [near, far, "up"],
        [far, near, "down"],
      ]) {
        from.on("data", ({ length }) => (sent[way] += length)).on("error", () => to.destroy());
        from.pipe(to);
      }
    });
    await once(proxy.listen(0, "127.0.0.1"), "listening");
    const host = await home.connect();
    const sessions = await Promise.all(Array.from({ length: copies }, () => host.create({ events })));
    const vm = `http://127.0.0.1:${proxy.address().port}/#token=${token}`;
    const totalSeq = (rows) => rows.reduce((sum, { lastSeq }) => sum + lastSeq, 0);
    const syncOnce = async (appended: number) => {
      sent.up = sent.down = 0;
      const mux = await openMux({ path: join(home.root, "copies"), peers: { vm } });
      await mux.sync();
      assert.equal(totalSeq(await mux.list()), copies * events.length + appended);
      await mux.close();
      return { ...sent };
    };
    const first = await syncOnce(0);
    await Promise.all(sessions.slice(0, changed).map((session) => session.append(events.slice(0, 10))));
    const { up, down } = await syncOnce(10 * changed);
    return [copies, changed, first.down, up, down].map(figure);
  } finally {
    proxy.close();
    await home.close();
  }
}

printTable(
  ["copies", "changed", "bytes received at first", "bytes sent at a reconnect and a sync", "bytes received"],
  [await measure(100, 10), await measure(1000, 10), await measure(1000, 100)],
);
