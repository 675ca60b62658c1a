import type { ReactNode } from "react";
import { Dialog } from "../controls/dialog.tsx";

const shortcuts = [
  ["Search", "/", "Ctrl K"],
  ["New chat", "N"],
  ["Next or previous chat", "Alt ↓", "Alt ↑"],
  ["Go to the message box, or an open request", "M"],
  ["Leave the message box, to scroll", "Esc"],
  ["Send", "Enter"],
  ["New line", "Shift Enter"],
  ["This list", "?"],
];

export function Shortcuts({ onClose }: { onClose: () => void }): ReactNode {
  return (
    <Dialog title="Keyboard shortcuts" onClose={onClose}>
      <dl className="shortcuts">
        {shortcuts.map(([what, ...keys]) => (
          <div key={what}>
            <dt>{what}</dt>
            <dd>
              {keys.map((key) => (
                <kbd key={key}>{key}</kbd>
              ))}
            </dd>
          </div>
        ))}
      </dl>
    </Dialog>
  );
}
