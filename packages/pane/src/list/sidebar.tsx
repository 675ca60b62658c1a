import type { ReactNode } from "react";
import type { AppDialog } from "../app.tsx";

import { Icon, IconButton } from "../controls/icon.tsx";
import { Menu, moveFocus } from "../controls/menu.tsx";
import { Problem } from "../controls/problem.tsx";
import { useAction } from "../state/action.ts";
import { canNotify, notifying, switchNotifying, useAttention, waitsForUser } from "../state/attention.ts";
import { allows } from "../state/daemon.ts";
import { usePane } from "../state/pane.ts";
import { go, hrefOf } from "../state/route.ts";
import { outdated } from "../state/shell.ts";

import { switchTheme } from "../state/theme.ts";
import { useValue } from "../state/value.ts";
import { plural } from "../text/labels.ts";
import { ChatList } from "./chat-list.tsx";

interface SidebarProps {
  /** The address of the chat on the screen. */
  shown: string | undefined;
  onDialog: (dialog: AppDialog) => void;
}

export function Sidebar({ shown, onDialog }: SidebarProps): ReactNode {
  const { mux, daemon } = usePane();
  const rows = useValue(mux.rows());
  const facts = useValue(daemon.facts);
  const notifies = useValue(notifying);

  const action = useAction();
  useAttention(rows, shown);
  // Their machines may be far down the list.
  const waiting = rows.filter((row) => waitsForUser(row) && row.address !== shown);
  return (
    <nav
      className="sidebar"
      aria-label="Chats"
      data-empty={rows.length === 0}
      onKeyDown={(event) => event.target instanceof HTMLAnchorElement && moveFocus(event, ".search-link, .chat-link")}
    >
      <div className="sidebar-head">
        <a className="brand" href={hrefOf({ screen: "home" })}>
          <img src="icon.svg" alt="" />
          afterseq
        </a>
        {allows(facts, "prompt") && <IconButton icon="plus" label="New chat" onClick={() => onDialog("new")} />}
        <Menu
          label="Pane menu"
          items={[
            { icon: "chart", label: "Usage", run: () => go({ screen: "usage" }) },
            allows(facts, "owner") && {
              icon: "machine",
              label: "Add chats, machines, agents",
              run: () => go({ screen: "setup" }),
            },
            canNotify && {
              icon: "bell",
              label: notifies ? "Turn notifications off" : "Notify me when a chat waits",
              run: () => action.run(switchNotifying),
            },
            { icon: "moon", label: "Switch light and dark", run: switchTheme },
            { icon: "keys", label: "Keyboard shortcuts", run: () => onDialog("shortcuts") },
            { icon: "leave", label: "Sign out", run: () => onDialog("sign-out") },
          ]}
        />
      </div>
      <a className="search-link" href={hrefOf({ screen: "search", text: "" })}>
        <Icon name="search" />
        Search
        <kbd>/</kbd>
      </a>
      {waiting[0] && (
        <a className="waiting-link" href={hrefOf({ screen: "chat", address: waiting[0].address })}>
          <Icon name="bell" />
          {plural(waiting.length, "chat")} {waiting.length === 1 ? "waits" : "wait"} for you
        </a>
      )}
      <Problem text={action.error} />
      <div className="chat-list">
        <ChatList rows={rows} shown={shown} />
      </div>
      <LinkNote />
    </nav>
  );
}

/** What there is to say of the pane itself. */
function LinkNote(): ReactNode {
  const { mux, daemon } = usePane();
  const [link] = useValue(mux.peers());
  const { grant } = useValue(daemon.facts);
  if (useValue(outdated)) {
    return (
      <p className="sidebar-note" role="status">
        A new version is ready.{" "}
        <button type="button" className="link" onClick={() => location.reload()}>
          Reload
        </button>
      </p>
    );
  }
  const notes = [
    link?.state === "incompatible" && link.error?.message,
    link?.state === "unreachable" && "The daemon is out of reach. These are this browser's copies.",
    grant?.scope === "read" && "This sign-in can only read.",
    grant?.workspace && `Workspace ${grant.workspace}.`,
    grant?.peers === false && !grant.workspace && "This machine's own chats. To see its peers' too, run afterseq open.",
  ];
  const note = notes.find(Boolean);
  return (
    note && (
      <p className="sidebar-note" role="status">
        {note}
      </p>
    )
  );
}
