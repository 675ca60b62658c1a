import type { OpenFeature } from "./feature.ts";

export const openFronts: OpenFeature = () => ({});
