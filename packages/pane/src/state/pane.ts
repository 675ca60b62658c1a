import type { Mux } from "afterseq/client";
import { createContext, use } from "react";
import { Daemon } from "./daemon.ts";
import { Tabs } from "./tabs.ts";

/** What a signed-in pane has. */
export interface Pane {
  mux: Mux;
  tabs: Tabs;
  daemon: Daemon;
}

export const PaneContext = createContext<Pane | null>(null);

export async function openPane(link: string): Promise<Pane> {
  const tabs = await Tabs.open(link);
  return { mux: tabs.mux, tabs, daemon: new Daemon(tabs.mux) };
}

export function usePane(): Pane {
  const pane = use(PaneContext);
  if (!pane) throw new Error("This is drawn only when signed in.");
  return pane;
}
