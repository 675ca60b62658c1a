import { useVirtualizer } from "@tanstack/react-virtual";
import { type ReactNode, useCallback, useEffect, useLayoutEffect, useMemo, useRef, useState } from "react";
import { Icon, Spinner } from "../controls/icon.tsx";
import { Boundary } from "../controls/problem.tsx";
import type { Reading, ReadingSnapshot } from "../state/reading.ts";
import { formatMoment, machineOf } from "../text/labels.ts";
import { Entry, type EntryActions, SubagentEntry } from "./entry.tsx";
import { type Line, linesOf, subagentKey } from "./lines.ts";

interface TimelineProps {
  chat: ReadingSnapshot;
  reading: Reading;
  /** The record to show, in place of the end. */
  seq: number | undefined;
  /** Counts the prompts sent from here. Each takes the reader to the end. */
  sent: number;
  onFork: EntryActions["fork"];
}

const padding = { start: 64, end: 44 };
/** A reader this close to the end is at it, and is kept there. */
const endPx = 48;
const awayPx = 240;
/** Older records are read while the reader is still this far from the first. */
const olderPx = 1500;
/** With fewer lines than this, every one is needed to fill the screen. */
const fewLines = 30;

const estimate = (line: Line | undefined): number =>
  line?.kind === "item" && line.item.kind === "message" && line.item.role !== "thought" ? 88 : 32;

export function Timeline({ chat, reading, seq, sent, onFork }: TimelineProps): ReactNode {
  const { items, row, hasOlder, olderError, loading, firstSeq } = chat;
  const scroller = useRef<HTMLDivElement>(null);
  const [open, setOpen] = useState<ReadonlySet<string>>(new Set());
  const readsBack = hasOlder && !olderError;
  const found =
    seq === undefined || (seq < firstSeq && readsBack) ? undefined : items.findLast((item) => item.seq <= seq);
  const requests = row?.rescued ? undefined : row?.requests;
  const lines = useMemo(() => {
    // An open request has a card of its own, by the composer.
    const all = linesOf(
      requests?.length ? items.filter((item) => !requests.some(({ seq }) => seq === item.seq)) : items,
      open,
    );
    // The first line may turn out to begin earlier. The reader's place must not be held by a line that then changes.
    return readsBack && all.length > fewLines && all[0]?.seq !== found?.seq ? all.slice(1) : all;
  }, [items, requests, open, readsBack, found?.seq]);
  const list = useVirtualizer({
    count: lines.length,
    getScrollElement: () => scroller.current,
    getItemKey: useCallback((index: number) => lines[index]?.key ?? index, [lines]),
    estimateSize: (index) => estimate(lines[index]),
    // So that the first lines drawn are the last, and not a screenful that is thrown away.
    initialOffset: () => lines.reduce((sum, line) => sum + estimate(line), 0),
    anchorTo: "end",
    followOnAppend: true,
    scrollEndThreshold: endPx,
    paddingStart: padding.start,
    paddingEnd: padding.end,
    overscan: 4,
    directDomUpdates: true,
    directDomUpdatesMode: "position",
  });
  const actions = useMemo<EntryActions>(
    () => ({
      toggle: (key) =>
        setOpen((old) => new Set(old.has(key) ? [...old].filter((each) => each !== key) : [...old, key])),
      loadStub: (at) => reading.loadStub(at),
      fork: onFork,
    }),
    [reading, onFork],
  );

  useLayoutEffect(() => list.scrollToEnd(), [list, sent]);
  // A card, a longer draft or a phone's keyboard takes room from below, which must not take the reader off the end.
  useLayoutEffect(() => {
    const element = scroller.current;
    if (!element) return;
    let height = element.clientHeight;
    const observer = new ResizeObserver(() => {
      const lostPx = height - element.clientHeight;
      height = element.clientHeight;
      if (lostPx > 0 && list.isAtEnd(endPx + lostPx)) list.scrollToEnd();
    });
    observer.observe(element);
    return () => observer.disconnect();
  }, [list]);

  const drawn = list.getVirtualItems();
  const nearStart = (list.scrollOffset ?? 0) < olderPx;
  const sought = seq !== undefined && seq < firstSeq ? seq : undefined;
  useEffect(() => {
    if (readsBack && !loading && (nearStart || sought !== undefined)) void reading.loadOlder(sought);
  }, [reading, readsBack, loading, nearStart, sought]);

  const reached = useRef<number>(undefined);
  useLayoutEffect(() => {
    if (!found || reached.current === seq) return;
    const keys = [String(found.seq), ...(found.subagent === undefined ? [] : [subagentKey(found.subagent)])];
    if (!keys.every((key) => open.has(key))) return setOpen(new Set([...open, ...keys]));
    reached.current = seq;
    list.scrollToIndex(
      lines.findIndex((line) => line.seq === found.seq),
      { align: "center" },
    );
  });

  const working = row?.status === "running" && row.agent !== null && chat.freshness !== "stale";
  const belowPx = list.getTotalSize() - (list.scrollOffset ?? 0) - (list.scrollRect?.height || Infinity);
  const turnSeq = working ? (items.findLast(({ kind }) => kind === "turn-end")?.seq ?? 0) : 0;
  return (
    <div className="timeline-frame">
      <section ref={scroller} className="timeline" aria-label="Messages" tabIndex={0}>
        <div ref={list.containerRef} className="lines">
          <p className="timeline-start">{describeStart(chat)}</p>
          {drawn.map(({ index, key }) => {
            const line = lines[index];
            if (!line) return null;
            const nested = line.kind === "item" && line.item.subagent !== undefined;
            const className = `line${nested ? " nested" : ""}${line.seq === found?.seq ? " found" : ""}`;
            return (
              <div key={key} ref={list.measureElement} data-index={index} className={className}>
                <Boundary>
                  {line.kind === "item" ? (
                    <Entry
                      item={line.item}
                      open={open.has(line.key)}
                      working={working && line.seq > turnSeq}
                      actions={actions}
                    />
                  ) : (
                    <SubagentEntry line={line} open={open.has(line.key)} actions={actions} />
                  )}
                </Boundary>
              </div>
            );
          })}
          <p className="timeline-end" role="status">
            {working && <span className="working">Working</span>}
          </p>
        </div>
      </section>
      {belowPx > awayPx && (
        <button type="button" className="to-end" aria-label="Go to the end" onClick={() => list.scrollToEnd()}>
          <Icon name="down" />
        </button>
      )}
    </div>
  );
}

function describeStart({ row, hasOlder, olderError, firstSeq }: ReadingSnapshot): ReactNode {
  if (!row) return null;
  if (!hasOlder) return formatMoment(row.createdAt);
  if (!olderError) return <Spinner label="Loading older messages" />;
  const start = `This copy does not reach the start: it begins at record ${firstSeq.toLocaleString("en")}.`;
  if (row.rescued) return start;
  return `${start} ${olderError.code === "unreachable" ? `The rest is on ${machineOf(row)}.` : olderError.message}`;
}
