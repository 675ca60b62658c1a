import { useEffect } from "react";
import type { AppDialog } from "../app.tsx";
import { go } from "./route.ts";

const focus = (selector: string): void => document.querySelector<HTMLElement>(selector)?.focus();

function search(): void {
  if (document.querySelector("input[type=search]")) focus("input[type=search]");
  else go({ screen: "search", text: "" });
}

function stepChat(step: number): void {
  const links = [...document.querySelectorAll<HTMLElement>(".chat-link")];
  const link = links[links.findIndex((each) => each.ariaCurrent === "page") + step];
  link?.scrollIntoView({ block: "nearest" });
  link?.click();
}

function actionOf(event: KeyboardEvent, open: (dialog: AppDialog) => void): (() => void) | undefined {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey) return key === "k" ? search : undefined;
  if (event.altKey) return { ArrowDown: () => stepChat(1), ArrowUp: () => stepChat(-1) }[key];
  const typing = target instanceof Element && target.matches("input, textarea, select");
  if (typing) return key === "Escape" ? () => focus(".timeline") : undefined;
  return {
    "/": search,
    "?": () => open("shortcuts"),
    n: () => open("new"),
    m: () => focus(".request .buttons :is(button, input):enabled, .composer textarea"),
  }[key];
}

export function useShortcuts(open: (dialog: AppDialog) => void): void {
  useEffect(() => {
    const onKeyDown = (event: KeyboardEvent): void => {
      const action = event.isComposing || document.querySelector("dialog[open]") ? undefined : actionOf(event, open);
      if (!action) return;
      event.preventDefault();
      action();
    };
    addEventListener("keydown", onKeyDown);
    return () => removeEventListener("keydown", onKeyDown);
  }, [open]);
}
