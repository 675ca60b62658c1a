import { type Kept, SavedTokens, unshared } from "#server";
import { Settings } from "../home/settings.ts";

/** For `serve({ tokens })`: keeps the hashes of named tokens in a private JSON file, so that they outlast a restart. */
export function tokenFile(path: string): Kept<SavedTokens> {
  return unshared(new Settings(path, SavedTokens, []));
}
