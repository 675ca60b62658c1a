import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";
import { sshCommand } from "./ssh.ts";

test("the user and port are options, and the host comes after them all", () => {
  expect(sshCommand("ssh://me@[::1]:2222").slice(-7)).toEqual([
    "-l",
    "me",
    "-p",
    "2222",
    "--",
    "::1",
    "afterseq stdio",
  ]);
  expect(sshCommand("ssh://My_VM/").slice(-3)).toEqual(["--", "My_VM", "afterseq stdio"]);
});

test.each([
  ["/~/chats", "chats"],
  ["/srv/a%20b", "/srv/a b"],
  ["/a;b&c+$(d)'e", "/a;b&c+$(d)'e"],
])("the home %s reaches the far shell as one word", (path, home) => {
  const remote = sshCommand(`ssh://vm${path}`).at(-1).replace("afterseq", "printf '%s\\n'");
  expect(execFileSync("sh", ["-c", remote], { encoding: "utf8" })).toBe(`--home=${home}\nstdio\n`);
});

test.each([
  "ssh://-oProxyCommand=x",
  "ssh://-v",
  "ssh://%2Dv",
  "ssh://-v@vm",
  "ssh://a%20b@vm",
  "ssh://vm;x",
  "ssh://$(x)",
  "ssh://",
  "ssh:vm",
  "ssh://vm:port",
  "ssh://me:secret@vm",
  "ssh://vm/a%0Ab",
  "ssh://vm?other=1",
  "ssh://vm#token=secret",
])("%s is refused, and not repeated", (link) => {
  expect(() => sshCommand(link)).toThrow(/^Bad ssh link(?!.*secret)/);
});
