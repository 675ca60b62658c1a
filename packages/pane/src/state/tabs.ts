// Every tab has a mirror of its own. One tab, the keeper, writes the store, and so has the outbox that lasts. The others
// read the store, hand the keeper what has to wait, and take its place when it closes.

import {
  AfterseqError,
  type ContentBlock,
  type ErrorCode,
  hasCode,
  type Mux,
  type OutboxItem,
  openMirror,
  type PromptOptions,
  type Row,
  systemRuntime,
  within,
} from "afterseq/client";
import { storeName } from "./sign-in.ts";
import { Value } from "./value.ts";

type Errand =
  | { kind: "prompt"; row: Row; content: ContentBlock[]; options: PromptOptions & { promptId: string } }
  | { kind: "outbox.send" | "outbox.drop"; id: string };
type Failure = { code: ErrorCode; message: string } | null;
type Message =
  | { kind: "hello" }
  | { kind: "outbox"; items: OutboxItem[] }
  | { kind: "errand"; id: string; errand: Errand }
  | { kind: "done"; id: string; failure: Failure };

const keeperPatienceMs = 8000;

async function run(mux: Mux, errand: Errand): Promise<void> {
  if (errand.kind === "prompt") await mux.handle(errand.row).send(errand.content, errand.options);
  else await mux.call(errand.kind, { id: errand.id });
}

/** Resolves with whether this tab has the store, which it then keeps until it closes. */
function lock(options: LockOptions): Promise<boolean> {
  return new Promise((resolve, reject) => {
    const hold = (held: Lock | null): Promise<never> | undefined => {
      resolve(held !== null);
      return held ? new Promise(() => {}) : undefined;
    };
    navigator.locks.request(storeName, options, hold).catch(reject);
  });
}

export class Tabs {
  /** What this tab draws from. */
  readonly mux: Mux;
  /** The prompts that wait, as the keeper sees them. */
  readonly outbox = new Value<readonly OutboxItem[]>([]);
  readonly #channel = new BroadcastChannel(storeName);
  readonly #waiting = new Map<string, (reply: { failure: Failure }) => void>();
  #keeper: Promise<Mux> | undefined;

  static async open(link: string): Promise<Tabs> {
    // The page has come from the daemon the same way, so this exposes nothing more.
    const target = { link, insecureHttp: true };
    const keeps = await lock({ ifAvailable: true }).catch(() => undefined);
    // Without locks, as on plain HTTP beyond loopback, tabs cannot share a store safely, and none is used.
    if (keeps === undefined) return new Tabs(await openMirror(target));
    // A store that another version wrote is left as it is, and live chat goes on without one.
    const open = (readOnly: boolean): Promise<Mux> =>
      openMirror(target, { path: storeName, readOnly }).catch(() => openMirror(target));
    const tabs = new Tabs(await open(!keeps));
    if (keeps) tabs.#keep(Promise.resolve(tabs.mux));
    // A second mirror takes the store over, so that nothing on the screen has to be opened again.
    else void lock({}).then(() => tabs.#keep(open(false)));
    return tabs;
  }

  private constructor(mux: Mux) {
    this.mux = mux;
    this.#channel.onmessage = ({ data }: MessageEvent<Message>) => this.#receive(data);
    this.#post({ kind: "hello" });
  }

  /** Resolves once the errand is done, or its prompt is in an outbox that lasts. */
  async deliver(errand: Errand): Promise<void> {
    if (this.#keeper) return run(await this.#keeper, errand);
    // A prompt must not overtake those that wait for the same chat.
    const keepers = this.outbox
      .getSnapshot()
      .some((item) => (errand.kind === "prompt" ? item.address === errand.row.address : item.id === errand.id));
    try {
      if (!keepers) return await run(this.mux, errand);
    } catch (error) {
      // It may have landed. Under the same id it still runs once.
      if (!hasCode(error, "unreachable") || !("locks" in navigator)) throw error;
    }
    await this.#handOver(errand);
  }

  async #handOver(errand: Errand): Promise<void> {
    const id = systemRuntime.newId();
    const replied = new Promise<{ failure: Failure }>((resolve) => this.#waiting.set(id, resolve));
    this.#post({ kind: "errand", id, errand });
    const reply = await within(systemRuntime, keeperPatienceMs, replied);
    this.#waiting.delete(id);
    if (!reply)
      throw new AfterseqError("busy", "The tab that keeps the outbox does not answer. Close it and try again.");
    if (reply.failure) throw new AfterseqError(reply.failure.code, reply.failure.message);
  }

  #keep(keeper: Promise<Mux>): void {
    this.#keeper = keeper;
    void keeper.then((mux) => {
      const waiting = (): OutboxItem[] =>
        mux
          .rows()
          .getSnapshot()
          .flatMap((row) => row.outbox);
      mux.rows().subscribe(() => {
        if (this.outbox.setIfDifferent(waiting())) this.#announce();
      });
      this.outbox.set(waiting());
      this.#announce();
    });
  }

  #receive(message: Message): void {
    switch (message.kind) {
      case "hello":
        if (this.#keeper) this.#announce();
        break;
      case "outbox":
        this.outbox.set(message.items);
        break;
      case "errand":
        void this.#keeper
          ?.then((mux) => run(mux, message.errand))
          .then(
            () => null,
            (error) => AfterseqError.from(error).toJSON(),
          )
          .then((failure) => this.#post({ kind: "done", id: message.id, failure }));
        break;
      case "done":
        this.#waiting.get(message.id)?.(message);
        break;
    }
  }

  #announce(): void {
    this.#post({ kind: "outbox", items: [...this.outbox.getSnapshot()] });
  }

  #post(message: Message): void {
    this.#channel.postMessage(message);
  }
}
