import picocolors from "picocolors";

const { NO_COLOR, FORCE_COLOR, TERM } = process.env;
const wanted = FORCE_COLOR ? FORCE_COLOR !== "0" : process.stdout.isTTY === true && TERM !== "dumb";

/** For stdout. Each function returns its text unchanged under NO_COLOR, or when that is no terminal. */
export const colors = picocolors.createColors(wanted && !NO_COLOR);
