import { type ReactNode, useState } from "react";

import { Boundary } from "./controls/problem.tsx";
import { Chat, NewChat, Search, Setup, Shortcuts, SignIn, SignOut, Usage } from "./deferred.tsx";
import { Sidebar } from "./list/sidebar.tsx";
import { Home } from "./screens/home.tsx";
import { usePane } from "./state/pane.ts";
import { type Route, route } from "./state/route.ts";
import { useShortcuts } from "./state/shortcuts.ts";
import { useValue } from "./state/value.ts";

export type AppDialog = "new" | "shortcuts" | "sign-out";

export function App(): ReactNode {
  const [link] = useValue(usePane().mux.peers());
  const shown = useValue(route);
  const [dialog, setDialog] = useState<AppDialog>();
  useShortcuts(setDialog);
  if (link?.state === "unauthorized") return <SignIn problem="The daemon does not accept this browser's token." />;
  const close = (): void => setDialog(undefined);
  return (
    <div className="app" data-screen={shown.screen}>
      <button type="button" className="button skip" onClick={() => document.querySelector("main")?.focus()}>
        Skip the list of chats
      </button>
      <Sidebar shown={shown.screen === "chat" ? shown.address : undefined} onDialog={setDialog} />
      <main tabIndex={-1}>
        <Boundary key={shown.screen === "chat" ? `chat/${shown.address}` : shown.screen}>
          {drawScreen(shown, () => setDialog("new"))}
        </Boundary>
      </main>
      {dialog === "new" && <NewChat onClose={close} />}
      {dialog === "sign-out" && <SignOut onClose={close} />}
      {dialog === "shortcuts" && <Shortcuts onClose={close} />}
    </div>
  );
}

function drawScreen(shown: Route, onNew: () => void): ReactNode {
  switch (shown.screen) {
    case "home":
      return <Home onNew={onNew} />;
    case "setup":
      return <Setup />;
    case "chat":
      return <Chat address={shown.address} seq={shown.seq} />;
    case "search":
      return <Search text={shown.text} />;
    case "usage":
      return <Usage address={shown.address} />;
  }
}
