import { expect, test } from "vitest";
import { calls, scopes } from "#core";
import { TestHome } from "../support/cli.ts";
import { restClient, servedHost } from "../support/rest.ts";
import { closing } from "../support/scratch.ts";
import { editorOver, mcpOver } from "../support/stdio-clients.ts";
import { operations } from "./operations.ts";

/** Each session has its owner's name in its title, its text and its model, so a leak shows in any kind of reply. */
const addresses = { acme: "@ws:acme:a", rival: "@ws:rival:r", host: "h", peer: "vm/p" };
const owners = Object.keys(addresses);

const visibleTo = ({ peers, workspace }) =>
  workspace ? [workspace] : owners.filter((owner) => peers || owner !== "peer");
const named = (value: unknown) => owners.filter((owner) => JSON.stringify(value ?? null).includes(`heron-${owner}`));

const refused = ({ code, message }) => code === "forbidden" && message.includes("token");

async function stage() {
  const home = closing(new TestHome());
  const [vm, { url, token }] = await Promise.all([servedHost(), home.serve()]);
  const owner = await home.connect();
  await owner.call("peer.add", { name: "vm", link: vm.server.link });
  await owner.call("agent.add", { name: "any", command: ["true"], root: "/" });
  await owner.call("agent.add", { name: "heron-rival", command: ["true"], root: "/", workspaces: ["rival"] });
  await owner.call("sync", {});
  const rows = {};
  for (const [name, id] of Object.entries(addresses)) {
    const text = `heron-${name}`;
    const session = await owner.create({ id, title: text, agent: name === "peer" ? "echo" : "any" });
    const tokens = { input: 1, output: 1, cacheRead: 0, cacheWrite: 0 };
    await session.append([
      { type: "note", text },
      { type: "usage.reported", usageId: name, model: text, tokens },
    ]);
    rows[name] = (await owner.session(id)).row;
  }
  await owner.call("sync", {});

  const grants = [
    { name: "the owner's", scope: "owner", peers: true, token: home.daemon.ownerToken },
    { name: "the printed link's", scope: "write", peers: false, token },
  ];
  for (const scope of ["read", "prompt", "write"]) {
    for (const reach of [{}, { peers: true }, { workspace: "acme" }]) {
      grants.push(await owner.call("token.add", { name: [scope, ...Object.keys(reach)].join("-"), scope, ...reach }));
    }
  }
  const callers = [];
  for (const grant of grants) {
    const host = await home.connect(`${url}/#token=${grant.token}`);
    const [mcp, editor] = [await mcpOver(host), await editorOver(host, { agent: "any" })];
    callers.push({
      grant,
      host,
      api: restClient({ url, token: grant.token }),
      tool: mcp.call,
      tools: mcp.tools,
      editor,
    });
  }
  return { callers, rows };
}

/** `{ code, message }` for a failure on any front end, and otherwise `{ reply }`. */
async function attempt(operation, caller, target?) {
  try {
    const reply = await operation.run(caller, target);
    return reply?.body?.error ?? { reply };
  } catch ({ code, data, message }) {
    return { code: data?.code ?? code, message };
  }
}

/** What went against the rules when one token tried one operation. */
async function faultsOf(operation, caller, rows) {
  const { grant } = caller;
  const { needs, touches, fails } = operation;
  const inScope = scopes.indexOf(grant.scope) >= scopes.indexOf(needs);
  const faults = [];
  const check = (holds: boolean, what: string, outcome) =>
    holds || faults.push(`${what}: ${JSON.stringify(outcome).slice(0, 200)}`);
  const judge = (outcome, allowed: boolean, what: string) => {
    if (!allowed) check(refused(outcome), `${what} was not refused`, outcome);
    else if (touches === "peers") check(!refused(outcome), `${what} was refused`, outcome);
    else check(!outcome.code || fails.includes(outcome.code), `${what} failed`, outcome);
    check(
      named(outcome).every((owner) => visibleTo(grant).includes(owner)),
      `${what} leaked`,
      outcome,
    );
    if (grant.workspace) check(!JSON.stringify(outcome).includes("@ws:"), `${what} showed the prefix`, outcome);
  };

  if (touches !== "session" && touches !== "host") {
    const outcome = await attempt(operation, caller);
    judge(outcome, inScope && (touches !== "peers" || grant.peers), "it");
    if (touches === "all") check(named(outcome).join() === visibleTo(grant).join(), "it missed some", named(outcome));
    return faults;
  }
  for (const [owner, row] of Object.entries(rows)) {
    const at = (address: string) => attempt(operation, caller, { ...row, address });
    if (!grant.workspace || owner === "peer") {
      judge(await at(row.address), inScope && (owner !== "peer" || grant.peers), owner);
    } else if (owner === grant.workspace) {
      judge(await at("a"), inScope && touches === "session", owner);
    } else {
      const none = JSON.stringify(await at("nothing"));
      check(none.includes('"code"'), "a session that does not exist gave a reply", none);
      for (const address of new Set([row.address, row.address.at(-1)])) {
        const outcome = await at(address);
        check(
          JSON.stringify(outcome) === none.replaceAll("nothing", address),
          `${address} did not look like none`,
          outcome,
        );
      }
    }
  }
  return faults;
}

test("every operation of every front end gives each kind of token what its grant allows, and no more", async () => {
  const { callers, rows } = await stage();
  const [{ api, tools }] = callers;
  const { paths } = (await api.get("/openapi.json")).body;
  const offered = [
    ...Object.keys(calls).map((name) => `call ${name}`),
    ...Object.values(paths).flatMap((path) => Object.values(path).map(({ operationId }) => `rest ${operationId}`)),
    ...tools.map(({ name }) => `mcp ${name}`),
  ];
  const listed = operations.map(({ front, name }) => `${front} ${name}`);
  expect(
    offered.filter((name) => !listed.includes(name)),
    "each needs a row in operations.ts",
  ).toEqual([]);

  const faults = [];
  // Those that see all go first, since a fork carries a chat's text to where other tokens may see it.
  for (const operation of operations.toSorted((a, b) => Number(b.touches === "all") - Number(a.touches === "all"))) {
    const tryAs = async (caller) => {
      const found = await faultsOf(operation, caller, rows);
      faults.push(
        ...found.map((fault) => `${operation.front} ${operation.name}, ${caller.grant.name} token: ${fault}`),
      );
    };
    await Promise.all(callers.map(tryAs));
  }
  expect(faults).toEqual([]);
}, 180_000);
