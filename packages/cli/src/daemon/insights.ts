import type { OpenFeature } from "./feature.ts";

export const openInsights: OpenFeature = () => ({});
