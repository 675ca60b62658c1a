import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { asChatEvent } from "#core";

import { realTranscripts } from "../support/programs.ts";
import { setUp, totalUsage } from "./chats.ts";

const folder = realTranscripts();

describe.skipIf(!folder)("real transcripts", () => {
  test("their usage is what ccusage counts", async () => {
    const { journal, run } = await setUp();
    await run([folder]);
    const rows = await journal.list();
    const expected = {
      "claude-code": { input: 4058, output: 62_807, cacheWrite: 689_025, cacheRead: 10_998_719 },
      codex: { input: 1_133_926, output: 9418, cacheWrite: 0, cacheRead: 4_944_384 },
    };
    for (const [source, tokens] of Object.entries(expected)) {
      const own = rows.filter(({ metadata }) => metadata.source === source);
      expect(await totalUsage(journal, own)).toEqual(tokens);
      expect(own.reduce((sum, { usage }) => sum + usage.output, 0)).toBe(tokens.output);
    }
  });

  test("each becomes a finished, titled chat of the events that a live agent writes", async () => {
    const { journal, run, records, items } = await setUp();
    const results = await run([folder]);
    expect(results).toHaveLength(12);
    expect(results.filter(({ skipped, error }) => skipped > 0 || error)).toEqual([]);
    expect(results.filter(({ address }) => address === null)).toHaveLength(1);
    const rows = await journal.list();
    expect(rows).toHaveLength(9);
    for (const row of rows) {
      expect(row).toMatchObject({ status: "idle", title: expect.stringMatching(/^[A-Za-z]/), cwd: expect.any(String) });
      expect(row.updatedAt).toBeLessThan(Date.parse("2026-06-01"));
      const events = (await records(row.id)).map(({ event }) => event);
      expect(events.filter((event) => !asChatEvent(event))).toEqual([]);
      const turns = events.filter(({ type }) => type.startsWith("prompt."));
      const prompts = turns.filter(({ type }) => type === "prompt.submitted");
      expect(turns.map(({ type, promptId }) => [type, promptId])).toEqual(
        prompts.flatMap(({ type, promptId }) => [
          [type, promptId],
          ["prompt.completed", promptId],
        ]),
      );
      const tools = (await items(row.id)).filter(({ kind }) => kind === "tool");
      expect(tools.filter(({ title, status }) => title === "Tool call" || status === "in_progress")).toEqual([]);
    }
  });

  test("imported as they grow, cut at any byte, they come to the same chats", async () => {
    const [whole, grown] = [await setUp(), await setUp()];
    await whole.run([folder]);
    const names = readdirSync(folder, { recursive: true }).filter((name) => name.endsWith(".jsonl"));
    for (const share of [0.13, 0.4, 0.77, 1]) {
      // A subagent's file cannot be there before the call that started it.
      for (const name of names.filter((each) => share === 1 || !each.includes("subagents"))) {
        const bytes = readFileSync(join(folder, name));
        grown.write(name, bytes.subarray(0, Math.floor(bytes.length * share)));
      }
      await grown.run();
    }
    // Where a turn is closed, and how files interleave, depends on where the cuts fell.
    const contentOf = async ({ records }, id) =>
      (await records(id))
        .map(({ at, event }) => JSON.stringify(event.type === "prompt.completed" ? event.promptId : [at, event]))
        .sort();
    for (const { id } of await whole.journal.list())
      expect(await contentOf(grown, id)).toEqual(await contentOf(whole, id));
  });
});
