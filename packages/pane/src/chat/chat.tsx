import type { Row } from "afterseq/client";
import { type ReactNode, useLayoutEffect, useState } from "react";
import { Bar } from "../controls/bar.tsx";
import { Spinner } from "../controls/icon.tsx";
import { Fork, RequestCard } from "../deferred.tsx";
import { allows } from "../state/daemon.ts";
import { useDraft } from "../state/draft.ts";
import { usePane } from "../state/pane.ts";
import { Reading, type ReadingSnapshot } from "../state/reading.ts";
import { hrefOf, replaceRoute } from "../state/route.ts";
import { useValue } from "../state/value.ts";
import { folderOf, machineOf, titleOf } from "../text/labels.ts";
import { ChatMenu } from "./chat-menu.tsx";
import { Composer } from "./composer.tsx";
import { FreshnessMark, OfflineNote, RescueNotes } from "./freshness.tsx";

import { Timeline } from "./timeline.tsx";
import { WaitingPrompts } from "./waiting-prompts.tsx";

interface ChatProps {
  address: string;
  /** The record to show, in place of the end. */
  seq: number | undefined;
}

/** Has a view open for as long as the chat is on the screen. */
export function Chat({ address, seq }: ChatProps): ReactNode {
  const { mux } = usePane();
  const [reading, setReading] = useState<Reading>();
  useLayoutEffect(() => {
    const opened = new Reading(mux.open(address));
    setReading(opened);
    return () => opened.close();
  }, [mux, address]);
  return reading && <OpenChat address={address} seq={seq} reading={reading} />;
}

function OpenChat({ address, seq, reading }: ChatProps & { reading: Reading }): ReactNode {
  const chat = useValue(reading.snapshot);
  const facts = useValue(usePane().daemon.facts);
  const draft = useDraft(address);
  const [fork, setFork] = useState<{ seq?: number }>();
  const [sent, setSent] = useState(0);
  const { row } = chat;
  // A view follows a session that moves to another machine. The address bar and the draft go with it.
  useLayoutEffect(() => {
    if (!row || row.address === address) return;
    draft.moveTo(row.address);
    replaceRoute(hrefOf({ screen: "chat", address: row.address }));
  });
  const mayPrompt = allows(facts, "prompt");

  const takesPrompts = row?.canPrompt && !row.rescued && mayPrompt;
  return (
    <>
      <Bar title={row ? titleOf(row) : address} about={row ? aboutOf(row) : ""}>
        {row && <FreshnessMark chat={chat} />}
        {row && <ChatMenu row={row} onFork={() => setFork({})} />}
      </Bar>
      {row && <RescueNotes row={row} />}
      {row && chat.items.length > 0 ? (
        <Timeline
          key={chat.run}
          chat={chat}
          reading={reading}
          seq={seq}
          sent={sent}
          onFork={mayPrompt ? setFork : undefined}
        />
      ) : (
        <Blank chat={chat} reading={reading} />
      )}
      <div className="dock">
        <div className="dock-cards">
          {row && <OfflineNote chat={chat} row={row} />}
          {row?.rescued === null &&
            row.requests.map((request) => (
              <RequestCard key={request.requestId} request={request} row={row} chat={chat} />
            ))}
          <WaitingPrompts address={address} chat={chat} mayPrompt={mayPrompt} />
        </div>
        {row && takesPrompts ? (
          <Composer row={row} chat={chat} draft={draft} onSent={() => setSent(sent + 1)} />
        ) : (
          draft.text && <p className="card plain">Your unsent draft: {draft.text}</p>
        )}
        {row && !takesPrompts && mayPrompt && (
          <div className="no-agent">
            <span>
              {row.movingTo
                ? "This chat is moving to another machine."
                : row.agent === null
                  ? "This chat has no agent."
                  : "This chat can only be read."}
            </span>
            <button type="button" className="button" onClick={() => setFork({})}>
              Go on with an agent
            </button>
          </div>
        )}
      </div>
      {row && fork && <Fork row={row} seq={fork.seq} onClose={() => setFork(undefined)} />}
    </>
  );
}

const aboutOf = (row: Row): string => [machineOf(row), row.agent, folderOf(row)].filter(Boolean).join(" · ");

/** Why there is nothing to read. */
function Blank({ chat, reading }: { chat: ReadingSnapshot; reading: Reading }): ReactNode {
  const { row, error, olderError, loading, hasOlder, firstSeq } = chat;
  // The window may hold nothing but records that are not drawn.
  useLayoutEffect(() => {
    if (hasOlder && firstSeq > 0 && !loading && !olderError) void reading.loadOlder();
  }, [reading, hasOlder, firstSeq, loading, olderError]);
  const [title, text] =
    !row && error?.code === "not_found"
      ? ["There is no such chat", "It may have been deleted, or moved to another machine."]
      : !row || hasOlder
        ? [
            "There is no copy of this chat here",
            (olderError ?? error)?.message ?? "It will show when its host is back.",
          ]
        : ["Nothing here yet", row.agent ? `Ask ${row.agent} for something below.` : "Records show as they are added."];
  return (
    <div className="blank">
      {loading ? (
        <Spinner label="Loading" />
      ) : (
        <>
          <h2>{title}</h2>
          <p>{text}</p>
        </>
      )}
    </div>
  );
}
