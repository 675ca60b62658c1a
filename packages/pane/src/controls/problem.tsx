import { Component, type ReactNode } from "react";

/** Why something failed, if it did. */
export function Problem({ text }: { text: string | undefined }): ReactNode {
  return (
    text && (
      <p className="problem" role="alert">
        {text}
      </p>
    )
  );
}

/** Keeps something that cannot be drawn from taking the page with it. */
export class Boundary extends Component<{ children: ReactNode }, { error?: Error }> {
  override state: { error?: Error } = {};

  static getDerivedStateFromError(error: Error): { error: Error } {
    return { error };
  }

  override render(): ReactNode {
    const { error } = this.state;
    return error ? <Problem text={`This cannot be shown. ${error.message}`} /> : this.props.children;
  }
}
