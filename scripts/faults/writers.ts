import { connect } from "#client";
import { eventsAt, isRight } from "./records.ts";
import type { Trial } from "./trial.ts";

/** One session's appends, and the book of what its host has promised. */
class Writer {
  readonly id: string;
  /** Sent and not acknowledged, oldest first. Each is sent again under its key. */
  readonly pending: { first: number; count: number }[] = [];
  sent = 0;
  /** The highest seq that was acknowledged, or shown to a reader. */
  promised = 0;
  checked: string | undefined;
  session;

  constructor(id: string) {
    this.id = id;
  }
}

/** Keeps a host busy with keyed appends, readers and removals, and holds it to its word after each fault. */
export class Writers {
  readonly #trial: Trial;
  readonly #writers = Array.from({ length: 8 }, (_, i) => new Writer(`s${i}`));
  readonly #removed: string[] = [];
  #created = 0;
  host;

  constructor(trial: Trial) {
    this.#trial = trial;
    for (const name of ["acknowledged", "lost", "doubled"]) trial.count(name, 0);
  }

  /** Connects to the host, and checks that it has all that it promised. */
  async join(link: string) {
    await this.host?.close();
    this.host = await connect(link);
    const rows = new Map((await this.host.list()).map((row) => [row.id, row]));
    for (const id of this.#removed) this.#trial.check(!rows.has(id), `${id} was removed, and is back.`);
    for (const writer of this.#writers) {
      const row = rows.get(writer.id);
      writer.session = row ? this.host.handle(row) : await this.host.create({ id: writer.id });
      this.#fault("lost", writer.promised - (row?.lastSeq ?? 0), writer);
    }
    await this.read();
  }

  /** Checks the records that are new since the last read. */
  async read() {
    for (const writer of this.#writers) await this.#read(writer);
  }

  /** Sends again whatever is in doubt, and checks that each record is then there once. */
  async settle() {
    await Promise.all(
      this.#writers.map(async (writer) => {
        await Promise.all(writer.pending.map((append) => this.#send(writer, append)));
        this.#fault("doubled", (await this.host.call("row", { address: writer.id })).lastSeq - writer.sent, writer);
      }),
    );
  }

  /** Works until the host fails, calling `acknowledged` on the way. Resolves with the first error. */
  async work(acknowledged: () => void = () => {}) {
    const stop = new AbortController();
    const { signal } = stop;
    const loop = async (step: () => Promise<void>) => {
      try {
        while (!signal.aborted) await step();
      } catch (error) {
        stop.abort(error);
      }
    };
    const following = this.#writers.slice(0, 2).map((writer) =>
      loop(async () => {
        for await (const { records } of writer.session.read({ after: writer.checked, follow: true, signal })) {
          writer.promised = Math.max(writer.promised, records.at(-1).seq);
        }
      }),
    );
    const appending = this.#writers.map((writer) =>
      loop(async () => {
        const append = { first: writer.sent + 1, count: this.#trial.below(40) === 0 ? 150 : 1 + this.#trial.below(3) };
        writer.sent += append.count;
        writer.pending.push(append);
        await this.#send(writer, append);
        acknowledged();
      }),
    );
    const removing = loop(async () => {
      const session = await this.host.create({ id: `short-lived ${++this.#created}` });
      await session.append(eventsAt(session.id, 1, 5));
      await session.remove();
      if (this.#removed.push(session.id) > 200) this.#removed.shift();
    });
    await Promise.all([...following, ...appending, removing]);
    return signal.reason;
  }

  /** Reads everything from the start, and has the host verify it. */
  async finish() {
    await this.settle();
    for (const writer of this.#writers) writer.checked = undefined;
    await this.read();
    const { damage } = await this.host.verify();
    this.#trial.check(damage.length === 0, `verify found ${JSON.stringify(damage)}`);
    await this.host.close();
  }

  async #send(writer: Writer, append) {
    const { first, count } = append;
    const { seq } = await writer.session.append(eventsAt(writer.id, first, count), { key: `k${first}` });
    this.#trial.check(seq === first + count - 1, `${writer.id}: the append at ${first} was acknowledged as ${seq}.`);
    writer.pending.splice(writer.pending.indexOf(append), 1);
    writer.promised = Math.max(writer.promised, seq);
    this.#trial.count("acknowledged", count);
  }

  async #read(writer: Writer) {
    for await (const { records, cursor } of writer.session.read({ after: writer.checked })) {
      const wrong = records.find((record) => !isRight(writer.id, record));
      this.#trial.check(!wrong, `${writer.id}: record ${wrong?.seq} is not what was sent.`);
      writer.checked = cursor;
    }
  }

  #fault(name: string, records: number, { id }: Writer) {
    if (records <= 0) return;
    this.#trial.count(name, records);
    this.#trial.failures.push(`${id}: ${records} records ${name}.`);
  }
}
