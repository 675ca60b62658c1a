import { Insights } from "#insights";
import { locate } from "#store";
import type { OpenFeature } from "./feature.ts";

export const openInsights: OpenFeature = ({ home, host, journal, log }, own) => {
  const shared = journal.settings !== undefined;
  const insights = new Insights(host.source, () => locate(home.path("insights")), { shared, log });
  return {
    own: insights.guard(own),
    calls: insights.calls,
    start: () => insights.start(),
    close: () => insights.close(),
  };
};
