import * as v from "valibot";
import { AfterseqError, answering, briefOf, type Host, type Row, type Source, splitAddress, wrapSource } from "#core";

interface RowPaging {
  /** By creation, a row keeps its place between pages. By update, an active one moves to the front. */
  order: "createdAt" | "updatedAt";
  limit: number;
  cursor?: string | undefined;
}

const Place = v.tuple([v.number(), v.string()]);
type Place = v.InferOutput<typeof Place>;

const compare = (a: Place, b: Place): number => b[0] - a[0] || Number(a[1] > b[1]) - Number(a[1] < b[1]);

interface RowPage {
  items: Row[];
  hasMore: boolean;
  nextCursor: string | null;
}

/** The first `count` of `rows` that come after a place, newest first. */
function rowsAfter(rows: readonly Row[], order: RowPaging["order"], count: number, after?: Place): Row[] {
  return rows
    .map((row): { row: Row; place: Place } => ({ row, place: [row[order], row.address] }))
    .filter(({ place }) => !after || compare(after, place) < 0)
    .sort((a, b) => compare(a.place, b.place))
    .slice(0, count)
    .map(({ row }) => row);
}

/** One page of `rows`, newest first. The cursor names a place in the order, so it outlasts the row that it came from. */
export function pageRows(rows: readonly Row[], { order, limit, cursor }: RowPaging): RowPage {
  const rest = rowsAfter(rows, order, limit + 1, cursor === undefined ? undefined : parsePlace(cursor));
  const last = rest.length > limit ? rest[limit - 1] : undefined;
  return {
    items: rest.slice(0, limit),
    hasMore: last !== undefined,
    nextCursor: last ? Buffer.from(JSON.stringify([last[order], last.address])).toString("base64url") : null,
  };
}

/** A page of a host's sessions, most recently active first. Over a link, only that much is fetched. */
export async function activeRows(
  host: Host,
  { limit, cursor }: Omit<RowPaging, "order">,
  folders?: string[],
): Promise<RowPage> {
  const page = { count: limit + 1, after: cursor === undefined ? undefined : parsePlace(cursor), folders };
  return pageRows(wanted(await host.call("list", { page }), folders), { limit, cursor, order: "updatedAt" });
}

/** `source`, giving no more of a list than its caller wants. It must be outermost, since other wrappers leave rows out. */
export function withPagedList(source: Source): Source {
  const call = answering(
    {
      async list({ page, ...input }) {
        const rows = await source.call("list", input);
        return page ? rowsAfter(wanted(rows, page.folders), "updatedAt", page.count, page.after) : rows;
      },
      "list.brief": async (input) => (await source.call("list", input)).map(briefOf),
    },
    (name, input) => source.call(name, input),
  );
  return wrapSource(source, { call });
}

/** A session on a peer, or with no folder, has none on this machine, and is listed under any. */
const isUnder = ({ address, cwd }: Row, folders: readonly string[]): boolean =>
  cwd === null || folders.includes(cwd) || splitAddress(address).peer !== undefined;

const wanted = (rows: readonly Row[], folders: readonly string[] | undefined): Row[] =>
  rows.filter((row) => !row.rescued && (!folders || isUnder(row, folders)));

function parsePlace(cursor: string): Place {
  const result = v.safeParse(v.pipe(v.string(), v.parseJson(), Place), Buffer.from(cursor, "base64url").toString());
  if (result.success) return result.output;
  throw new AfterseqError("invalid", "That is not a cursor of this list. Pass `nextCursor` as it was given.");
}
