import { type Row, splitAddress } from "afterseq/client";
import { type ReactNode, useCallback, useState } from "react";
import { Problem } from "../controls/problem.tsx";
import { useAnswer } from "../state/action.ts";
import { usePane } from "../state/pane.ts";
import { hrefOf } from "../state/route.ts";
import { useValue } from "../state/value.ts";
import { peerStates, thisMachine } from "../text/labels.ts";

interface Placement {
  /** What goes in front of an id on the chosen machine: `PEER/`, or nothing. */
  prefix: string;
  hasAgent: boolean;
  /** For a form. Their names are `agent` and `cwd`. */
  fields: ReactNode;
}

/** The choice of where a new chat runs: a machine, one of its agents, and a folder. It starts as for `like`. */
export function usePlacement(onLeave: () => void, like?: Row): Placement {
  const { mux, daemon } = usePane();
  const { peers } = useValue(daemon.facts);
  const near =
    like && peers.find(({ name, state }) => state === "connected" && name === splitAddress(like.address).peer);
  const [prefix, setPrefix] = useState(near ? `${near.name}/` : "");
  const { value, error } = useAnswer(
    useCallback(
      async () => ({ prefix, agents: await mux.call("agent.ls", { address: `${prefix}new` }) }),
      [mux, prefix],
    ),
  );
  const agents = value?.prefix === prefix ? value.agents : undefined;
  const fields = (
    <>
      {peers.length > 0 && (
        <label>
          Machine
          <select value={prefix} onChange={({ target }) => setPrefix(target.value)}>
            <option value="">{thisMachine}</option>
            {peers.map(({ name, state }) => (
              <option key={name} value={`${name}/`}>
                {state === "connected" ? name : `${name} (${peerStates[state].toLowerCase()})`}
              </option>
            ))}
          </select>
        </label>
      )}
      {agents?.length !== 0 && (
        <label>
          Agent
          <select key={agents?.length} name="agent" defaultValue={like?.agent ?? undefined}>
            {agents?.map(({ name }) => (
              <option key={name}>{name}</option>
            ))}
          </select>
        </label>
      )}
      <Problem text={error} />
      {agents?.length === 0 && (
        <p className="hint">
          That machine has no agent yet.{" "}
          <a href={hrefOf({ screen: "setup" })} onClick={onLeave}>
            Add one
          </a>
        </p>
      )}
      <label>
        Folder
        <input name="cwd" placeholder="Optional: a folder on that machine" spellCheck={false} autoCapitalize="off" />
      </label>
    </>
  );
  return { prefix, hasAgent: Boolean(agents?.length), fields };
}
