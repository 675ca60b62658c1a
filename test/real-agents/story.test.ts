// AFTERSEQ_AGENTS names the agents to play this with, with commas: opencode (the default), claude, codex.
// AFTERSEQ_AGENT_NODE is the `node` that runs them. The Claude Code and Codex adapters want version 22.

import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { bin, TestHome } from "../support/cli.ts";
import { closing } from "../support/scratch.ts";
import { install } from "./agents.ts";
import { startModel } from "./model.ts";

const names = (process.env.AFTERSEQ_AGENTS ?? "opencode").split(",");

test.each(names)("a chat with %s outlives its host's freeze, restart and loss", async (name) => {
  const setUp = install(name);
  const model = closing(await startModel());
  const [laptop, vm, cloud] = [1, 2, 3].map(() => closing(new TestHome()));
  const addAgent = (home) => {
    mkdirSync(join(home.root, "code"));
    return ["agent", "add", name, "--root", join(home.root, "code"), "--", ...setUp(home.root, model.url)];
  };
  const events = async (address, type) =>
    (await laptop.json(["show", address])).records.map(({ event }) => event).filter((event) => event.type === type);
  const heard = (cue) => model.calls.filter((call) => call.cue === cue);

  // Prompted from another machine, the agent asks before it runs anything.
  const { link, pid } = await vm.serve();
  await vm.ok(addAgent(vm));
  await laptop.ok(["peer", "add", "vm", link]);
  await laptop.ok(["new", "vm/a", "--agent", name]);
  const proof = join(vm.root, "code/proof");
  const first = "Remember the walrus. RUN [echo ran >> proof]";
  expect(await laptop.json(["send", "vm/a", first])).toMatchObject({ state: "accepted" });
  await expect
    .poll(async () => (await laptop.json(["pending"])).length + (await events("vm/a", "prompt.completed")).length)
    .toBe(1);
  expect(await events("vm/a", "prompt.completed")).toEqual([]);
  await laptop.ok(["sync"]);

  // The host freezes. The chat and its request still show, and a prompt is queued.
  process.kill(pid, "SIGSTOP");
  await expect.poll(async () => (await laptop.json(["pending"]))[0].freshness).toBe("stale");
  const [request] = await laptop.json(["pending"]);
  const allow = [
    "answer",
    "vm/a",
    "--request",
    request.requestId,
    request.options.find(({ kind }) => kind === "allow_once").optionId,
  ];
  expect(await laptop.ok(["show", "vm/a"])).toContain("Remember the walrus");
  expect(await laptop.json(["send", "vm/a", "SAY QUEUED"])).toMatchObject({ state: "queued" });
  expect(await laptop.json(["show", "vm/a"])).toMatchObject({ freshness: "stale", outbox: [{ state: "queued" }] });
  expect((await laptop.run(allow)).code).toBe(3);
  expect(existsSync(proof)).toBe(false);

  // It thaws. The request is answered, the tool runs, and so does the queued prompt, once.
  process.kill(pid, "SIGCONT");
  await expect.poll(async () => (await laptop.run(["sync"])).code).toBe(0);
  await laptop.ok(allow);
  await expect.poll(() => events("vm/a", "prompt.completed")).toHaveLength(2);
  expect(await events("vm/a", "prompt.completed")).toMatchObject([{ reason: "end_turn" }, { reason: "end_turn" }]);
  expect(readFileSync(proof, "utf8")).toBe("ran\n");
  expect(heard("QUEUED")).toHaveLength(1);
  expect(await laptop.json(["outbox"])).toEqual([]);

  // After a restart, the agent resumes from its own memory.
  await vm.kill("SIGTERM");
  await vm.serve();
  await laptop.ok(["sync"]);
  expect(await laptop.ok(["send", "vm/a", "SAY RESUMED", "--wait"])).toContain("The word is resumed.");
  expect((await events("vm/a", "agent.started")).map(({ context }) => context)).toEqual(["new", "native"]);
  expect(heard("RESUMED")[0].body).toContain("Remember the walrus");
  const usage = await events("vm/a", "usage.reported");
  expect(usage.slice(1).map(({ tokens }) => tokens)).toMatchObject([
    heard("QUEUED")[0].tokens,
    heard("RESUMED")[0].tokens,
  ]);
  // Both agents that tell a cost tell a running total, which goes on after a resume.
  if (name !== "codex") expect(usage[2].cost / usage[1].cost).toBeCloseTo(1, 0);

  // The host is destroyed. The chat goes on from the copy, on a machine that a launcher starts.
  await laptop.ok(["sync"]);
  await vm.kill();
  await vm.close();
  const launcher = join(laptop.root, "launch.sh");
  const quoted = (words) => words.map((word) => `'${word}'`).join(" ");
  const afterseq = quoted([process.execPath, bin, "--home", cloud.folder]);
  writeFileSync(
    launcher,
    `set -e\n${afterseq} ${quoted(addAgent(cloud))}\n${afterseq} stop\nexec ${afterseq} serve --json\n`,
  );
  await laptop.ok(["launcher", "add", "cloud", "--", "sh", launcher]);
  const forked = await laptop.run(["fork", "vm/a", "--launch", "cloud", "--json"]);
  expect(forked).toMatchObject({ code: 0, stderr: expect.stringContaining("Files do not travel") });
  const { address } = JSON.parse(forked.stdout);
  expect(await laptop.ok(["send", address, "SAY FORKED", "--wait"])).toContain("The word is forked.");
  for (const earlier of ["Remember the walrus", "The command ran.", "The word is queued.", "The word is resumed."]) {
    expect(heard("FORKED")[0].body).toContain(earlier);
  }
});
