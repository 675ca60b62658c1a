import { type Row, splitAddress } from "afterseq/client";
import { type ReactNode, useState } from "react";
import { Dialog } from "../controls/dialog.tsx";
import { Menu } from "../controls/menu.tsx";
import { Problem } from "../controls/problem.tsx";
import { Delete, Rename } from "../deferred.tsx";
import { useAction } from "../state/action.ts";
import { allows } from "../state/daemon.ts";
import { usePane } from "../state/pane.ts";
import { go } from "../state/route.ts";
import { useValue } from "../state/value.ts";

export function ChatMenu({ row, onFork }: { row: Row; onFork: () => void }): ReactNode {
  const { mux, daemon } = usePane();
  const facts = useValue(daemon.facts);
  // A dialog keeps the row that it was opened on, so that it cannot act on a chat that was recreated meanwhile.
  const [dialog, setDialog] = useState<{ kind: "rename" | "delete"; row: Row }>();
  const pinning = useAction();
  const close = (): void => setDialog(undefined);
  const mayWrite = allows(facts, "write") && !row.rescued;
  const pin = (): Promise<unknown> =>
    splitAddress(row.address).peer === undefined
      ? mux.handle(row).append([{ type: "session.updated", metadata: { pinned: row.pinned ? null : "true" } }])
      : mux.call("copy.pin", { address: row.address, pinned: !row.pinned });
  return (
    <>
      <Menu
        label="Chat menu"
        items={[
          mayWrite && { icon: "edit", label: "Rename", run: () => setDialog({ kind: "rename", row }) },
          mayWrite && { icon: "pin", label: row.pinned ? "Unpin" : "Pin", run: () => pinning.run(pin) },
          allows(facts, "prompt") && { icon: "fork", label: "Fork", run: onFork },
          { icon: "chart", label: "Usage", run: () => go({ screen: "usage", address: row.address }) },
          allows(facts, row.rescued ? "owner" : "write") && {
            icon: "trash",
            label: "Delete",
            danger: true,
            run: () => setDialog({ kind: "delete", row }),
          },
        ]}
      />
      {pinning.error && (
        <Dialog title="The pin did not change" onClose={() => pinning.run(async () => {})}>
          <Problem text={pinning.error} />
        </Dialog>
      )}
      {dialog?.kind === "rename" && <Rename row={dialog.row} onClose={close} />}
      {dialog?.kind === "delete" && <Delete row={dialog.row} onClose={close} />}
    </>
  );
}
