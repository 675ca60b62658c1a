import { formatLink } from "#core";
import { type AddCommands, command } from "../command.ts";

export const paneCommands: AddCommands = (program, context) => {
  command(program, "open [address]", "open the pane in your browser, signed in", "open vm/a").action(
    async (prefix: string | undefined) => {
      const host = await context.connect();
      const address = prefix === undefined ? undefined : await context.resolve(prefix);
      // A mistyped address is an error here, and not an empty page there.
      if (address !== undefined) await host.call("row", { address });
      const { url: origin } = await host.call("status", {});
      const chat = address === undefined ? "" : `&chat=${encodeURIComponent(address)}`;
      const url = formatLink(origin, await context.ownerToken()) + chat;
      const opened =
        !context.json && (await (await import("./pane/browser.ts")).openInBrowser(url, context.home.path("open.html")));
      if (!opened && !context.json) context.note("No browser opened. Paste this link into one, and keep it secret:");
      if (opened) context.note("If no page appears, `afterseq open --json` prints a link to paste.");
      context.result({ url }, () => (opened ? `Opened the pane at ${origin}` : url));
    },
  );
};
