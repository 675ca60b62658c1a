import {
  AfterseqError,
  AppendUnframer,
  AttachRequest,
  bytesOf,
  type Cancel,
  Channel,
  type ClientFrame,
  clientFrames,
  Hello,
  isCallName,
  limits,
  PageRequest,
  pageFrame,
  parse,
  parseCallInput,
  parseFrame,
  parseJson,
  protocolVersion,
  type Runtime,
  type ServerFrame,
  type Source,
  type Wire,
} from "#core";
import { withPagedList } from "../row-pages.ts";
import { answerAppends } from "./appends.ts";
import { Pump } from "./pump.ts";
import { RowSender } from "./row-sender.ts";

export interface Access {
  /** What the token reaches. */
  source: Source;
  /** Aborts when the token is revoked. */
  revoked?: AbortSignal | undefined;
}

/** Undefined for a token that is not known. */
export type Authenticate = (token: string) => Access | undefined;

export interface ConnectionEvents {
  welcomed?(): void;
  closed?(): void;
}

/** Requests that wait for an answer may hold this much between them. A link keeps itself under half of it. */
const maxRequestBytes = 3 * limits.frameBytes;
/** How long a refusal is given to arrive before the socket is dropped. */
const lingerMs = 1000;

/** The host's end of a link. */
export class Connection {
  readonly #channel: Channel<ServerFrame>;
  readonly #authenticate: Authenticate;
  readonly #runtime: Runtime;
  readonly #events: ConnectionEvents;
  readonly #pump: Pump;
  readonly #watches = new Map<number, RowSender>();
  readonly #unframer = new AppendUnframer();
  #source: Source | undefined;
  #ending = false;
  #cancelDeadline: Cancel;
  #forgetToken: Cancel | undefined;
  #requestCount = 0;
  #requestBytes = 0;

  constructor(wire: Wire, authenticate: Authenticate, runtime: Runtime, events: ConnectionEvents = {}) {
    this.#authenticate = authenticate;
    this.#runtime = runtime;
    this.#events = events;
    this.#channel = new Channel(wire, runtime, {
      frame: (frame) => this.#receive(frame),
      drained: () => {
        for (const watch of this.#watches.values()) watch.flush();
        this.#pump.run();
      },
      closed: () => {
        this.#stopServing();
        events.closed?.();
      },
    });
    this.#channel.maxBatchBytes = limits.helloBytes;
    this.#pump = new Pump(this.#channel);
    this.#cancelDeadline = runtime.after(limits.silenceMs, () => this.close());
  }

  close(): void {
    this.#channel.close(new AfterseqError("closed", "The link was closed by its host."));
  }

  #receive(frame: unknown): void {
    if (this.#ending) return;
    try {
      if (this.#source) this.#serve(this.#source, parseFrame(clientFrames, frame));
      else this.#greet(parse(Hello, frame, "hello"));
    } catch (error) {
      this.#refuse(AfterseqError.from(error));
    }
  }

  #greet({ version, token }: Extract<ClientFrame, { kind: "hello" }>): void {
    if (version !== protocolVersion) {
      const message = `The host speaks protocol ${protocolVersion} and the client ${version}. Upgrade the older afterseq.`;
      throw new AfterseqError("incompatible", message);
    }
    const access = this.#authenticate(token);
    if (!access) throw new AfterseqError("unauthorized", "The host does not know this token. Get a new link from it.");
    const { source, revoked } = access;
    const revoke = (): void => this.#refuse(new AfterseqError("unauthorized", "This token was revoked."));
    revoked?.addEventListener("abort", revoke);
    this.#forgetToken = () => revoked?.removeEventListener("abort", revoke);
    this.#source = withPagedList(source);
    this.#channel.maxBatchBytes = limits.frameBytes;
    this.#cancelDeadline();
    this.#events.welcomed?.();
    source.call("meta", {}).then(
      ({ hostId }) => this.#channel.send({ kind: "welcome", version, hostId }),
      (error) => this.#refuse(AfterseqError.from(error)),
    );
  }

  #serve(source: Source, frame: Exclude<ClientFrame, { kind: "hello" }>): void {
    const { id } = frame;
    const channel = this.#channel;
    // The pump sends nothing into a congested channel, so only refusals and acks that are never read can come to this.
    if (channel.backlogBytes > maxRequestBytes)
      throw new AfterseqError("busy", "The client does not read its replies.");
    try {
      switch (frame.kind) {
        case "append": {
          const requests = this.#unframer.requests(frame);
          const append = (): Promise<void> => answerAppends(id, requests, source, channel, this.#runtime);
          this.#answer(id, frame.text.length, append, requests.length);
          return;
        }
        case "page": {
          const request = parse(PageRequest, frame.request, "page request");
          const read = async (): Promise<void> => {
            const page = await source.page(request);
            channel.send(pageFrame(id, page, false), bytesOf(page.blocks));
          };
          this.#answer(id, 0, () => this.#pump.read(read));
          return;
        }
        case "call": {
          const { name } = frame;
          if (!isCallName(name))
            throw new AfterseqError("unsupported", `This host does not offer "${name.slice(0, 80)}".`);
          const input = parseCallInput(name, parseJson(frame.json, "input"));
          const call = async (): Promise<void> => {
            const json = JSON.stringify(await source.call(name, input));
            channel.sendText({ kind: "reply", id, json });
          };
          this.#answer(id, frame.json.length, () => this.#pump.call(call));
          return;
        }
        case "attach":
          this.#pump.attach(id, source, parse(AttachRequest, frame.request, "attach"));
          return;
        case "credit":
          this.#pump.credit(id, frame.bytes);
          return;
        case "watch":
          this.#detach(id);
          if (this.#watches.size >= limits.watchesPerLink) {
            throw new AfterseqError("busy", `A link has at most ${limits.watchesPerLink} watches.`);
          }
          this.#watches.set(id, new RowSender(id, source, frame.buckets, channel, () => this.#detach(id)));
          return;
        case "detach":
          this.#detach(id);
          return;
      }
    } catch (error) {
      this.#fail(id, error);
    }
  }

  #answer(id: number, bytes: number, work: () => Promise<void>, count = 1): void {
    if (this.#requestCount + count > limits.requestsPerLink || this.#requestBytes + bytes > maxRequestBytes) {
      throw new AfterseqError("busy", "Too many requests are waiting on this link.");
    }
    this.#requestCount += count;
    this.#requestBytes += bytes;
    const done = (): void => {
      this.#requestCount -= count;
      this.#requestBytes -= bytes;
    };
    work().then(done, (error) => {
      done();
      this.#fail(id, error);
    });
  }

  #fail(id: number, error: unknown): void {
    this.#channel.send({ kind: "failed", id, error: AfterseqError.from(error).toJSON() });
  }

  #detach(id: number): void {
    this.#pump.detach(id);
    this.#watches.get(id)?.close();
    this.#watches.delete(id);
  }

  #refuse(error: AfterseqError): void {
    if (this.#ending) return;
    this.#stopServing();
    this.#channel.send({ kind: "refused", error: error.toJSON() });
    this.#cancelDeadline = this.#runtime.after(lingerMs, () => this.close());
  }

  #stopServing(): void {
    this.#ending = true;
    this.#cancelDeadline();
    this.#forgetToken?.();
    this.#pump.close();
    for (const id of this.#watches.keys()) this.#detach(id);
  }
}
