import type { ReactNode } from "react";
import { useAction } from "../state/action.ts";
import { Dialog, type DialogProps } from "./dialog.tsx";
import { Problem } from "./problem.tsx";

/** The text of a form's field, by its name. */
export type Fields = (name: string) => string;

interface FormDialogProps extends DialogProps {
  verb: string;
  danger?: boolean;
  disabled?: boolean;
  /** The dialog closes when this resolves, unless with "stay", and shows why if it fails. */
  onSubmit: (fields: Fields) => Promise<unknown>;
}

export function FormDialog({ verb, danger, disabled, onSubmit, children, ...dialog }: FormDialogProps): ReactNode {
  const action = useAction();
  const submit = (form: HTMLFormElement): Promise<void> => {
    const data = new FormData(form);
    return action.run(() =>
      onSubmit((name) => String(data.get(name) ?? "").trim()).then((result) => result === "stay" || dialog.onClose()),
    );
  };
  return (
    <Dialog {...dialog}>
      <form
        autoComplete="off"
        onSubmit={(event) => {
          event.preventDefault();
          void submit(event.currentTarget);
        }}
      >
        {children}
        <Problem text={action.error} />
        <div className="buttons">
          <button type="button" className="button" onClick={dialog.onClose}>
            Cancel
          </button>
          <button
            type="submit"
            className={`button ${danger ? "danger" : "primary"}`}
            disabled={disabled || action.busy}
          >
            {verb}
          </button>
        </div>
      </form>
    </Dialog>
  );
}
