// The service managers here are stand-ins that note what they are asked, so nothing is ever really installed.

import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { Home } from "../packages/cli/src/home/home.ts";
import { serviceFor } from "../packages/cli/src/machines/service.ts";
import { TestHome } from "./support/cli.ts";
import { program } from "./support/programs.ts";
import { closing } from "./support/scratch.ts";

function machine(exitCodes: { systemctl: number; loginctl: number }) {
  const home = closing(new TestHome({ name: '50% "off" $HOME' }));
  const [tools, log] = [join(home.root, "tools"), join(home.root, "asked")];
  mkdirSync(tools);
  for (const [name, code] of Object.entries(exitCodes)) {
    writeFileSync(join(tools, name), `#!/bin/sh\necho ${name} "$@" >> ${log}\nexit ${code}\n`, { mode: 0o755 });
  }
  home.env.PATH = tools;
  return { home, asked: () => readFileSync(log, "utf8").trim().split("\n") };
}

describe.runIf(process.platform === "linux" && program("systemd-analyze"))("with systemd", () => {
  test("install writes a unit that systemd accepts and hands the home over to it, and uninstall undoes that", async () => {
    const { home, asked } = machine({ systemctl: 0, loginctl: 1 });
    const { running } = await home.serve();
    const { stdout, stderr } = await home.run(["service", "install", "--json"]);
    const { name, path, atBoot } = JSON.parse(stdout);
    expect([path, atBoot]).toEqual([join(home.root, ".config/systemd/user", name), false]);
    expect(stderr).toContain("enable-linger");
    expect((await running.ended).code).toBe(0);
    expect(readFileSync(path, "utf8")).toContain('/50%% \\"off\\" $$HOME" "serve"');
    const env = { PATH: process.env.PATH, HOME: home.root, XDG_RUNTIME_DIR: home.root };
    const verified = spawnSync("systemd-analyze", ["--user", "verify", path], { env, encoding: "utf8" });
    expect(verified).toMatchObject({ status: 0, stderr: expect.not.stringContaining(name) });

    expect(await home.json(["service", "uninstall"])).toMatchObject({ removed: true });
    expect(existsSync(path)).toBe(false);
    expect(asked()).toEqual([
      "systemctl --user daemon-reload",
      `systemctl --user enable ${name}`,
      `systemctl --user restart ${name}`,
      "loginctl --no-ask-password enable-linger",
      `systemctl --user disable --now ${name}`,
    ]);
  });

  test("with no manager to talk to, nothing is left behind", async () => {
    const { home } = machine({ systemctl: 1, loginctl: 1 });
    const { path } = await home.json(["service", "install", "--print"]);
    expect(await home.run(["service", "install"])).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/not installed/),
    });
    expect(existsSync(path)).toBe(false);
  });
});

test("a launchd job keeps its paths as text", () => {
  const { definition } = serviceFor("darwin", new Home("/homes/a"), ["/node", "--home", "/<a>&b"], "/bin");
  expect(definition).toContain(
    "<array><string>/node</string><string>--home</string><string>/&#60;a&#62;&#38;b</string></array>",
  );
});
