import type { OpenRequest } from "#core";
import { colors } from "../terminal/colors.ts";
import { table } from "../terminal/table.ts";
import { pasteable, safeLine } from "../terminal/text.ts";
import { indent, type Look, paragraph } from "./item.ts";

/** An open request, with a command to paste for each way to answer it. */
export function drawRequest(
  address: string,
  { requestId, kind, title, options }: Omit<OpenRequest, "seq">,
  look: Look = { full: false },
): string {
  const way = (name: string, words: string): string[] => [
    `${name}:`,
    colors.dim(`afterseq answer ${pasteable(address)} --request ${pasteable(requestId)} ${words}`),
  ];
  const ways = options.map(({ optionId, name }) => way(safeLine(name), pasteable(optionId)));
  if (kind !== "permission") ways.push(way("In words", "--text TEXT"));
  return `${paragraph(colors.yellow("?"), title, look, colors.bold)}\n${indent(table([], ways))}`;
}
