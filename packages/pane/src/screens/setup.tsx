import type { CallOutput } from "afterseq/client";
import { type ReactNode, useCallback, useState } from "react";
import { NewChat } from "../chat/new-chat.tsx";
import { Bar } from "../controls/bar.tsx";
import { type Fields, FormDialog } from "../controls/form-dialog.tsx";
import { Icon, type IconName } from "../controls/icon.tsx";
import { Problem } from "../controls/problem.tsx";
import { useAction, useAnswer } from "../state/action.ts";
import { allows } from "../state/daemon.ts";
import { usePane } from "../state/pane.ts";
import { useValue } from "../state/value.ts";
import { peerStates, plural } from "../text/labels.ts";

/** The three ways to get chats. With `welcome`, it is the first run. */
export function Setup({ welcome = false }: { welcome?: boolean }): ReactNode {
  const owner = allows(useValue(usePane().daemon.facts), "owner");
  return (
    <>
      {!welcome && <Bar title="Add chats, machines and agents" />}
      <section className="page setup" aria-label="Setup" tabIndex={0}>
        {welcome && (
          <header>
            <h1>Welcome to afterseq</h1>
            <p>Every agent chat on every machine, readable even when that machine is not. Start with any of these.</p>
            {!owner && (
              <p>
                This sign-in cannot change the machine. To do these with a click, run <code>afterseq open</code>.
              </p>
            )}
          </header>
        )}
        <SetupStep icon="import" title="Import your chats">
          {owner ? (
            <Imports />
          ) : (
            <p>
              <code>afterseq import ~/.claude/projects --follow</code> brings in Claude Code's chats. Codex's work too.
            </p>
          )}
        </SetupStep>
        <SetupStep icon="machine" title="Add a machine">
          <p>
            Run <code>afterseq serve</code> on it, then <code>afterseq peer add NAME LINK</code> here with the link that
            it prints, or with <code>ssh://user@host</code>.
          </p>
          {owner && <Peers />}
        </SetupStep>
        <SetupStep icon="agent" title="Add an agent">
          <p>
            Any agent that speaks ACP will do: <code>afterseq agent add opencode -- opencode acp</code>
          </p>
          <Agents />
        </SetupStep>
      </section>
    </>
  );
}

function SetupStep({ icon, title, children }: { icon: IconName; title: string; children: ReactNode }): ReactNode {
  return (
    <div className="setup-step">
      <Icon name={icon} />
      <div>
        <h2>{title}</h2>
        {children}
      </div>
    </div>
  );
}

function Imports(): ReactNode {
  const { mux } = usePane();
  const { value: folders, error } = useAnswer(useCallback(() => mux.call("transcriptFolders", {}), [mux]));
  return (
    <>
      <p>
        {folders?.length === 0
          ? "No chats of Claude Code or Codex were found in their usual folders."
          : "These were found on this machine. New chats follow as they are written."}{" "}
        For other folders, run <code>afterseq import PATH</code>.
      </p>
      <Problem text={error} />
      {folders?.map((folder) => (
        <Import key={folder.path} folder={folder} />
      ))}
    </>
  );
}

function Import({ folder }: { folder: CallOutput<"transcriptFolders">[number] }): ReactNode {
  const { mux } = usePane();
  const action = useAction();
  const [results, setResults] = useState<CallOutput<"importTranscripts">>();
  const run = async (): Promise<void> =>
    setResults(await mux.call("importTranscripts", { paths: [folder.path], follow: true }));
  const chats = new Set(results?.flatMap(({ address }) => address ?? [])).size;
  const [failure, ...others] = results?.filter(({ error }) => error) ?? [];
  return (
    <>
      <div className="setup-item">
        <span>
          <b>{folder.agent}</b> <span className="hint">{`${plural(folder.files, "file")} in ${folder.path}`}</span>
        </span>
        {results || folder.followed ? (
          <span className="state" data-state="live" role="status">
            {results ? `${plural(chats, "chat")} imported` : "Followed"}
          </span>
        ) : (
          <button type="button" className="button primary" disabled={action.busy} onClick={() => action.run(run)}>
            {action.busy ? "Importing…" : "Import"}
          </button>
        )}
      </div>
      <Problem text={action.error} />
      <Problem
        text={failure && `${plural(others.length + 1, "file")} failed, such as ${failure.file}: ${failure.error}`}
      />
    </>
  );
}

function Peers(): ReactNode {
  const { mux, daemon } = usePane();
  const { peers } = useValue(daemon.facts);
  const [adding, setAdding] = useState(false);
  async function add(fields: Fields): Promise<void> {
    await mux.call("peer.add", { name: fields("name"), link: fields("link") });
    await daemon.refresh();
  }
  return (
    <>
      {peers.map(({ name, state, error }) => (
        <div key={name} className="setup-item">
          <span>
            <b>{name}</b> <span className="hint">{error?.message}</span>
          </span>
          <span className="state" data-state={state}>
            {peerStates[state]}
          </span>
        </div>
      ))}
      <div className="buttons">
        <button type="button" className="button" onClick={() => setAdding(true)}>
          Paste a link
        </button>
      </div>
      {adding && (
        <FormDialog title="Add a machine" verb="Add" onClose={() => setAdding(false)} onSubmit={add}>
          <label>
            Name
            <input name="name" required placeholder="devbox" spellCheck={false} autoCapitalize="off" />
          </label>
          <label>
            Link
            <input name="link" required placeholder="https://…/#token=…" spellCheck={false} autoCapitalize="off" />
          </label>
        </FormDialog>
      )}
    </>
  );
}

function Agents(): ReactNode {
  const { mux, daemon } = usePane();
  const facts = useValue(daemon.facts);
  const [starting, setStarting] = useState(false);
  const [adopting, setAdopting] = useState<string>();
  const owner = allows(facts, "owner");
  // Asked again when the dialog closes, which may have added one.
  const { value: [agents, found] = [] } = useAnswer(
    useCallback(
      () => Promise.all([mux.call("agent.ls", {}), owner ? mux.call("agent.found", {}) : []]),
      [mux, owner, adopting],
    ),
  );
  return (
    <>
      {agents?.map(({ name }) => (
        <div key={name} className="setup-item">
          <b>{name}</b>
          {allows(facts, "prompt") && (
            <button type="button" className="button" onClick={() => setStarting(true)}>
              Start a chat
            </button>
          )}
        </div>
      ))}
      {found?.map(({ name, label }) => (
        <div key={name} className="setup-item">
          <span>
            <b>{label}</b> <span className="hint">is installed here</span>
          </span>
          <button
            type="button"
            className="button primary"
            aria-label={`Add ${label}`}
            onClick={() => setAdopting(name)}
          >
            Add
          </button>
        </div>
      ))}
      {adopting && (
        <FormDialog
          title={`Add ${adopting}`}
          verb="Add"
          onClose={() => setAdopting(undefined)}
          onSubmit={(fields) => mux.call("agent.adopt", { name: adopting, root: fields("root") || undefined })}
        >
          <label>
            The folder that its chats may run under
            <input name="root" placeholder="Optional: your home folder" spellCheck={false} autoCapitalize="off" />
          </label>
        </FormDialog>
      )}
      {starting && <NewChat onClose={() => setStarting(false)} />}
    </>
  );
}
