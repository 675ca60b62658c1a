import type { AgentContext, ClientCapabilities, StopReason } from "@agentclientprotocol/sdk";
import * as v from "valibot";
import {
  AfterseqError,
  asChatEvent,
  type ChatEvent,
  type ContentBlock,
  formatCursor,
  type Host,
  hasCode,
  messageOf,
  type Session,
  type SessionRecord,
  systemRuntime,
  Transcript,
  type TranscriptItem,
} from "#core";
import type { Chat } from "../chat.ts";
import { ask, canAsk } from "./requests.ts";
import { failureOf, remark, type Update, updatesOf } from "./updates.ts";

const PassedReason = v.picklist(["end_turn", "max_tokens", "max_turn_requests", "refusal", "cancelled"]);
/** They describe settings that an editor cannot change through afterseq. */
const withheld = new Set(["current_mode_update", "config_option_update"]);

interface Editor {
  client: AgentContext;
  capabilities: ClientCapabilities | undefined;
}

/** One of the editor's prompts that it still waits on. */
interface Waiting {
  /** Settles once the prompt is with its host or in the outbox. */
  sent: Promise<unknown>;
  end(outcome: StopReason | AfterseqError): void;
}

/** A session that an editor has open. It follows the records, so the editor also sees turns that others start. */
export class OpenChat {
  readonly #session: Session;
  readonly #editor: Editor;
  readonly #transcript: Transcript;
  readonly #closing = new AbortController();
  readonly #waiting = new Map<string, Waiting>();
  /** The editor has drawn these prompts itself. */
  readonly #ownPrompts = new Set<string>();
  readonly #asking = new Map<string, AbortController>();
  #cursor: string;
  #ended: AfterseqError | undefined;

  constructor(host: Host, chat: Chat, editor: Editor) {
    this.#session = host.handle(chat.row);
    this.#editor = editor;
    this.#transcript = new Transcript(chat.records);
    this.#cursor = formatCursor(chat.end);
  }

  async replay({ start, partial, row }: Chat): Promise<void> {
    if (start.seq > 0 || partial) {
      const cause = partial ? "their host is out of reach" : "the chat is long. `afterseq export` has them";
      await this.#send(remark(`Earlier messages are left out, because ${cause}.`));
    }
    for (const item of this.#transcript.items) await this.#send(...updatesOf(item));
    if (row.freshness !== "stale" || row.rescued) return;
    const since = row.syncedAt === null ? "" : ` as of ${new Date(row.syncedAt).toISOString()}`;
    await this.#send(remark(`Its machine is out of reach. This is the copy${since}, and may be stale.`));
  }

  /** Goes on from the chat that was read, until `close` or the end of its history. */
  async follow(): Promise<void> {
    const session = this.#session;
    if (this.#closing.signal.aborted) return;
    try {
      for (const { requestId, ...listed } of session.row.requests) {
        const item = this.#transcript.items.findLast((each) => each.kind === "request" && each.requestId === requestId);
        if (item?.kind !== "request") this.#ask({ ...listed, requestId, detail: undefined });
        else if (item.outcome === "open") this.#ask(item);
      }
      const reading = session.read({ after: this.#cursor, follow: true, signal: this.#closing.signal });
      for await (const { records, cursor } of reading) {
        this.#cursor = cursor;
        for (const record of records) await this.#take(record);
      }
    } catch (thrown) {
      this.#ended = AfterseqError.from(thrown);
      await this.#send(remark(this.#ended.message)).catch(() => {});
      this.close();
    }
  }

  async prompt(content: ContentBlock[], wake: boolean | undefined): Promise<StopReason> {
    if (this.#ended) throw this.#ended;
    const promptId = systemRuntime.newId();
    const sent = this.#session.send(content, { promptId, cursor: this.#cursor, wake });
    const ended = new Promise<StopReason | AfterseqError>((end) => this.#waiting.set(promptId, { sent, end }));
    this.#ownPrompts.add(promptId);
    try {
      if ((await sent).state === "queued") {
        await this.#send(remark("Its machine is out of reach. The prompt is in the outbox, and runs when it is back."));
        return "end_turn";
      }
      const outcome = await ended;
      if (outcome instanceof AfterseqError) throw outcome;
      return outcome;
    } finally {
      this.#waiting.delete(promptId);
    }
  }

  /** Stops the editor's own prompts, and nobody else's. */
  async cancel(): Promise<void> {
    for (const [promptId, { sent, end }] of [...this.#waiting].reverse()) {
      try {
        await sent;
        await this.#session.cancel(promptId);
      } catch (error) {
        await this.#send(remark(`The turn may still be running: ${messageOf(error)}`));
        end("cancelled");
      }
    }
  }

  close(): void {
    this.#closing.abort();
    for (const { end } of this.#waiting.values()) end(this.#ended ?? "cancelled");
    for (const asking of this.#asking.values()) asking.abort();
  }

  async #take(record: SessionRecord): Promise<void> {
    const { items } = this.#transcript;
    const known = items.length;
    this.#transcript.add(record);
    const added = items[known];
    const event = asChatEvent(record.event);
    switch (event?.type) {
      case "agent.update":
        return this.#send(...this.#liveUpdates(event, added));
      case "prompt.submitted":
        if (this.#ownPrompts.delete(event.promptId)) return;
        break;
      case "prompt.completed": {
        for (const asking of this.#asking.values()) asking.abort();
        const waiting = this.#waiting.get(event.promptId);
        if (!waiting) break;
        if (v.is(PassedReason, event.reason)) return waiting.end(event.reason);
        const failed = event.reason === "error" || event.reason === "interrupted";
        return waiting.end(failed ? new AfterseqError("agent", failureOf(event)) : "end_turn");
      }
      case "prompt.dropped":
        this.#waiting.get(event.promptId)?.end("cancelled");
        break;
      case "request.opened":
        // A session with no agent only tells of requests that were made elsewhere.
        if (added?.kind === "request" && this.#session.row.agent !== null) this.#ask(added);
        return;
      case "request.closed":
        return this.#asking.get(event.requestId)?.abort();
      case "session.updated":
        if (event.title !== undefined) await this.#send({ sessionUpdate: "session_info_update", title: event.title });
        return;
    }
    if (added) await this.#send(...updatesOf(added));
  }

  #liveUpdates(
    { update, subagent, extends: cut }: ChatEvent<"agent.update">,
    added: TranscriptItem | undefined,
  ): Update[] {
    if (subagent !== undefined || withheld.has(update.sessionUpdate)) return [];
    // An update to a call that the editor has not seen, or one with only the output that was added, is sent whole.
    if (added?.kind === "tool" && update.sessionUpdate !== "tool_call") return updatesOf(added);
    if (!cut) return [update];
    const tool = this.#transcript.items.findLast(
      (item) => item.kind === "tool" && item.toolCallId === update.toolCallId,
    );
    return (tool ? updatesOf(tool) : []).map((whole) => ({ ...update, ...whole, sessionUpdate: update.sessionUpdate }));
  }

  #ask(request: Parameters<typeof ask>[2]): void {
    const { requestId, title } = request;
    const { client, capabilities } = this.#editor;
    const session = this.#session;
    const asking = new AbortController();
    const run = async (): Promise<void> => {
      if (!canAsk(request, capabilities)) {
        return this.#send(remark(`The agent asks: ${title}\nAnswer in the pane, or with \`afterseq answer\`.`));
      }
      const answer = await ask(client, session.address, request, asking.signal);
      if (answer && !asking.signal.aborted) await session.answer(requestId, { ...answer, cursor: this.#cursor });
    };
    this.#asking.set(requestId, asking);
    run()
      .catch((error) => {
        if (asking.signal.aborted && !hasCode(error, "conflict")) return;
        return this.#send(remark(`"${title}" was not answered from here: ${messageOf(error)}`));
      })
      .catch(() => {})
      .finally(() => this.#asking.delete(requestId));
  }

  async #send(...updates: Update[]): Promise<void> {
    const sessionId = this.#session.address;
    for (const update of updates) await this.#editor.client.notify("session/update", { sessionId, update });
  }
}
