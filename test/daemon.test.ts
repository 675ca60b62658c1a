import { expect, test } from "vitest";
import { TestHome } from "./support/cli.ts";
import { closing } from "./support/scratch.ts";

test("commands that race to start the daemon get one, which keeps its port and token", async () => {
  const home = closing(new TestHome());
  const statuses = await Promise.all([1, 2, 3].map(() => home.json(["status"])));
  expect(new Set(statuses.map(({ pid }) => pid)).size).toBe(1);
  const { linkToken } = home.daemon;
  expect(await home.json(["stop"])).toEqual({ stopped: true, pid: statuses[0].pid });
  expect(await home.serve()).toMatchObject({ url: statuses[0].url, token: linkToken });
  expect(await (await home.connect()).list()).toEqual([]);
});
