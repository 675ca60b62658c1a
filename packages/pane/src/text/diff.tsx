import { structuredPatch } from "diff";
import { memo, type ReactNode, useMemo } from "react";
import { useShortened } from "./code.tsx";

export interface Change {
  path: string;
  oldText: string;
  newText: string;
}

/** Past this many edits the search for the shortest diff is given up, and the whole text counts as replaced. */
const maxEditLength = 300;
const shownChars = 20_000;
/** Bigger changes are compared only when they are opened. */
const countedChars = 50_000;

const linesOf = (text: string): string[] => (text === "" ? [] : text.replace(/\n$/, "").split("\n"));

/** Lines that start with `+`, `-` or a space, and `…` between hunks. */
function diffLines({ oldText, newText }: Change): string[] {
  const ended = (text: string): string => text.replace(/([^\n])$/, "$1\n");
  const patch = structuredPatch("", "", ended(oldText), ended(newText), "", "", { context: 3, maxEditLength });
  if (patch) return patch.hunks.flatMap(({ lines }, i) => (i > 0 ? ["…", ...lines] : lines));
  return [...linesOf(oldText).map((line) => `-${line}`), ...linesOf(newText).map((line) => `+${line}`)];
}

export const DiffCounts = memo(function DiffCounts({ changes }: { changes: Change[] }): ReactNode {
  if (changes.reduce((sum, { oldText, newText }) => sum + oldText.length + newText.length, 0) > countedChars)
    return null;
  const lines = changes.flatMap(diffLines);
  const count = (sign: string): number => lines.filter((line) => line[0] === sign).length;
  return (
    <>
      <span className="added">+{count("+")}</span> <span className="removed">−{count("-")}</span>
    </>
  );
});

export function Diff({ path, oldText, newText }: Change): ReactNode {
  const text = useMemo(() => diffLines({ path, oldText, newText }).join("\n"), [path, oldText, newText]);
  const [shown, more] = useShortened(text, shownChars);
  return (
    <div className="code diff">
      <div className="code-head">
        <span>{path}</span>
      </div>
      <pre tabIndex={0}>
        <code>
          {linesOf(shown).map((line, i) => {
            const Line = line[0] === "+" ? "ins" : line[0] === "-" ? "del" : "span";
            return (
              <Line key={i} data-sign={line[0]}>
                {line.slice(1)}
                {"\n"}
              </Line>
            );
          })}
        </code>
        {more}
      </pre>
    </div>
  );
}
