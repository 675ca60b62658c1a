import { chromium, type Page } from "playwright-core";
import { program } from "./programs.ts";

/** Undefined if there is none, and the suite has to be skipped. */
export const chromiumPath = process.env.CHROMIUM ?? program("chromium");

/** Headless, and with none of the browser's own traffic. */
export function launchBrowser() {
  const quiet = ["background-networking", "component-update", "sync", "quic", "gpu"].map((what) => `--disable-${what}`);
  return chromium.launch({ executablePath: chromiumPath, args: [...quiet, "--no-first-run"] });
}

/** The entries that the pane's mux has written, read from behind its back. */
const storedEntries = `new Promise((resolve) => {
  indexedDB.open("level-js-afterseq").onsuccess = ({ target: { result: db } }) => {
    db.transaction("afterseq").objectStore("afterseq").getAll().onsuccess = ({ target: { result } }) => {
      db.close();
      resolve(result.map((bytes) => new TextDecoder().decode(bytes)).filter((text) => text.includes('"spans":')));
    };
  };
})`;

/** Resolves once the page could load with no daemon, and show `address` from `firstSeq` to `lastSeq`. */
export async function keptOffline(page: Page, address: string, lastSeq: number, firstSeq = lastSeq) {
  await page.waitForFunction(() => navigator.serviceWorker.controller !== null);
  for (const deadline = Date.now() + 30_000; Date.now() < deadline; await page.waitForTimeout(25)) {
    const texts = await page.evaluate<string[]>(storedEntries);
    const entry = texts.find((text) => text.includes(`"address":${JSON.stringify(address)}`));
    const spans = JSON.parse(/"list":(\[\[.*?\]\])/.exec(entry ?? "")?.[1] ?? "[]");
    if (spans[0]?.[0] < firstSeq && spans.at(-1)[2] === lastSeq) return;
  }
  throw new Error(`The browser has not stored "${address}" up to ${lastSeq}.`);
}
