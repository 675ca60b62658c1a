import type { CallOutput } from "afterseq/client";
import { type ReactNode, useCallback, useState } from "react";
import { Bar } from "../controls/bar.tsx";
import { Problem } from "../controls/problem.tsx";
import { useAnswer } from "../state/action.ts";
import { usePane } from "../state/pane.ts";
import { hrefOf } from "../state/route.ts";
import { formatCost, formatCount, plural } from "../text/labels.ts";
import { addDays, type Measure, seriesOf, UsageChart } from "./usage-chart.tsx";

type Report = CallOutput<"usage">;

const periods = { "7 days": 7, "30 days": 30, All: undefined };
const measures: Record<string, Measure> = { Cost: "totalCost", Tokens: "totalTokens" };
const chatsShown = 10;

function today(): string {
  const now = new Date();
  return new Date(now.getTime() - now.getTimezoneOffset() * 60_000).toISOString().slice(0, 10);
}

export function Usage({ address }: { address: string | undefined }): ReactNode {
  const { mux } = usePane();
  const [days, setDays] = useState<number>();
  const [chosen, setChosen] = useState<Measure>();
  const since = days === undefined ? undefined : addDays(today(), 1 - days);
  const { value: report, error } = useAnswer(
    useCallback(
      () => mux.call("usage", { address, since, tz: Intl.DateTimeFormat().resolvedOptions().timeZone }),
      [mux, address, since],
    ),
  );
  const measure = chosen ?? (report?.totals.totalCost ? "totalCost" : "totalTokens");
  return (
    <>
      <Bar title="Usage" about={address ? (report?.sessions[0]?.title ?? address) : "Every chat"} />
      <section className="page wide" aria-label="Usage" tabIndex={0}>
        <div className="choices">
          <Choice label="Period" options={periods} value={days} onChange={setDays} />
          <Choice label="Chart" options={measures} value={measure} onChange={setChosen} />
        </div>
        <Problem text={error} />
        {report?.daily.length === 0 && <p className="hint">No agent reported any usage in this period.</p>}
        {report && report.daily.length > 0 && (
          <>
            <Totals report={report} />
            <UsageChart report={report} measure={measure} period={since ? [since, today()] : undefined} />
            <Tables report={report} measure={measure} />
          </>
        )}
      </section>
    </>
  );
}

interface ChoiceProps<T> {
  label: string;
  options: Record<string, T>;
  value: T;
  onChange: (value: T) => void;
}

function Choice<T>({ label, options, value, onChange }: ChoiceProps<T>): ReactNode {
  return (
    <fieldset className="choice" aria-label={label}>
      {Object.entries(options).map(([name, option]) => (
        <button key={name} type="button" aria-pressed={option === value} onClick={() => onChange(option)}>
          {name}
        </button>
      ))}
    </fieldset>
  );
}

function Totals({ report: { totals, gaps } }: { report: Report }): ReactNode {
  const figures = {
    Cost: formatCost(totals.totalCost),
    Input: formatCount(totals.input),
    Output: formatCount(totals.output),
    "Cache write": formatCount(totals.cacheWrite),
    "Cache read": formatCount(totals.cacheRead),
  };
  return (
    <>
      <dl className="figures">
        {Object.entries(figures).map(([name, figure]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{figure}</dd>
          </div>
        ))}
      </dl>
      <p className="hint">
        {totals.unpricedTokens > 0 &&
          `The cost leaves out ${formatCount(totals.unpricedTokens)} tokens with no known price. `}
        {gaps.length > 0 && `${plural(gaps.length, "chat")} counted from a copy that is partial or may be out of date.`}
      </p>
    </>
  );
}

function Tables({ report, measure }: { report: Report; measure: Measure }): ReactNode {
  const series = seriesOf(report, measure);
  const biggest = <T extends Report["totals"]>(list: T[]): T[] =>
    list.toSorted((a, b) => (b[measure] ?? 0) - (a[measure] ?? 0));
  const models = biggest(report.models).map((each) => ({
    ...each,
    key: `${each.provider} ${each.model}`,
    name: (
      <span className="legend" data-series={series(each.model)}>
        {each.model ?? "Unknown model"}
      </span>
    ),
  }));
  const chats = biggest(report.sessions)
    .slice(0, chatsShown)
    .map(({ address, ...each }) => ({
      ...each,
      key: `${address} ${each.generation}`,
      name: each.deleted ? "A deleted chat" : <a href={hrefOf({ screen: "chat", address })}>{each.title ?? address}</a>,
    }));
  return Object.entries({ Model: models, Chat: chats }).map(([heading, lines]) => (
    <table key={heading} className="usage-table">
      <thead>
        <tr>
          <th>{heading}</th>
          <th>Tokens</th>
          <th>Cost</th>
        </tr>
      </thead>
      <tbody>
        {lines.map(({ key, name, totalTokens, totalCost }) => (
          <tr key={key}>
            <td>{name}</td>
            <td>{formatCount(totalTokens)}</td>
            <td>{formatCost(totalCost)}</td>
          </tr>
        ))}
      </tbody>
    </table>
  ));
}
