import { limits, type Row } from "afterseq/client";
import type { ReactNode } from "react";
import { FormDialog } from "../controls/form-dialog.tsx";
import { usePane } from "../state/pane.ts";
import { go } from "../state/route.ts";
import { titleOf } from "../text/labels.ts";

export function Rename({ row, onClose }: { row: Row; onClose: () => void }): ReactNode {
  const { mux } = usePane();
  return (
    <FormDialog
      title="Rename chat"
      verb="Rename"
      onClose={onClose}
      onSubmit={(fields) => mux.handle(row).rename(fields("title"))}
    >
      <label>
        Title
        <input
          name="title"
          required
          maxLength={limits.titleChars}
          defaultValue={row.title ?? ""}
          onFocus={(event) => event.currentTarget.select()}
        />
      </label>
    </FormDialog>
  );
}

export function Delete({ row, onClose }: { row: Row; onClose: () => void }): ReactNode {
  const { mux } = usePane();
  const remove = async (): Promise<void> => {
    await (row.rescued ? mux.dropCopy(row.address) : mux.handle(row).remove());
    go({ screen: "home" });
  };
  return (
    <FormDialog title="Delete this chat?" verb="Delete" danger onClose={onClose} onSubmit={remove}>
      <p>
        <b>{titleOf(row)}</b>{" "}
        {row.rescued
          ? "is a rescued copy, and may be the last in existence."
          : "goes from its host, and so from everywhere."}{" "}
        This cannot be undone.
      </p>
    </FormDialog>
  );
}
