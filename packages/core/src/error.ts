import * as v from "valibot";

const errorCodes = [
  /** The input is malformed. */
  "invalid",
  /** The input is past a stated limit. */
  "too_large",
  "not_found",
  "exists",
  /** A precondition failed: `ifCursor`, a reused key, a request that is already answered. */
  "conflict",
  /** The generation or cursor belongs to a history that the host no longer has. */
  "history_ended",
  /** The peer is out of reach. A write that fails this way may have landed: repeat it with its key. */
  "unreachable",
  "unauthorized",
  "forbidden",
  "damaged",
  /** The disk refused. A write that fails this way may have landed: repeat it with its key. */
  "storage",
  /** Another process has the store open. */
  "locked",
  /** A queue is full. Nothing was done; try later. */
  "busy",
  "unsupported",
  /** Another protocol or storage version. */
  "incompatible",
  "closed",
  /** An agent could not start, or failed. */
  "agent",
  "internal",
] as const;

export type ErrorCode = (typeof errorCodes)[number];

/** The one error class. Branch on `code`; `message` is for people. */
export class AfterseqError extends Error {
  override readonly name = "AfterseqError";
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }

  /** Passes ours through, and wraps anything else under `code`. */
  static from(thrown: unknown, code: ErrorCode = "internal"): AfterseqError {
    return thrown instanceof AfterseqError ? thrown : new AfterseqError(code, messageOf(thrown), { cause: thrown });
  }

  toJSON(): Failure {
    return { code: this.code, message: this.message };
  }
}

export const Failure = v.object({ code: v.picklist(errorCodes), message: v.string() });
/** An error as plain data. */
export type Failure = v.InferOutput<typeof Failure>;

export function messageOf(thrown: unknown): string {
  return thrown instanceof Error ? thrown.message : String(thrown);
}

export function hasCode(thrown: unknown, ...codes: ErrorCode[]): thrown is AfterseqError {
  return thrown instanceof AfterseqError && codes.includes(thrown.code);
}

/** Checks outside input against its schema. `what` names it in the error. */
export function parse<S extends v.GenericSchema>(schema: S, input: unknown, what: string): v.InferOutput<S> {
  const result = v.safeParse(schema, input, { abortEarly: true });
  if (result.success) return result.output;
  const [issue] = result.issues;
  const path = v.getDotPath(issue);
  throw new AfterseqError("invalid", `Bad ${what}${path ? ` (${path})` : ""}: ${issue.message}`.slice(0, 400));
}
