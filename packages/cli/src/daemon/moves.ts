import type { OpenFeature } from "./feature.ts";

export const openMoves: OpenFeature = () => ({});
