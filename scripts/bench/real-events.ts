import { TestHome } from "../../test/support/cli.ts";
import { realTranscripts } from "../../test/support/programs.ts";
import { readAll } from "../../test/support/records.ts";

/** The events that importing the real transcripts gives, repeated up to `count`. Undefined without the transcripts. */
export async function realEvents(count?: number) {
  const folder = realTranscripts();
  if (!folder) return undefined;
  const home = new TestHome();
  try {
    await home.ok(["import", folder]);
    const host = await home.connect();
    const records = await Promise.all((await host.list()).map((row) => readAll(host.handle(row))));
    const events = records.flat().map(({ event }) => event);
    // A repeat lies far outside any compressor's window, so it saves nobody anything.
    return Array.from({ length: count ?? events.length }, (_, i) => events[i % events.length]);
  } finally {
    await home.close();
  }
}
