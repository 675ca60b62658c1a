import { messageOf } from "afterseq/client";
import { useEffect, useState } from "react";
import { usePane } from "./pane.ts";
import { useValue } from "./value.ts";

interface Action {
  busy: boolean;
  /** Why the last run failed. */
  error: string | undefined;
  run(work: () => Promise<unknown>): Promise<void>;
}

/** Something that the user sets off, and that can take time or fail. */
export function useAction(): Action {
  const [state, setState] = useState<Omit<Action, "run">>({ busy: false, error: undefined });
  async function run(work: () => Promise<unknown>): Promise<void> {
    setState({ busy: true, error: undefined });
    const error = await work().then(() => undefined, messageOf);
    setState({ busy: false, error });
  }
  return { ...state, run };
}

export interface Answer<T> {
  /** The last answer, which stays while the next is awaited. */
  value?: T | undefined;
  error?: string | undefined;
}

/** Asks the daemon: again whenever `ask` changes, and whenever the link comes or goes. */
export function useAnswer<T>(ask: () => Promise<T>): Answer<T> {
  const linked = useValue(usePane().daemon.linked);
  const [answer, setAnswer] = useState<Answer<T>>({});
  useEffect(() => {
    let wanted = true;
    ask().then(
      (value) => wanted && setAnswer({ value }),
      (error) =>
        wanted && setAnswer({ error: linked ? messageOf(error) : "This needs the daemon, which is out of reach." }),
    );
    return () => {
      wanted = false;
    };
  }, [ask, linked]);
  return answer;
}
