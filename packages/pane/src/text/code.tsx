import { type ReactNode, useState } from "react";
import { CopyButton } from "../controls/copy-button.tsx";
import { Highlighted } from "./highlight.tsx";

/** Laying out more than this holds the page up, so the rest waits to be asked for. */
const shownChars = 30_000;

/** `text`, or its start and a button for more. */
export function useShortened(text: string, chars = shownChars): [shown: string, more: ReactNode] {
  const [limit, setLimit] = useState(chars);
  if (text.length <= limit) return [text, null];
  return [
    text.slice(0, limit).replace(/[\ud800-\udbff]$/, ""),
    <button key="more" type="button" className="link more" onClick={() => setLimit(Math.max(limit * 4, shownChars))}>
      Show more
    </button>,
  ];
}

export function Code({ code, language = "", label }: { code: string; language?: string; label?: string }): ReactNode {
  const [shown, more] = useShortened(code);
  return (
    <div className="code">
      <div className="code-head">
        <span>{label ?? language}</span>
        <CopyButton text={code} label="Copy code" />
      </div>
      <pre tabIndex={0}>
        <code>
          <Highlighted code={shown} language={language} />
        </code>
        {more}
      </pre>
    </div>
  );
}

/** Any JSON value, for what has no drawing of its own. */
export function Json({ value, label }: { value: unknown; label: string }): ReactNode {
  if (typeof value === "string") return <Code code={value} label={label} />;
  return <Code code={JSON.stringify(value, null, 2)} language="json" label={label} />;
}
