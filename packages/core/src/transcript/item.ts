import type { ContentBlock, RequestOption, Tokens } from "../records/chat-events.ts";
import type { SessionEvent } from "../records/event.ts";

interface Placed {
  /** The record that began it. No two items of a transcript share one. */
  readonly seq: number;
  readonly at: number;
  /** The subagent that it belongs to. */
  readonly subagent?: string | undefined;
}

export interface MessageItem extends Placed {
  readonly kind: "message";
  readonly role: "user" | "agent" | "thought";
  /** Neighbouring chunks of text are joined into one block. */
  readonly content: readonly ContentBlock[];
  readonly promptId?: string | undefined;
}

export interface ToolItem extends Placed {
  readonly kind: "tool";
  readonly toolCallId: string;
  readonly title: string;
  /** ACP's kind of tool: `read`, `edit`, `execute`, … */
  readonly toolKind: string;
  /** `pending`, `in_progress`, `completed` or `failed`. */
  readonly status: string;
  /** ACP's tool call content: `content`, `diff` and `terminal` entries. */
  readonly content: readonly ContentBlock[];
  readonly rawInput: unknown;
  readonly rawOutput: unknown;
}

export interface PlanItem extends Placed {
  readonly kind: "plan";
  readonly entries: readonly { content: string; status: string }[];
}

export interface RequestItem extends Placed {
  readonly kind: "request";
  readonly requestId: string;
  readonly requestKind: string;
  readonly title: string;
  readonly options: readonly RequestOption[];
  readonly detail: unknown;
  readonly outcome: "open" | "answered" | "cancelled";
  /** The name of the chosen option, or the text of the answer. */
  readonly answer?: string | undefined;
}

export interface TurnEndItem extends Placed {
  readonly kind: "turn-end";
  readonly promptId: string;
  readonly reason: string;
  readonly error?: string | undefined;
  /** What the turn used, as far as the window shows it. */
  readonly tokens: Tokens;
}

export interface SubagentItem extends Placed {
  readonly kind: "subagent";
  readonly subagent: string;
  readonly title: string;
  readonly toolCallId?: string | undefined;
}

export interface NoticeItem extends Placed {
  readonly kind: "notice";
  readonly level: "info" | "warning" | "error";
  readonly text: string;
  /** More than a reader wants at first, such as a compaction's summary. */
  readonly detail?: string | undefined;
  /** It stands for an event that a view's `loadStub` can fetch. */
  readonly stub?: true;
}

/** An event or an ACP update that has no drawing of its own. */
export interface EventItem extends Placed {
  readonly kind: "event";
  readonly type: string;
  readonly text: string | undefined;
  readonly event: SessionEvent;
}

/** One thing that a reader sees. An item is replaced, never changed, so comparing identities finds what to redraw. */
export type TranscriptItem =
  MessageItem | ToolItem | PlanItem | RequestItem | TurnEndItem | SubagentItem | NoticeItem | EventItem;
