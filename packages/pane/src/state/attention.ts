import type { Row } from "afterseq/client";
import { useEffect, useRef } from "react";
import { titleOf } from "../text/labels.ts";
import { hrefOf } from "./route.ts";
import { browserStorage } from "./storage.ts";
import { Value } from "./value.ts";

export const canNotify = "Notification" in window && "serviceWorker" in navigator;
const isOn = (): boolean => canNotify && Notification.permission === "granted" && browserStorage.get("notify") === "on";
export const notifying = new Value(isOn());

export async function switchNotifying(): Promise<void> {
  const wanted = !isOn();
  if (wanted && (await Notification.requestPermission()) !== "granted") {
    throw new Error("This browser blocks notifications from the pane. Allow them in its site settings.");
  }
  browserStorage.set("notify", wanted ? "on" : null);
  notifying.set(wanted);
}

export const waitsForUser = (row: Row): boolean => row.requests.length > 0 && row.rescued === null;

/** Counts the chats that wait for the user in the tab's title, and notifies of a request that they are not looking at. */
export function useAttention(rows: readonly Row[], shown: string | undefined): void {
  const waiting = rows.filter(waitsForUser);
  const row = rows.find(({ address }) => address === shown);
  const title = `${waiting.length > 0 ? `(${waiting.length}) ` : ""}${row ? `${titleOf(row)} · ` : ""}afterseq`;
  useEffect(() => {
    document.title = title;
  }, [title]);

  const seen = useRef(new Set<string>());
  useEffect(() => {
    for (const row of waiting.filter(({ freshness }) => freshness !== "stale")) {
      for (const request of row.requests) {
        // Tabs use the same tag, so the browser shows it once.
        const tag = `${row.generation}/${request.requestId}`;
        if (seen.current.has(tag)) continue;
        seen.current.add(tag);
        if (!isOn() || (row.address === shown && document.hasFocus())) continue;
        const data = new URL(hrefOf({ screen: "chat", address: row.address }), location.href).href;
        void navigator.serviceWorker.ready.then((registration) =>
          registration.showNotification(titleOf(row), { body: request.title, tag, data, icon: "icon.svg" }),
        );
      }
    }
  });
}
