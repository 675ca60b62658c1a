import { browserStorage } from "./storage.ts";

export function applyTheme(): void {
  document.documentElement.dataset.theme = browserStorage.get("theme") ?? "system";
}

/** Switches between light and dark. Switching to the system's own goes back to following it. */
export function switchTheme(): void {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (browserStorage.get("theme") ?? system) === "dark" ? "light" : "dark";
  browserStorage.set("theme", next === system ? null : next);
  applyTheme();
}

browserStorage.watch("theme", applyTheme);
