import { useRef, useState } from "react";
import { browserStorage, tabStorage } from "./storage.ts";

export interface Draft {
  text: string;
  change(change: (text: string) => string): void;
  moveTo(address: string): void;
}

const keyOf = (address: string): string => `draft/${address}`;

function store(address: string, text: string): void {
  for (const storage of [tabStorage, browserStorage]) storage.set(keyOf(address), text || null);
}

/** What is being typed for a chat. It outlasts the tab, and a tab's own draft comes before another's. */
export function useDraft(address: string): Draft {
  const [text, setText] = useState(() => tabStorage.get(keyOf(address)) ?? browserStorage.get(keyOf(address)) ?? "");
  const latest = useRef(text);
  return {
    text,
    // Stored here and not in an effect: a send may end after the chat has left the screen.
    change(change) {
      latest.current = change(latest.current);
      store(address, latest.current);
      setText(latest.current);
    },
    moveTo(to) {
      if (latest.current !== "") store(to, latest.current);
      store(address, "");
    },
  };
}
