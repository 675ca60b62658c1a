// Makes docs/pane.png. Build first, then: npx tsx scripts/pane-picture.ts

import { join } from "node:path";
import { launchBrowser } from "../test/support/browser.ts";
import { TestHome } from "../test/support/cli.ts";
import { stageShowcase } from "../test/support/showcase.ts";

const home = new TestHome();
const browser = await launchBrowser();
let peer;
try {
  await home.serve();
  peer = await stageShowcase(home);
  const page = await browser.newPage({ viewport: { width: 1180, height: 860 }, reducedMotion: "reduce" });
  await page.goto((await home.json(["open", "devbox/retry"])).url);
  await page.getByRole("button", { name: "Edit src/billing/charge.ts" }).click();
  for (const selector of [".request", ".diff", ".hljs-keyword", ".group [data-state=unreachable]"]) {
    await page.waitForSelector(selector);
  }
  await page.mouse.move(0, 0);
  await page.screenshot({ path: join(import.meta.dirname, "../docs/pane.png") });
} finally {
  await Promise.all([browser.close(), peer?.close()]);
  await home.close();
}
