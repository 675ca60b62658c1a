import {
  type ContentBlock,
  headline,
  type MessageItem,
  type NoticeItem,
  type PlanItem,
  type RequestItem,
  type TurnEndItem,
  textOf,
} from "afterseq/client";
import { memo, type ReactNode } from "react";
import { CopyButton } from "../controls/copy-button.tsx";
import { Icon, IconButton, type IconName } from "../controls/icon.tsx";
import { Problem } from "../controls/problem.tsx";
import { useAction } from "../state/action.ts";
import { Json, useShortened } from "../text/code.tsx";
import { formatCount, formatMoment, plural } from "../text/labels.ts";
import { Markdown } from "../text/markdown.tsx";
import { Media } from "../text/media.tsx";
import type { ItemLine, SubagentLine } from "./lines.ts";
import { type Folding, Step } from "./step.tsx";
import { ToolCall } from "./tool-call.tsx";

export interface EntryActions {
  toggle(key: string): void;
  loadStub(seq: number): Promise<void>;
  /** Undefined if the token may not. */
  fork: ((at: { seq: number }) => void) | undefined;
}

interface EntryProps {
  item: ItemLine["item"];
  open: boolean;
  /** Whether it is of a turn that is running now. */
  working: boolean;
  actions: EntryActions;
}

const summaryChars = 160;
const promptChars = 1500;

export const Entry = memo(function Entry({ item, open, working, actions }: EntryProps): ReactNode {
  const folding: Folding = { open, onToggle: () => actions.toggle(String(item.seq)) };
  switch (item.kind) {
    case "message":
      if (item.role === "user") return <Prompt item={item} />;
      if (item.role === "agent") return <Reply item={item} />;
      return (
        <Step
          {...folding}
          icon="thought"
          label="Thought"
          text={headline(textOf(item.content), summaryChars).replaceAll("**", "")}
        >
          <Content blocks={item.content} />
        </Step>
      );
    case "tool":
      return <ToolCall {...folding} item={item} working={working} />;
    case "plan":
      return <Plan item={item} />;
    case "request":
      return <PastRequest {...folding} item={item} />;
    case "turn-end":
      return <TurnEnd item={item} onFork={actions.fork} />;
    case "notice":
      return <Notice {...folding} item={item} actions={actions} />;
    case "event":
      return (
        <div className={item.text === undefined ? undefined : "event"}>
          {item.text !== undefined && <Plain text={item.text} />}
          <Step {...folding} icon="tool" text={item.type}>
            <Json value={item.event} label={`Record ${item.seq}`} />
          </Step>
        </div>
      );
  }
});

export function SubagentEntry(props: { line: SubagentLine; open: boolean; actions: EntryActions }): ReactNode {
  const { line, open, actions } = props;
  const aside = plural(line.steps, "step");
  return (
    <Step
      icon="agent"
      label="Subagent"
      text={line.title}
      aside={aside}
      open={open}
      onToggle={() => actions.toggle(line.key)}
    />
  );
}

function Plain({ text, chars }: { text: string; chars?: number }): ReactNode {
  return <p className="plain">{useShortened(text, chars)}</p>;
}

function Content({ blocks, plain = false }: { blocks: readonly ContentBlock[]; plain?: boolean }): ReactNode {
  return blocks.map((block, i) => {
    if (typeof block.text !== "string") return <Media key={i} block={block} />;
    return plain ? (
      <Plain key={i} text={block.text.trim()} chars={promptChars} />
    ) : (
      <Markdown key={i} text={block.text} />
    );
  });
}

function Prompt({ item }: { item: MessageItem }): ReactNode {
  return (
    <article className="prompt" aria-label="Prompt" title={formatMoment(item.at)}>
      <Content blocks={item.content} plain />
    </article>
  );
}

function Reply({ item }: { item: MessageItem }): ReactNode {
  return (
    <article className="reply" aria-label="Reply">
      <Content blocks={item.content} />
      <CopyButton text={textOf(item.content)} label="Copy reply" />
    </article>
  );
}

const planMarks = new Map<string, [IconName, string]>([
  ["completed", ["done", "Done"]],
  ["in_progress", ["clock", "In progress"]],
]);

function Plan({ item: { entries } }: { item: PlanItem }): ReactNode {
  const done = entries.filter(({ status }) => status === "completed").length;
  return (
    <div className="plan">
      <p>
        <b>Plan</b> {done} of {entries.length} done
      </p>
      <ol>
        {entries.map(({ content, status }, i) => {
          const [icon, label] = planMarks.get(status) ?? ["circle", "To do"];
          return (
            <li key={i} data-mark={icon}>
              <span role="img" aria-label={label}>
                <Icon name={icon} />
              </span>
              {content}
            </li>
          );
        })}
      </ol>
    </div>
  );
}

function PastRequest({ item, ...folding }: Folding & { item: RequestItem }): ReactNode {
  const outcomes = { open: "Not answered", cancelled: "Cancelled", answered: item.answer ?? "Answered" };
  const label = item.requestKind === "question" ? "Question" : "Permission";
  return (
    <Step {...folding} icon="shield" label={label} text={item.title} aside={headline(outcomes[item.outcome], 40)}>
      <Plain text={`${item.title}\n${outcomes[item.outcome]}`} />
      {item.detail !== undefined && <Json value={item.detail} label="Request" />}
    </Step>
  );
}

const endings = new Map([
  ["end_turn", ""],
  ["cancelled", "Stopped"],
  ["interrupted", "Interrupted"],
  ["unfinished", "The transcript ends here"],
  ["error", "Failed"],
  ["max_tokens", "Stopped at the token limit"],
  ["max_turn_requests", "Stopped at the request limit"],
  ["refusal", "Refused"],
]);

function TurnEnd({ item, onFork }: { item: TurnEndItem; onFork: EntryActions["fork"] }): ReactNode {
  const { input, output, cacheRead, cacheWrite } = item.tokens;
  const tokens = input + output + cacheRead + cacheWrite;
  const facts = [
    endings.get(item.reason) ?? item.reason,
    formatMoment(item.at),
    tokens > 0 && `${formatCount(tokens)} tokens`,
  ];
  return (
    <>
      {item.error && (
        <div className="notice" data-level="error">
          <Icon name="alert" />
          <Plain text={item.error} />
        </div>
      )}
      <div className="turn-end">
        {facts.filter(Boolean).join(" · ")}
        {onFork && <IconButton icon="fork" label="Fork from here" onClick={() => onFork({ seq: item.seq })} />}
      </div>
    </>
  );
}

function Notice({ item, actions, ...folding }: Folding & { item: NoticeItem; actions: EntryActions }): ReactNode {
  const fetching = useAction();
  if (item.detail !== undefined) {
    return (
      <Step {...folding} icon="alert" text={item.text}>
        <Markdown text={item.detail} />
      </Step>
    );
  }
  return (
    <div className="notice" data-level={item.level}>
      <Icon name="alert" />
      <div>
        <Plain text={item.text} chars={2 * summaryChars} />
        {item.stub && (
          <button
            type="button"
            className="link"
            disabled={fetching.busy}
            onClick={() => fetching.run(() => actions.loadStub(item.seq))}
          >
            {fetching.busy ? "Fetching…" : "Fetch it"}
          </button>
        )}
        <Problem text={fetching.error} />
      </div>
    </div>
  );
}
