import {
  AfterseqError,
  backoffMs,
  type Cancel,
  Listeners,
  limits,
  messageOf,
  type PeerState,
  type Runtime,
  sleep,
} from "#core";
import { Link } from "./link.ts";
import type { Dial, PeerOptions } from "./target.ts";

type Options = PeerOptions & { dial: Dial };

interface Waiter {
  use(link: Link): void;
  fail(error: AfterseqError): void;
}

const wakeTimeoutMs = 120_000;
const probeTimeoutMs = 30_000;
/** How long one glance at a peer keeps its redials quick. */
const glanceMs = 5000;

/** Keeps one link to a host up, or knows why it is not. */
export class Redialer {
  state: PeerState = "unreachable";
  /** Why there is no link. */
  error: AfterseqError | undefined;
  link: Link | undefined;
  /** Fires when any of those changes. */
  readonly changed = new Listeners();
  readonly #runtime: Runtime;
  #options: Options | undefined;
  #attempt: AbortController | undefined;
  #waiters: Waiter[] = [];
  #cancelTimer: Cancel | undefined;
  #cancelGlance: Cancel | undefined;
  #failures = 0;
  #lookers = 0;
  #waking: Promise<void> | undefined;
  /** Set while nothing may dial: the app said that the machine is paused, or the redialer is closed. */
  #barred: AfterseqError | undefined;

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
    this.error = new AfterseqError("unreachable", "No link is known for it.");
  }

  get options(): PeerOptions | undefined {
    return this.#options;
  }

  get dialling(): boolean {
    return this.#attempt !== undefined;
  }

  /** Starts dialling, in place of any earlier target. */
  start(options: Options): void {
    this.#options = options;
    this.#drop("connecting", undefined);
    this.resume();
  }

  /** Runs `use` on the link, dialling now if there is none. Calls run in the order that they were made. */
  withLink<T>(use: (link: Link) => T | Promise<T>): Promise<T> {
    if (this.link?.checkAlive()) return Promise.resolve(use(this.link));
    return new Promise((resolve, reject) => {
      if (this.#barred || !this.#options) throw this.#barred ?? this.error;
      this.#waiters.push({ use: (link) => resolve(use(link)), fail: reject });
      void this.#dial();
    });
  }

  /** Redials are quick until this is cancelled. */
  look(): Cancel {
    let looking = true;
    if (++this.#lookers === 1 && this.#redials) void this.#dial();
    return () => {
      if (looking) this.#lookers -= 1;
      looking = false;
    };
  }

  /** `look`, for a little while. */
  glance(): void {
    if (this.link || this.#barred || this.#cancelGlance) return;
    const stop = this.look();
    const cancel = this.#runtime.after(glanceMs, () => this.#cancelGlance?.());
    this.#cancelGlance = () => {
      this.#cancelGlance = undefined;
      cancel();
      stop();
    };
  }

  /** Drops the link, and dials no more until `resume` or `wake`. */
  pause(): void {
    this.#bar("paused", new AfterseqError("unreachable", "Its machine is paused."));
  }

  resume(): void {
    if (this.#barred?.code === "closed") return;
    this.#barred = undefined;
    this.#failures = 0;
    if (this.state === "paused") this.#set("connecting", this.error);
    void this.#dial();
  }

  /** Drops a quiet link. A write or a sync dials again, as does the probe seeing the machine sleep and wake. */
  rest(): void {
    if (!this.link) return;
    this.#drop(
      "idle",
      new AfterseqError("unreachable", "The link was quiet, and was dropped so that its machine can suspend."),
    );
    this.#watchSleep();
  }

  /** Resumes the machine, and resolves once the link is up. */
  wake(): Promise<void> {
    if (this.link?.checkAlive()) return Promise.resolve();
    this.#waking ??= this.#wake().finally(() => {
      this.#waking = undefined;
      if (this.state === "waking") this.#set("unreachable", this.error);
    });
    return this.#waking;
  }

  close(): void {
    this.#cancelGlance?.();
    this.#bar("unreachable", new AfterseqError("closed", "The connection is closed."));
  }

  /** Whether it dials by itself in its present state. */
  get #redials(): boolean {
    return this.state === "unreachable" || this.state === "paused" || this.state === "waking";
  }

  async #wake(): Promise<void> {
    const wake = this.#options?.wake;
    if (this.#barred?.code === "closed") throw this.#barred;
    if (!wake)
      throw new AfterseqError("unsupported", "This peer has no way to be woken. Give it one with `peer add --wake`.");
    this.#set("waking", this.error);
    try {
      await wake();
    } catch (cause) {
      this.error = new AfterseqError("unreachable", `Waking it failed: ${messageOf(cause)}`, { cause });
      throw this.error;
    }
    this.resume();
    for (const deadline = this.#runtime.now() + wakeTimeoutMs; ; await sleep(this.#runtime, limits.redialFirstMs)) {
      try {
        return await this.withLink(() => {});
      } catch (error) {
        if (this.state !== "waking" || this.#runtime.now() > deadline) throw error;
      }
    }
  }

  async #dial(): Promise<void> {
    const options = this.#options;
    if (this.#attempt || this.link || this.#barred || !options) return;
    this.#cancelTimer?.();
    const attempt = new AbortController();
    const { signal } = attempt;
    this.#attempt = attempt;
    const allow = (timeoutMs: number): void => {
      this.#cancelTimer?.();
      this.#cancelTimer = this.#runtime.after(timeoutMs, () =>
        this.#failed(new AfterseqError("unreachable", `It did not answer within ${timeoutMs / 1000} seconds.`)),
      );
    };
    try {
      allow(probeTimeoutMs);
      const running = !options.probe || (await options.probe());
      if (signal.aborted) return;
      if (!running) return this.#failed(new AfterseqError("unreachable", "Its machine is paused."), "paused");
      allow(options.dialTimeoutMs ?? limits.silenceMs);
      const { wire, token } = await options.dial(signal);
      if (signal.aborted) return wire.close();
      const link = new Link(wire, token, this.#runtime);
      signal.addEventListener("abort", () => link.close());
      await link.welcomed;
      if (signal.aborted) return;
      if (!link.checkAlive()) throw new AfterseqError("unreachable", "The link was closed.");
      this.#connected(link);
    } catch (error) {
      if (!signal.aborted) this.#failed(AfterseqError.from(error, "unreachable"));
    }
  }

  #connected(link: Link): void {
    this.#attempt = undefined;
    this.#cancelTimer?.();
    // Only a link that lasts resets the backoff, or a host that accepts and drops would be dialled without pause.
    this.#cancelTimer = this.#runtime.after(limits.heartbeatMs, () => {
      this.#failures = 0;
    });
    this.link = link;
    link.closed.add((error) => {
      if (this.link === link) this.#failed(error);
    });
    for (const waiter of this.#waiters.splice(0)) waiter.use(link);
    this.#set("connected", undefined);
  }

  #failed(error: AfterseqError, state: PeerState = "unreachable"): void {
    const { code } = error;
    const refused = code === "unauthorized" || code === "incompatible";
    this.#drop(refused ? code : this.state === "waking" ? "waking" : state, error);
    for (const waiter of this.#waiters.splice(0)) waiter.fail(error);
    if (refused || code === "closed" || this.#barred || this.#attempt) return;
    const delayMs = Math.min(
      backoffMs(this.#failures++),
      this.#lookers > 0 ? limits.redialWatchedMs : limits.redialMaxMs,
    );
    this.#cancelTimer = this.#runtime.after(delayMs * (1 - this.#runtime.random() / 4), () => void this.#dial());
  }

  #watchSleep(): void {
    const probe = this.#options?.probe;
    if (!probe) return;
    this.#cancelTimer = this.#runtime.after(limits.redialMaxMs, async () => {
      const running = await Promise.resolve()
        .then(probe)
        .catch(() => true);
      if (this.state !== "idle" || this.#attempt) return;
      if (running) this.#watchSleep();
      else this.#failed(new AfterseqError("unreachable", "Its machine is paused."), "paused");
    });
  }

  #bar(state: PeerState, error: AfterseqError): void {
    if (this.#barred?.code === "closed") return;
    this.#barred = error;
    this.#drop(state, error);
    for (const waiter of this.#waiters.splice(0)) waiter.fail(error);
  }

  /** Ends the link, the attempt and the timer, whichever there is. */
  #drop(state: PeerState, error: AfterseqError | undefined): void {
    const { link } = this;
    const attempt = this.#attempt;
    this.link = this.#attempt = undefined;
    this.#cancelTimer?.();
    attempt?.abort();
    this.#set(state, error);
    link?.close(error);
  }

  #set(state: PeerState, error: AfterseqError | undefined): void {
    this.state = state;
    this.error = error;
    this.changed.emit();
  }
}
