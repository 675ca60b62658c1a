import * as v from "valibot";
import { AfterseqError, type Row } from "#core";

interface RowPaging {
  /** By creation, a row keeps its place between pages. By update, an active one moves to the front. */
  order: "createdAt" | "updatedAt";
  limit: number;
  cursor?: string | undefined;
}

const Place = v.tuple([v.number(), v.string()]);
type Place = v.InferOutput<typeof Place>;

const compare = (a: Place, b: Place): number => b[0] - a[0] || Number(a[1] > b[1]) - Number(a[1] < b[1]);

/** One page of `rows`, newest first. The cursor names a place in the order, so it outlasts the row that it came from. */
export function pageRows(
  rows: readonly Row[],
  { order, limit, cursor }: RowPaging,
): { items: Row[]; hasMore: boolean; nextCursor: string | null } {
  const after = cursor === undefined ? undefined : parsePlace(cursor);
  const rest = rows
    .map((row): { row: Row; place: Place } => ({ row, place: [row[order], row.address] }))
    .filter(({ place }) => !after || compare(after, place) < 0)
    .sort((a, b) => compare(a.place, b.place));
  const last = rest.length > limit ? rest[limit - 1] : undefined;
  return {
    items: rest.slice(0, limit).map(({ row }) => row),
    hasMore: last !== undefined,
    nextCursor: last ? Buffer.from(JSON.stringify(last.place)).toString("base64url") : null,
  };
}

function parsePlace(cursor: string): Place {
  const result = v.safeParse(v.pipe(v.string(), v.parseJson(), Place), Buffer.from(cursor, "base64url").toString());
  if (result.success) return result.output;
  throw new AfterseqError("invalid", "That is not a cursor of this list. Pass `nextCursor` as it was given.");
}
