import { type PeerStatus, type Row, splitAddress } from "afterseq/client";
import { type ReactNode, useState } from "react";
import { Icon } from "../controls/icon.tsx";
import { waitsForUser } from "../state/attention.ts";
import { usePane } from "../state/pane.ts";
import { hrefOf } from "../state/route.ts";
import { browserStorage } from "../state/storage.ts";
import { useValue } from "../state/value.ts";
import { peerStates, thisMachine } from "../text/labels.ts";
import { ChatLink } from "./chat-link.tsx";

/** So that one busy machine does not push the others out of sight. */
const firstShown = { alone: 40, amongOthers: 6 };
const moreShown = 50;

const rank = (row: Row): number => (waitsForUser(row) ? 0 : row.pinned ? 1 : 2);

/** The chats by machine: those that wait for the user, the pinned ones, then the most recent. */
export function ChatList({ rows, shown }: { rows: readonly Row[]; shown: string | undefined }): ReactNode {
  const { mux, daemon } = usePane();
  const [link] = useValue(mux.peers());
  const { peers } = useValue(daemon.facts);
  const outbox = useValue(daemon.outbox);
  const byMachine = new Map<string | undefined, Row[]>([[undefined, []]]);
  for (const { name } of peers) byMachine.set(name, []);
  const rescued: Row[] = [];
  for (const row of rows) {
    const { peer } = splitAddress(row.address);
    if (!row.rescued && !byMachine.has(peer)) byMachine.set(peer, []);
    (row.rescued ? rescued : byMachine.get(peer))?.push(row);
  }
  const count = byMachine.size > 1 ? firstShown.amongOthers : firstShown.alone;
  // With the daemon out of reach, what it last said of a peer no longer holds.
  const stateOf = (name: string | undefined): PeerStatus | undefined =>
    name === undefined || link?.state !== "connected" ? link : peers.find((peer) => peer.name === name);
  const stranded = new Set(
    outbox.map(({ address }) => address).filter((at) => !rows.some((row) => row.address === at)),
  );
  return (
    <>
      {[...stranded].map((address) => (
        <a key={address} className="chat-link waits" href={hrefOf({ screen: "chat", address })}>
          <span className="chat-title">{address}</span>
          <span className="chat-about">The chat is gone, and a prompt was not sent</span>
        </a>
      ))}
      {[...byMachine].map(([name, list]) => (
        <Group
          key={name ?? ""}
          name={name ?? thisMachine}
          peer={stateOf(name)}
          rows={list}
          count={count}
          shown={shown}
        />
      ))}
      {rescued.length > 0 && <Group name="Rescued copies" rows={rescued} count={count} shown={shown} />}
    </>
  );
}

interface GroupProps {
  name: string;
  peer?: PeerStatus | undefined;
  rows: Row[];
  count: number;
  shown: string | undefined;
}

function Group({ name, peer, rows, count, shown }: GroupProps): ReactNode {
  const key = `folded/${name}`;
  const [folded, setFolded] = useState(() => browserStorage.get(key) !== null);
  const [more, setMore] = useState(0);
  const limit = folded ? 0 : count + more;
  const listed = rows
    .toSorted((a, b) => rank(a) - rank(b))
    .filter((row, i) => i < limit || waitsForUser(row) || row.address === shown);
  const toggle = (): void => {
    browserStorage.set(key, folded ? null : "yes");
    setFolded(!folded);
  };
  return (
    <section className="group" aria-label={name}>
      <h2>
        <button type="button" aria-expanded={!folded} title={peer?.error?.message} onClick={toggle}>
          <span className="group-name">{name}</span>
          <Icon name="chevron" />
          {peer && (
            <span className="state" data-state={peer.state}>
              {peerStates[peer.state]}
            </span>
          )}
        </button>
      </h2>
      <ul>
        {listed.map((row) => (
          <ChatLink key={row.address} row={row} current={row.address === shown} />
        ))}
      </ul>
      {!folded && rows.length === 0 && <p className="group-more">No chats yet</p>}
      {!folded && rows.length > listed.length && (
        <button type="button" className="group-more" onClick={() => setMore(more + moreShown)}>
          Show more ({(rows.length - listed.length).toLocaleString("en")})
        </button>
      )}
    </section>
  );
}
