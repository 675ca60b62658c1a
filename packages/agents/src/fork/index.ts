export { forkSession } from "./fork.ts";
export { launch } from "./launcher.ts";
