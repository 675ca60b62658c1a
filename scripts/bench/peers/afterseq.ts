import { connect } from "../../../dist/client.js";
import { TestHome } from "../../../test/support/cli.ts";
import type { Contender } from "./contender.ts";

/** The built package, with its daemon in a process of its own and default settings. */
export async function startAfterseq(): Promise<Contender & { home: TestHome }> {
  const home = new TestHome();
  const { url, token } = await home.serve(["--port", "0"]);
  return {
    name: "afterseq",
    syncs: true,
    compresses: true,
    // It indexes for search and compacts its log once it has been quiet for a second or two.
    lingerMs: 2200,
    home,
    port: Number(new URL(url).port),
    stop: () => home.close(),
    async connect(port) {
      const host = await connect(`http://127.0.0.1:${port}/#token=${token}`);
      const stop = new AbortController();
      const drain = async (session, options, take) => {
        for await (const { records } of session.read(options)) for (const { event } of records) take(event);
      };
      return {
        async create(id) {
          const session = await host.create({ id });
          return (event) => session.append([event]);
        },
        read: async (id, _count, take) => drain(await host.session(id), {}, take),
        async follow(_group, ids, take) {
          for (const session of await Promise.all(ids.map((id) => host.session(id)))) {
            drain(session, { follow: true }, take).catch((error) => stop.signal.aborted || Promise.reject(error));
          }
        },
        close() {
          stop.abort();
          return host.close();
        },
      };
    },
  };
}
