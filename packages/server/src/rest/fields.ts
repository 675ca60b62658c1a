import * as v from "valibot";
import { fields } from "../json-schema.ts";

export const none = fields({});
export const text = v.optional(v.string());
/** A number from `min` to `max` in a query. */
export const whole = (max: number, min = 1): v.GenericSchema<string, number> =>
  v.pipe(
    v.string(),
    v.regex(/^\d+$/, "it must be a whole number"),
    v.transform(Number),
    v.minValue(min),
    v.maxValue(max),
  );
export const flag = v.optional(v.picklist(["true", "false"]));
/** What a list has besides its `items`. */
export const paged = { hasMore: v.boolean(), nextCursor: v.nullable(v.string()) };
