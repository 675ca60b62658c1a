import { toJsonLines } from "../../../test/support/cli.ts";
import { streamed } from "./chats.ts";
import type { Rig } from "./rig.ts";

export async function writes({ time, command, indexed, restClient, home, records }: Rig) {
  await command("tail long --after-seq 0 --json", records);
  await command("fork long", /./);
  await command("new", /./);

  const owner = await home.connect();
  const { generation } = await owner.session("long");
  const send = restClient();
  const status = async (...request: Parameters<typeof send>) => (await send(...request)).status;
  const events = streamed.slice(0, 100);
  const input = toJsonLines(events);
  await time("command: append long", async () => (await home.run(["append", "long"], { input })).code, 0);
  await time("REST: append to the long chat", () => status("/sessions/long/events", { generation, events }), 200);
  await time("REST: delete", async () => status(`/sessions/${(await owner.create()).id}`, undefined, "DELETE"), 204);
  await indexed();
  await command("rename long Renamed --json", /"title":"Renamed"/);
  await command("pin long --json", /"pinned":true/, { once: true });
  await command("unpin long --json", /"pinned":false/, { once: true });
  await time("REST: create", () => status("/sessions", {}), 201);
  const keyed = { key: ["thread", "1"] };
  const create = () => send("/sessions", keyed);
  await time("REST: get by key", () => status("/sessions", keyed), 200, { before: create });
}

export async function tokens({ time, command, restClient }: Rig) {
  await command("token add phone --scope read", /#token=/, { once: true });
  await command("token ls", /phone/);
  await command("token rm phone", /Revoked/, { once: true });
  const send = restClient();
  const cycle = async () => [
    (await send("/tokens", { name: "phone", scope: "read" })).status,
    (await (await send("/tokens")).json()).items.length,
    (await send("/tokens/phone", undefined, "DELETE")).status,
  ];
  await time("REST: add, list and revoke a token", cycle, [201, 1, 204]);
}
