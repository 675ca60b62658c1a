import { type Row, systemRuntime } from "afterseq/client";
import { type KeyboardEvent, type ReactNode, useEffect, useLayoutEffect, useRef } from "react";
import { Icon } from "../controls/icon.tsx";
import { Problem } from "../controls/problem.tsx";
import { useAction } from "../state/action.ts";
import type { Draft } from "../state/draft.ts";
import { usePane } from "../state/pane.ts";
import type { ReadingSnapshot } from "../state/reading.ts";

interface ComposerProps {
  row: Row;
  chat: ReadingSnapshot;
  draft: Draft;
  onSent: () => void;
}

/** There, Enter is for a new line, and focus brings up a keyboard that covers the chat. */
const touch = matchMedia("(pointer: coarse)");

export function Composer({ row, chat, draft, onSent }: ComposerProps): ReactNode {
  const { mux, tabs } = usePane();
  const field = useRef<HTMLTextAreaElement>(null);
  /** A send that failed may still have landed, so the same text goes again under the same id. */
  const attempt = useRef<{ text: string; promptId: string }>(undefined);
  const [sending, stopping] = [useAction(), useAction()];
  const { text } = draft;

  useEffect(() => {
    // Someone who moves through the list by keyboard keeps their place.
    if (!touch.matches && !document.querySelector(".chat-link:focus-visible, dialog[open]")) field.current?.focus();
  }, []);
  useLayoutEffect(() => {
    if (!field.current || CSS.supports("field-sizing", "content")) return;
    field.current.style.height = "0";
    field.current.style.height = `${field.current.scrollHeight}px`;
  }, [text]);

  function send(): void {
    if (sending.busy || text.trim() === "") return;
    if (attempt.current?.text !== text) attempt.current = { text, promptId: systemRuntime.newId() };
    const options = { promptId: attempt.current.promptId, cursor: chat.cursor ?? row.cursor };
    void sending.run(async () => {
      await tabs.deliver({ kind: "prompt", row, content: [{ type: "text", text: text.trim() }], options });
      // Only now is it safe to let go of. What was typed meanwhile stays.
      attempt.current = undefined;
      draft.change((now) => (now.startsWith(text) ? now.slice(text.length) : now));
      onSent();
    });
  }

  function onKeyDown(event: KeyboardEvent): void {
    if (event.key !== "Enter" || event.shiftKey || event.nativeEvent.isComposing) return;
    if (touch.matches && !event.metaKey && !event.ctrlKey) return;
    event.preventDefault();
    send();
  }

  const { promptId } = row;
  const offline = chat.freshness === "stale";
  const hint = offline ? "Queue a message for when it is back" : promptId ? "Queue a message" : `Message ${row.agent}`;
  return (
    <>
      <Problem text={sending.error ? `Not sent. ${sending.error}` : stopping.error} />
      <div className="composer">
        <textarea
          ref={field}
          rows={1}
          aria-label="Message"
          placeholder={hint}
          value={text}
          onChange={({ target }) => draft.change(() => target.value)}
          onKeyDown={onKeyDown}
        />
        {promptId !== null && !offline && (
          <button
            type="button"
            className="round stop"
            aria-label="Stop"
            title="Stop this turn"
            disabled={stopping.busy}
            onClick={() => stopping.run(() => mux.handle(row).cancel(promptId))}
          >
            <Icon name="stop" />
          </button>
        )}
        <button
          type="button"
          className="round"
          aria-label="Send"
          disabled={sending.busy || text.trim() === ""}
          onClick={send}
        >
          <Icon name="up" />
        </button>
      </div>
    </>
  );
}
