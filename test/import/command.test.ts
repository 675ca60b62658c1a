import { appendFileSync, mkdirSync, realpathSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { jsonLines, TestHome, toJsonLines } from "../support/cli.ts";
import { closing } from "../support/scratch.ts";
import { claude } from "./chats.ts";

function setUp() {
  const home = closing(new TestHome({ env: { CLAUDE_CONFIG_DIR: undefined, CODEX_HOME: undefined } }));
  const write = (name, text) => {
    const path = join(realpathSync(home.root), name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, text);
    return path;
  };
  return { home, write };
}

test("import takes relative paths, names skipped lines, and fails for a bad path only after the rest", async () => {
  const { home, write } = setUp();
  const file = write("logs/chat.jsonl", `${toJsonLines(claude().turn(1))}oops\n`);
  const { code, stdout, stderr } = await home.run(["import", "logs", "absent", "--json"]);
  expect(jsonLines(stdout)).toMatchObject([{ file, address: "chat", records: 5, skipped: 1 }, { address: null }]);
  expect(stderr).toMatch(/logs.chat\.jsonl: skipped line 3: not a JSON object\nabsent: It cannot be read: no such/);
  expect(code).toBe(1);
  expect(await home.lines(["import", file])).toMatchObject([{ address: "chat", records: 0, skipped: 1 }]);
});

test("a follow outlives its daemon, is listed, and stops when told", async () => {
  const { home, write } = setUp();
  const chat = claude();
  const file = write("logs/chat.jsonl", toJsonLines(chat.turn(1)));
  await home.ok(["import", "logs", "--follow"]);
  await home.kill();
  appendFileSync(file, toJsonLines(chat.turn(2)));
  expect(await home.json(["follow", "ls"])).toMatchObject([{ path: dirname(file) }]);
  const host = await home.connect();
  await expect.poll(async () => (await host.session("chat")).row.messageCount).toBe(4);
  await home.ok(["follow", "rm", "logs"]);
  expect(await host.call("listFollows", {})).toEqual([]);
  appendFileSync(file, toJsonLines(chat.turn(3)));
  expect(await home.lines(["import", "logs"])).toMatchObject([{ records: 4 }]);
});

test("through the port, the owner finds and imports the agents' folders, and nothing else", async () => {
  const { home, write } = setUp();
  write(".claude/projects/app/chat.jsonl", toJsonLines(claude().turn(1)));
  const other = write("other.jsonl", toJsonLines(claude("other").turn(1)));
  const { url, link } = await home.serve();
  const [owner, guest] = [await home.connect(`${url}/#token=${home.daemon.ownerToken}`), await home.connect(link)];
  const folders = await owner.call("transcriptFolders", {});
  expect(folders).toMatchObject([{ agent: "Claude Code", files: 1, followed: false }]);
  const input = { paths: [folders[0].path], follow: true };
  await expect(guest.call("importTranscripts", input)).rejects.toMatchObject({ code: "forbidden" });
  await expect(owner.call("importTranscripts", { paths: [other] })).rejects.toMatchObject({ code: "forbidden" });
  expect(await owner.call("importTranscripts", input)).toMatchObject([{ address: "chat", records: 5 }]);
  expect(await owner.call("transcriptFolders", {})).toMatchObject([{ followed: true }]);
});
