import * as v from "valibot";
import { Address, Key } from "./address.ts";
import type { CallInput, CallName, CallOutput } from "./calls/table.ts";
import type { AfterseqError } from "./error.ts";
import type { EventsJson } from "./records/chunk-json.ts";
import { Count, Cursor, Generation } from "./records/cursor.ts";
import type { Page } from "./records/page.ts";
import type { Verdict } from "./records/verdict.ts";
import type { Row } from "./rows/row.ts";
import type { Cancel } from "./runtime.ts";

/**
 * The one interface to sessions. A journal, a link and a mux implement it; the agent runner and access checks wrap
 * one; the router joins two. Every front end is written once, over a Source.
 */
export interface Source {
  /**
   * Reports the complete list of rows, then what changes; never from within this call. Rows may skip states, and may
   * trail or lead pages: they say when to ask, and an attach says what is true.
   */
  watch(listener: (update: RowsUpdate) => void, hints?: WatchHints): Cancel;
  /** Reads forward from a cursor. Pull until there is nothing; `wake` is called when there may be more. */
  attach(request: AttachRequest, wake: () => void): Attachment;
  /** Reads backward: a page that ends exactly at `before`. Fails if that is not on the session's history. */
  page(request: PageRequest): Promise<Page>;
  /** Resolves with the new head once the records are synced to disk. Appends land in the order of their calls. */
  append(request: AppendRequest): Promise<Cursor>;
  /** Every other query and command. */
  call<N extends CallName>(name: N, input: CallInput<N>): Promise<CallOutput<N>>;
}

/** What spares a watch work. A source may ignore them. */
export interface WatchHints {
  /** Rows that the watcher has. A link fetches only what differs from them. */
  known?: readonly Row[] | undefined;
  /** The watcher drops rows whose address does not start so. */
  prefix?: string | undefined;
}

export type RowsUpdate =
  | { kind: "list"; rows: readonly Row[] }
  | { kind: "change"; rows: readonly Row[]; removed: readonly string[] }
  /** The watch is over. */
  | { kind: "failed"; error: AfterseqError };

export interface Attachment {
  /** What comes next, or undefined for nothing yet. One pull at a time. A verdict or an error is the last thing. */
  pull(): Promise<Delivery | undefined>;
  close(): void;
}

export type Delivery =
  /** `caughtUp` says that the page ended at the head when it was read. The first such page may be empty. */
  { kind: "page"; page: Page; caughtUp: boolean } | { kind: "verdict"; verdict: Verdict };

export const AttachRequest = v.object({
  address: Address,
  cursor: Cursor,
  /** Go on after catching up. */
  follow: v.boolean(),
  /** If the cursor is more than a page behind, skip to the newest page. */
  newest: v.boolean(),
});
export type AttachRequest = v.InferOutput<typeof AttachRequest>;

export const PageRequest = v.object({
  address: Address,
  before: Cursor,
  /** Leave out this seq and older ones. */
  afterSeq: v.optional(Count),
  /** Stop at the block that brings the page to this many records. */
  records: v.optional(Count),
});
export type PageRequest = v.InferOutput<typeof PageRequest>;

/** Whole milliseconds, within what a Date can hold. */
export const Time = v.pipe(Count, v.maxValue(8.64e15));

export const AppendRequest = v.object({
  address: Address,
  generation: Generation,
  key: v.optional(Key),
  ifCursor: v.optional(Cursor),
  /** One time for each event, for records that were made elsewhere. */
  times: v.optional(v.array(Time)),
});
export type AppendRequest = v.InferOutput<typeof AppendRequest> & { json: EventsJson };

/** An attachment that has nothing to give but `error`. */
export function failedAttachment(error: unknown): Attachment {
  return { pull: () => Promise.reject(error), close() {} };
}

export function isLast(delivery: Delivery, { follow }: AttachRequest): boolean {
  return delivery.kind === "verdict" || (delivery.caughtUp && !follow);
}

/** `source`, with some methods replaced. */
export function wrapSource(source: Source, replaced: Partial<Source>): Source {
  return {
    watch: (listener, hints) => source.watch(listener, hints),
    attach: (request, wake) => source.attach(request, wake),
    page: (request) => source.page(request),
    append: (request) => source.append(request),
    call: (name, input) => source.call(name, input),
    ...replaced,
  };
}
