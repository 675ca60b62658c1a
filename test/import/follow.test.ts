import { appendFileSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { followTranscripts } from "#agents";
import { toJsonLines } from "../support/cli.ts";
import { closing } from "../support/scratch.ts";
import { claude, setUp, spoken } from "./chats.ts";

async function following() {
  const place = await setUp();
  const results = [];
  const options = { bookmarks: place.bookmarks, onResult: (result) => results.push(result) };
  const follow = (paths = [place.folder]) => closing(followTranscripts(place.journal, paths, options));
  /** Makes a change, and gives the result of the next look at a file. */
  const after = async (change) => {
    const count = results.length;
    change();
    await expect.poll(() => results.length).toBeGreaterThan(count);
    return results.at(-1);
  };
  return { ...place, follow, after };
}

test("new lines, new files and new folders are imported as they appear", async () => {
  const { write, follow, said, folder } = await following();
  const chat = claude();
  const file = write("chat.jsonl", chat.turn(1));
  const follower = follow();
  await expect.poll(said).toEqual(spoken(1));
  appendFileSync(file, toJsonLines(chat.turn(2)).trimEnd());
  await expect.poll(said).toEqual(spoken(1, 2));
  appendFileSync(file, `\n${toJsonLines(chat.turn(3))}`);
  write("2026/03/new.jsonl", claude("new").turn(4));
  await expect.poll(said).toEqual(spoken(1, 2, 3));
  await expect.poll(() => said("new")).toEqual(spoken(4));
  expect(follower.list()).toEqual([{ path: folder, files: 2, errors: [] }]);
});

test("a followed file that is truncated or replaced loses nothing that was journaled, and doubles nothing", async () => {
  const { write, follow, said, after } = await following();
  const [one, two, three, four, five, six] = [1, 2, 3, 4, 5, 6].map(claude().turn);
  const file = write("chat.jsonl", [...one, ...two]);
  await after(follow);
  await after(() => write("chat.jsonl", ""));
  await after(() => write("chat.jsonl", one));
  expect(await said()).toEqual(spoken(1, 2));
  write("chat.jsonl", [...three, ...four]);
  await expect.poll(said).toEqual(spoken(1, 2, 3, 4));
  renameSync(write("draft", [...five, ...one, ...two, ...four, ...six]), file);
  await expect.poll(said).toEqual(spoken(1, 2, 3, 4, 5, 6));
});

test("a followed session that was removed stays removed, across a restart too, until its file is named", async () => {
  const { write, follow, said, after, journal, run, bookmarks, folder } = await following();
  const chat = claude();
  const file = write("chat.jsonl", chat.turn(1));
  const follower = follow();
  expect(await after(() => {})).toMatchObject({ address: "chat" });
  await (await journal.session("chat")).remove();
  const gone = { address: null, note: expect.stringContaining("removed") };
  expect(await after(() => appendFileSync(file, toJsonLines(chat.turn(2))))).toMatchObject(gone);
  await follower.close();
  expect(await after(follow)).toMatchObject(gone);
  const options = { bookmarks, followed: [folder], restore: true };
  expect(await run([folder], options)).toMatchObject([gone]);
  expect(await journal.list()).toEqual([]);
  await run([file], options);
  appendFileSync(file, toJsonLines(chat.turn(3)));
  await expect.poll(said).toEqual(spoken(1, 2, 3));
});

test("a session that we run over ACP and that also appears as a file is one session", async () => {
  const { write, follow, after, journal } = await following();
  const ours = await journal.create({ id: "ours", agent: "claude", metadata: { agentSessionId: "earlier,chat" } });
  const chat = claude();
  const file = write("chat.jsonl", chat.turn(1));
  expect(await after(follow)).toMatchObject({ address: "ours", records: 0, note: expect.stringContaining("ours") });
  expect(await journal.list()).toMatchObject([{ id: "ours", lastSeq: 0 }]);
  await ours.remove();
  expect(await after(() => appendFileSync(file, toJsonLines(chat.turn(2))))).toMatchObject({ address: null });
  expect(await journal.list()).toEqual([]);
});

test("a followed turn runs while it is going on, and ends when its file says so or has long been quiet", async () => {
  const { write, follow, after, row, events } = await following();
  const chat = claude("chat", {}, Date.now());
  const file = write("chat.jsonl", [chat.user("Go")]);
  await after(follow);
  expect((await row()).status).toBe("running");
  appendFileSync(file, toJsonLines([chat.say("Done", { stop: "end_turn" })]));
  await expect.poll(() => events("prompt.completed")).toMatchObject([{ reason: "end_turn" }]);

  const nearlyQuiet = claude("quiet", {}, Date.now() - 121_500);
  await after(() => write("quiet.jsonl", [nearlyQuiet.user("Go"), nearlyQuiet.say("No stop reason")]));
  await expect.poll(() => events("prompt.completed", "quiet")).toHaveLength(1);
});

test("a followed folder that goes away is reported, and taken up when it is back", async () => {
  const { write, follow, said, folder } = await following();
  const chat = claude();
  write("logs/chat.jsonl", chat.turn(1));
  const follower = follow([join(folder, "logs")]);
  await expect.poll(said).toEqual(spoken(1));
  rmSync(join(folder, "logs"), { recursive: true });
  await expect.poll(() => follower.list()[0].errors).toHaveLength(1);
  write("logs/chat.jsonl", chat.turn(2));
  await expect.poll(said).toEqual(spoken(1, 2));
  expect(follower.list()[0].errors).toEqual([]);
});
