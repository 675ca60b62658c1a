import { describe, expect, test } from "vitest";
import { runAgents } from "#agents";
import { openMux } from "#client";
import {
  AfterseqError,
  agentLimits,
  answering,
  formatCursor,
  parseCursor,
  systemRuntime,
  Transcript,
  wrapSource,
} from "#core";
import { openJournal } from "#journal";
import { serve } from "#server";
import { permissionOptions, scriptedCallback } from "./support/callback-agent.ts";
import { closing, readAll, scratch } from "./support/scratch.ts";
import { ended, eventsOf, repliesOf, requested } from "./support/turns.ts";

/** Retries and grace periods pass in a hundredth of the time. */
const runtime = { ...systemRuntime, after: (delayMs, run) => systemRuntime.after(delayMs / 100, run) };

/** A runner whose appends go through `faults.append`, and whose prompts that reached the agent are in `ran`. */
async function start({ agent = scriptedCallback, journal: given = undefined, ...options } = {}) {
  const journal = given ?? closing(await openJournal({ path: scratch() }));
  const faults = { append: (request, land) => land(request) };
  const source = wrapSource(journal.source, {
    append: (request) => faults.append(request, () => journal.source.append(request)),
  });
  const ran = [];
  const counted = (turn) => {
    ran.push(turn.content[0].text);
    return agent(turn);
  };
  const runner = closing(await runAgents({ source, agents: { bot: counted }, runtime, idleMs: 1e8, ...options }));
  const session = await runner.session("a").catch(() => runner.create({ id: "a", agent: "bot" }));
  const crash = () => {
    faults.append = () => Promise.reject(new AfterseqError("closed", "Crashed."));
    return runner.close();
  };
  return { journal, runner, session, faults, ran, crash, row: () => runner.call("row", { address: "a" }) };
}

const full = () => Promise.reject(new AfterseqError("storage", "The disk is full."));
const typesOf = async (session) => (await eventsOf(session)).map(({ type }) => type);

describe("prompts", () => {
  test("a prompt is in the journal when it is accepted, and its turn ends once", async () => {
    const { session, row } = await start();
    expect(await session.send("hi", { promptId: "p" })).toEqual({ promptId: "p", state: "accepted" });
    expect((await typesOf(session))[0]).toBe("prompt.submitted");
    expect(await ended(session)).toEqual([{ type: "prompt.completed", promptId: "p", reason: "end_turn" }]);
    expect(await repliesOf(session)).toEqual(["echo: hi"]);
    expect(await row()).toMatchObject({ status: "idle", promptId: null, title: "hi" });
  });

  test("prompts sent during a turn wait in order, up to a bound, and a repeat is not refused by it", async () => {
    const { session, ran, row } = await start();
    const texts = ["hang", ...Array.from({ length: agentLimits.queuedPrompts }, (_, i) => `p${i}`)];
    await Promise.all(texts.map((text) => session.send(text, { promptId: text })));
    await expect(session.send("more")).rejects.toMatchObject({ code: "busy" });
    for (const text of ["hang", "p3"]) expect((await session.send(text, { promptId: text })).state).toBe("accepted");
    expect(await row()).toMatchObject({ status: "running", promptId: "hang", queuedCount: texts.length - 1 });
    expect(await session.cancel("p1")).toBe(true);
    expect(await session.cancel("unknown")).toBe(false);
    expect(await session.cancel()).toBe(true);
    await ended(session, texts.length - 1);
    expect(ran).toEqual(texts.filter((text) => text !== "p1"));
    expect(await row()).toMatchObject({ status: "idle", queuedCount: 0 });
  });

  test("an id runs once across a restart, whether it was queued or not, and is refused for another prompt", async () => {
    const first = await start();
    await Promise.all(["chunks 9", "two"].map((text) => first.session.send(text, { promptId: text })));
    await ended(first.session, 2);
    await first.crash();
    const { session, ran, runner } = await start({ journal: first.journal });
    runner.removeAgent("bot");
    const before = await eventsOf(session);
    for (const text of ["two", "chunks 9"]) await session.send(text, { promptId: text });
    await expect(session.send("other", { promptId: "two" })).rejects.toMatchObject({ code: "conflict" });
    expect([ran, await eventsOf(session)]).toEqual([[], before]);
  });

  test.each(["commit", "acknowledgement"])(
    "a prompt whose link drops before the %s runs once, and two equal prompts run twice",
    async (before) => {
      const { runner, session, ran } = await start();
      let sent = 0;
      const prompt = async (input) => {
        if (++sent > 1) return runner.source.call("prompt", input);
        if (before === "acknowledgement") await runner.source.call("prompt", input);
        await server.close();
        closing(await serve({ source, port: server.port, token: server.token }));
        return new Promise(() => {});
      };
      const source = wrapSource(runner.source, { call: answering({ prompt }, runner.source.call) });
      const server = closing(await serve({ source }));
      const mux = closing(await openMux({ path: scratch(), peers: { vm: server.link } }));
      await mux.sync();
      const remote = await mux.session("vm/a");
      const ids = (await Promise.all([remote.send("same"), remote.send("same")])).map(({ promptId }) => promptId);
      await expect.poll(() => mux.call("outbox", {})).toEqual([]);
      expect((await ended(session, 2)).map(({ promptId }) => promptId)).toEqual(ids);
      expect(sent).toBeGreaterThan(2);
      expect(ran).toEqual(["same", "same"]);
    },
  );

  test("a prompt or an answer whose cursor is not on the host's history is refused", async () => {
    const { session, runner, row, ran } = await start();
    await session.send("ask");
    const { requestId } = await requested(runner, "a");
    const head = parseCursor((await row()).cursor);
    for (const place of [{ digest: head.digest + 1 }, { seq: head.seq + 1 }, { generation: "other" }]) {
      const cursor = formatCursor({ ...head, ...place });
      await expect(session.send("hi", { cursor })).rejects.toMatchObject({ code: "history_ended" });
      const answer = session.answer(requestId, { optionId: "allow", cursor });
      await expect(answer).rejects.toMatchObject({ code: "history_ended" });
    }
    expect([ran, (await row()).cursor]).toEqual([["ask"], formatCursor(head)]);
  });

  test("a chat with no agent refuses and names fork, and an unknown agent is refused at creation", async () => {
    const { runner } = await start();
    await expect((await runner.create({ id: "b" })).send("hi")).rejects.toThrow("afterseq fork b --agent NAME");
    await expect(runner.create({ id: "c", agent: "nope" })).rejects.toThrow('no agent "nope"');
    expect((await runner.list()).map(({ id }) => id).sort()).toEqual(["a", "b"]);
  });

  test("appends cannot forge a turn on a session that has an agent, and keep their order", async () => {
    const { session, runner } = await start();
    const forged = [
      { type: "prompt.queued", promptId: "x", content: [] },
      { type: "request.opened", requestId: "x", kind: "permission", title: "", options: [] },
      { type: "agent.started", agentSessionId: "x", context: "new" },
      { type: "session.updated", metadata: { agentResumeId: "x" } },
    ];
    for (const event of forged) await expect(session.append([event])).rejects.toMatchObject({ code: "forbidden" });
    await expect(runner.create({ agent: "bot", events: forged })).rejects.toMatchObject({ code: "forbidden" });
    const asChunk = { type: "prompt.submitted", update: { content: { text: "" } } };
    await expect(session.append([asChunk])).rejects.toMatchObject({ code: "forbidden" });
    const escaped = { address: "a", generation: session.generation, json: '[{"type":"\\u0070rompt.submitted"}]' };
    await expect(runner.source.append(escaped)).rejects.toMatchObject({ code: "forbidden" });
    await expect(session.append([{ type: "x" }], { key: "afterseq:end:p" })).rejects.toMatchObject({
      code: "forbidden",
    });
    const texts = ["prompt.like", "plain", "request.like", "plain too"];
    await Promise.all(texts.map((text) => session.append([{ type: "note", text }])));
    expect((await eventsOf(session)).map(({ text }) => text)).toEqual(texts);
    await (await runner.create({ id: "b" })).append(forged);
    expect(await runner.call("row", { address: "b" })).toMatchObject({ lastSeq: 4, requests: [] });
  });
});

describe("requests", () => {
  test.each([
    ["an error", "error"],
    ["a cancel", "cancelled"],
    ["a crash", "interrupted"],
  ])("a turn ended by %s closes its open request, and a late answer is refused", async (_, reason) => {
    let fail;
    const agent = (turn) => Promise.race([scriptedCallback(turn), new Promise((_, reject) => (fail = reject))]);
    let host = await start({ agent });
    await host.session.send("ask");
    const { requestId } = await requested(host.runner, "a");
    expect((await host.row()).status).toBe("awaiting_approval");
    if (reason === "error") fail(new Error("No."));
    if (reason === "cancelled") await host.session.cancel();
    if (reason === "interrupted") host = await host.crash().then(() => start({ journal: host.journal }));
    expect(await ended(host.session)).toMatchObject([{ reason }]);
    await expect(host.session.answer(requestId, { optionId: "allow" })).rejects.toMatchObject({ code: "conflict" });
    expect(await eventsOf(host.session, "request.closed")).toMatchObject([{ requestId, outcome: "cancelled" }]);
    expect(await host.row()).toMatchObject({ status: "aborted", requests: [] });
  });

  test("of two clients that answer one request, one wins and the other is told", async () => {
    const { session, runner } = await start();
    await session.send("ask");
    const { requestId } = await requested(runner, "a");
    const results = await Promise.allSettled([1, 2].map(() => session.answer(requestId, { optionId: "allow" })));
    expect(results).toMatchObject([{ status: "fulfilled" }, { reason: { code: "conflict" } }]);
    await ended(session);
    expect(await repliesOf(session)).toEqual(["answer: allow"]);
  });

  test("a request of an unknown kind shows with its options", async () => {
    const agent = async (turn) => (await turn.ask({ kind: "odd", title: "Hm?", options: permissionOptions })).optionId;
    const { session, runner } = await start({ agent });
    await session.send("go");
    const request = await requested(runner, "a");
    expect(request).toMatchObject({ kind: "odd", title: "Hm?", options: permissionOptions });
    await session.answer(request.requestId, { optionId: "reject" });
    expect(await ended(session)).toMatchObject([{ reason: "reject" }]);
  });

  test("a second person's allow does not land on the agent's next request", async () => {
    const { session, runner, row } = await start();
    await session.send("ask Read?; ask Delete?");
    const first = await requested(runner, "a");
    await session.answer(first.requestId, { optionId: "allow" });
    const second = await requested(runner, "a", first.requestId);
    await expect(session.answer(first.requestId, { optionId: "allow" })).rejects.toMatchObject({ code: "conflict" });
    expect((await row()).requests).toEqual([{ ...second, title: "Delete?" }]);
  });

  test("a permission takes only one of its options, and a question takes text", async () => {
    const { session, runner, row } = await start();
    await session.send("ask; question Which?");
    const { requestId } = await requested(runner, "a");
    for (const answer of [{}, { text: "yes" }, { optionId: "maybe" }, { optionId: "allow", text: "x" }]) {
      await expect(session.answer(requestId, answer)).rejects.toThrow('one of "allow", "reject"');
    }
    await session.answer(requestId, { optionId: "reject" });
    const question = await requested(runner, "a", requestId);
    expect((await row()).status).toBe("awaiting_question");
    await session.answer(question.requestId, { text: "blue" });
    await ended(session);
    expect(await repliesOf(session)).toEqual(["answer: reject", "answer: blue"]);
  });

  test("more requests than a row lists all get their answers", async () => {
    const agent = async (turn) => {
      const answers = await Promise.all(Array.from({ length: 40 }, (_, i) => turn.ask({ title: `${i}` })));
      await turn.say(answers.map(({ text }) => text).join());
    };
    const { session, runner } = await start({ agent });
    await session.send("go");
    for (let i = 0; i < 40; i++) {
      const { requestId, title } = await requested(runner, "a");
      await session.answer(requestId, { text: title });
    }
    await ended(session);
    expect(await repliesOf(session)).toEqual([Array.from({ length: 40 }, (_, i) => i).join()]);
  });
});

describe("tool calls", () => {
  const toolsOf = async (session) => new Transcript(await readAll(session)).items.filter(({ kind }) => kind === "tool");

  test("a tool that reports in turns and between them shows what it last reported", async () => {
    const report = (output, letter, more = "") =>
      output.update({ sessionUpdate: "tool_call_update", toolCallId: "t", rawOutput: letter.repeat(100) + more });
    let between;
    const open = (output) => {
      between = output;
      return { prompt: (turn) => report(turn, "b") };
    };
    const { session, runner } = await start();
    runner.addAgent("bot", { open });
    for (const count of [1, 2]) {
      await session.send("go");
      await ended(session, count);
      await report(between, "a", `${count}`);
    }
    await expect.poll(() => toolsOf(session)).toMatchObject([{ rawOutput: `${"a".repeat(100)}2` }]);
  });

  test("a call that was cut short is not taken up by a later turn's call of the same id", async () => {
    const agent = (turn) => turn.update({ sessionUpdate: "tool_call", toolCallId: "1", title: turn.content[0].text });
    const { session } = await start({ agent });
    for (const text of ["one", "two"]) await session.send(text);
    await ended(session, 2);
    expect(await toolsOf(session)).toMatchObject([{ title: "one" }, { title: "two" }]);
  });
});

describe("faults", () => {
  test("after a crash the open turn is closed once and not run again, and waiting prompts run in order", async () => {
    const first = await start();
    await Promise.all(["chunks 2000; hang", "two", "three"].map((text) => first.session.send(text)));
    await expect.poll(async () => (await first.row()).lastSeq).toBe(2003);
    await first.crash();
    const second = await start({ journal: first.journal });
    await ended(second.session, 3);
    await second.crash();
    const third = await start({ journal: first.journal });
    expect((await ended(third.session)).map(({ reason }) => reason)).toEqual(["interrupted", "end_turn", "end_turn"]);
    expect([second.ran, third.ran]).toEqual([["two", "three"], []]);
  });

  test.each([false, true])("any append may fail (having landed: %s): nothing is lost or doubled", async (lands) => {
    const { runner, faults, ran } = await start({ agent: (turn) => turn.say("x").then(() => scriptedCallback(turn)) });
    const insist = (work) => work().catch((error) => (error.code === "storage" ? insist(work) : error));
    for (let failAt = 1, appends = 1; appends >= failAt - 1; failAt++) {
      const session = await runner.create({ agent: "bot" });
      appends = ran.length = 0;
      faults.append = (_, land) => (++appends !== failAt ? land() : lands ? land().then(full) : full());
      for (const text of ["ask", "two"]) await insist(() => session.send(text, { promptId: text }));
      const { requestId } = await requested(runner, session.address);
      await insist(() => session.answer(requestId, { optionId: "allow" }));
      expect((await ended(session, 2)).map(({ reason }) => reason)).toEqual(["end_turn", "end_turn"]);
      expect([ran, await repliesOf(session)]).toEqual([
        ["ask", "two"],
        ["x", "answer: allow", "xecho: two"],
      ]);
    }
  });

  test("while the disk is full a flooding agent is held back, and afterwards all of its output is there", async () => {
    let said = 0;
    const agent = async (turn) => {
      for (; said < 200; said++) await turn.say("x".repeat(50_000));
    };
    const { session, faults } = await start({ agent });
    let refused = 0;
    faults.append = (request, land) => (request.json.includes("agent.update") && ++refused ? full() : land());
    await session.send("go");
    await expect.poll(() => refused).toBeGreaterThan(5);
    expect(said).toBeLessThan(25);
    faults.append = (_, land) => land();
    await ended(session);
    expect((await repliesOf(session))[0].length).toBe(200 * 50_000);
  });

  test("an agent that ignores a cancel is left behind, and what it says later is dropped", async () => {
    let late;
    const { session } = await start({ agent: (turn) => new Promise(() => (late = turn)) });
    await session.send("go");
    await session.cancel();
    await ended(session);
    await late.say("late");
    expect(await late.ask({ title: "Late?" })).toBeUndefined();
    await session.rename("after");
    expect(await typesOf(session)).toEqual(["prompt.submitted", "prompt.completed", "session.updated"]);
  });

  test("output past the event limit becomes a notice, and the turn goes on", async () => {
    const { session } = await start({ agent: (turn) => turn.say("x".repeat(17 << 20)).then(() => turn.say("end")) });
    await session.send("go");
    await ended(session);
    expect(await eventsOf(session, "notice")).toMatchObject([{ text: expect.stringContaining("16 MiB") }]);
    expect(await repliesOf(session)).toEqual(["end"]);
  });

  test("removing a session stops its agent, and the next of that id starts clean", async () => {
    const signals = [];
    const { session, runner } = await start({ agent: (turn) => signals.push(turn.signal) && scriptedCallback(turn) });
    await Promise.all([session.send("hang"), session.send("never")]);
    await session.remove();
    const next = await runner.create({ id: "a", agent: "bot" });
    await next.send("hi");
    await ended(next);
    expect([signals.map(({ aborted }) => aborted), await repliesOf(next)]).toEqual([[true, false], ["echo: hi"]]);
  });
});

describe("bounds", () => {
  test("turns past the host's bound or their group's cap wait, and start in order", async () => {
    const cap = ({ id }) => (id.startsWith("w") ? { group: "w", max: 1 } : undefined);
    const { runner, ran } = await start({ maxRunning: 2, cap });
    const sessions = {};
    for (const id of ["w1", "w2", "x", "y"]) {
      sessions[id] = await runner.create({ id, agent: "bot" });
      await sessions[id].send(`hang ${id}`);
    }
    await expect.poll(() => ran).toEqual(["hang w1", "hang x"]);
    await sessions.x.cancel();
    await expect.poll(() => ran.slice(2)).toEqual(["hang y"]);
    await sessions.w1.cancel();
    await expect.poll(() => ran.slice(3)).toEqual(["hang w2"]);
  });

  test("a host without the lease journals prompts, answers and cancels, and takes over when the lease lapses", async () => {
    let holder;
    const journal = closing(await openJournal({ path: scratch() }));
    const acquire = async () => {
      if (holder) return undefined;
      const mine = new AbortController();
      holder = mine;
      const lapsed = () => Promise.reject(new AfterseqError("conflict", "The lease has lapsed."));
      const append = (request) => (mine.signal.aborted ? lapsed() : journal.source.append(request));
      return { source: wrapSource(journal.source, { append }), lost: mine.signal, release: async () => {} };
    };
    const one = await start({ journal, ownership: { acquire } });
    const two = await start({ journal, ownership: { acquire } });
    await one.session.send("ask; hang");
    await two.session.answer((await requested(two.runner, "a")).requestId, { optionId: "allow" });
    await expect.poll(() => repliesOf(two.session)).toEqual(["answer: allow"]);
    await two.session.send("hang again");
    await two.session.send("last");
    expect(await two.session.cancel()).toBe(true);
    await expect.poll(() => one.ran).toEqual(["ask; hang", "hang again"]);
    holder.abort();
    await one.crash();
    holder = undefined;
    expect((await ended(two.session, 3)).map(({ reason }) => reason)).toEqual(["cancelled", "interrupted", "end_turn"]);
    expect(two.ran).toEqual(["last"]);
  });
});
