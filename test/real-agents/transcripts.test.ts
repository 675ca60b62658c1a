// Runs for claude and codex, where AFTERSEQ_AGENTS names them.

import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { TestHome } from "../support/cli.ts";
import { closing } from "../support/scratch.ts";
import { install } from "./agents.ts";
import { startModel } from "./model.ts";

const folders = { claude: ".claude/projects", codex: ".codex/sessions" };

for (const [name, folder] of Object.entries(folders)) {
  const wanted = process.env.AFTERSEQ_AGENTS?.split(",").includes(name);
  test.skipIf(!wanted)(`what ${name} writes is one session where it ran, and the same chat elsewhere`, async () => {
    const model = closing(await startModel());
    const [host, other] = [closing(new TestHome()), closing(new TestHome())];
    const [code, transcripts] = [join(host.root, "code"), join(host.root, folder)];
    for (const path of [code, transcripts]) mkdirSync(path, { recursive: true });
    await host.ok(["import", transcripts, "--follow"]);
    await host.ok(["agent", "add", name, "--root", code, "--", ...install(name)(host.root, model.url)]);
    await host.ok(["new", "a", "--agent", name]);
    for (const word of ["ONE", "TWO"]) await host.ok(["send", "a", `SAY ${word}`, "--wait"]);
    const live = await host.json(["ls"]);
    await host.ok(["stop"]);

    expect(await host.lines(["import", transcripts])).toContainEqual(expect.objectContaining({ address: "a" }));
    const id = live.find((row) => row.id === "a").metadata.agentSessionId;
    expect(await host.json(["ls"])).toMatchObject([{ id: "a" }]);

    expect(await other.lines(["import", transcripts])).toMatchObject([{ address: id, skipped: 0 }]);
    expect(await other.json(["ls"])).toMatchObject([{ status: "idle", messageCount: 4, usage: live[0].usage }]);
    expect(await other.ok(["show", id])).toMatch(/SAY ONE.*The word is one\..*SAY TWO.*The word is two\./s);
  });
}
