import type { CallOutput } from "afterseq/client";
import type { ReactNode } from "react";
import { formatCost, formatCount, formatDay } from "../text/labels.ts";

type Report = CallOutput<"usage">;
export type Measure = "totalCost" | "totalTokens";

/** The colours that the styles define. Models beyond them share the last. */
const colours = 7;
/** A longer stretch shows only the days that had usage. */
const maxCalendarDays = 92;
const maxLabels = 6;

export function addDays(day: string, count: number): string {
  const date = new Date(day);
  date.setUTCDate(date.getUTCDate() + count);
  return date.toISOString().slice(0, 10);
}

/** Gives each model its colour, the biggest first. */
export function seriesOf({ models }: Report, measure: Measure): (model: string | null) => number {
  const ranked = [
    ...new Set(models.toSorted((a, b) => (b[measure] ?? 0) - (a[measure] ?? 0)).map(({ model }) => model)),
  ];
  return (model) => Math.min(ranked.indexOf(model), colours - 1);
}

function daysOf({ daily }: Report, period: [string, string] | undefined): string[] {
  const used = daily.map(({ date }) => date);
  const [first = "", last = ""] = period ?? [used[0], used.at(-1)];
  const count = (Date.parse(last) - Date.parse(first)) / 86_400_000 + 1;
  return count <= maxCalendarDays ? Array.from({ length: count }, (_, i) => addDays(first, i)) : used;
}

/** A round number, at or above `value`, whose half is round too. */
function roundUp(value: number): number {
  const unit = 10 ** Math.floor(Math.log10(value || 1));
  return unit * ([1, 2, 3, 4, 6, 8].find((step) => step * unit >= value) ?? 10);
}

interface UsageChartProps {
  report: Report;
  measure: Measure;
  /** The first and last day. By default, those of the report. */
  period: [string, string] | undefined;
}

/** A bar for each day, stacked by model. */
export function UsageChart({ report, measure, period }: UsageChartProps): ReactNode {
  const days = daysOf(report, period);
  const byDate = new Map(report.daily.map((day) => [day.date, day]));
  const series = seriesOf(report, measure);
  const format = measure === "totalCost" ? formatCost : formatCount;
  const top = roundUp(Math.max(...report.daily.map((day) => day[measure] ?? 0)));
  const spansYears = days[0]?.slice(0, 4) !== days.at(-1)?.slice(0, 4);
  const labelEvery = Math.ceil(days.length / maxLabels);
  return (
    <figure className="chart" aria-label={`${measure === "totalCost" ? "Cost" : "Tokens"} by day and model`}>
      <div className="chart-axis" aria-hidden="true">
        {[top, top / 2, 0].map((value) => (
          <span key={value}>{format(value)}</span>
        ))}
      </div>
      <div className="chart-bars">
        {days.map((date, i) => {
          const models = byDate.get(date)?.models.toSorted((a, b) => series(a.model) - series(b.model)) ?? [];
          const lines = models.map((each) => `${each.model ?? "Unknown model"}: ${format(each[measure] ?? 0)}`);
          const summary = [date, ...lines].join("\n");
          return (
            <div key={date} role="img" aria-label={summary} title={summary}>
              {models.map((each, j) => (
                <i
                  key={j}
                  data-series={series(each.model)}
                  style={{ height: `${(100 * (each[measure] ?? 0)) / top}%` }}
                />
              ))}
              {i % labelEvery === 0 && (
                <span>
                  {formatDay(date)}
                  <br />
                  {spansYears && date.slice(0, 4)}
                </span>
              )}
            </div>
          );
        })}
      </div>
    </figure>
  );
}
