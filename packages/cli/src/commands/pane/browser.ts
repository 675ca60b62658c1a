import { spawn } from "node:child_process";
import { writeFile } from "node:fs/promises";
import { pathToFileURL } from "node:url";

/** An opener that is still running after this long is the browser itself. */
const patienceMs = 2000;

/** The program that opens a URL here, if there is a desktop to open it on. */
function opener(): string | undefined {
  const { BROWSER, DISPLAY, WAYLAND_DISPLAY } = process.env;
  if (BROWSER) return BROWSER;
  if (process.platform === "darwin") return "open";
  return DISPLAY || WAYLAND_DISPLAY ? "xdg-open" : undefined;
}

/**
 * Has the user's browser go to `secretUrl`, and says whether it did. Every user of a machine can read a process's
 * arguments and reach loopback, so the browser is given `file`, which redirects and which only this user can read.
 */
export async function openInBrowser(secretUrl: string, file: string): Promise<boolean> {
  const program = opener();
  if (program === undefined) return false;
  const target = secretUrl.replace(/[&"<>']/g, (char) => `&#${char.charCodeAt(0)};`);
  await writeFile(file, `<!doctype html><meta http-equiv="refresh" content="0;url=${target}">\n`, { mode: 0o600 });
  return new Promise<boolean>((resolve) => {
    const timer = setTimeout(() => resolve(true), patienceMs);
    const end = (opened: boolean): void => {
      clearTimeout(timer);
      resolve(opened);
    };
    spawn(program, [pathToFileURL(file).href], { detached: true, stdio: "ignore" })
      .on("error", () => end(false))
      .on("exit", (code) => end(code === 0))
      .unref();
  });
}
