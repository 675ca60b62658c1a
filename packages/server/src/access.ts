import {
  AfterseqError,
  addressOf,
  answering,
  type CallInput,
  type CallName,
  calls,
  failedAttachment,
  type Grant,
  type RowsUpdate,
  rescuedPeer,
  type Scope,
  type Source,
  scopes,
  splitAddress,
  wrapSource,
} from "#core";
import { Names } from "./names.ts";
import { hostBound, narrowed, sessionBound } from "./reach.ts";

/** `source` as one token may use it. */
export function restrict(source: Source, grant: Grant): Source {
  const reached = grant.peers && grant.workspace === undefined ? source : ownSessions(source, grant.workspace);
  const lacks = (scope: Scope): AfterseqError | undefined =>
    scopes.indexOf(grant.scope) < scopes.indexOf(scope)
      ? new AfterseqError("forbidden", `This needs a token with the ${scope} scope, and this one has ${grant.scope}.`)
      : undefined;
  const call = answering({ grant: () => grant }, (name, input) => reached.call(name, input));
  return wrapSource(reached, {
    append(request) {
      const refusal = lacks("write");
      return refusal ? Promise.reject(refusal) : reached.append(request);
    },
    call(name, input) {
      const refusal = lacks(scopeOf(name, input));
      return refusal ? Promise.reject(refusal) : call(name, input);
    },
  });
}

function scopeOf(name: CallName, input: CallInput<CallName>): Scope {
  // A rescued copy may be the last one there is.
  if (name === "remove" && splitAddress(addressOf(input) ?? "").peer === rescuedPeer) return "owner";
  if (name !== "create") return calls[name].scope;
  // First events are raw events, and a pin puts a session beyond retention.
  const pinned = "metadata" in input && input.metadata?.pinned !== undefined;
  return pinned || ("json" in input && input.json !== undefined) ? "write" : calls[name].scope;
}

/** The host's own sessions, or one workspace's. To a workspace's token, any other session looks exactly like none. */
function ownSessions(source: Source, workspace: string | undefined): Source {
  const names = new Names(workspace);
  const covers = workspace === undefined ? "the host's own sessions" : `the workspace "${workspace}"`;
  const beyond = (what: string): AfterseqError =>
    new AfterseqError("forbidden", `This token covers ${covers}, not ${what}.`);
  const isOwn = (address: string): boolean => splitAddress(address).peer === undefined;
  const at = <R extends { address: string }, T>(request: R, run: (request: R) => Promise<T>): Promise<T> =>
    isOwn(request.address)
      ? names.translated(run(names.prefix ? { ...request, address: names.toHost(request.address) } : request))
      : Promise.reject(beyond("the host's peers"));
  const call = answering(narrowed(source, names), (name, input) =>
    sessionBound.has(name) || (workspace === undefined && hostBound.has(name))
      ? source.call(name, input)
      : Promise.reject(beyond(`"${name}"`)),
  );
  return {
    watch: (listener) =>
      source.watch(
        (update) => {
          const seen = seenOf(update, names);
          if (seen.kind !== "change" || seen.rows.length + seen.removed.length > 0) listener(seen);
        },
        { prefix: names.prefix },
      ),
    attach(request, wake) {
      if (!isOwn(request.address)) return failedAttachment(beyond("the host's peers"));
      const attachment = source.attach({ ...request, address: names.toHost(request.address) }, wake);
      return { pull: () => names.translated(attachment.pull()), close: () => attachment.close() };
    },
    page: (request) => at(request, (mapped) => source.page(mapped)),
    append: (request) => at(request, (mapped) => source.append(mapped)),
    call(name, input) {
      const address = addressOf(input);
      if (address === undefined) return names.translated(call(name, input));
      return at({ ...input, address }, (mapped) => call(name, mapped));
    },
  };
}

function seenOf(update: RowsUpdate, names: Names): RowsUpdate {
  switch (update.kind) {
    case "failed":
      return { kind: "failed", error: names.error(update.error) };
    case "list":
      return { kind: "list", rows: names.rows(update.rows) };
    case "change": {
      const removed = update.removed.filter((address) => names.sees(address)).map((address) => names.fromHost(address));
      return { kind: "change", rows: names.rows(update.rows), removed };
    }
  }
}
