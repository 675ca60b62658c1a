import type { ChatEvent, ContentBlock, RequestOption, Row, SessionEvent } from "#core";
import type { Briefing } from "./briefing.ts";

/** An ACP session update. Kinds that afterseq does not know are journaled all the same. */
export type Update = ChatEvent<"agent.update">["update"];

/** Where an agent's output goes. Each method resolves once there is room for more, so await it in a loop. */
export interface Output {
  /** Journals an event, such as `usage.reported` or one of your own. */
  write(event: SessionEvent): Promise<void>;
  update(update: Update): Promise<void>;
}

export interface Request {
  title: string;
  /** By default `permission` if it has options, else `question`. Only a permission refuses text for an answer. */
  kind?: string | undefined;
  options?: RequestOption[] | undefined;
  detail?: unknown;
}

export interface Answer {
  optionId?: string | undefined;
  text?: string | undefined;
}

/** One prompt, and the means to reply to it. What is written after the turn has ended is dropped. */
export interface Turn extends Output {
  /** The session, as the turn began. */
  readonly row: Row;
  readonly promptId: string;
  readonly content: ContentBlock[];
  /** Aborted when the turn is cancelled, or its host is stopping. */
  readonly signal: AbortSignal;
  /** Adds text to the reply. */
  say(text: string): Promise<void>;
  /** Opens a request and waits for the user. Undefined if it was closed without an answer. */
  ask(request: Request, withdrawn?: AbortSignal): Promise<Answer | undefined>;
  /** The chat before this prompt, as bounded text for a model. */
  briefing(): Promise<Briefing>;
}

/** An app's own agent. It may return an ACP stop reason; the default is `end_turn`. Throwing ends the turn in error. */
export type AgentCallback = (turn: Turn) => unknown;

/** An agent's hold on one session, from a prompt until the session has been idle for a while. */
export interface Conversation {
  prompt: AgentCallback;
  close?(): Promise<void>;
}

export interface Agent {
  /** If given, only these workspaces' sessions may use it. */
  readonly workspaces?: readonly string[] | undefined;
  /** The folder that a new session will run in. Throws if it may not run in `cwd`. */
  folder?(cwd: string | undefined): Promise<string>;
  /** `output` takes what the agent says between turns. */
  open(output: Output): Conversation;
}
