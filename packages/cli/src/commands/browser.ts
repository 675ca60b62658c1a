import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { newToken } from "#server";

/** Enough for a browser that has to start first. */
const patienceMs = 30_000;

/** The program that opens a URL here, with its arguments, if there is a desktop to open it on. */
function opener(): string[] {
  const { BROWSER, DISPLAY, WAYLAND_DISPLAY } = process.env;
  if (BROWSER) return [BROWSER];
  if (process.platform === "darwin") return ["open"];
  if (process.platform === "win32") return ["rundll32", "url.dll,FileProtocolHandler"];
  return DISPLAY || WAYLAND_DISPLAY ? ["xdg-open"] : [];
}

/**
 * Has the user's browser go to `secretUrl`, and says whether it did. Every user of a machine can read a process's
 * arguments, for as long as it runs, so the browser is given an address that redirects once and is then gone.
 */
export async function openInBrowser(secretUrl: string): Promise<boolean> {
  const [program, ...args] = opener();
  if (program === undefined) return false;
  const path = `/${newToken()}`;
  const server = createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  const address = server.address();
  const port = typeof address === "object" ? address?.port : 0;
  try {
    return await new Promise<boolean>((resolve) => {
      let used = false;
      server.on("request", (request, response) => {
        if (used || request.url !== path) return void response.writeHead(404).end();
        used = true;
        response.on("close", () => resolve(true));
        response.writeHead(302, { location: secretUrl, "cache-control": "no-store" }).end();
      });
      setTimeout(() => resolve(false), patienceMs).unref();
      spawn(program, [...args, `http://127.0.0.1:${port}${path}`], { detached: true, stdio: "ignore" })
        .on("error", () => resolve(false))
        .on("exit", (code) => code === 0 || resolve(false))
        .unref();
    });
  } finally {
    server.close();
    server.closeAllConnections();
  }
}
