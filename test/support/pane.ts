import type { Browser, BrowserContextOptions, Page } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { launchBrowser } from "./browser.ts";

/** One browser for a file's tests. Each call of the result is a new profile in it, whose pages must raise no error. */
export function sharedBrowser() {
  let browser: Browser;
  beforeAll(async () => {
    browser = await launchBrowser();
  });
  afterAll(() => browser?.close());
  return async (options: BrowserContextOptions = {}) => {
    const context = await browser.newContext({ reducedMotion: "reduce", ...options });
    const faults: string[] = [];
    context.on("weberror", (error) => faults.push(error.error().stack));
    context.on("console", (message) => /Content Security Policy/.test(message.text()) && faults.push(message.text()));
    onTestFinished(async () => {
      await context.close();
      expect(faults).toEqual([]);
    });
    return context;
  };
}

/** The pane of `home`'s daemon in a new tab, signed in as its owner. */
export async function openTab(context, home, address?: string): Promise<Page> {
  const { url, ownerToken } = home.daemon;
  const page = await context.newPage();
  await page.goto(`${url}/#token=${ownerToken}${address ? `&chat=${encodeURIComponent(address)}` : ""}`);
  return page;
}

export const shows = (page: Page, text: string | RegExp) => page.locator("main").getByText(text).first().waitFor();
export const press = (page: Page, name: string) => page.getByRole("button", { name, exact: true }).click();
export const isFresh = (page: Page, state: string) => page.waitForSelector(`.freshness[data-state=${state}]`);

export async function send(page: Page, text: string) {
  await page.getByRole("textbox", { name: "Message" }).fill(text);
  await page.keyboard.press("Enter");
  await expect.poll(() => page.getByRole("textbox", { name: "Message" }).inputValue()).toBe("");
}

export async function choose(page: Page, menu: "Chat menu" | "Pane menu", item: string) {
  await press(page, menu);
  await page.getByRole("menuitem", { name: item }).click();
}

/** Notes what the chat shows after every change to the page, which is more often than any frame could. */
export async function recordStates(page: Page) {
  await page.evaluate(() => {
    const note = () =>
      window.states.push({
        freshness: document.querySelector(".freshness")?.dataset.state,
        text: [...document.querySelectorAll(".line")].map((line) => line.textContent).join("\n"),
      });
    window.states = [];
    new MutationObserver(note).observe(document.body, {
      subtree: true,
      childList: true,
      attributes: true,
      characterData: true,
    });
    note();
  });
  return (): Promise<{ freshness?: string; text: string }[]> => page.evaluate(() => window.states);
}
