import type { CallOutput } from "afterseq/client";
import { type ReactNode, useCallback, useEffect, useRef, useState } from "react";
import { Bar } from "../controls/bar.tsx";
import { Icon } from "../controls/icon.tsx";
import { moveFocus } from "../controls/menu.tsx";
import { Problem } from "../controls/problem.tsx";
import { ChatLink } from "../list/chat-link.tsx";
import { useAnswer } from "../state/action.ts";
import { usePane } from "../state/pane.ts";
import { hrefOf, replaceRoute } from "../state/route.ts";
import { useValue } from "../state/value.ts";
import { formatMoment, machineOf, plural, titleOf } from "../text/labels.ts";

type Hit = CallOutput<"search">["hits"][number];

const typingMs = 150;
const hitsAtFirst = 30;
const maxHits = 1000;
const titlesShown = 5;

export function Search({ text }: { text: string }): ReactNode {
  const { mux } = usePane();
  const rows = useValue(mux.rows());
  const [typed, setTyped] = useState(text);
  const [limit, setLimit] = useState(hitsAtFirst);
  const field = useRef<HTMLInputElement>(null);
  useEffect(() => field.current?.focus(), []);
  useEffect(() => setTyped((now) => (now.trim() === text ? now : text)), [text]);
  useEffect(() => {
    const settle = (): void => {
      // A chat may have been opened meanwhile.
      if (location.hash.startsWith("#/search")) replaceRoute(hrefOf({ screen: "search", text: typed.trim() }));
    };
    const timer = setTimeout(settle, typingMs);
    return () => clearTimeout(timer);
  }, [typed]);
  const { value: result, error } = useAnswer(
    useCallback(async () => (text === "" ? undefined : mux.call("search", { text, limit })), [mux, text, limit]),
  );

  // Titles are here in the browser, so they are found with no daemon too.
  const words = typed.toLowerCase().split(/\s+/);
  const titled = rows.filter((row) => words.every((word) => titleOf(row).toLowerCase().includes(word)));
  const byAddress = new Map(rows.map((row) => [row.address, row]));
  const partial = result?.gaps.filter((gap) => gap.partial).length ?? 0;
  return (
    <>
      <Bar title="Search" />
      <search className="page" onKeyDown={(event) => moveFocus(event, "input, a")}>
        <label className="search-field">
          <Icon name="search" />
          <input
            ref={field}
            type="search"
            aria-label="Search every chat"
            placeholder="Search every chat"
            value={typed}
            onChange={({ target }) => setTyped(target.value)}
            onKeyDown={({ key }) => key === "Enter" && document.querySelector<HTMLElement>("search a")?.click()}
          />
        </label>
        {titled.length > 0 && <h2>{typed.trim() === "" ? "Recent chats" : "Chats"}</h2>}
        <ul>
          {titled.slice(0, titlesShown).map((row) => (
            <ChatLink key={row.address} row={row} current={false} />
          ))}
        </ul>
        {text !== "" && <h2>Messages</h2>}
        <Problem text={error} />
        <ul>
          {result?.hits.map((hit) => {
            const row = byAddress.get(hit.address);
            return (
              <li key={`${hit.address} ${hit.seq}`}>
                <a className="hit" href={hrefOf({ screen: "chat", address: hit.address, seq: hit.seq })}>
                  <b>{hit.title ?? hit.address}</b>
                  <span className="hint">
                    {[row && machineOf(row), formatMoment(hit.at)].filter(Boolean).join(" · ")}
                  </span>
                  <span className="snippet">{drawSnippet(hit)}</span>
                </a>
              </li>
            );
          })}
        </ul>
        <p className="hint" role="status">
          {result?.hits.length === 0 && "No message has all of those words. "}
          {partial > 0 && `This machine has only part of ${plural(partial, "chat")}, and searched that part.`}
        </p>
        {result?.hasMore && limit < maxHits && (
          <button type="button" className="button" onClick={() => setLimit(Math.min(limit * 3, maxHits))}>
            Show more
          </button>
        )}
      </search>
    </>
  );
}

function drawSnippet({ snippet, marks }: Hit): ReactNode {
  return [
    ...marks.flatMap(({ start, end }, i) => [
      snippet.slice(marks[i - 1]?.end ?? 0, start),
      <mark key={start}>{snippet.slice(start, end)}</mark>,
    ]),
    snippet.slice(marks.at(-1)?.end ?? 0),
  ];
}
