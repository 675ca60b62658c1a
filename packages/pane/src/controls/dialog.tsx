import { type ReactNode, useId, useLayoutEffect, useRef } from "react";
import { useAction } from "../state/action.ts";
import { IconButton } from "./icon.tsx";
import { Problem } from "./problem.tsx";

interface DialogProps {
  title: string;
  wide?: boolean;
  onClose: () => void;
  children: ReactNode;
}

/** Open for as long as it is drawn. The browser holds the focus in it, and gives it back. */
export function Dialog({ title, wide = false, onClose, children }: DialogProps): ReactNode {
  const ref = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  useLayoutEffect(() => {
    const dialog = ref.current;
    dialog?.showModal();
    return () => dialog?.close();
  }, []);
  return (
    <dialog ref={ref} className={wide ? "wide" : undefined} aria-labelledby={titleId} closedby="any" onClose={onClose}>
      <h2 id={titleId}>{title}</h2>
      {children}
      <IconButton icon="close" label="Close" onClick={onClose} />
    </dialog>
  );
}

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
