import { AfterseqError } from "#core";

const unitMs: Record<string, number> = { w: 604_800_000, d: 86_400_000, h: 3_600_000, m: 60_000, s: 1000, ms: 1 };

/** Milliseconds from `90s`, `10m`, `1h30m`, `7d` or `0`. */
export function parseDuration(text: string): number {
  if (text === "0") return 0;
  const part = /(\d+(?:\.\d+)?)(ms|[smhdw])/g;
  const ms = [...text.matchAll(part)].reduce(
    (sum, [, count, unit = ""]) => sum + Number(count) * (unitMs[unit] ?? 0),
    0,
  );
  if (text !== "" && text.replace(part, "") === "" && ms <= Number.MAX_SAFE_INTEGER) return Math.round(ms);
  throw new AfterseqError("invalid", `"${text}" is not a duration. One looks like 90s, 10m, 12h or 7d.`);
}

/** In its largest whole unit, up to days: `5m`. */
export function formatDuration(ms: number): string {
  const unit = ["d", "h", "m", "s"].find((each) => ms >= (unitMs[each] ?? 0)) ?? "ms";
  return `${Math.floor(Math.max(0, ms) / (unitMs[unit] ?? 1))}${unit}`;
}

/** `5m ago`. A time ahead of this machine's clock is `just now`. */
export function ago(at: number, now = Date.now()): string {
  return now - at < 1000 ? "just now" : `${formatDuration(now - at)} ago`;
}

/** Local time: `2026-01-31 14:05`. */
export function formatTime(at: number): string {
  const date = new Date(at);
  const two = (value: number): string => String(value).padStart(2, "0");
  return `${date.getFullYear()}-${two(date.getMonth() + 1)}-${two(date.getDate())} ${two(date.getHours())}:${two(date.getMinutes())}`;
}
