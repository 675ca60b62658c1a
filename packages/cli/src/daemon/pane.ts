import type { OpenFeature } from "./feature.ts";

export const openPane: OpenFeature = () => ({});
