import { type ContentBlock, textOf } from "afterseq/client";
import { type ReactNode, useEffect, useState } from "react";
import { Icon } from "../controls/icon.tsx";
import { Problem } from "../controls/problem.tsx";
import { useAction } from "../state/action.ts";
import { usePane } from "../state/pane.ts";
import type { ReadingSnapshot } from "../state/reading.ts";
import { useValue } from "../state/value.ts";

interface WaitingPromptsProps {
  address: string;
  chat: ReadingSnapshot;
  mayPrompt: boolean;
}

const passingMs = 600;

/** Prompts that have not started: those that wait on the host for their turn, then those in an outbox. */
export function WaitingPrompts({ address, chat, mayPrompt }: WaitingPromptsProps): ReactNode {
  const { mux, tabs, daemon } = usePane();
  const { row, queued } = chat;
  const kept = [...useValue(tabs.outbox), ...useValue(daemon.outbox).filter(() => row === null)];
  // On its way, a prompt can be in two outboxes at once, and on its host.
  const outbox = new Map(
    [...kept, ...chat.outbox].filter((item) => item.address === address).map((item) => [item.id, item]),
  );
  for (const { promptId = "" } of queued) outbox.delete(promptId);
  // Every prompt passes through the outbox. One that goes straight on is not worth a card.
  const ids = [...outbox.keys()].join();
  const [lingering, setLingering] = useState("");
  useEffect(() => {
    const timer = setTimeout(() => setLingering(ids), passingMs);
    return () => clearTimeout(timer);
  }, [ids]);
  const waiting = [...outbox.values()].filter(({ id }) => chat.freshness === "stale" || lingering.includes(id));
  const allowed = (choices: Choices): Choices => (mayPrompt ? choices : {});
  return (
    <>
      {row?.rescued === null &&
        queued.map(({ seq, promptId, content }) => (
          <Waiting
            key={seq}
            content={content}
            state="Queued until this turn ends"
            choices={allowed({ Remove: () => mux.handle(row).cancel(promptId) })}
          />
        ))}
      {waiting.map(({ id, state, reason, content }) => (
        <Waiting
          key={id}
          content={content}
          held={state === "held"}
          state={state === "held" ? `Held. ${reason}` : "Queued until its machine is back"}
          choices={allowed({
            ...(state === "held" && row && { "Send now": () => tabs.deliver({ kind: "outbox.send", id }) }),
            Remove: () => tabs.deliver({ kind: "outbox.drop", id }),
          })}
        />
      ))}
    </>
  );
}

/** What can be done with a prompt, by the label of its button. */
type Choices = Record<string, () => Promise<unknown>>;

function Waiting(props: {
  content: readonly ContentBlock[];
  state: string;
  held?: boolean;
  choices: Choices;
}): ReactNode {
  const action = useAction();
  return (
    <div className={props.held ? "card waiting held" : "card waiting"}>
      <Icon name={props.held ? "alert" : "clock"} />
      <div>
        <p className="plain">{textOf(props.content) || "An attachment"}</p>
        <p className="hint">{props.state}</p>
        <Problem text={action.error} />
      </div>
      {Object.entries(props.choices).map(([label, run]) => (
        <button key={label} type="button" className="button" disabled={action.busy} onClick={() => action.run(run)}>
          {label}
        </button>
      ))}
    </div>
  );
}
