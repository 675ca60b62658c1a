// Every operation of every front end, with the scope that it needs and what it touches:
//   session  the session `t`. `fails` lists how it may fail once it is let through.
//   host     the same, but never for a workspace's token
//   all      whatever the token sees
//   none     no session that exists
//   peers    this machine's peers or their copies
// Inputs are chosen to destroy nothing, so that every token can try every row.

import { headOf } from "#core";
import { notes, readAll } from "../support/scratch.ts";

const call = (name: string, needs: string, touches: string, input = (_t) => ({}), ...fails: string[]) => ({
  front: "call",
  name,
  needs,
  touches,
  fails,
  run: ({ host }, t) => host.call(name, { address: t?.address, ...input(t) }),
});
const op =
  (front: string) =>
  (name: string, needs: string, touches: string, run, ...fails: string[]) => ({
    front,
    name,
    needs,
    touches,
    run,
    fails,
  });
const [link, rest, mcp, acp] = ["link", "rest", "mcp", "acp"].map(op);

let made = 0;
const fresh = () => `new${made++}`;
const at = (t, path = "") => `/sessions/${encodeURIComponent(t.address)}${path}`;
const generation = (t) => ({ generation: t.generation });
const cursor = (t) => ({ cursor: headOf(t) });
const stale = (t) => ({ ...headOf(t), digest: 0 });
const content = [{ type: "text", text: "hi" }];
const leg = () => ({ generation: "other", hostId: "elsewhere", moves: 1 });
const moveStep = (name: string, input = leg) =>
  call(name, "write", "host", input, "history_ended", "conflict", "exists");
const ofOwner = (name: string, input = {}) => call(name, "owner", "peers", () => input);
const paths = { paths: ["/no/such/folder"] };
const nobody = { name: "nobody" };

export const operations = [
  link(
    "watch",
    "read",
    "all",
    ({ host }) =>
      new Promise((resolve) => {
        const cancel = host.watch((update) => [cancel(), resolve(update)]);
      }),
  ),
  link("attach", "read", "session", ({ host }, t) => readAll(host.handle(t))),
  link("page", "read", "session", ({ host }, t) =>
    host.source.page({ address: t.address, before: headOf(t) }).then(({ end }) => end),
  ),
  link("append", "write", "session", ({ host }, t) => host.handle(t).append(notes(1))),
  link("getOrCreate", "prompt", "none", ({ host }) =>
    host.getOrCreate({ key: [fresh()] }).then(({ session }) => session.row),
  ),
  link("create with events", "write", "none", ({ host }) =>
    host.call("create", { address: fresh(), json: '[{"type":"x"}]' }),
  ),
  link("create pinned", "write", "none", ({ host }) =>
    host.call("create", { address: fresh(), metadata: { pinned: "true" } }),
  ),
  link("create on a peer", "prompt", "peers", ({ host }) => host.call("create", { address: `vm/${fresh()}` })),

  call("meta", "read", "none"),
  call("grant", "read", "none"),
  call("list", "read", "all"),
  call("list.brief", "read", "all"),
  call("search", "read", "all", () => ({ text: "heron", peers: true })),
  call("usage", "read", "all", () => ({ peers: true })),
  call("search", "read", "session", () => ({ text: "heron" })),
  call("usage", "read", "session"),
  call("usage.calls", "read", "session"),
  call("row", "read", "session"),
  call("locate", "read", "session", (t) => ({ ...generation(t), seq: 1 })),
  call("snapshot", "read", "session"),
  call("create", "prompt", "none", () => ({ address: fresh() })),
  call("remove", "write", "session", (t) => ({ ...generation(t), ifCursor: stale(t) }), "conflict"),
  call("prompt", "prompt", "session", (t) => ({ ...cursor(t), promptId: "p", content })),
  call("answer", "prompt", "session", (t) => ({ ...cursor(t), requestId: "r", text: "x" }), "conflict"),
  call("cancel", "prompt", "session", generation),
  call("agent.ls", "read", "none"),
  call("fork", "prompt", "session", () => ({ at: 1 })),
  call("fork", "prompt", "session", () => ({ at: 1, to: fresh() })),
  call("fork.receive", "write", "session", (t) => ({ ...cursor(t), json: "[]", times: [], last: false }), "conflict"),
  call("fork.peer", "prompt", "peers", () => ({ address: "nothing", to: "vm/" })),
  call("move.state", "write", "host"),
  call("move.read", "write", "host", (t) => ({ ...cursor(t), key: "" }), "conflict"),
  call("move.arrive", "write", "host", (t) => ({ ...leg(), row: t }), "conflict", "invalid", "exists"),
  moveStep("move.receive", () => ({ ...leg(), blocks: [], receipts: [] })),
  ...["move.freeze", "move.finish", "move.thaw", "move.begin", "move.refuse"].map((name) => moveStep(name)),
  call("move.find", "read", "peers", () => ({ from: "vm/a", hostId: "elsewhere" })),
  ...["peers", "sync", "copies", "outbox"].map((name) => call(name, "read", "peers")),
  call("copy", "read", "peers", () => ({ address: "vm/a" })),
  call("copy.pin", "write", "peers", () => ({ address: "vm/a", pinned: false })),
  call("peer.wake", "prompt", "peers", () => nobody),
  ...["outbox.send", "outbox.drop"].map((name) => call(name, "prompt", "peers", () => ({ id: "none" }))),
  ...["verify", "status", "stop", "tokens", "retention", "retention.set", "insights.rebuild"].map((name) =>
    ofOwner(name),
  ),
  ofOwner("snapshot.folded", { address: "a" }),
  ...["peer.settings", "transcriptFolders", "listFollows"].map((name) => ofOwner(name)),
  ...["agent.definitions", "agent.found", "launcher.ls"].map((name) => ofOwner(name)),
  ...["importTranscripts", "addFollows", "removeFollows"].map((name) => ofOwner(name, paths)),
  ...["peer.add", "peer.remove", "token.remove"].map((name) => ofOwner(name, nobody)),
  ...["agent.adopt", "agent.rm", "launcher.rm"].map((name) => ofOwner(name, nobody)),
  ...["agent.add", "launcher.add"].map((name) => ofOwner(name, { ...nobody, command: ["true"], root: "/", cwd: "/" })),
  ofOwner("token.add", { name: "extra", scope: "read" }),
  ofOwner("copy.drop", { address: "vm/nothing" }),
  ofOwner("move", { address: "nothing", peer: "vm" }),
  ofOwner("fork.launch", { address: "nothing", launch: "nobody" }),

  rest("getMeta", "read", "none", ({ api }) => api.get("/meta")),
  rest("listSessions", "read", "all", ({ api }) => api.get("/sessions")),
  rest("search", "read", "all", ({ api }) => api.get("/search?q=heron")),
  rest("getUsage", "read", "all", ({ api }) => api.get("/usage")),
  rest("createSession", "prompt", "none", ({ api }) => api.post("/sessions", { key: [fresh()] })),
  rest("createSession", "write", "none", ({ api }) => api.post("/sessions", { events: notes(1) })),
  rest("createSession", "prompt", "peers", ({ api }) => api.post("/sessions", { peer: "vm" })),
  rest("getSession", "read", "session", ({ api }, t) => api.get(at(t))),
  rest("getMessages", "read", "session", ({ api }, t) => api.get(at(t, "/messages"))),
  rest("getSnapshot", "read", "session", ({ api }, t) => api.get(at(t, "/snapshot"))),
  rest("getSessionUsage", "read", "session", ({ api }, t) => api.get(at(t, "/usage"))),
  rest("streamRecords", "read", "session", async ({ api }, t) => {
    const response = await api.raw(at(t, "/stream"));
    return { body: await (response.ok ? response.body.cancel() : response.json()) };
  }),
  rest("deleteSession", "write", "session", ({ api }, t) => api.delete(at(t, "?generation=other")), "history_ended"),
  rest("sendPrompt", "prompt", "session", ({ api }, t) =>
    api.post(at(t, "/prompts"), { ...generation(t), promptId: "p", content }),
  ),
  rest(
    "answerRequest",
    "prompt",
    "session",
    ({ api }, t) => api.post(at(t, "/answers"), { ...generation(t), requestId: "r", text: "x" }),
    "conflict",
  ),
  rest("cancelTurn", "prompt", "session", ({ api }, t) =>
    api.post(at(t, "/cancel"), generation(t), { "idempotency-key": "shared" }),
  ),
  rest("appendEvents", "write", "session", ({ api }, t) =>
    api.post(at(t, "/events"), { ...generation(t), events: notes(1) }),
  ),
  rest("listTokens", "owner", "peers", ({ api }) => api.get("/tokens")),
  rest("addToken", "owner", "peers", ({ api }) => api.post("/tokens", { name: fresh(), scope: "read" })),
  rest("removeToken", "owner", "peers", ({ api }) => api.delete("/tokens/nobody")),

  mcp("list_sessions", "read", "all", ({ tool }) => tool("list_sessions")),
  mcp("search", "read", "all", ({ tool }) => tool("search", { text: "heron" })),
  mcp("run", "prompt", "none", ({ tool }) => tool("run", { prompt: "hi", agent: "any", waitSeconds: 0 })),
  mcp("run", "prompt", "peers", ({ tool }) => tool("run", { prompt: "hi", peer: "vm", waitSeconds: 0 })),
  mcp("view", "read", "session", ({ tool }, { address }) => tool("view", { address })),
  mcp("resume", "prompt", "session", ({ tool }, { address }) =>
    tool("resume", { address, prompt: "hi", waitSeconds: 0 }),
  ),
  mcp("stop", "prompt", "session", ({ tool }, { address }) => tool("stop", { address })),

  acp("session/list", "read", "all", ({ editor }) => editor.agent.request("session/list", {})),
  acp("session/new", "prompt", "none", ({ editor }) => editor.start()),
  acp("session/load", "read", "session", ({ editor }, t) => editor.load(t.address)),
  acp("session/resume", "read", "session", ({ editor }, t) =>
    editor.agent.request("session/resume", { sessionId: t.address, cwd: "/" }),
  ),
  acp(
    "session/prompt",
    "prompt",
    "session",
    ({ editor }, t) => editor.load(t.address).then(() => editor.prompt(t.address, "hi")),
    "agent",
  ),
];
