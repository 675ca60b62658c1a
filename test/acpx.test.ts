import { execFile } from "node:child_process";
import { existsSync, mkdirSync, realpathSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { bin, TestHome } from "./support/cli.ts";
import { lacking } from "./support/programs.ts";
import { servedHost } from "./support/rest.ts";
import { closing } from "./support/scratch.ts";
import { scriptedCommand } from "./support/scripted-agent.ts";

const run = promisify(execFile);
const pinned = "acpx@0.19.1";

async function install() {
  const folder = join(tmpdir(), "afterseq-programs", pinned);
  if (!existsSync(join(folder, "installed"))) {
    mkdirSync(folder, { recursive: true });
    await run("npm", ["install", "--prefix", folder, "--no-audit", "--no-fund", "--ignore-scripts", pinned]);
    writeFileSync(join(folder, "installed"), "");
  }
  return join(folder, "node_modules/.bin/acpx");
}

const acpxPath = await install().catch(() => lacking(pinned));

test.skipIf(!acpxPath)(
  "acpx prompts here and on a peer, lists both, and opens the peer's chat once it is gone",
  async () => {
    const home = closing(new TestHome());
    const [vm] = await Promise.all([servedHost(), home.serve()]);
    const host = await home.connect();
    await host.call("agent.add", { name: "bot", command: scriptedCommand, root: realpathSync(home.root) });
    await host.call("peer.add", { name: "vm", link: vm.server.link });
    const acpx = async (flags: string, ...args: string[]) => {
      const agent = `"${process.execPath}" "${bin}" acp ${flags}`;
      return (await run(process.execPath, [acpxPath, "--agent", agent, ...args], { env: home.env, cwd: home.root }))
        .stdout;
    };

    expect(await acpx("", "--approve-all", "exec", "ask; hello")).toMatch(
      /answer: allowecho: hello\s+\[done\] end_turn/,
    );
    expect(await acpx("--peer vm", "exec", "from afar")).toContain("echo: from afar");
    await host.call("sync", {});
    await vm.server.close();
    const { sessions } = JSON.parse(await acpx("", "--format", "json", "sessions", "list"));
    expect(sessions).toMatchObject([
      { sessionId: expect.stringMatching(/^vm\//), title: "from afar" },
      { title: "ask; hello" },
    ]);
    const { sessionId } = sessions[0];
    expect(await acpx("", "--format", "json", "sessions", "new", "--resume-session", sessionId)).toContain(sessionId);
  },
  120_000,
);
