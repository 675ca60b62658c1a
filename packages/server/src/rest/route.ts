import type * as v from "valibot";
import { type Host, parse } from "#core";

type Fields = v.GenericSchema & { entries: v.ObjectEntries };

interface RestRequest<Query, Body> {
  /** What the caller's token reaches. */
  host: Host;
  /** The path's one parameter: an address or a name. */
  subject: string;
  query: Query;
  body: Body;
  /** The `Idempotency-Key`. */
  key: string | undefined;
  header(name: string): string | undefined;
  /** Aborts when the token is revoked. */
  revoked: AbortSignal | undefined;
}

interface Description {
  id: string;
  method: "get" | "post" | "delete";
  /** As OpenAPI writes it. */
  path: string;
  summary: string;
  /** What success can be. The first is the usual one. */
  statuses: readonly [Status, ...Status[]];
  /** It takes an `Idempotency-Key`. */
  idempotent?: true;
}
type Status = 200 | 201 | 202 | 204;

export interface Reply<T = unknown> {
  status?: Status;
  body: T;
}

export interface Route extends Description {
  query: Fields;
  body?: v.GenericSchema | undefined;
  /** For the stream, what each event holds. */
  output: v.GenericSchema;
  streams?: true | undefined;
  run(request: RestRequest<unknown, unknown>): Promise<Reply>;
}

/** A route whose schemas check its input, type its handler and describe it in OpenAPI. */
export function route<
  Query extends Fields,
  Output extends v.GenericSchema,
  Body extends v.GenericSchema = v.GenericSchema,
>(
  definition: Description & { query: Query; body?: Body; output: Output; streams?: true },
  handle: (
    request: RestRequest<v.InferOutput<Query>, v.InferOutput<Body>>,
  ) => Promise<Reply<v.InferOutput<Output> | ReadableStream<Uint8Array>>>,
): Route {
  const { query, body } = definition;
  return {
    ...definition,
    run: async (request) =>
      handle({
        ...request,
        query: parse(query, request.query, "query"),
        body: body && parse(body, request.body, "body"),
      }),
  };
}
