import type { OpenFeature } from "./feature.ts";

export const openAgents: OpenFeature = () => ({});
