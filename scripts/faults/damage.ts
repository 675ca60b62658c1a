import { cpSync, readFileSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { basename, join, relative } from "node:path";
import { openMux } from "#client";
import { parseCursor } from "#core";
import { openJournal } from "#journal";
import { serve } from "#server";
import { eventsAt, filesUnder } from "./records.ts";
import type { Trial } from "./trial.ts";

/** Flips one bit, or cuts a file short. Half the time the file is any; else big files are as likely as they are big. */
function strike(trial: Trial, folder: string) {
  const files = filesUnder(folder).filter(({ path, bytes }) => bytes > 0 && !/LOG|reserve|runs/.test(basename(path)));
  const stored = files.filter(({ path }) => !path.includes("/lock/") || trial.below(8) === 0);
  let byte = trial.below(stored.reduce((sum, { bytes }) => sum + bytes, 0));
  const holder = stored.find(({ bytes }) => {
    byte -= bytes;
    return byte < 0;
  });
  const { path, bytes } = trial.below(2) === 0 ? holder : stored[trial.below(stored.length)];
  const name = relative(folder, path);
  // A table's filter, index and footer are a small part of it, and the most trusted.
  const offset = trial.below(4) === 0 ? bytes - 1 - trial.below(Math.min(bytes, 1500)) : trial.below(bytes);
  if (trial.below(5) === 0) {
    truncateSync(path, offset);
    trial.count("truncations");
    return { cut: true, name, what: `${name} cut at ${offset} of ${bytes}` };
  }
  const content = readFileSync(path);
  const bit = trial.below(8);
  content[offset] ^= 1 << bit;
  writeFileSync(path, content);
  trial.count("flips");
  return { cut: false, name, what: `bit ${bit} of ${name} at ${offset} of ${bytes}` };
}

/**
 * Damages a copy of each image in turn, and has a process examine it. Every other round skips the check of tables at
 * open, as happens to the older tables of a big store.
 */
async function eachRound(trial: Trial, rounds: number, images, job: string, judge) {
  const path = join(trial.folder, "struck");
  let child = trial.start();
  for (let round = 0; round < rounds; round++) {
    const image = images[trial.below(images.length)];
    rmSync(path, { recursive: true, force: true });
    cpSync(image.folder, path, { recursive: true });
    const blow = strike(trial, path);
    const input = { ...image.input, path, checkBytes: round % 2 === 0 ? 2 ** 30 : 0 };
    const check = (holds, failure) => trial.check(holds, `Round ${round}, ${blow.what}: ${failure}`);
    for (let starts = 1; ; starts++) {
      const seen = await child.ask(job, input).catch((error) => error);
      if (seen.code === "died") child = trial.start();
      if (seen.code === "died" && starts < 3 && input.checkBytes === 0) {
        trial.count("aborts in LevelDB, mended by a restart");
        continue;
      }
      if (seen instanceof Error) check(false, `${seen.code}: ${seen.message}`);
      else judge(image, seen, check, { ...blow, checked: input.checkBytes > 0 });
      trial.count(seen.damage?.length > 0 ? "reported by verify" : "not reported");
      break;
    }
  }
}

/** Several lives of a journal, so that its files hold old rows, merged blocks and deleted sessions. */
async function journalImages(trial: Trial) {
  const path = join(trial.folder, "journal");
  const [heads, keyed, deleted, images] = [new Map(), [], [], []];
  const snapshot = (hostId) => {
    const folder = join(trial.folder, `image-${images.length}`);
    cpSync(path, folder, { recursive: true });
    images.push({ folder, hostId, heads: new Map(heads), input: structuredClone({ keyed, deleted }) });
  };
  for (let life = 0; life < 4; life++) {
    const journal = await openJournal({ path });
    const { hostId } = await journal.call("meta", {});
    for (let turn = 0; turn < 24; turn++) {
      const id = `s${trial.below(10)}`;
      const session = await (heads.has(id) ? journal.session(id) : journal.create({ id }));
      const count = [1, 1, 7, 140][trial.below(4)];
      const first = (heads.get(id) ?? 0) + 1;
      await session.append(eventsAt(id, first, count), { key: `k${first}` });
      heads.set(id, first + count - 1);
      if (count === 1) keyed.push({ id, generation: session.generation, seq: first });
    }
    const doomed = await journal.create({ id: `doomed${life}` });
    const { cursor } = await doomed.append(eventsAt(doomed.id, 1, 3));
    if (life % 2 === 0) {
      await doomed.remove();
      deleted.push({ id: doomed.id, cursor: parseCursor(cursor) });
    } else {
      heads.set(doomed.id, 3);
    }
    // As a crash would leave it, and then as a close does.
    if (life === 3) snapshot(hostId);
    await journal.close();
    if (life >= 2) snapshot(hostId);
  }
  return images;
}

/** Never a wrong record, never a silent hole, and what is not hit keeps working. */
export async function damageJournal(trial: Trial, rounds: number) {
  for (const name of ["wrong records served", "silent holes"]) trial.count(name, 0);
  await eachRound(trial, rounds, await journalImages(trial), "examineJournal", (image, seen, check, blow) => {
    const named = (id) => seen.damage.some(({ address }) => address === id);
    const untraced = named(null);
    // A log that is cut short is what a power cut or a restore leaves, and cannot be told from them.
    const restored = blow.cut && blow.name.endsWith(".log");
    const hit = new Set();
    for (const sessions of [seen.first, seen.second]) {
      const wrong = sessions.reduce((sum, session) => sum + session.wrong, 0);
      trial.count("wrong records served", wrong);
      for (const [id, lastSeq] of image.heads) {
        const session = sessions.find(({ address }) => address === id);
        if (session?.read !== lastSeq) hit.add(id);
        check(!session?.error || named(id), `${id} fails with ${session?.error}, and verify does not name it.`);
      }
      check(wrong === 0, "A wrong record was served.");
      for (const { id } of image.input.deleted) if (sessions.some(({ address }) => address === id)) hit.add(id);
    }
    for (const [id, kind] of Object.entries(seen.verdicts)) if (kind !== "deleted") hit.add(id);
    const silent = [...hit].filter((id) => !named(id) && !untraced);
    trial.count(restored ? "logs cut short, taken for a restore" : "silent holes", restored ? 1 : silent.length);
    check(restored || silent.length === 0, `${silent} changed, and verify says nothing.`);
    for (const { address } of seen.second)
      check(named(address) || seen.writable.includes(address), `${address} is stuck.`);
    check(seen.doubled.length === 0, `An append to ${seen.doubled} landed twice.`);
    if (blow.cut) return;
    // In a table that was not checked, LevelDB can pass over a bad entry's neighbours before anything is repaired.
    check(hit.size <= 1 || (!blow.checked && [...hit].every(named)), `One bit hit ${[...hit]}.`);
    check(seen.hostId === image.hostId, "The host's id changed.");
    trial.count("flips that cost a session records", Number(hit.size > 0));
    trial.count("of them that hit a second session, in a table not checked at open", Number(hit.size > 1));
    trial.count("of them with only the file named, not the session", [...hit].filter((id) => !named(id)).length);
  });
}

/** As above, for copies. A rescued copy or a queued prompt is kept or reported, and an ordinary copy is fetched again. */
export async function damageCopies(trial: Trial, rounds: number) {
  const path = join(trial.folder, "copies");
  const journals = await Promise.all(["vm", "gone"].map((name) => openJournal({ path: join(trial.folder, name) })));
  const servers = await Promise.all(journals.map((source) => serve({ source })));
  const [link, goneLink] = servers.map((server) => server.link);
  const images = [];
  try {
    const prompts = [];
    for (let life = 0; life < 3; life++) {
      const mux = await openMux({ path, peers: life < 2 ? { vm: link, gone: goneLink } : { vm: link } });
      for (const journal of life < 2 ? journals : journals.slice(0, 1)) {
        for (const id of ["a", "b", "c"]) {
          const session = await (life === 0 ? journal.create({ id, agent: "some" }) : journal.session(id));
          await session.append(eventsAt(id, session.row.lastSeq + 1, 20 + trial.below(300)));
          await mux.sync();
        }
      }
      if (life === 1) {
        mux.pausePeer("gone");
        for (const promptId of ["p1", "p2"]) await (await mux.session("gone/a")).send("Go on.", { promptId });
        await mux.call("outbox.drop", { id: "p1" });
        prompts.push("p2");
        await mux.removePeer("gone");
      }
      const rows = await mux.call("list", {});
      const snapshot = () => {
        const folder = join(trial.folder, `image-${images.length}`);
        cpSync(path, folder, { recursive: true });
        images.push({ folder, rows, prompts, input: { link } });
      };
      if (life === 2) snapshot();
      await mux.close();
      if (life === 2) snapshot();
    }
    for (const name of ["wrong records served", "silent holes"]) trial.count(name, 0);
    await eachRound(trial, rounds, images, "examineCopies", (image, seen, check, blow) => {
      const wrong = [...seen.offline, ...seen.refetched].reduce((sum, copy) => sum + copy.wrong, 0);
      trial.count("wrong records served", wrong);
      check(wrong === 0, "A wrong record was served.");
      const whole = (copies, { address, lastSeq }) => copies.find((copy) => copy.address === address)?.read === lastSeq;
      const reported = (wanted) => seen.damage.some(({ address }) => address === null || address === wanted);
      const restored = blow.cut && blow.name.endsWith(".log");
      const silent = image.rows.filter((row) => !whole(seen.offline, row) && !reported(row.address));
      trial.count(restored ? "logs cut short, taken for a restore" : "silent holes", restored ? 1 : silent.length);
      check(restored || silent.length === 0, `${silent.map(({ address }) => address)} changed in silence.`);
      const sameOutbox = String(seen.outbox) === String(image.prompts);
      check(sameOutbox || (blow.cut && reported(null)), `The outbox holds ${seen.outbox}.`);
      for (const row of image.rows)
        check(row.rescued || whole(seen.refetched, row), `${row.address} was not refetched.`);
    });
  } finally {
    await Promise.all(servers.map((server) => server.close()));
    await Promise.all(journals.map((journal) => journal.close()));
  }
}
