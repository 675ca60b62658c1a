// Each of these takes one fence, digest check, sync or checksum out of the product. `from` is matched without regard to
// white space, and must occur exactly once in its file.

const syncState = "client/src/sync/sync-state.ts";
const draft = "journal/src/draft.ts";
const history = "journal/src/history.ts";
const reader = "journal/src/reader.ts";
const groupCommit = "journal/src/group-commit.ts";
const levelStore = "journal/src/level/level-journal-store.ts";
const replay = "journal/src/level/replay.ts";
const commitFile = "store/src/leveldb/commit-file.ts";
const moveSteps = "journal/src/move/steps.ts";
const schema = "journal/src/postgres/schema.ts";
const keyValue = "store/src/key-value.ts";

export const mutants: [name: string, file: string, from: string, to: string][] = [
  // The sync state machine.
  ["an earlier attach is heard", syncState, "input.attach !== state.attach?.id", "false"],
  ["a page joins on seq alone", syncState, "sameCursor(start, from)", "start.seq === from.seq"],
  ["a jump may change generation", syncState, "start.generation === from.generation &&", ""],
  ["a jump may go back", syncState, "start.seq > from.seq &&", ""],
  ["a jump may be empty", syncState, "&& end.seq > start.seq;", ";"],
  ["a hidden copy takes pages", syncState, "isHidden(state) ||", ""],
  ["a copy of another generation shows", syncState, "cursor.generation !== row.generation", "false"],
  ["equal seqs count as current", syncState, "sameCursor(cursor, headOf(row))", "cursor.seq === row.lastSeq"],
  ["a damaged row counts as current", syncState, "row.damagedAt <= cursor.seq", "false"],
  ["another generation leaves the attach", syncState, "next.row.generation === old.generation &&", ""],
  ["a missing row leaves the attach", syncState, "next.listed &&", ""],
  ["damage leaves the attach", syncState, "next.row.damagedAt === old.damagedAt &&", ""],
  ["a move leaves the attach", syncState, "next.row.moves === old.moves &&", ""],
  ["a row may go back", syncState, "next.row.lastSeq > old.lastSeq ||", "true ||"],
  ["a row's digest is not compared", syncState, "sameCursor(headOf(next.row), state.cursor)", "true"],
  ["a gone generation is attached again", syncState, "return named ?", "return false ?"],
  ["a tombstone purges nothing", syncState, 'effects.push({ kind: "purge" });', ""],
  ["a diverged copy is purged", syncState, '{ kind: "rescue", reason: verdict.kind }', '{ kind: "purge" }'],
  ["rescues ignore their budget", syncState, "if (!canRescue) return halted;", ""],
  [
    "live without a link",
    syncState,
    "if (!state.linked || state.halted || state.error)",
    "if (state.halted || state.error)",
  ],
  ["live however long behind", syncState, "answered: null, caughtUp: false } : state", "answered: null } : state"],
  ["an answer holds for ever", syncState, "apart: null, answered: null, caughtUp", "apart: null, caughtUp"],
  ["live before the last page", syncState, "(state.caughtUp || state.demand", "(true || state.demand"],
  ["live though the hop beyond is not", syncState, '? state.row.freshness : "syncing"', '? "live" : "syncing"'],

  // Copies, views and reads.
  ["a move may lead back", "client/src/sync/moves.ts", "move.moves <= previous", "false"],
  ["a view keeps another history", "client/src/view.ts", "|| chat.history !== this.#history", ""],
  ["a view joins any page", "client/src/view.ts", "&& sameCursor(window.end, page.start)", ""],
  ["a copy joins any run", "client/src/copies/copy.ts", "&& sameCursor(before.end, span.start)", ""],
  ["a copy serves any cursor of that seq", "client/src/copies/run-reader.ts", "&& sameCursor(found, cursor)", ""],
  ["a read joins any page", "core/src/session.ts", "!sameCursor(page.start, cursor)", "false"],
  ["a page's blocks need not follow", "core/src/records/page.ts", "!sameCursor(block.start, end)", "false"],
  ["a link takes any older page", "client/src/link/link.ts", "|| !sameCursor(page.end, request.before)", ""],
  ["a silent link lives", "core/src/link/channel.ts", "> limits.silenceMs", "> Infinity"],
  [
    "sync does not wait for the disk",
    "client/src/mux-source.ts",
    "map(catchUp)); await mux.store.save();",
    "map(catchUp));",
  ],
  ["a prompt is queued in memory", "client/src/outbox.ts", "try { await this.#mux.store.save();", "try {"],

  // Cursors, digests and checksums.
  ["cursors ignore the digest", "core/src/records/cursor.ts", "a.digest === b.digest &&", ""],
  ["cursors ignore the generation", "core/src/records/cursor.ts", "&& a.generation === b.generation", ""],
  [
    "the digest ignores the event",
    "core/src/records/digest.ts",
    "beginAfter(digest, at); addValue(event);",
    "beginAfter(digest, at);",
  ],
  ["the digest ignores a chunk's text", "core/src/records/digest.ts", "addString(text); addWords", "addWords"],
  ["the digest ignores the time", "core/src/records/digest.ts", "addNumber(at);", ""],
  ["the digest ignores the past", "core/src/records/digest.ts", "addNumber(digest);", ""],
  [
    "a block's checksum is not checked",
    "core/src/records/block.ts",
    "header.getUint32(0) !== crc32(bytes.subarray(4))",
    "false",
  ],
  ["a value's checksum is not checked", "store/src/envelope.ts", "=== checksumOf(key, value) ?", "!== -1 ?"],
  [
    "a value's checksum leaves out its key",
    "store/src/envelope.ts",
    "crc32(value, crc32(toUtf8(key)))",
    "crc32(value)",
  ],

  // The commit path.
  ["writes are not fenced by generation", draft, "row.generation !== generation", "false"],
  ["writes are not fenced by lease", draft, "claim && !holds(before, claim)", "false"],
  ["a frozen session takes records", draft, "checkNotFrozen(before);", ""],
  ["a damaged session takes records", draft, "|| before.damagedAt !== null", ""],
  ["ifCursor is ignored", draft, "checkHead(before, ifCursor);", ""],
  [
    "a repeated key lands again",
    draft,
    "? undefined : this.#receipts.get(receiptId(generation, key));",
    "? undefined : undefined;",
  ],
  ["a reused key passes for a repeat", draft, "earlier?.content === content", "earlier"],
  ["a key repeats within a commit", draft, "this.#receipts.set(receiptId(generation, key), receipt);", ""],
  ["readers see a row before its sync", draft, "row: copyRow(before)", "row: before"],
  [
    "the ack does not wait for the commit",
    groupCommit,
    "await store.commit(changes); this.#publish(changes);",
    "store.commit(changes).then(() => this.#publish(changes), () => {});",
  ],
  [
    "the commit does not wait for the disk",
    levelStore,
    "await this.#log.append(number, value);",
    "this.#log.append(number, value).catch(() => {});",
  ],
  ["a failed write is not looked for", levelStore, "await this.#reload(false);", ""],
  ["a quick commit is not synced", commitFile, "fdatasyncSync(file.fd);", ";"],
  ["a slow commit is not synced", commitFile, "else await file.datasync();", ""],
  ["a commit's checksum is not checked", commitFile, "&& bytes.readUInt32BE(at + 20) === crc32(data)", ""],
  ["a commit's header is not checked", commitFile, "!== crc32(bytes.subarray(at + 8, at + headerBytes))", "=== 0"],
  ["a log is read before it is synced", commitFile, "await file.datasync(); const bytes", "const bytes"],
  ["a new log's folder is not synced", commitFile, "await syncFolder(dirname(this.#path));", ""],
  ["erasing is not synced", commitFile, "await this.#opened().datasync();", ""],
  ["a lease's holder is not compared", draft, "&& lease.holder === holder", ""],
  [
    "a move takes any block",
    moveSteps,
    "sameCursor(decodeBlock(block).reduce(advance, block.start), block.end)",
    "true",
  ],
  ["a move arrives unfinished", moveSteps, "!sameCursor(headOf(received), headOf(row))", "false"],
  ["a commit ignores the stamp", schema, "where old.stamp = excluded.stamp", ""],
  ["a repeated commit runs again", schema, "if found then return item.lost; end if;", ""],
  [
    "a head's checksum is not checked",
    "journal/src/postgres/heads.ts",
    "checksum(numbers) !== head.readDoubleBE(24)",
    "false",
  ],
  [
    "a row's checksum is not checked",
    "journal/src/postgres/sql-array.ts",
    "=== crc32(bytes.subarray(crcBytes))",
    "!== -1",
  ],
  ["a tail's digest is not checked", "journal/src/postgres/tail-text.ts", "sameCursor(start, end)", "true"],
  ["writes are not synced", keyValue, "sync: true", "sync: false"],
  [
    "writes go on after a failure",
    keyValue,
    "await this.#restart(); this.failure = undefined;",
    "this.failure = undefined;",
  ],
  ["a lost commit leaves no gap", replay, "if (number > firstLost)", "if (false)"],
  ["replay joins any piece", replay, "!sameCursor(piece.start, headOf(row))", "false"],

  // Verdicts.
  ["attaches are not judged", reader, "proven ? undefined : await history.judge(cursor)", "undefined"],
  ["older pages are not judged", reader, "await history.judge(before)", "undefined"],
  ["reads are not fenced by generation", reader, "row?.generation !== generation", "!row"],
  [
    "a cursor past the head resumes",
    history,
    "if (cursor.seq > lastSeq) return mismatch;",
    "if (cursor.seq > lastSeq) return undefined;",
  ],
  ["a verdict ignores the digest", history, "? undefined : mismatch", "? undefined : undefined"],
  ["a forward read passes a gap", history, "|| !sameCursor(parts[0].start, end)", ""],
  ["a backward read passes a gap", history, "|| !sameCursor(last.end, start)", ""],
];
