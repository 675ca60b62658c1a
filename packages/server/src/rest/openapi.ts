import * as v from "valibot";
import { Failure, Row, Snapshot, UsageReport, UsageTotals, version } from "#core";
import { jsonSchemaOf } from "../json-schema.ts";
import { Message } from "../messages.ts";
import type { Route } from "./route.ts";

const Problem = v.object({ error: Failure });
const components = { Row, Snapshot, Message, UsageReport, UsageTotals, Problem };

function schemaOf(schema: v.GenericSchema): object {
  const { $defs: _, ...rest } = jsonSchemaOf(schema, components);
  return rest;
}

const json = (schema: v.GenericSchema): object => ({ "application/json": { schema: schemaOf(schema) } });
const header = (name: string): object => ({ name, in: "header", schema: { type: "string" } });

function operationOf({ id, path, summary, statuses, query, body, output, streams, idempotent }: Route): object {
  const subject = /{(\w+)}/.exec(path)?.[1];
  const content = streams ? { "text/event-stream": { schema: schemaOf(output) } } : json(output);
  const success = statuses.map((status) => [status, { description: "Done", ...(status !== 204 && { content }) }]);
  return {
    operationId: id,
    summary,
    parameters: [
      ...(subject ? [{ name: subject, in: "path", required: true, schema: { type: "string" } }] : []),
      ...Object.entries(query.entries).map(([name, schema]) => ({
        name,
        in: "query",
        required: schema.type !== "optional",
        schema: schemaOf(schema),
      })),
      ...(idempotent ? [header("Idempotency-Key")] : []),
      ...(streams ? [header("Last-Event-ID")] : []),
    ],
    ...(body && { requestBody: { required: true, content: json(body) } }),
    responses: { ...Object.fromEntries(success), default: { description: "An error", content: json(Problem) } },
  };
}

export function openApi(base: string, routes: readonly Route[]): object {
  const paths: Record<string, object> = {};
  for (const route of routes) paths[route.path] = { ...paths[route.path], [route.method]: operationOf(route) };
  return {
    openapi: "3.1.0",
    info: { title: "afterseq", version },
    servers: [{ url: base }],
    security: [{ token: [] }],
    paths,
    components: {
      schemas: jsonSchemaOf(v.null(), components).$defs,
      securitySchemes: { token: { type: "http", scheme: "bearer" } },
    },
  };
}
