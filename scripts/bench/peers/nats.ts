import { connect } from "nats";
import { type Contender, startServer } from "./contender.ts";

/** One stream on files, with a subject for each session. JetStream acknowledges before it syncs. */
export async function startNats(program: string): Promise<Contender> {
  const server = await startServer((port, folder) => [program, "-a", "127.0.0.1", "-p", port, "-js", "-sd", folder]);
  const streams = new Map();
  const [encoder, decoder] = [new TextEncoder(), new TextDecoder()];
  return {
    ...server,
    name: "NATS JetStream",
    syncs: false,
    compresses: false,
    async connect(port) {
      const nats = await connect({ servers: `127.0.0.1:${port}`, noAsyncTraces: true });
      const jetStream = nats.jetstream({ timeout: 60_000 });
      const consume = async (group, take) => {
        const consumer = await jetStream.consumers.get(group);
        return consumer.consume({
          max_messages: 20_000,
          callback: ({ data }) => take(JSON.parse(decoder.decode(data))),
        });
      };
      const followed = [];
      const groupOf = (name) => name.split("-")[0];
      return {
        async create(name) {
          const group = groupOf(name);
          const add = async () =>
            (await nats.jetstreamManager()).streams.add({ name: group, subjects: [`${group}.*`] });
          if (!streams.has(group)) streams.set(group, add());
          await streams.get(group);
          return (event) => jetStream.publish(`${group}.${name}`, encoder.encode(JSON.stringify(event)));
        },
        read: (name, count, take) =>
          new Promise((resolve) => {
            let left = count;
            const consuming = consume(groupOf(name), (event) => {
              take(event);
              if (--left === 0) resolve(consuming.then((messages) => messages.stop()));
            });
          }),
        follow: async (group, _names, take) => void followed.push(await consume(group, take)),
        close() {
          for (const messages of followed) messages.stop();
          return nats.close();
        },
      };
    },
  };
}
