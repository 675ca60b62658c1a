/** Set by the build. */
declare const AFTERSEQ_VERSION: string | undefined;

export const version: string = typeof AFTERSEQ_VERSION === "string" ? AFTERSEQ_VERSION : "0.0.0";
