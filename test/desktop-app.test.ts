import { execFile, fork } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { build } from "esbuild";
import { describe, expect, onTestFinished, test } from "vitest";
import { chromiumPath } from "./support/browser.ts";
import { sharedBrowser } from "./support/pane.ts";
import { scratch } from "./support/scratch.ts";

const root = join(import.meta.dirname, "..");

/** What an app's shell does in its main process. The test carries each port's messages to the window. */
const shell = `import * as app from "./main.js";
let far;
const orders = {
  open(name) {
    const { port1, port2 } = new MessageChannel();
    far?.close();
    far = port2.on("message", (data) => process.send({ name, data }));
    app.serveWindow(port1);
  },
  post: (data) => far.postMessage(data),
  pause: app.pause,
  quit: () => app.quit().then(() => process.disconnect(far.close())),
};
process.on("message", ([name, data]) => orders[name](data));
process.send({});`;

/** The files of the page, compiled under strict checks against the types that are shipped. */
async function compiledApp() {
  const folder = scratch();
  const page = readFileSync(join(root, "docs/desktop-app.md"), "utf8");
  const files = [...page.matchAll(/^```tsx?\n\/\/ (\S+)\n(.*?)^```/gms)];
  for (const [, name, code] of files) writeFileSync(join(folder, name), code);
  writeFileSync(join(folder, "package.json"), '{ "type": "module" }');
  writeFileSync(join(folder, "shell.js"), shell);
  mkdirSync(join(folder, "node_modules"));
  symlinkSync(root, join(folder, "node_modules/afterseq"));
  for (const name of ["react", "react-dom", "@types"])
    symlinkSync(join(root, "node_modules", name), join(folder, "node_modules", name));
  const flags = "--strict --exactOptionalPropertyTypes --target es2023 --module nodenext --jsx react-jsx --types node";
  const tsc = [join(root, "node_modules/typescript/bin/tsc"), ...flags.split(" "), ...files.map(([, name]) => name)];
  const { stdout } = await promisify(execFile)(process.execPath, tsc, { cwd: folder }).catch((error) => error);
  expect(stdout).toBe("");
  const options = { bundle: true, write: false, globalName: "app", tsconfigRaw: {} };
  const { outputFiles } = await build({ ...options, entryPoints: [join(folder, "window.js")] });
  return { folder, script: outputFiles[0].text };
}

describe.skipIf(!chromiumPath)("the desktop app of the docs", () => {
  const newContext = sharedBrowser();

  test("draws its own events, keeps a prompt through a pause and a reload, and resumes its machine", async () => {
    const { folder, script } = await compiledApp();
    const main = fork("shell.js", { cwd: folder, serialization: "advanced", detached: true, execArgv: [] });
    const exited = once(main, "exit");
    onTestFinished(() => void (main.exitCode === 0 || process.kill(-main.pid, "SIGKILL")));
    await once(main, "message");

    const context = await newContext();
    const complaints = [];
    context.on("console", (message) => message.type() === "error" && complaints.push(message.text()));
    const openWindow = async (name) => {
      const page = await context.newPage();
      await page.exposeFunction("post", (data) => void main.send(["post", data]));
      await page.setContent("<main></main>");
      await page.addScriptTag({ content: script });
      main.send(["open", name]);
      let relayed = page.evaluate(() => {
        const { port1, port2 } = new MessageChannel();
        window.far = Object.assign(port2, { onmessage: ({ data }) => window.post(data) });
        return window.app.mount(document.querySelector("main"), port1);
      });
      main.on("message", ({ name: to, data }) => {
        if (to !== name) return;
        relayed = relayed.then(() => page.evaluate((data) => window.far.postMessage(data), data)).catch(() => {});
      });
      return {
        page,
        shows: (...lines) => expect.poll(() => page.locator("h1, p").allTextContents()).toEqual(lines),
        ask: (city) =>
          page
            .getByLabel("City")
            .fill(city)
            .then(() => page.keyboard.press("Enter")),
      };
    };
    const turn = (city) => [`user: ${city}`, `21 °C in ${city}`, "agent: Leave the coat at home."];

    const first = await openWindow("first");
    await first.shows("live");
    await first.ask("Oslo");
    await first.shows("live", ...turn("Oslo"));
    await expect.poll(() => first.page.getByLabel("City").inputValue()).toBe("");
    main.send(["pause"]);
    await first.shows("stale", ...turn("Oslo"));
    await first.ask("Lima");
    await first.shows("stale", ...turn("Oslo"), "queued: Lima");
    await first.page.close();

    const second = await openWindow("second");
    await second.shows("stale", ...turn("Oslo"), "queued: Lima");
    await second.page.getByRole("button", { name: "Resume" }).click();
    await second.shows("live", ...turn("Oslo"), ...turn("Lima"));
    await second.page.close();
    main.send(["quit"]);
    expect([await exited, complaints]).toEqual([[0, null], []]);
  });
});
