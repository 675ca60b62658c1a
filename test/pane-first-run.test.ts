import { once } from "node:events";
import { mkdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { delimiter, dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { chromiumPath, launchBrowser } from "./support/browser.ts";
import { TestHome, toJsonLines } from "./support/cli.ts";
import { openTab, press, send, sharedBrowser, shows } from "./support/pane.ts";
import { closing } from "./support/scratch.ts";
import { scriptedCommand } from "./support/scripted-agent.ts";
import { startHost } from "./support/showcase.ts";

/** Writes an executable script, and gives its path. */
function script(path: string, body: string) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, `#!/bin/sh\n${body}\n`, { mode: 0o755 });
  return path;
}

test("open signs a browser in through an address that holds no token, and the daemon serves only the pane's files", async () => {
  const home = closing(new TestHome());
  await home.ok(["new", "a b"]);
  const { url, ownerToken } = home.daemon;
  const link = `${url}/#token=${ownerToken}&chat=a%20b`;
  expect(await home.json(["open", "a"])).toEqual({ url: link });
  expect((await home.run(["open", "missing"])).code).toBe(4);

  const given = join(home.root, "given");
  const BROWSER = script(join(home.root, "browser"), `echo "$@" > ${given}.part && mv ${given}.part ${given}`);
  const { code, stdout, stderr } = await home.run(["open", "a"], { env: { BROWSER } });
  await expect.poll(() => readFileSync(given, "utf8")).toMatch(/^file:/);
  const address = readFileSync(given, "utf8").trim();
  expect(statSync(new URL(address)).mode & 0o777).toBe(0o600);
  if (chromiumPath) {
    const tab = await closing(await launchBrowser()).newPage();
    await tab.goto(address, { waitUntil: "commit" });
    await tab.getByRole("heading", { name: "a b" }).first().waitFor();
  }
  expect([code, stdout]).toEqual([0, `Opened the pane at ${url}\n`]);
  expect(address + stderr + readFileSync(join(home.folder, "daemon.log"), "utf8")).not.toContain(ownerToken);
  expect(await home.ok(["open", "a"], { env: { BROWSER: join(home.root, "no-browser") } })).toBe(`${link}\n`);

  const page = await fetch(url);
  expect(page.headers.get("content-security-policy")).toMatch(/^default-src 'none'; script-src 'self';/);
  expect(page.headers.get("cache-control")).toBe("no-cache");
  const asset = await fetch(new URL(/src="(.*?)"/.exec(await page.text())[1], url));
  expect([asset.status, asset.headers.get("cache-control")]).toEqual([200, expect.stringContaining("immutable")]);
  for (const path of ["/..%2fafterseq.js", "/afterseq.js", "/assets/missing.js"]) {
    expect((await fetch(url + path)).status).toBe(404);
  }
});

describe.skipIf(!chromiumPath)("a new pane", () => {
  const profile = sharedBrowser();

  test("the first run imports the chats that it finds, adds a machine and an agent, and an imported chat goes on", async () => {
    const home = closing(new TestHome({ env: { CLAUDE_CONFIG_DIR: undefined, CODEX_HOME: undefined } }));
    const opencode = script(
      join(home.root, "bin/opencode"),
      `exec ${scriptedCommand.map((word) => `'${word}'`).join(" ")}`,
    );
    const line = { sessionId: "s1", timestamp: "2026-01-02T03:04:05Z", cwd: home.root };
    mkdirSync(join(home.root, ".claude/projects/p"), { recursive: true });
    writeFileSync(
      join(home.root, ".claude/projects/p/s1.jsonl"),
      toJsonLines([
        { ...line, type: "user", uuid: "u1", message: { role: "user", content: "Name a prime" } },
        { ...line, type: "assistant", uuid: "u2", message: { id: "m1", content: [{ type: "text", text: "Seven." }] } },
      ]),
    );
    await home.serve([], { env: { PATH: dirname(opencode) + delimiter + process.env.PATH } });
    const peer = closing(await startHost(join(home.root, "peer"), {}));
    await peer.host.create({ title: "A chat over there" });

    const page = await openTab(await profile(), home);
    await press(page, "Import");
    await shows(page, "1 chat imported");
    await press(page, "Paste a link");
    await page.getByRole("textbox", { name: "Name" }).fill("devbox");
    await page.getByRole("textbox", { name: "Link" }).fill(peer.link);
    await press(page, "Add");
    await page.getByRole("link", { name: "A chat over there" }).waitFor();
    await page.getByRole("button", { name: /^Add opencode/i }).click();
    await press(page, "Add");
    await page.getByRole("button", { name: "Start a chat" }).waitFor();

    await page.getByRole("link", { name: "Name a prime" }).click();
    await press(page, "Go on with an agent");
    await press(page, "Fork");
    await press(page, "Open it");
    await send(page, "another");
    await shows(page, "echo: another");
    await shows(page, "Seven.");
  });

  test("a pane behind a proxy, under a path, takes a new version of its shell", async () => {
    const home = closing(new TestHome());
    const { url } = await home.serve();
    let upgraded = false;
    const proxy = createServer(async (request, response) => {
      const answer = await fetch(url + request.url.replace("/chats", ""));
      const body = await answer.text();
      const newer = body.replace('{"version":"', "$&2").replace('<html lang="en"', '$& data-build="2"');
      response
        .writeHead(answer.status, { "content-type": answer.headers.get("content-type") })
        .end(upgraded ? newer : body);
    });
    await once(closing(proxy).listen(0, "127.0.0.1"), "listening");
    const page = await (await profile()).newPage();
    await page.goto(`http://127.0.0.1:${proxy.address().port}/chats/#token=${home.daemon.ownerToken}`);
    await page.waitForFunction(() => navigator.serviceWorker.controller?.state === "activated");

    upgraded = true;
    // One look for an update may share the answer of an earlier one.
    await expect
      .poll(async () => {
        await page.evaluate(async () => void (await (await navigator.serviceWorker.ready).update()));
        return page.getByText("A new version is ready").count();
      })
      .toBe(1);
    await press(page, "Reload");
    await page.waitForSelector('html[data-build="2"] .sidebar');
    await expect.poll(() => page.evaluate(() => caches.keys())).toEqual([expect.stringMatching(/-2\w{16}$/)]);
  });
});
