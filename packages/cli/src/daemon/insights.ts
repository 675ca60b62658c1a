import { Insights } from "#insights";
import { locate } from "#store";
import type { OpenFeature } from "./feature.ts";

export const openInsights: OpenFeature = ({ home, host, log }, own) => {
  const insights = new Insights(host.source, () => locate(home.path("insights")), log);
  return {
    own: insights.guard(own),
    calls: insights.calls,
    start: () => insights.start(),
    close: () => insights.close(),
  };
};
