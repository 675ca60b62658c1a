import {
  AfterseqError,
  asChatEvent,
  type ChatEvent,
  checkEvent,
  checksum,
  limits,
  noTokens,
  type SessionEvent,
  type SessionRecord,
  type Tokens,
  weigh,
} from "#core";
import type { Pending } from "./batches.ts";
import { LongLine } from "./long-line.ts";
import { formatMark, Marks, parseMark } from "./marks.ts";
import { Recent } from "./recent.ts";
import type { Entry, Step } from "./step.ts";

/** Whether an import of a transcript wrote it. */
export const isImported = (event: SessionEvent): event is SessionEvent & { lineId: string } =>
  typeof event.lineId === "string";

export const setsTitle = (event: SessionEvent): boolean => event.type === "session.updated" && "title" in event;

/**
 * What a session already holds of its transcript. Each imported event names its line in `lineId`, so this is a fold of
 * the session's own records: nothing kept elsewhere can be lost, or disagree with the journal.
 */
export class Ledger {
  /** Whether anybody has said anything. A file of titles and notices is no chat. */
  hasChat = false;
  /** The time of the last imported event. */
  lastAt = 0;
  /** The open turn. `replied` says that the agent's last act was a message. */
  turn: { promptId: string; replied: boolean } | undefined;
  /** Lines, model calls and subagents. */
  readonly #marks = new Marks();
  /** A call's usage grows only while its message streams, so the last few are enough to revise. */
  readonly #usage = new Recent<string, Tokens>(4096);
  #titledBy: "import" | "user" | undefined;

  /** Takes in a record that the session has. */
  recall({ at, event }: SessionRecord): void {
    if (isImported(event)) {
      this.#marks.add(parseMark(event.lineId));
      const known = asChatEvent(event);
      if (known) this.#fold(at, known);
    } else if (setsTitle(event)) {
      this.#titledBy = "user";
    }
  }

  /** The events that `entry` adds: none, if the session has its line. They count as written from now on. */
  take({ mark, at, steps }: Entry): Pending[] {
    const pending: Pending[] = [];
    if (!this.#marks.add(mark)) return pending;
    const lineId = formatMark(mark);
    for (const step of steps) {
      if (step.type === "prompt") pending.push(...this.closeTurn("interrupted", lineId));
      const event = this.#eventOf(step);
      if (!event) continue;
      // A turn that the transcript does not end in so many words ended when the agent last did something.
      const own = step.type === "prompt" ? step.at : step.type === "end" && !step.reason ? this.lastAt : undefined;
      pending.push(this.#write(own ?? at, event, lineId));
    }
    return pending;
  }

  /** Ends the open turn, if there is one: for `reason`, unless the agent had replied. */
  closeTurn(reason: string, lineId = "0"): Pending[] {
    const event = this.#completion(this.turn?.replied ? "end_turn" : reason);
    return event ? [this.#write(this.lastAt, event, lineId)] : [];
  }

  #eventOf(step: Step): ChatEvent | undefined {
    switch (step.type) {
      case "prompt":
        return { type: "prompt.submitted", promptId: step.promptId, content: step.content };
      case "end":
        if (step.promptId !== this.turn?.promptId) return undefined;
        return this.#completion(step.reason ?? (this.turn?.replied ? "end_turn" : "interrupted"), step.error);
      case "title":
        if (this.#titledBy === "user" || (this.#titledBy && !step.chosen)) return undefined;
        return { type: "session.updated", title: step.title };
      case "subagent.started":
        return this.#marks.has(checksum([step.subagent])) ? undefined : step;
      case "usage.reported":
        return this.#revise(step);
      default:
        return step;
    }
  }

  #completion(reason: string, error?: string): ChatEvent | undefined {
    return this.turn && { type: "prompt.completed", promptId: this.turn.promptId, reason, error };
  }

  #revise(report: ChatEvent<"usage.reported">): ChatEvent | undefined {
    const replaces = this.#usage.get(report.usageId);
    if (sumOf(report.tokens) <= sumOf(replaces ?? noTokens)) return undefined;
    if (replaces) return { ...report, replaces };
    return this.#marks.has(checksum(report.usageId)) ? undefined : report;
  }

  #write(at: number, event: ChatEvent & { lineId?: string }, lineId: string): Pending {
    event.lineId = lineId;
    const pending = withinLimits(at, event);
    // A prompt that had to be left out opens no turn.
    if (pending.event.type === event.type) this.#fold(at, event);
    return pending;
  }

  #fold(at: number, event: ChatEvent): void {
    this.lastAt = at;
    switch (event.type) {
      case "agent.update":
        this.hasChat = true;
        if (this.turn && !event.subagent) this.turn.replied = event.update.sessionUpdate === "agent_message_chunk";
        break;
      case "prompt.submitted":
        this.hasChat = true;
        this.turn = { promptId: event.promptId, replied: false };
        break;
      case "prompt.completed":
        this.turn = undefined;
        break;
      case "usage.reported":
        this.hasChat = true;
        this.#usage.set(event.usageId, event.tokens);
        this.#marks.add(checksum(event.usageId));
        break;
      case "subagent.started":
        this.#marks.add(checksum([event.subagent]));
        break;
      case "session.updated":
        this.#titledBy ??= "import";
        break;
    }
  }
}

const sumOf = ({ input, output, cacheRead, cacheWrite }: Tokens): number => input + output + cacheRead + cacheWrite;

/** The event, with its long strings cut if the journal would refuse it; failing that, a notice in its place. */
function withinLimits(at: number, event: SessionEvent, cut = false): Pending {
  try {
    const weight = weigh(event);
    if (weight * 6 > limits.eventBytes) checkEvent(event, "It");
    return { at, event, weight };
  } catch (error) {
    if (!(error instanceof AfterseqError)) throw error;
    const shorter = cut ? undefined : cutShort(event);
    if (shorter) return withinLimits(at, shorter, true);
    const text = `Part of the transcript was left out: ${error.message}`;
    return { at, event: { type: "notice", level: "warning", text, lineId: event.lineId }, weight: text.length };
  }
}

function cutShort(event: SessionEvent): SessionEvent | undefined {
  try {
    const long = new LongLine();
    long.add(Buffer.from(JSON.stringify(event)));
    return JSON.parse(long.text() ?? "");
  } catch {
    return undefined;
  }
}
