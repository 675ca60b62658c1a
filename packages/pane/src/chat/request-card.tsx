import { isObject, type OpenRequest, type Row } from "afterseq/client";
import type { ReactNode } from "react";
import { Icon } from "../controls/icon.tsx";
import { Problem } from "../controls/problem.tsx";
import { useAction } from "../state/action.ts";
import { allows } from "../state/daemon.ts";
import { usePane } from "../state/pane.ts";
import type { ReadingSnapshot } from "../state/reading.ts";
import { useValue } from "../state/value.ts";
import { isBlock, ToolDetails } from "./tool-details.tsx";

interface RequestCardProps {
  request: OpenRequest;
  row: Row;
  chat: ReadingSnapshot;
}

/** An open request. It is drawn from the row, so it stays however far the window has moved. */
export function RequestCard({ request, row, chat }: RequestCardProps): ReactNode {
  const { mux, daemon } = usePane();
  const mayAnswer = allows(useValue(daemon.facts), "prompt");
  const action = useAction();
  const isQuestion = request.kind === "question" || (request.kind !== "permission" && request.options.length === 0);
  const offline = chat.freshness === "stale";
  const answer = (given: { optionId: string } | { text: string }): Promise<void> =>
    action.run(() => mux.handle(row).answer(request.requestId, { ...given, cursor: chat.cursor ?? row.cursor }));
  return (
    <section className="card request" aria-label={isQuestion ? "Question" : "Permission request"}>
      <div role="alert">
        <p className="request-kind">
          <Icon name="shield" />
          {row.agent} {isQuestion ? "has a question" : "needs your approval"}
        </p>
        <p className="request-title plain">{request.title}</p>
      </div>
      <Subject request={request} chat={chat} />
      {mayAnswer && (
        <fieldset className="buttons" disabled={offline || action.busy}>
          {request.options.map(({ optionId, name, kind }) => (
            <button
              key={optionId}
              type="button"
              className={kind === "allow_once" ? "button primary" : "button"}
              // The second half of a double click may fall on the request that has taken this one's place.
              onClick={(event) => event.detail > 1 || answer({ optionId })}
            >
              {name}
            </button>
          ))}
          {isQuestion && (
            <form
              className="answer"
              onSubmit={(event) => {
                event.preventDefault();
                void answer({ text: String(new FormData(event.currentTarget).get("text")) });
              }}
            >
              <input name="text" required autoComplete="off" aria-label="Your answer" placeholder="Your answer" />
              <button type="submit" className="button primary">
                Answer
              </button>
            </form>
          )}
        </fieldset>
      )}
      {mayAnswer && offline && <p className="hint">You can answer once its machine is back.</p>}
      <Problem text={action.error} />
    </section>
  );
}

/** What the agent wants to do: from the request, or else from the tool call that it names. */
function Subject({ request, chat: { items } }: Omit<RequestCardProps, "row">): ReactNode {
  const item = items.findLast(({ seq }) => seq === request.seq);
  const asked = item?.kind === "request" && isObject(item.detail) ? item.detail.toolCall : undefined;
  if (!isObject(asked)) return null;
  const found = items.findLast((each) => each.kind === "tool" && each.toolCallId === asked.toolCallId);
  const call = found?.kind === "tool" ? found : undefined;
  const content = Array.isArray(asked.content) ? asked.content.filter(isBlock) : (call?.content ?? []);
  return <ToolDetails content={content} rawInput={asked.rawInput ?? call?.rawInput} />;
}
