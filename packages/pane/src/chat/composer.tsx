import { type Row, systemRuntime } from "afterseq/client";
import { type KeyboardEvent, type ReactNode, useEffect, useLayoutEffect, useRef, useState } from "react";
import { Icon } from "../controls/icon.tsx";
import { Problem } from "../controls/problem.tsx";
import { useAction } from "../state/action.ts";
import type { Draft } from "../state/draft.ts";
import { usePane } from "../state/pane.ts";
import type { ReadingSnapshot } from "../state/reading.ts";
import { AttachButton, type Attachment, Attachments, blockOf, readAttachment } from "./attachments.tsx";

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
  /** A send that failed may still have landed, so the same prompt goes again under the same id. */
  const attempt = useRef<{ text: string; images: Attachment[]; promptId: string }>(undefined);
  const [sending, stopping, attaching] = [useAction(), useAction(), useAction()];
  const [images, setImages] = useState<Attachment[]>([]);
  const { text } = draft;
  const ready = !sending.busy && !attaching.busy && (text.trim() !== "" || images.length > 0);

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
    if (!ready) return;
    if (attempt.current?.text !== text || attempt.current.images !== images) {
      attempt.current = { text, images, promptId: systemRuntime.newId() };
    }
    const content = [...(text.trim() ? [{ type: "text", text: text.trim() }] : []), ...images.map(blockOf)];
    const options = { promptId: attempt.current.promptId, cursor: chat.cursor ?? row.cursor };
    void sending.run(async () => {
      await tabs.deliver({ kind: "prompt", row, content, options });
      // Only now is it safe to let go of. What was typed meanwhile stays.
      attempt.current = undefined;
      draft.change((now) => (now.startsWith(text) ? now.slice(text.length) : now));
      setImages((now) => now.filter((image) => !images.includes(image)));
      onSent();
    });
  }

  function attach(files: File[]): void {
    void attaching.run(async () => {
      const read = await Promise.all(files.map(readAttachment));
      setImages((now) => [...now, ...read]);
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
  const hint = offline ? "Queue a message for later" : promptId ? "Queue a message" : `Message ${row.agent}`;
  return (
    <>
      <Problem text={sending.error ? `Not sent. ${sending.error}` : (attaching.error ?? stopping.error)} />
      <Attachments list={images} onRemove={(image) => setImages(images.filter((each) => each !== image))} />
      <div className="composer">
        <AttachButton onFiles={attach} />
        <textarea
          ref={field}
          rows={1}
          aria-label="Message"
          placeholder={hint}
          value={text}
          onChange={({ target }) => draft.change(() => target.value)}
          onKeyDown={onKeyDown}
          // Text that is copied from a spreadsheet comes with a picture of itself, which is not wanted.
          onPaste={({ clipboardData }) => clipboardData.getData("text") || attach([...clipboardData.files])}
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
        <button type="button" className="round" aria-label="Send" disabled={!ready} onClick={send}>
          <Icon name="up" />
        </button>
      </div>
    </>
  );
}
