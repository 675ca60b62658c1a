import type { ReactNode } from "react";
import { useState } from "react";
import { Icon } from "../controls/icon.tsx";
import { Setup } from "../deferred.tsx";
import { ChatLink } from "../list/chat-link.tsx";
import { waitsForUser } from "../state/attention.ts";
import { allows } from "../state/daemon.ts";
import { usePane } from "../state/pane.ts";
import { hrefOf } from "../state/route.ts";
import { useValue } from "../state/value.ts";

const recentShown = 6;

export function Home({ onNew }: { onNew: () => void }): ReactNode {
  const { mux, daemon } = usePane();
  const rows = useValue(mux.rows());
  const facts = useValue(daemon.facts);
  const linked = useValue(daemon.linked);
  // The first run stays on the screen while the chats that it imports arrive.
  const [firstRun, setFirstRun] = useState(false);
  if (!firstRun && linked && rows.length === 0 && facts.grant) setFirstRun(true);
  if (firstRun) return <Setup welcome />;
  if (rows.length === 0) return null;
  const sections = {
    "Waiting for you": rows.filter(waitsForUser),
    Recent: rows.filter((row) => !waitsForUser(row) && !row.rescued).slice(0, recentShown),
  };
  return (
    <div className="page home">
      <h1>Pick up where you left off</h1>
      <div className="buttons">
        {allows(facts, "prompt") && (
          <button type="button" className="button primary" onClick={onNew}>
            <Icon name="plus" />
            New chat
          </button>
        )}
        <a className="button" href={hrefOf({ screen: "search", text: "" })}>
          <Icon name="search" />
          Search
        </a>
        <a className="button" href={hrefOf({ screen: "usage" })}>
          <Icon name="chart" />
          Usage
        </a>
      </div>
      {Object.entries(sections).map(
        ([name, list]) =>
          list.length > 0 && (
            <section key={name}>
              <h2>{name}</h2>
              <ul>
                {list.map((row) => (
                  <ChatLink key={row.address} row={row} current={false} />
                ))}
              </ul>
            </section>
          ),
      )}
    </div>
  );
}
