import { type ReactNode, useId, useLayoutEffect, useRef } from "react";
import { IconButton } from "./icon.tsx";

export interface DialogProps {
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
