// scripts/write-home-fixture.ts wrote these homes. Every later version has to open them whole.

import { cpSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parseCursor } from "#core";
import { TestHome } from "./support/cli.ts";
import { contentsOf } from "./support/home-contents.ts";
import { closing, notes, readAll } from "./support/scratch.ts";

const fixtures = join(import.meta.dirname, "fixtures");

test.each(readdirSync(fixtures).filter((name) => name.startsWith("home-")))("%s opens whole", async (name) => {
  const { token, deletedCursor, contents } = JSON.parse(readFileSync(join(fixtures, name, "expected.json"), "utf8"));
  const home = closing(new TestHome());
  cpSync(join(fixtures, name, "home"), home.folder, { recursive: true });
  const { linkToken } = home.daemon;
  const served = await home.serve(["--port", "0"]);
  const host = await home.connect();

  expect(await host.verify()).toMatchObject({ damage: [] });
  expect(await contentsOf(host)).toMatchObject(contents);
  expect(await host.call("list", {})).toHaveLength(Object.keys(contents.sessions).length);
  expect((await host.call("search", { text: "walrus" })).hits).toContainEqual(
    expect.objectContaining({ address: "talk" }),
  );

  const long = await host.session("long");
  expect((await long.append(notes(3, 1201), { key: "k1" })).seq).toBe(1203);
  expect((await long.append(notes(2, 1204), { key: "k2" })).seq).toBe(1205);
  await long.append(notes(1, 1206));
  expect((await readAll(long)).map(({ event }) => event)).toEqual(notes(1206));
  expect((await host.getOrCreate({ workspace: "acme", key: ["thread", "1"] })).created).toBe(false);
  const gone = host.handle({
    ...long.row,
    id: "gone",
    address: "gone",
    generation: parseCursor(deletedCursor).generation,
  });
  await expect(readAll(gone, { after: deletedCursor })).rejects.toThrow("the session was deleted");

  expect(served.token).toBe(linkToken);
  const phone = await home.connect(`${served.url}/#token=${token}`);
  expect((await phone.snapshot("vm/kept")).lastSeq).toBe(700);
});
