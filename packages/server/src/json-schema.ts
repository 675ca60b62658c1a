import { type JsonSchema, toJsonSchema } from "@valibot/to-json-schema";
import * as v from "valibot";

/** What JSON Schema can say of `schema`. Checks that are functions still run, but are not described. */
export function jsonSchemaOf(schema: v.GenericSchema, definitions?: Record<string, v.GenericSchema>): JsonSchema {
  const { $schema: _, ...described } = toJsonSchema(schema, {
    target: "draft-2020-12",
    errorMode: "ignore",
    ...(definitions && { definitions, overrideRef: ({ referenceId }) => `#/components/schemas/${referenceId}` }),
    // Custom schemas stand for events and the like, which must pass untouched.
    overrideSchema: ({ valibotSchema }) => (valibotSchema.type === "custom" ? { type: "object" } : undefined),
  });
  return described;
}

/** An object that refuses fields it does not know, so that a misspelt option is not silently ignored. */
export function fields<Entries extends v.ObjectEntries>(
  entries: Entries,
): v.StrictObjectSchema<Entries, v.ErrorMessage<v.StrictObjectIssue>> {
  const known = Object.keys(entries).join(", ") || "none";
  return v.strictObject(entries, ({ expected }) => {
    if (expected === "never") return `there is no such field. Known: ${known}`;
    return expected === "Object" ? "it must be a JSON object" : "it is required";
  });
}
