// What both `afterseq/host` and `afterseq/client` export.

export { splitAddress } from "./address.ts";
export { inWorkspace, type RetentionPolicy, type TokenInfo, workspaceOf } from "./calls/access.ts";
export type { CopiesStatus, PeerState, PeerStatus } from "./calls/copies.ts";
export type { Verification } from "./calls/sessions.ts";
export type { CallInput, CallName, CallOutput } from "./calls/table.ts";
export type { ChatEvent, ChatEventType, ContentBlock, RequestOption, Tokens } from "./chat-events.ts";
export { asChatEvent, textOf } from "./chat-events.ts";
export { sameCursor } from "./cursor.ts";
export { isObject } from "./digest.ts";
export { AfterseqError, type ErrorCode, hasCode, messageOf } from "./error.ts";
export type { SessionEvent, SessionRecord } from "./event.ts";
export type { GetOrCreateOptions } from "./get-or-create.ts";
export type { Grant } from "./grant.ts";
export type { CreateOptions, Host } from "./host.ts";
export { limits } from "./limits.ts";
export { formatLink } from "./link-url.ts";
export type { OutboxItem } from "./outbox-item.ts";
export type { Freshness, OpenRequest, Rescue, Row, Status } from "./row.ts";
export { emptyRow, foldRow } from "./row-fold.ts";
export { type Runtime, systemRuntime, within } from "./runtime.ts";
export type { Appended, AppendOptions, PromptOptions, ReadOptions, ReadPage, Session } from "./session.ts";
export type { Snapshot } from "./snapshot.ts";
export type { RowsUpdate, Source } from "./source.ts";
export { headline } from "./text.ts";
export { Transcript } from "./transcript/fold.ts";
export type * from "./transcript/item.ts";
export type { Port, Wire } from "./wire.ts";
