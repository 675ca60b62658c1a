import type { OpenFeature } from "./feature.ts";

export const openImports: OpenFeature = () => ({});
