import { launchBrowser } from "../../../test/support/browser.ts";
import { chosen, type Rig } from "./rig.ts";

export async function pane({ time, closing, link }: Rig) {
  if (!chosen.test("pane: list")) return;
  const page = await closing(await launchBrowser()).newPage();
  const list = () => page.goto(link).then(() => page.locator(".chat-link").first().waitFor());
  await time("pane: list, on a first visit", list, undefined, { once: true });
  await time("pane: list", () => page.goto("about:blank").then(list), undefined);
  const shows = (route: string, selector: string) => async () => {
    await page.evaluate((hash) => location.assign(hash), route);
    await page.locator(selector).first().waitFor();
  };
  await time("pane: the long chat", shows("#/chat/long", "main .line"), undefined, { once: true });
  await time("pane: search", shows("#/search/step7x", "text=step7x"), undefined, { once: true });
  await time("pane: usage", shows("#/usage", "text=claude-sonnet"), undefined, { once: true });
  await page.close();
}
