import { fdatasyncSync, mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { open } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { CommitFile } from "./commit-file.ts";

vi.mock("node:fs", async (actual) => ({ ...(await actual()), fdatasyncSync: vi.fn((await actual()).fdatasyncSync) }));

const dataOf = (number) => Buffer.from(`commit ${number} `.repeat(number % 4 || 1));

/** Commits 1 to 9, and then 10 to 12 over them, as after a checkpoint. */
async function written() {
  const folder = mkdtempSync(join(tmpdir(), "afterseq-"));
  const path = join(folder, "log");
  const log = new CommitFile(path);
  onTestFinished(() => log.close().then(() => rmSync(folder, { recursive: true })));
  await log.read(0);
  const images = [];
  for (let number = 1; number <= 12; number++) {
    if (number === 10) log.rewind();
    await log.append(number, dataOf(number));
    images[number] = readFileSync(path).subarray(0, 1000);
  }
  const found = async (image, after = 9) => {
    writeFileSync(path, image);
    const { commits, lastNumber } = await log.read(after);
    for (const [number, data] of commits) expect(data).toEqual(dataOf(number));
    return { numbers: [...commits.keys()], lastNumber };
  };
  return { log, path, images, found };
}

test("it gives the commits after a number, and none that an earlier pass left", async () => {
  const { images, found } = await written();
  expect(await found(images[12])).toEqual({ numbers: [10, 11, 12], lastNumber: 12 });
  expect(await found(images[12], 0)).toEqual({ numbers: [10, 11, 12], lastNumber: 12 });
  expect(await found(images[9])).toEqual({ numbers: [], lastNumber: 9 });
});

test("a bad bit costs one commit at most, and never in silence, even the last", async () => {
  const { images, found } = await written();
  const lost = new Set();
  for (let offset = 0; offset < 220; offset++) {
    const image = Buffer.from(images[12]);
    image[offset] ^= 1 << (offset % 8);
    const { numbers, lastNumber } = await found(image);
    expect([lastNumber, numbers.length >= 2], `${offset}`).toEqual([12, true]);
    for (const number of [10, 11, 12]) if (!numbers.includes(number)) lost.add(number);
  }
  expect([...lost]).toEqual([10, 11, 12]);
});

test("a write that was cut short is no damage, and the next takes its place", async () => {
  const { log, path, images, found } = await written();
  const end = images[12].indexOf(dataOf(12)) + dataOf(12).length;
  for (let offset = images[12].indexOf(dataOf(12)) - 24; offset < end - 3; offset++) {
    const torn = Buffer.concat([images[12].subarray(0, offset), images[11].subarray(offset)]);
    expect(await found(torn), `${offset}`).toEqual({ numbers: [10, 11], lastNumber: 11 });
    await log.append(12, dataOf(12));
    expect((await found(readFileSync(path))).numbers).toEqual([10, 11, 12]);
  }
});

test("it takes commits of any size, and erasing leaves nothing", async () => {
  const { log, path } = await written();
  const big = Buffer.alloc(3e6, "big");
  await log.append(13, big);
  await log.append(14, dataOf(14));
  const { commits } = await log.read(12);
  expect([commits.get(13).equals(big), commits.get(14)]).toEqual([true, dataOf(14)]);
  await log.erase();
  expect([statSync(path).size, log.bytes]).toEqual([0, 0]);
});

test("each commit is synced: on this thread while the disk is quick, and on another from its first stall", async () => {
  const { log, path } = await written();
  const file = await open(path);
  const elsewhere = vi.spyOn(Object.getPrototypeOf(file), "datasync");
  await file.close();
  let [now, syncMs, number] = [0, 0, 12];
  vi.spyOn(performance, "now").mockImplementation(() => (now += syncMs));
  onTestFinished(() => vi.restoreAllMocks());
  const syncsOf = async (count, eachMs) => {
    syncMs = eachMs;
    vi.clearAllMocks();
    for (let i = 0; i < count; i++) await log.append(++number, dataOf(number));
    return [fdatasyncSync.mock.calls.length, elsewhere.mock.calls.length];
  };
  await syncsOf(100, 0.1);
  expect(await syncsOf(10, 0.1)).toEqual([10, 0]);
  expect(await syncsOf(10, 20)).toEqual([1, 9]);
});

test("the file and its folder are synced before it is read, and the file again once it is erased", async () => {
  const { log, path } = await written();
  const file = await open(path);
  const [sync, datasync] = ["sync", "datasync"].map((name) => vi.spyOn(Object.getPrototypeOf(file), name));
  await file.close();
  onTestFinished(() => vi.restoreAllMocks());
  await log.read(0);
  expect([sync.mock.calls.length, datasync.mock.calls.length]).toEqual([1, 1]);
  await log.erase();
  expect(datasync).toHaveBeenCalledTimes(2);
});
