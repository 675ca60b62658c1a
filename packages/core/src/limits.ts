const KiB = 1024;
const MiB = 1024 * KiB;

/** Every default limit. Past one, the answer is a quick refusal with nothing half-done. */
export const limits = {
  /** One event, as UTF-8 JSON. */
  eventBytes: 16 * MiB,
  eventDepth: 256,
  /** One append, as UTF-8 JSON. */
  appendBytes: 64 * MiB,
  /** Objects and arrays in one append, call or list of rows. Each costs far more to decode than to send. */
  inputObjects: 4 * MiB,
  /** Values in one block or batch of frames: as many as an event at the limit can hold, and the times beside it. */
  inputValues: 9 * MiB,
  /** A session id or an idempotency key. */
  idBytes: 200,
  titleChars: 200,
  metadataChars: 8 * KiB,
  /** Open requests that a row lists. */
  openRequests: 32,

  blockRecords: 512,
  /** A block before compression. A bigger event gets a block of its own. */
  blockRawBytes: 256 * KiB,
  /** A page as stored and sent. A bigger block travels alone. */
  pageBytes: 256 * KiB,
  /** A page before compression, which bounds the work of decoding one. */
  pageRawBytes: 2 * MiB,
  /** Records in a page, which bounds what decoding one allocates. */
  pageRecords: 8192,
  /** Records in a snapshot, and in a view when it opens. */
  windowRecords: 500,

  copyBytes: 8 * MiB,
  copiesBytes: 512 * MiB,
  /** Pinned and rescued copies together. */
  keptBytes: 2048 * MiB,

  heartbeatMs: 2000,
  /** A link on which no byte has arrived for this long is dead. */
  silenceMs: 6000,
  redialFirstMs: 250,
  redialMaxMs: 30_000,
  /** The longest wait between dials while someone is looking at that peer. */
  redialWatchedMs: 1000,

  /** One socket message. Frames are cut to this, so that a slow link shows life in the middle of a big one. */
  messageBytes: 32 * KiB,
  /** What a socket may send before it has shown a token. */
  helloBytes: 4 * KiB,
  frameBytes: 66 * MiB,
  /** Pages sent for one attach that its reader has not yet taken. */
  attachWindowBytes: 1 * MiB,
  attachesPerLink: 16_384,
  watchesPerLink: 16,
  requestsPerLink: 16_384,
  /** Appends that wait for a commit. */
  pendingAppendBytes: 256 * MiB,

  /** A queued prompt older than this is held for the user. */
  outboxAgeMs: 24 * 60 * 60 * 1000,
  outboxPrompts: 1000,
} as const;

/** A byte count for a message: `16 MiB`. */
export function formatBytes(bytes: number): string {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(units.length - 1, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  return `${Number((bytes / KiB ** power).toFixed(1))} ${units[power]}`;
}

/** How long to wait after this many failures in a row, not counting the latest. */
export function backoffMs(failures: number): number {
  return Math.min(limits.redialFirstMs * 2 ** failures, limits.redialMaxMs);
}
