import { systemRuntime } from "afterseq/client";
import type { ReactNode } from "react";
import { type Fields, FormDialog } from "../controls/form-dialog.tsx";
import { usePane } from "../state/pane.ts";
import { go } from "../state/route.ts";
import { usePlacement } from "./placement.tsx";

export function NewChat({ onClose }: { onClose: () => void }): ReactNode {
  const { mux } = usePane();
  const placement = usePlacement(onClose);
  async function create(fields: Fields): Promise<void> {
    const id = placement.prefix + systemRuntime.newId().slice(1, 11);
    const { address } = await mux.create({ id, agent: fields("agent"), cwd: fields("cwd") || undefined });
    go({ screen: "chat", address });
  }
  return (
    <FormDialog title="New chat" verb="Start" disabled={!placement.hasAgent} onClose={onClose} onSubmit={create}>
      {placement.fields}
    </FormDialog>
  );
}
