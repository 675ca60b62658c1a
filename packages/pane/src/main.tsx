import "./styles/base.css";
import "./styles/controls.css";
import "./styles/dialog.css";
import "./styles/list.css";
import "./styles/chat.css";
import "./styles/dock.css";
import "./styles/entries.css";
import "./styles/text.css";
import "./styles/screens.css";
import "./styles/usage.css";
import { messageOf } from "afterseq/client";
import { createRoot } from "react-dom/client";
import { App } from "./app.tsx";
import { chatChunk, SignIn } from "./deferred.tsx";
import { openPane, PaneContext } from "./state/pane.ts";
import { route } from "./state/route.ts";
import { keepShell } from "./state/shell.ts";
import { forget, takeLink } from "./state/sign-in.ts";
import { applyTheme } from "./state/theme.ts";

const link = takeLink();
applyTheme();
const root = createRoot(document.getElementById("pane") ?? document.body);

if (link === null) {
  forget();
  root.render(<SignIn />);
} else {
  // While the store opens.
  if (route.getSnapshot().screen === "chat") chatChunk.load();
  openPane(link).then(
    (pane) => {
      root.render(
        <PaneContext value={pane}>
          <App />
        </PaneContext>,
      );
      keepShell(pane.daemon.linked);
    },
    (error) => root.render(<SignIn problem={messageOf(error)} />),
  );
}
