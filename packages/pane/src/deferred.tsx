// The list paints with none of this. The chat and the rest are each loaded when first drawn.

import { type ComponentType, type ReactNode, useEffect } from "react";
import { useValue, Value } from "./state/value.ts";

/** A chunk is loaded unasked after this, so that a tab has all of its version before an update replaces the files. */
const unaskedMs = 2000;

class Chunk<M> {
  readonly #module = new Value<M | undefined>(undefined);
  readonly load: () => void;

  constructor(load: () => Promise<M>) {
    this.load = () => void load().then((module) => this.#module.set(module));
    setTimeout(this.load, unaskedMs);
  }

  /** Unlike `React.lazy`, this draws as soon as the code is there, with no fallback held on the screen. */
  part<P extends object>(pick: (module: M) => ComponentType<P>): ComponentType<P> {
    return (props: P): ReactNode => {
      const module = useValue(this.#module);
      useEffect(this.load, []);
      const Part = module && pick(module);
      return Part && <Part {...props} />;
    };
  }
}

export const chatChunk = new Chunk(() => import("./chat/chat.tsx"));
const rest = new Chunk(() => import("./deferred-parts.ts"));

export const Chat = chatChunk.part((all) => all.Chat);
export const Delete = rest.part((all) => all.Delete);
export const DiffCounts = rest.part((all) => all.DiffCounts);
export const Fork = rest.part((all) => all.Fork);
export const NewChat = rest.part((all) => all.NewChat);
export const Rename = rest.part((all) => all.Rename);
export const RequestCard = rest.part((all) => all.RequestCard);
export const RescueNote = rest.part((all) => all.RescueNote);
export const Search = rest.part((all) => all.Search);
export const Setup = rest.part((all) => all.Setup);
export const Shortcuts = rest.part((all) => all.Shortcuts);
export const SignIn = rest.part((all) => all.SignIn);
export const SignOut = rest.part((all) => all.SignOut);
export const ToolDetails = rest.part((all) => all.ToolDetails);
export const Usage = rest.part((all) => all.Usage);
