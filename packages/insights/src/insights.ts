import {
  AfterseqError,
  addressOf,
  type CallHandlers,
  type CallInput,
  type CallOutput,
  messageOf,
  notFound,
  type Reach,
  type Row,
  rescuedPeer,
  type Source,
  wrapSource,
} from "#core";
import type { Location } from "#store";
import { Catalog, type Chat, StoreDamage } from "./catalog.ts";
import { Intake } from "./intake.ts";
import { Pace } from "./pace.ts";
import { findRow, heldOf, isOwn, ownHeld } from "./reading.ts";
import { Query } from "./search/query.ts";
import { Search } from "./search/search.ts";
import { prefixOf, type Sight, within } from "./sight.ts";
import { Upkeep } from "./upkeep.ts";
import { archive, hideArchive, partings } from "./usage/archive.ts";
import { accountsOf, callsOf, Period, summarize, turnsOf } from "./usage/report.ts";
import { Writers } from "./writers.ts";

const rescuedPrefix = `${rescuedPeer}/`;
const isRescued = (address: string): boolean => address.startsWith(rescuedPrefix);

interface InsightsSettings {
  /** Whether other processes delete from the same journal. */
  shared?: boolean | undefined;
  log?: ((message: string) => void) | undefined;
}

/** Search and usage over a Source. Its store is opened when first needed, and every answer first catches up. */
export class Insights {
  readonly #source: Source;
  readonly #locate: () => Promise<Location>;
  readonly #log: (error: unknown) => void;
  readonly #shared: boolean;
  readonly #upkeep: Upkeep;
  readonly #pace = new Pace();
  /** Whatever changes the store goes through here. */
  readonly #writers = new Writers();
  #opening: Promise<Intake> | undefined;
  #closed = false;

  constructor(source: Source, locate: () => Promise<Location>, { shared = false, log }: InsightsSettings = {}) {
    this.#shared = shared;
    this.#source = source;
    this.#locate = locate;
    this.#log = (error) => log?.(`Search and usage: ${messageOf(error)}`);
    this.#upkeep = new Upkeep(source, {
      pause: () => this.#pause(),
      refresh: (address, row) =>
        this.#using(async (intake) => {
          if (row && intake.isCurrent(row, await heldOf(source, row))) return;
          await this.#refresh(intake, address, row ?? undefined);
        }),
      known: () => this.#using(async ({ catalog }) => catalog.present.keys()),
      tidy: () =>
        this.#using(async (intake) => {
          await this.#takeArchive(intake);
          await this.#writers.shared(() => intake.segments.scrub());
        }),
      failed: this.#log,
    });
  }

  readonly calls: CallHandlers = {
    search: (input) => this.#search(input),
    usage: (input) => this.#usage(input),
    "usage.calls": (input) => this.#modelCalls(input),
    "insights.rebuild": () =>
      this.#answer(async (intake) => {
        intake.catalog.broken = true;
        await this.#using((mended) => this.#catchUp(mended, "", () => true));
        return null;
      }),
  };

  /** Opens the store now, so that a folder that cannot be used is known at once. */
  async open(): Promise<void> {
    await this.#open();
  }

  /** Starts reading chats in the background. */
  start(): void {
    this.#upkeep.start();
  }

  /** `source`, with a session's figures taken before it is deleted or moved through it. */
  guard(source: Source): Source {
    const shown = this.#shared ? hideArchive(source) : source;
    return wrapSource(shown, {
      call: async (name, input) => {
        const address = partings.has(name) ? addressOf(input) : undefined;
        // Deleting may be how a full disk is mended, so it goes ahead whatever happens here.
        if (address !== undefined) await this.#keep(address).catch(this.#log);
        return shown.call(name, input);
      },
    });
  }

  async close(): Promise<void> {
    this.#closed = true;
    this.#upkeep.close();
    this.#pace.close();
    await this.#writers.idle();
    const { catalog } = (await this.#opening?.catch(() => undefined)) ?? {};
    await catalog?.flush().catch(this.#log);
    await catalog?.store.close();
  }

  #keep(address: string): Promise<void> {
    return this.#answer(async (intake) => {
      await this.#refresh(intake, address);
      const chat = this.#shared && isOwn(address) && intake.catalog.present.get(address);
      if (chat) await archive(this.#source, chat, await intake.ledger.log([chat]));
    });
  }

  async #takeArchive(intake: Intake): Promise<void> {
    if (this.#shared) await this.#writers.shared(() => intake.takeArchive());
  }

  async #search(input: CallInput<"search">): Promise<CallOutput<"search">> {
    const query = new Query(input.text);
    return this.#answer(async (intake) => {
      const sights = await this.#sights(intake, input);
      const parts = { source: this.#source, segments: intake.segments, pause: () => this.#pause() };
      return new Search(parts, query).run(sights, input);
    });
  }

  async #usage(input: CallInput<"usage">): Promise<CallOutput<"usage">> {
    const period = new Period(input);
    const inReach = within(input);
    const competes = ({ address }: Chat): boolean => inReach(address);
    return this.#answer(async (intake) => {
      // Any other chat may hold the same calls, so even one session's figures need them all.
      const sights = await this.#catchUp(intake, prefixOf(input), (address) => inReach(address) && !isRescued(address));
      // After the list, so that a chat which is deleted meanwhile is in one or the other.
      await this.#takeArchive(intake);
      if (intake.catalog.broken) throw new StoreDamage("The rollups are being rebuilt.");
      const gone = [...intake.catalog.chats.values()].filter((chat) => chat.gone && competes(chat));
      const accounts = accountsOf(sights, gone);
      if (input.address === undefined) return summarize(accounts, input, period);
      const account = accounts.find(({ address }) => address === input.address);
      if (account) {
        return { ...summarize([account], input, period), ...(await turnsOf(intake.ledger, account, period, competes)) };
      }
      if (!isRescued(input.address) || !inReach(input.address)) throw notFound(input.address);
      throw new AfterseqError("invalid", `"${input.address}" is a rescued copy, and usage leaves those out.`);
    });
  }

  #modelCalls({ address, afterSeq = 0 }: CallInput<"usage.calls">): Promise<CallOutput<"usage.calls">> {
    return this.#answer(async (intake) => {
      const [sight] = await this.#sights(intake, { address });
      if (!sight) throw notFound(address);
      const log = await intake.ledger.log(sight.chat ? [sight.chat] : []);
      return { generation: sight.row.generation, calls: await callsOf(log, afterSeq) };
    });
  }

  /** The sessions in a reach, or the one at `address`, which must exist. */
  async #sights(intake: Intake, { address, ...reach }: Reach & { address?: string | undefined }): Promise<Sight[]> {
    const inReach = within(reach);
    if (address === undefined) return this.#catchUp(intake, prefixOf(reach), inReach);
    const row = inReach(address) ? await findRow(this.#source, address) : undefined;
    if (!row) throw notFound(address);
    return this.#read(intake, [row]);
  }

  /** Reads what is new at the wanted addresses, which all start with `prefix`, and gives the sessions there. */
  async #catchUp(intake: Intake, prefix: string, wanted: (address: string) => boolean): Promise<Sight[]> {
    const rows = (await this.#source.call("list", { prefix })).filter(({ address }) => wanted(address));
    const listed = new Set(rows.map(({ address }) => address));
    const left = [...intake.catalog.present.keys()].filter((address) => wanted(address) && !listed.has(address));
    for (const address of left) await this.#refresh(intake, address);
    return this.#read(intake, rows);
  }

  async #read(intake: Intake, rows: readonly Row[]): Promise<Sight[]> {
    // Most are current, and an await for each would be most of a quick answer's time.
    for (const row of rows.filter((row) => !isOwn(row.address) || !intake.isCurrent(row, ownHeld(row)))) {
      if (!intake.isCurrent(row, await heldOf(this.#source, row))) await this.#refresh(intake, row.address, row);
    }
    return rows.map((row) => {
      const chat = intake.catalog.present.get(row.address);
      return { row, chat: chat?.end.generation === row.generation ? chat : undefined };
    });
  }

  #refresh(intake: Intake, address: string, hint?: Row): Promise<void> {
    return this.#writers.shared(() => intake.refresh(address, hint));
  }

  async #pause(): Promise<void> {
    await this.#pace.pause();
    if (this.#closed) throw new AfterseqError("closed", "Search and usage are closed.");
  }

  async #answer<T>(work: (intake: Intake) => Promise<T>): Promise<T> {
    const answer = await this.#pace.hurry(() => this.#using(work));
    // The answer is right even if what was read for it cannot be kept.
    await this.#using(({ catalog }) => catalog.flush()).catch(this.#log);
    return answer;
  }

  /** Runs work on a sound store. If it meets damage there, the store is rebuilt and the work is done again. */
  async #using<T>(work: (intake: Intake) => Promise<T>, retry = true): Promise<T> {
    const opened = this.#open();
    const opening = this.#opening;
    const intake = await opened;
    const { catalog } = intake;
    try {
      if (catalog.broken) await this.#writers.alone(async () => (catalog.broken ? intake.rebuild() : undefined));
      return await work(intake);
    } catch (error) {
      if (catalog.store.failure && this.#opening === opening) {
        // Memory is ahead of the disk now, so both start again from what the disk has.
        this.#opening = catalog.store.close().then(() => this.#load());
        this.#opening.catch(() => {});
      }
      if (!(error instanceof StoreDamage)) throw error;
      if (!retry) throw new AfterseqError("damaged", `${error.message} Run \`afterseq usage --rebuild\`.`);
      catalog.broken = true;
      return this.#using(work, false);
    }
  }

  async #open(): Promise<Intake> {
    if (this.#closed) throw new AfterseqError("closed", "Search and usage are closed.");
    this.#opening ??= this.#load();
    return this.#opening;
  }

  async #load(): Promise<Intake> {
    try {
      return new Intake(this.#source, await Catalog.open(await this.#locate()), () => this.#pause());
    } catch (error) {
      this.#opening = undefined;
      throw error;
    }
  }
}
