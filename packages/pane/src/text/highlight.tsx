import { type ReactNode, useEffect, useState } from "react";
import type { HighlightRequest, Span } from "./highlighter.ts";

const maxChars = 20_000;
/** Code that is still streaming is highlighted this often. */
const pauseMs = 120;

let worker: Worker | undefined;
let lastId = 0;
const waiting = new Map<number, (spans: Span[]) => void>();

function highlight(code: string, language: string): Promise<Span[]> {
  if (!worker) {
    worker = new Worker(new URL("./highlighter.ts", import.meta.url));
    worker.onmessage = ({ data }: MessageEvent<{ id: number; spans: Span[] }>) => {
      waiting.get(data.id)?.(data.spans);
      waiting.delete(data.id);
    };
  }
  const request: HighlightRequest = { id: ++lastId, code, language };
  worker.postMessage(request);
  return new Promise((resolve) => waiting.set(request.id, resolve));
}

/** `code` at once, and in colour as far as it has been highlighted. */
export function Highlighted({ code, language }: { code: string; language: string }): ReactNode {
  const [done, setDone] = useState<{ code: string; nodes: ReactNode }>({ code: "", nodes: null });
  const [busy, setBusy] = useState(false);
  const wanted = code.slice(0, maxChars);
  useEffect(() => {
    if (busy || language === "" || done.code === wanted) return;
    setBusy(true);
    void highlight(wanted, language).then((spans) => {
      const nodes = spans.map(([text, classes], i) =>
        classes === "" ? (
          text
        ) : (
          <span key={i} className={classes}>
            {text}
          </span>
        ),
      );
      setDone({ code: wanted, nodes: spans.length > 0 ? nodes : wanted });
      setTimeout(() => setBusy(false), pauseMs);
    });
  }, [busy, done.code, wanted, language]);
  if (!code.startsWith(done.code)) return code;
  return (
    <>
      {done.nodes}
      {code.slice(done.code.length)}
    </>
  );
}
