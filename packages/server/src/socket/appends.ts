import { AfterseqError, type AppendRequest, type Channel, type Runtime, type ServerFrame, type Source } from "#core";

type Appended = Extract<ServerFrame, { kind: "appended" }>;

/** Makes the appends of one frame. Those that end in one tick are answered together, and none waits for the others. */
export function answerAppends(
  id: number,
  requests: readonly (AppendRequest | AfterseqError)[],
  source: Source,
  channel: Channel<ServerFrame>,
  runtime: Runtime,
): Promise<void> {
  return new Promise((resolve) => {
    let left = requests.length;
    let unsent: Appended | undefined;
    const send = (): void => {
      if (unsent) channel.send(unsent);
      unsent = undefined;
      if (left === 0) resolve();
    };
    const answer = (): Appended => {
      left -= 1;
      if (!unsent) runtime.soon(send);
      unsent ??= { kind: "appended", id, heads: [], failures: [] };
      return unsent;
    };
    requests.forEach((request, index) => {
      (request instanceof AfterseqError ? Promise.reject(request) : source.append(request)).then(
        ({ seq, digest }) => answer().heads.push(index, seq, digest),
        (error) => answer().failures.push([index, AfterseqError.from(error).toJSON()]),
      );
    });
    send();
  });
}
