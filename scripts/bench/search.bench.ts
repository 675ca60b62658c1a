// The first 20 hits, beside ripgrep going through the source files, which are in the page cache.

import assert from "node:assert/strict";
import { archiveHome, importArchive, output, peakMb, planted } from "./archive.ts";
import { figure, median, printTable, sideBySide, spread, timeMs } from "./measure.ts";

const terms = {
  "common word": "function",
  "less common word": "deprecated",
  "rare word": planted.word.toUpperCase(),
  "rare phrase": planted.phrase,
  "rare Chinese": planted.han,
  "absent word": "marmalade",
  "absent, three letters": "qzv",
  "absent phrase of common words": "the value returns this string",
};

const home = archiveHome();
try {
  const { folder, plants } = await importArchive(home);
  // A daemon of its own, so that its memory is that of searching alone.
  await home.kill("SIGTERM");
  const { pid } = await home.serve();
  const host = await home.connect();
  console.log(`The first search after a start took ${figure(await timeMs(() => host.search("marzipan")))} ms.\n`);
  const rows = [];
  for (const [name, term] of Object.entries(terms)) {
    let [lines, hits, printed] = [0, [], []];
    const samples = await sideBySide(
      {
        ripgrep: () =>
          timeMs(async () => {
            const counts = await output("rg", ["-i", "-F", "-c", "-I", term, folder]).catch((error) =>
              error.code === 1 ? "" : Promise.reject(error),
            );
            lines = counts.split("\n").reduce((sum, count) => sum + Number(count), 0);
          }),
        library: () =>
          timeMs(async () => {
            ({ hits } = await host.search(`"${term}"`));
          }),
        command: () =>
          timeMs(async () => {
            printed = await home.json(["search", term]);
          }),
      },
      3,
    );
    assert.equal(hits.length, Math.min(20, lines), name);
    if (name.startsWith("rare")) assert.equal(lines, plants, name);
    for (const { snippet } of hits) assert.ok(snippet.toLowerCase().includes(term.toLowerCase()), snippet);
    assert.deepEqual(printed, hits);
    const against = (side: string) =>
      `${spread(samples[side])}, ${figure(median(samples.ripgrep) / median(samples[side]))}x`;
    rows.push([name, String(hits.length), spread(samples.ripgrep), against("library"), against("command")]);
  }
  printTable(["term", "hits", "ripgrep, ms", "library call, ms", "command, ms"], rows);
  console.log(`The daemon held at most ${peakMb(pid)} MB.\n`);
} finally {
  await home.close();
}
