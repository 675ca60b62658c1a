import type { ReactNode } from "react";
import { Problem } from "../controls/problem.tsx";
import { signIn, signOut } from "../state/sign-in.ts";

/** With a `problem`, this browser has a token that does not work. */
export function SignIn({ problem }: { problem?: string }): ReactNode {
  return (
    <main className="sign-in">
      <img src="icon.svg" alt="" />
      <h1>Sign in to afterseq</h1>
      <Problem text={problem} />
      <p>
        On the machine that serves this page, run <code>afterseq open</code>. For a phone, run{" "}
        <code>afterseq token add phone --scope prompt --peers --qr</code> and scan the code.
      </p>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          signIn(String(new FormData(event.currentTarget).get("link")));
        }}
      >
        <input
          name="link"
          type="password"
          required
          autoComplete="off"
          aria-label="Link or token"
          placeholder="Or paste a link or a token"
        />
        <button type="submit" className="button primary">
          Sign in
        </button>
      </form>
      {problem && (
        <button type="button" className="link" onClick={signOut}>
          Remove the copies from this browser
        </button>
      )}
    </main>
  );
}
