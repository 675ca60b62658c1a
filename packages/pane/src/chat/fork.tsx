import type { Row } from "afterseq/client";
import type { ReactNode } from "react";
import { Dialog } from "../controls/dialog.tsx";

export function Fork({ row, seq, onClose }: { row: Row; seq: number | undefined; onClose: () => void }): ReactNode {
  return (
    <Dialog title="Fork this chat" onClose={onClose}>
      <p>
        Run <code>afterseq fork ADDRESS --agent NAME{seq !== undefined && ` --at ${seq}`}</code> with the address{" "}
        <code>{row.address}</code>.
      </p>
    </Dialog>
  );
}
