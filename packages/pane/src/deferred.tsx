import { type ComponentType, type ReactNode, useEffect } from "react";
import { useValue, Value } from "./state/value.ts";

type Parts = typeof import("./deferred-parts.ts");

const parts = new Value<Parts | undefined>(undefined);

function load(): void {
  void import("./deferred-parts.ts").then((loaded) => parts.set(loaded));
}

// Unasked too, so that a tab has all of its version before an update replaces the files.
setTimeout(load, 2000);

/** Unlike `React.lazy`, this draws as soon as the code is there, with no fallback held on the screen. */
function deferred<P extends object>(pick: (parts: Parts) => ComponentType<P>): ComponentType<P> {
  return function Deferred(props: P): ReactNode {
    const loaded = useValue(parts);
    useEffect(load, []);
    const Part = loaded && pick(loaded);
    return Part && <Part {...props} />;
  };
}

export const Delete = deferred((all) => all.Delete);

export const DiffCounts = deferred((all) => all.DiffCounts);
export const Fork = deferred((all) => all.Fork);
export const NewChat = deferred((all) => all.NewChat);
export const Rename = deferred((all) => all.Rename);
export const RequestCard = deferred((all) => all.RequestCard);
export const RescueNote = deferred((all) => all.RescueNote);
export const Search = deferred((all) => all.Search);
export const Setup = deferred((all) => all.Setup);
export const Shortcuts = deferred((all) => all.Shortcuts);
export const SignIn = deferred((all) => all.SignIn);
export const SignOut = deferred((all) => all.SignOut);
export const ToolDetails = deferred((all) => all.ToolDetails);
export const Usage = deferred((all) => all.Usage);
