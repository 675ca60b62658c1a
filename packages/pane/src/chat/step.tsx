import type { ReactNode } from "react";
import { Icon, type IconName } from "../controls/icon.tsx";

/** Kept by the timeline, because a line that scrolls out of sight is no longer drawn. */
export interface Folding {
  open: boolean;
  onToggle: () => void;
}

interface StepProps extends Folding {
  icon: IconName;
  label?: string | undefined;
  text: ReactNode;
  aside?: ReactNode;
  children?: ReactNode;
}

/** One quiet line for something that an agent did, which opens to its details. */
export function Step({ icon, label, text, aside, open, onToggle, children }: StepProps): ReactNode {
  return (
    <div className="step">
      <button type="button" className="step-head" aria-expanded={open} onClick={onToggle}>
        <Icon name={icon} />
        {label && <b>{label}</b>}
        <span className="step-text">{text}</span>
        {aside && <span className="step-aside">{aside}</span>}
        <Icon name="chevron" />
      </button>
      {open && children && <div className="step-body">{children}</div>}
    </div>
  );
}
