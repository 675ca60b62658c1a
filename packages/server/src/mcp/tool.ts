import type { Tool as Listing } from "@modelcontextprotocol/sdk/types.js";
import type * as v from "valibot";
import { type Host, parse } from "#core";
import { jsonSchemaOf } from "../json-schema.ts";

export interface Tool {
  listing: Listing;
  run(host: Host, input: unknown, signal: AbortSignal): Promise<Record<string, unknown>>;
}

/** A tool whose schemas check its input, type its handler and describe it to the client. */
export function tool<Input extends v.GenericSchema, Output extends v.GenericSchema<Record<string, unknown>>>(
  {
    input,
    output,
    ...listing
  }: Pick<Listing, "name" | "description" | "annotations"> & { input: Input; output: Output },
  handle: (host: Host, input: v.InferOutput<Input>, signal: AbortSignal) => Promise<v.InferOutput<Output>>,
): Tool {
  const described = (schema: v.GenericSchema): { type: "object" } => ({ ...jsonSchemaOf(schema), type: "object" });
  return {
    listing: { ...listing, inputSchema: described(input), outputSchema: described(output) },
    // Parsing the result cuts it down to the fields that were promised, which spares the model's context.
    run: async (host, given, signal) =>
      parse(output, await handle(host, parse(input, given, "arguments"), signal), "result"),
  };
}
