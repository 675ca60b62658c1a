import {
  AfterseqError,
  addressOf,
  answering,
  calls,
  failedAttachment,
  type Grant,
  type Scope,
  type Source,
  scopes,
  splitAddress,
} from "#core";

/** `source` as one token may use it. */
export function restrict(source: Source, grant: Grant): Source {
  const reaches = (address: string): boolean => grant.peers || splitAddress(address).peer === undefined;
  const refusal = (scope: Scope, inReach: boolean): AfterseqError | undefined => {
    if (scopes.indexOf(grant.scope) < scopes.indexOf(scope)) {
      return new AfterseqError(
        "forbidden",
        `This needs a token with the ${scope} scope, and this one has ${grant.scope}.`,
      );
    }
    return inReach
      ? undefined
      : new AfterseqError("forbidden", "This token covers the host's own sessions, not its peers'.");
  };
  const guarded = <T>(error: AfterseqError | undefined, run: () => Promise<T>): Promise<T> =>
    error ? Promise.reject(error) : run();
  return {
    watch: (listener) =>
      source.watch((update) => {
        if (update.kind === "failed" || grant.peers) return listener(update);
        const rows = update.rows.filter(({ address }) => reaches(address));
        if (update.kind === "list") return listener({ kind: "list", rows });
        const removed = update.removed.filter(reaches);
        if (rows.length + removed.length > 0) listener({ kind: "change", rows, removed });
      }),
    attach(request, wake) {
      const error = refusal("read", reaches(request.address));
      return error ? failedAttachment(error) : source.attach(request, wake);
    },
    page: (request) => guarded(refusal("read", reaches(request.address)), () => source.page(request)),
    append: (request) => guarded(refusal("write", reaches(request.address)), () => source.append(request)),
    call: answering(
      { list: async (input) => (await source.call("list", input)).filter(({ address }) => reaches(address)) },
      (name, input) => {
        const { scope, route } = calls[name];
        const inReach = route === "mux" ? grant.peers : reaches(addressOf(input) ?? "");
        return guarded(refusal(scope, inReach), () => source.call(name, input));
      },
    ),
  };
}
