import { type Forked, fork, type Row } from "afterseq/client";
import { type ReactNode, useState } from "react";
import { Dialog } from "../controls/dialog.tsx";
import { type Fields, FormDialog } from "../controls/form-dialog.tsx";
import { usePane } from "../state/pane.ts";
import { go } from "../state/route.ts";
import { usePlacement } from "./placement.tsx";

interface ForkProps {
  row: Row;
  /** The last record to take. By default, all. */
  seq: number | undefined;
  onClose: () => void;
}

/** Goes on with a chat in a new one, and then says what its agent was given. */
export function Fork({ row, seq, onClose }: ForkProps): ReactNode {
  const { mux } = usePane();
  const placement = usePlacement(onClose, row);
  const [forked, setForked] = useState<Forked>();
  async function submit(fields: Fields): Promise<"stay"> {
    const [to, agent, cwd] = [placement.prefix, fields("agent"), fields("cwd")].map((text) => text || undefined);
    setForked(await fork(mux, { address: row.address, at: seq, to, agent, cwd }));
    return "stay";
  }
  if (forked) {
    const open = (): void => go({ screen: "chat", address: forked.row.address });
    return (
      <Dialog title="The new chat is ready" onClose={onClose}>
        <p>{forked.summary.join(" ")}</p>
        <div className="buttons">
          <button type="button" className="button primary" onClick={open}>
            Open it
          </button>
        </div>
      </Dialog>
    );
  }
  const title = row.agent === null ? "Go on with an agent" : "Fork this chat";
  return (
    <FormDialog title={title} verb="Fork" disabled={!placement.hasAgent} onClose={onClose} onSubmit={submit}>
      <p className="hint">
        A new chat starts with this one's history{seq !== undefined && ", up to that turn"}. This one stays as it is.
      </p>
      {placement.fields}
    </FormDialog>
  );
}
