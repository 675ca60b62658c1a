import { mkdirSync, readdirSync, realpathSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { acpAgent, runAgents } from "#agents";
import { agentLimits, bytesOf, inWorkspace, systemRuntime, Transcript, textOf } from "#core";
import { openJournal } from "#journal";
import { permissionOptions } from "./support/callback-agent.ts";
import { closing, readAll, scratch } from "./support/scratch.ts";
import { scriptedCommand } from "./support/scripted-agent.ts";
import { ended, eventsOf, isRunning, repliesOf, requested } from "./support/turns.ts";

async function start(flags = [], { agent = {}, ...options } = {}) {
  const root = realpathSync(scratch());
  const journal = closing(await openJournal({ path: scratch() }));
  const agents = { bot: acpAgent({ command: [...scriptedCommand, ...flags], root, ...agent }) };
  const runner = closing(await runAgents({ source: journal, agents, ...options }));
  const session = await runner.create({ id: "a", agent: "bot" });
  /** Runs a turn, and gives its end with the last reply. */
  const run = async (prompt, on = session) => {
    const count = (await eventsOf(on, "prompt.completed")).length;
    await on.send(prompt);
    return { ...(await ended(on, count + 1)).at(-1), reply: (await repliesOf(on)).at(-1) };
  };
  const report = async (on = session) => JSON.parse((await run("report", on)).reply);
  const contexts = async () => (await eventsOf(session, "agent.started")).map(({ context }) => context);
  return { root, runner, session, run, report, contexts, row: () => runner.call("row", { address: "a" }) };
}

/** Each agent's process ends as soon as its turn has. */
const forgetful = { maxIdle: 0 };

describe("a turn", () => {
  test("updates are journaled as they were sent, unknown kinds and fields too, and an echoed prompt shows once", async () => {
    const { run, session, row } = await start();
    const odd = [
      { sessionUpdate: "weather", sky: { blue: true } },
      { sessionUpdate: "agent_message_chunk", content: { type: "text", text: "x", extra: 1 }, more: [2] },
    ];
    expect(await run(odd.map((update) => `update ${JSON.stringify(update)}`).join("; "))).toMatchObject({
      reason: "end_turn",
    });
    expect((await eventsOf(session, "agent.update")).map(({ update }) => update)).toEqual(odd);
    const [{ agentSessionId, context }] = await eventsOf(session, "agent.started");
    expect([context, (await row()).metadata.agentSessionId]).toEqual(["new", agentSessionId]);
  });

  test("each turn reports its tokens, its model and the growth in cost, across resumes too", async () => {
    const { run, session } = await start(["--resume"], forgetful);
    for (const prompt of ["cost 0.25; cost 0.25", "cost 0.125", "hi"]) await run(prompt);
    const reports = await eventsOf(session, "usage.reported");
    expect(reports.map(({ cost }) => cost)).toEqual([0.5, 0.125, undefined]);
    expect(reports[0]).toMatchObject({
      provider: "acme",
      model: "m1",
      tokens: { input: 100, output: 20, cacheRead: 5 },
    });
    expect(new Set(reports.map(({ usageId }) => usageId)).size).toBe(3);
  });

  test("nothing is approved until someone answers, even by an agent that would start in such a mode", async () => {
    const { session, runner, report } = await start(["--auto"]);
    await session.send("ask Delete it?");
    const request = await requested(runner, "a");
    expect(request).toMatchObject({ kind: "permission", title: "Delete it?", options: permissionOptions });
    await session.answer(request.requestId, { optionId: "reject" });
    await ended(session);
    expect([await repliesOf(session), (await report()).mode]).toEqual([["answer: reject"], "default"]);
  });

  test("an agent that lists its modes as an option is also made to ask, and one that cannot runs only by choice", async () => {
    expect((await (await start(["--auto", "--mode-option"])).report()).mode).toBe("default");
    const flags = ["--auto", "--never-asks"];
    expect((await (await start(flags)).run("hi")).error).toContain("--mode and one of: auto");
    expect((await (await start(flags, { agent: { mode: "auto" } })).report()).mode).toBe("auto");
  });

  test("a form is asked a field at a time, and an unknown request with options can be answered", async () => {
    const { session, runner } = await start();
    const properties = {
      color: { type: "string", oneOf: [{ const: "r", title: "Red" }] },
      count: { type: "integer" },
      tags: { type: "array", items: { enum: ["a", "b"] } },
      sure: { type: "boolean" },
      note: { type: "string" },
    };
    const requests = [
      { method: "elicitation/create", params: { mode: "form", message: "Set up", requestedSchema: { properties } } },
      { method: "_acme/choose", params: { title: "Pick", options: permissionOptions } },
      { method: "fs/read_text_file", params: { path: "notes.txt" } },
    ];
    await session.send(requests.map((request) => `request ${JSON.stringify(request)}`).join("; "));
    const answers = [{ text: "red" }, { text: "1.5" }, { text: "2" }, { text: "b, a" }, { optionId: "false" }];
    const asked = [];
    for (const answer of [...answers, { optionId: "_skip" }, { optionId: "allow" }]) {
      asked.push(await requested(runner, "a"));
      await session.answer(asked.at(-1).requestId, answer);
    }
    await ended(session);
    expect(asked[2].title).toBe("That is not a whole number. Set up\ncount");
    expect(asked[6]).toMatchObject({ kind: "_acme/choose", title: "Pick", options: permissionOptions });
    expect(
      (await eventsOf(session, "agent.update")).map(({ update }) => JSON.parse(update.content.text)),
    ).toMatchObject([
      { action: "accept", content: { color: "r", count: 2, tags: ["b", "a"], sure: false } },
      { outcome: { outcome: "selected", optionId: "allow" } },
      { code: -32601 },
    ]);
  });

  test("a cancel stops the turn and keeps the process, unless the agent ignores it", async () => {
    const after = (ms, run) => systemRuntime.after(ms === agentLimits.cancelMs && impatient ? 0 : ms, run);
    let impatient = false;
    const { session, runner, report } = await start([], { runtime: { ...systemRuntime, after } });
    const { pid } = await report();
    await session.send("ask; hang");
    await requested(runner, "a");
    await session.cancel();
    expect([(await ended(session, 2))[1].reason, (await report()).pid]).toEqual(["cancelled", pid]);
    impatient = true;
    await session.send("stalling; stall");
    await expect.poll(async () => (await repliesOf(session)).at(-1)).toBe("echo: stalling");
    await session.cancel();
    expect((await ended(session, 4))[3].reason).toBe("cancelled");
    await expect.poll(() => isRunning(pid)).toBe(false);
  });

  test("an agent is sent only the attachments that it takes, and the chat says what was left out", async () => {
    const prompt = [
      { type: "text", text: "report" },
      { type: "image", mimeType: "image/png", data: "AAAA" },
    ];
    expect(JSON.parse((await (await start()).run(prompt)).reply).prompts).toEqual([prompt]);
    const { run, session } = await start(["--no-images"]);
    const file = { type: "resource", resource: { uri: "file:///a.txt", text: "words" } };
    const [sent] = JSON.parse((await run([...prompt, { type: "audio", data: "AAAA" }, file])).reply).prompts;
    expect([sent.map(({ type }) => type), sent[3].text]).toEqual([Array(4).fill("text"), "file:///a.txt:\nwords"]);
    expect((await eventsOf(session, "notice")).map(({ text }) => text).join()).toMatch(/no images.*no audio/);
  });

  test("a tool that reports all its output 2,000 times costs a small multiple of that output", async () => {
    const { session, row } = await start();
    await session.send("output 2000");
    await expect.poll(async () => (await row()).promptId, { timeout: 55_000 }).toBeNull();
    const records = await readAll(session);
    const outputAt = (end) =>
      new Transcript(records.slice(0, end)).items.find(({ kind }) => kind === "tool").content[0].content.text;
    const output = outputAt(records.length);
    let stored = 0;
    for await (const { blocks } of session.pages()) stored += bytesOf(blocks);
    expect(output.split("\n")).toHaveLength(2001);
    // Once in pieces and once whole at the end, and each update is a record.
    expect(stored / output.length).toBeLessThan(4);
    expect(outputAt(1000).length).toBeGreaterThan(output.length / 3);
    expect(output.startsWith(outputAt(1000))).toBe(true);
  });

  test("an emoji that is split over chunks or writes, or lies on a limit, stays whole", async () => {
    const { run, row } = await start();
    await run(`${"x".repeat(78)}😀😀`);
    expect([(await row()).title, (await run("emoji")).reply]).toEqual([`${"x".repeat(78)}…`, "😀🎉"]);
  });
});

describe("resuming", () => {
  test.each(["--resume", "--load"])(
    "with %s an idle agent ends and resumes from its own memory, and no history is journaled again",
    async (flag) => {
      const { report, session, contexts } = await start([flag], forgetful);
      for (const turns of [1, 2, 3]) {
        const { pid, prompts } = await report();
        expect(prompts.map(textOf)).toEqual(Array(turns).fill("report"));
        await expect.poll(() => isRunning(pid)).toBe(false);
      }
      expect(await contexts()).toEqual(["new", "native", "native"]);
      const chunks = (await eventsOf(session, "agent.update")).map(({ update }) => update.content.text.slice(0, 6));
      expect(chunks).toEqual(Array(3).fill('{"pid"'));
    },
  );

  test("an agent that cannot resume, or has lost its memory, is given a bounded transcript", async () => {
    const { run, report, contexts, root } = await start(["--load"], { idleMs: 1 });
    await run("the oldest");
    for (let i = 0; i < 3; i++) await run("long ".repeat(10_000));
    await run("the newest");
    const { pid } = await report();
    await expect.poll(() => isRunning(pid)).toBe(false);
    for (const file of readdirSync(root)) rmSync(join(root, file));
    const [[transcript, prompt]] = (await report()).prompts;
    expect([prompt.text, (await contexts()).at(-1)]).toEqual(["report", "transcript"]);
    expect(transcript.text).toContain("User: the newest\n\nAssistant: echo: the newest");
    expect(transcript.text).not.toContain("User: the oldest");
    expect(transcript.text.length).toBeLessThan(agentLimits.briefingChars + 1000);
  });

  test("when the agent's own id changes, or the agent is gone, the history stays and reads", async () => {
    const { run, session, runner, row, report } = await start(["--resume", "--new-id"], forgetful);
    const { pid } = await report();
    await expect.poll(() => isRunning(pid)).toBe(false);
    expect((await run("one; rename; two")).reply).toBe("echo: oneecho: two");
    const ids = (await eventsOf(session, "agent.started")).map(({ agentSessionId }) => agentSessionId);
    expect([new Set(ids).size, (await row()).metadata.agentSessionId]).toEqual([2, ids.join()]);
    runner.removeAgent("bot");
    await expect(session.send("three")).rejects.toThrow('no agent "bot"');
    expect(await repliesOf(session)).toHaveLength(2);
  });

  test("two sessions of one agent never touch, and only so many idle processes are kept", async () => {
    const { runner, run, report } = await start(["--resume"], { maxIdle: 1 });
    const other = await runner.create({ agent: "bot" });
    await run("mine");
    const [mine, theirs] = [await report(), await report(other)];
    expect([mine, theirs].map(({ prompts }) => prompts.map(textOf))).toEqual([["mine", "report"], ["report"]]);
    await expect.poll(() => [isRunning(mine.pid), isRunning(theirs.pid)]).toEqual([false, true]);
  });
});

describe("failures", () => {
  test.each([
    ["is missing", [], { command: ["no-such-agent"] }, /no-such-agent.*not found/],
    ["is not signed in", ["--signed-out"], {}, /is not signed in/],
    [
      "hangs at start",
      ["--hang"],
      { command: ["sh", "-c", "echo warming up >&2; sleep 60"], startMs: 1000 },
      /did not start.*warming up/s,
    ],
    ["prints garbage", ["--garbage"], {}, /does not speak ACP.*Welcome!.*warming up/s],
    [
      "prints a menu and waits",
      [],
      { command: ["sh", "-c", "echo Choose:; sleep 60"], startMs: 4000 },
      /does not speak ACP.*Choose:/s,
    ],
    ["exits at start", ["--die"], {}, /exited with code 2.*warming up/s],
  ])("an agent that %s ends the turn with an error that says so", async (_, flags, agent, error) => {
    const { run, row } = await start(flags, { agent });
    expect(await run("hi")).toMatchObject({ reason: "error", error: expect.stringMatching(error) });
    expect((await row()).status).toBe("aborted");
  });

  test("after an agent fails or crashes in a turn, what it said is kept and the next prompt runs", async () => {
    const { run } = await start();
    expect((await run("fail")).error).toContain("The model is overloaded");
    expect(await run("last words; crash")).toMatchObject({
      reply: "echo: last words",
      error: expect.stringMatching(/code 3.*out of memory/s),
    });
    expect(await run("again")).toMatchObject({ reason: "end_turn", reply: "echo: again" });
  });
});

describe("confinement", () => {
  test("a session runs only in a folder under the agent's root, wherever links lead", async () => {
    const { runner, root, report, run } = await start();
    const outside = scratch();
    mkdirSync(join(root, "..in"));
    symlinkSync(outside, join(root, "out"));
    for (const cwd of [outside, "out", "..", "missing", `${root}-sibling`]) {
      await expect(runner.create({ agent: "bot", cwd })).rejects.toThrow("not a folder under the agent's root");
    }
    const [inside, swapped] = await Promise.all([1, 2].map(() => runner.create({ agent: "bot", cwd: "..in" })));
    expect((await report(inside)).cwd).toBe(join(root, "..in"));
    rmSync(join(root, "..in"), { recursive: true });
    symlinkSync(outside, join(root, "..in"));
    expect((await run("hi", swapped)).error).toContain("not a folder under the agent's root");
  });

  test("a folder that starts with ~ is under the home of the host's user", async () => {
    const { runner, root } = await start();
    mkdirSync(join(root, "code"));
    vi.stubEnv("HOME", root);
    onTestFinished(() => vi.unstubAllEnvs());
    expect((await runner.create({ agent: "bot", cwd: "~/code" })).row.cwd).toBe(join(root, "code"));
    await expect(runner.create({ agent: "bot", cwd: "~/.." })).rejects.toThrow("not a folder under the agent's root");
  });

  test("an agent that is kept for a workspace is unknown to other sessions", async () => {
    const { runner } = await start();
    runner.addAgent("theirs", acpAgent({ command: scriptedCommand, workspaces: ["w"] }));
    await runner.create({ id: inWorkspace("w", "b"), agent: "theirs" });
    for (const id of ["b", inWorkspace("x", "b")]) {
      await expect(runner.create({ id, agent: "theirs" })).rejects.toThrow('no agent "theirs". It has: bot.');
      expect(await runner.call("agent.ls", { address: id })).toEqual([{ name: "bot" }]);
    }
  });
});
