import type { PeerOptions } from "#client";
import { AfterseqError } from "#core";
import { stdioPeer } from "./exec.ts";
import { describeEnding, type Ending } from "./shell.ts";
import { shellQuote } from "./shell-quote.ts";

export const isSshLink = (link: string): boolean => /^\s*ssh:/i.test(link);

/** No leading dash, which ssh would take for an option, and nothing that a ProxyCommand's shell would act on. */
const hostPattern = /^\w[\w.-]*$|^\[[0-9a-f:.]+\]$/i;
const userPattern = /^\w[\w.@+-]*$/;

/** The ssh command for `ssh://[USER@]HOST[:PORT][/HOME][?path=FOLDER]`. Its errors never repeat the link. */
export function sshCommand(link: string): [string, ...string[]] {
  const bad = (fault: string): AfterseqError =>
    new AfterseqError("invalid", `Bad ssh link: ${fault}. One looks like ssh://user@host or ssh://host:2222/srv/home.`);
  const decode = (text: string): string => {
    if (/%(?![2-9a-f][0-9a-f])/i.test(text)) throw bad("a % must start the code of a printable character");
    return new URLSearchParams(`_=${text.replace(/[+&]/g, encodeURIComponent)}`).get("_") ?? "";
  };
  if (!isSshLink(link) || !URL.canParse(link.trim())) throw bad("it is not a URL");
  const url = new URL(link.trim());
  const [user, home] = [decode(url.username), decode(url.pathname).replace(/^\/(~\/|$)/, "")];
  const folder = url.search.startsWith("?path=") ? decode(url.search.slice("?path=".length)) : "";
  if (!hostPattern.test(url.hostname)) throw bad("that is not a host name");
  if (user && !userPattern.test(user)) throw bad("that is not a user name");
  if (url.password) throw bad("it takes no password. Use a key");
  if (url.hash || (url.search && !folder)) throw bad("only ?path=FOLDER may follow the host and the home");
  const remote = [
    ...(folder ? ["env", `PATH=${shellQuote(folder)}:"$PATH"`] : []),
    "afterseq",
    ...(home ? [shellQuote(`--home=${home}`)] : []),
    "stdio",
  ];
  return [
    "ssh",
    // A daemon has nobody to ask for a password, and a link needs no terminal and no forwarded ports.
    ...["-T", "-o", "BatchMode=yes", "-o", "ClearAllForwardings=yes", "-o", "RemoteCommand=none"],
    ...(user ? ["-l", user] : []),
    ...(url.port ? ["-p", url.port] : []),
    "--",
    url.hostname.replace(/^\[|\]$/g, ""),
    remote.join(" "),
  ];
}

function explain(ending: Ending): AfterseqError {
  const { code, stderr } = ending;
  if (code === 255 && /Permission denied \(|Host key verification failed|authentication failures/.test(stderr)) {
    const advice = "Make `ssh` to that host work without a question, then run `afterseq sync`.";
    return new AfterseqError("unauthorized", `ssh could not log in: ${stderr} ${advice}`);
  }
  if (code === 127 && !stderr.startsWith("spawn ssh")) {
    const advice =
      "Install it there, or name the folder that holds it and node, as in ssh://host?path=/opt/node/bin " +
      "(ssh does not read the profile that a login does).";
    return new AfterseqError("unreachable", `afterseq is not on the PATH of that machine (${stderr}). ${advice}`);
  }
  return new AfterseqError("unreachable", `ssh ${describeEnding(ending)}`);
}

/**
 * A peer that is reached with the user's own ssh and its config. The link is `ssh://[USER@]HOST[:PORT]`, then
 * optionally the home there, and `?path=FOLDER` to put in front of its PATH. Dialling starts the daemon there.
 */
export function sshPeer(link: string): PeerOptions {
  return stdioPeer(sshCommand(link), explain);
}
