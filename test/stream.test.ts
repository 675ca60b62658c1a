import { EventSource } from "eventsource";
import { expect, test } from "vitest";
import { wrapSource } from "#core";
import { serve } from "#server";
import { TestHome } from "./support/cli.ts";
import { restClient, servedHost, servedPair } from "./support/rest.ts";
import { closing, notes, readAll } from "./support/scratch.ts";

function listen({ url, token }, address: string) {
  const source = closing(
    new EventSource(`${url}/api/v1/sessions/${encodeURIComponent(address)}/stream`, {
      fetch: (input, init) => fetch(input, { ...init, headers: { ...init.headers, authorization: `Bearer ${token}` } }),
    }),
  );
  const heard = { source, ids: [], records: [], named: [], refusal: undefined };
  source.onmessage = ({ data, lastEventId }) => {
    heard.ids.push(lastEventId);
    heard.records.push(JSON.parse(data));
  };
  for (const name of ["ended", "freshness"])
    source.addEventListener(name, ({ data }) => heard.named.push(JSON.parse(data)));
  source.onerror = ({ code }) => {
    heard.refusal = code;
  };
  return heard;
}

test("a stream gives each record once across a daemon that is killed, and is refused once its history ends", async () => {
  const home = closing(new TestHome());
  const daemon = await home.serve();
  const session = await (await home.connect()).create({ id: "a" });
  await session.append(notes(1500));
  const heard = listen(daemon, "a");
  await expect.poll(() => heard.records.length).toBe(1500);

  await home.kill();
  await home.serve();
  const host = await home.connect();
  const again = await host.session("a");
  await again.append(notes(10, 1501));
  await expect.poll(() => heard.records.length).toBe(1510);
  expect(heard.records).toEqual(await readAll(again));

  await again.remove();
  await (await host.create({ id: "a" })).append(notes(2000));
  await expect.poll(() => heard.source.readyState).toBe(EventSource.CLOSED);
  expect(heard).toMatchObject({ refusal: 410, named: [{ code: "history_ended" }], records: { length: 1510 } });
});

test("every event's id resumes just after it, and one with another digest gets 410", async () => {
  const { host, server, api } = await servedHost();
  const session = await host.create({ id: "a" });
  await session.append(notes(600));
  const heard = listen(server, "a");
  await expect.poll(() => heard.ids.length).toBe(600);
  for (const seq of [1, 300, 512, 513, 599]) {
    expect((await readAll(session, { after: heard.ids[seq - 1] }))[0].seq).toBe(seq + 1);
  }
  const diverged = heard.ids[299].replace(".300.", ".301.");
  expect((await api.get("/sessions/a/stream", { "last-event-id": diverged })).status).toBe(410);
});

test("a reader that takes nothing stops the reading of the journal, and one that leaves lets go of it", async () => {
  const { host } = await servedHost();
  const session = await host.create({ id: "a" });
  const count = 160;
  await session.append(Array.from({ length: count }, () => ({ type: "note", text: "x".repeat(300_000) })));
  let [reached, open] = [0, 0];
  const attach = (request, wake) => {
    const attachment = host.source.attach(request, wake);
    open += 1;
    const pull = async () => {
      const delivery = await attachment.pull();
      reached = delivery?.page.end.seq ?? reached;
      return delivery;
    };
    return { pull, close: () => [attachment.close(), open--] };
  };
  const api = restClient(closing(await serve({ source: wrapSource(host.source, { attach }) })));
  const slow = (await api.raw("/sessions/a/stream")).body.getReader();
  // By the time that another reader has had it all twice, an unchecked stream would have too.
  await readAll(session);
  await readAll(session);
  expect(reached).toBeLessThan(count / 2);
  for (let bytes = 0; bytes < count * 300_000; ) bytes += (await slow.read()).value.length;
  expect(reached).toBe(count);
  await slow.cancel();
  await api.raw("/sessions/a/stream", { method: "HEAD" });
  await (await api.raw("/sessions/a/stream")).body.cancel();
  await expect.poll(() => open).toBe(0);
});

test("a peer's stream starts from the copy, says that it is stale, and goes on when the host is back", async () => {
  const { vm, mux, server } = await servedPair();
  const session = await vm.host.create({ id: "a" });
  await session.append(notes(3));
  await mux.sync();
  await vm.server.close();
  await expect.poll(async () => (await mux.snapshot("vm/a")).freshness).toBe("stale");
  await session.append(notes(2, 4));
  const heard = listen(server, "vm/a");
  await expect.poll(() => heard).toMatchObject({ records: { length: 3 }, named: [{ freshness: "stale" }] });
  closing(await serve({ source: vm.host, port: vm.server.port, token: vm.server.token }));
  await expect.poll(() => heard.records.map(({ event }) => event)).toEqual(notes(5));
});

test("revoking a token ends its streams, and it cannot come back", async () => {
  const { host, server, api } = await servedHost();
  await (await host.create({ id: "a" })).append(notes(1));
  const { token } = (await api.post("/tokens", { name: "reader", scope: "read" })).body;
  const heard = listen({ url: server.url, token }, "a");
  await expect.poll(() => heard.records.length).toBe(1);
  await api.delete("/tokens/reader");
  await expect.poll(() => heard.refusal).toBe(401);
});
