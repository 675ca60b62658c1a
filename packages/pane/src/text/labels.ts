import { type PeerState, type Row, splitAddress } from "afterseq/client";
import { Value } from "../state/value.ts";

/** The clock, as often as an age on the screen can change. */
export const clock = new Value(Date.now());
setInterval(() => clock.set(Date.now()), 30_000);

const dayMs = 24 * 60 * 60 * 1000;

/** Making a format takes a millisecond or more, so each is made when first used, and once. */
function dateFormat(options: Intl.DateTimeFormatOptions): (at: number) => string {
  let format: Intl.DateTimeFormat | undefined;
  return (at) => {
    format ??= new Intl.DateTimeFormat(undefined, options);
    return format.format(at);
  };
}

const time = dateFormat({ timeStyle: "short" });
const day = dateFormat({ month: "short", day: "numeric" });
const month = dateFormat({ month: "short", year: "numeric" });
const date = dateFormat({ dateStyle: "medium" });

/** `14:02`, with the day in front unless that is today. */
export function formatMoment(at: number): string {
  const [then, now] = [new Date(at), new Date()];
  if (then.toDateString() === now.toDateString()) return time(at);
  return `${then.getFullYear() === now.getFullYear() ? day(at) : date(at)}, ${time(at)}`;
}

/** A host's clock may be ahead of this one, which reads as now. */
export function formatAge(at: number, now: number): string {
  const minutes = Math.floor((now - at) / 60_000);
  if (minutes < 1) return "now";
  if (minutes < 60) return `${minutes}m`;
  if (now - at < dayMs) return `${Math.floor(minutes / 60)}h`;
  if (now - at < 7 * dayMs) return `${Math.floor((now - at) / dayMs)}d`;
  return now - at < 300 * dayMs ? day(at) : month(at);
}

/** A calendar day, `YYYY-MM-DD`. */
export const formatDay = (text: string): string => day(new Date(`${text}T12:00`).getTime());

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
export const formatCount = (count: number): string => compact.format(count);

export const plural = (count: number, noun: string): string =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export const titleOf = (row: Row): string => row.title ?? (row.messageCount === 0 ? "New chat" : row.id);

export const thisMachine = "This machine";

/** The machine that a chat is on, or that a rescued copy came from. */
export const machineOf = ({ address, rescued }: Row): string =>
  splitAddress(rescued?.from ?? address).peer ?? thisMachine;

export const peerStates: Record<PeerState, string> = {
  connecting: "Connecting",
  connected: "Online",
  idle: "Idle",
  paused: "Paused",
  waking: "Waking",
  unreachable: "Offline",
  unauthorized: "Token refused",
  incompatible: "Other version",
};

/** The last part of a chat's folder, which is usually its project. */
export const folderOf = (row: Row): string | undefined =>
  (row.cwd ?? row.metadata.cwd)?.split(/[\\/]/).findLast(Boolean);

export function formatCost(dollars: number | null): string {
  if (dollars === null) return "Unpriced";
  return dollars > 0 && dollars < 0.005
    ? "<$0.01"
    : dollars.toLocaleString("en", { style: "currency", currency: "USD" });
}
