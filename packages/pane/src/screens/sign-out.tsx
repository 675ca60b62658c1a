import type { ReactNode } from "react";
import { FormDialog } from "../controls/form-dialog.tsx";
import { Problem } from "../controls/problem.tsx";
import { usePane } from "../state/pane.ts";
import { signOut } from "../state/sign-in.ts";
import { useValue } from "../state/value.ts";
import { plural } from "../text/labels.ts";

export function SignOut({ onClose }: { onClose: () => void }): ReactNode {
  const unsent = useValue(usePane().tabs.outbox).length;
  return (
    <FormDialog title="Sign out?" verb="Sign out" danger onClose={onClose} onSubmit={async () => signOut()}>
      <p>This removes the token, the copies and the drafts from this browser. The chats stay on their machines.</p>
      {unsent > 0 && <Problem text={`${plural(unsent, "prompt")} not yet sent may be lost.`} />}
    </FormDialog>
  );
}
