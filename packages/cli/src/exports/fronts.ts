import { type Kept, SavedTokens, unshared } from "#server";
import { Settings } from "../home/settings.ts";

export {
  type AcpOptions,
  type Message,
  type Messages,
  type MessagesOptions,
  openRetention,
  type RetentionOptions,
  readMessages,
  restrict,
  type StdioOptions,
  type StdioServer,
  serveAcp,
  serveMcp,
} from "#server";

/** For `serve({ tokens })`: keeps the hashes of named tokens in a private JSON file, so that they outlast a restart. */
export function tokenFile(path: string): Kept<SavedTokens> {
  return unshared(new Settings(path, SavedTokens, []));
}
