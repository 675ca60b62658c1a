import type { Row } from "afterseq/client";
import { memo, type ReactNode } from "react";
import { Icon } from "../controls/icon.tsx";
import { waitsForUser } from "../state/attention.ts";
import { hrefOf } from "../state/route.ts";
import { useValue } from "../state/value.ts";
import { clock, folderOf, formatAge, formatMoment, machineOf, plural, titleOf } from "../text/labels.ts";

/** The most pressing thing to say of a chat, and its class. */
function statusOf(row: Row): [text: string, tone?: "waits" | "runs"] {
  if (row.rescued) return [`From ${machineOf(row)} · ${formatMoment(row.rescued.at)}`];
  if (waitsForUser(row)) return [row.status === "awaiting_question" ? "Has a question" : "Needs approval", "waits"];
  if (row.outbox.some(({ state }) => state === "held")) return ["A prompt is held", "waits"];
  if (row.outbox.length > 0 && row.freshness === "stale") return [`${plural(row.outbox.length, "prompt")} queued`];
  if (row.status === "running" && row.agent) return row.freshness === "stale" ? ["Was working"] : ["Working", "runs"];
  const about = [row.status === "aborted" && "Stopped", folderOf(row), plural(row.messageCount, "message")];
  return [about.filter(Boolean).join(" · ")];
}

export const ChatLink = memo(function ChatLink({ row, current }: { row: Row; current: boolean }): ReactNode {
  const now = useValue(clock);
  const [status, tone = ""] = statusOf(row);
  return (
    <li>
      <a
        className={`chat-link ${tone}`}
        href={hrefOf({ screen: "chat", address: row.address })}
        aria-current={current ? "page" : undefined}
      >
        <span className="chat-title">{titleOf(row)}</span>
        <span className="chat-age">
          {row.pinned && (
            <span role="img" aria-label="Pinned">
              <Icon name="pin" />
            </span>
          )}
          {formatAge(row.updatedAt, now)}
        </span>
        <span className="chat-about">{status}</span>
      </a>
    </li>
  );
});
