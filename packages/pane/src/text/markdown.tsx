// Markdown becomes React elements, never HTML. Nothing in it can run, and nothing in it is fetched.

import { getDefaults, Lexer, type MarkedToken, type Token, type Tokens } from "marked";
import { createElement, Fragment, memo, type ReactNode, useRef } from "react";
import { Code, useShortened } from "./code.tsx";
import { type Blocks, blocksOf, noBlocks } from "./markdown-blocks.ts";
import { isInlineImage, Link } from "./media.tsx";

const shownChars = 200_000;

/** With no extensions, every token is one of marked's own. */
const isOwn = (_: Token): _ is MarkedToken => true;

const entities = new Map(Object.entries({ amp: "&", lt: "<", gt: ">", quot: '"', apos: "'", nbsp: "\u00a0" }));
const decode = (text: string): string => text.replace(/&(\w+);/g, (whole, name) => entities.get(name) ?? whole);

function draw(tokens: readonly Token[] = []): ReactNode {
  return tokens.filter(isOwn).map((token, i) => <Fragment key={i}>{drawToken(token)}</Fragment>);
}

function drawToken(token: MarkedToken): ReactNode {
  switch (token.type) {
    case "space":
    case "def":
      return null;
    case "heading":
      // The first level is the chat's title.
      return createElement(`h${Math.min(6, token.depth + 1)}`, null, draw(token.tokens));
    case "paragraph":
      return <p>{draw(token.tokens)}</p>;
    case "blockquote":
    case "strong":
    case "em":
    case "del":
      return createElement(token.type, null, draw(token.tokens));
    case "hr":
    case "br":
      return createElement(token.type);
    case "list":
      return token.ordered ? <ol start={Number(token.start)}>{draw(token.items)}</ol> : <ul>{draw(token.items)}</ul>;
    case "list_item":
      return <li className={token.task ? "task" : undefined}>{draw(token.tokens)}</li>;
    case "checkbox":
      return <input type="checkbox" checked={token.checked} disabled aria-label={token.checked ? "Done" : "To do"} />;
    case "table":
      return drawTable(token);
    case "code":
      return <Code code={token.text} language={token.lang?.split(/\s/)[0] ?? ""} />;
    case "codespan":
      return <code>{token.text}</code>;
    case "link":
      return <Link href={token.href}>{draw(token.tokens)}</Link>;
    case "image":
      if (isInlineImage(token.href)) return <img src={token.href} alt={token.text} />;
      return <Link href={token.href}>Image: {token.text || token.href}</Link>;
    case "html":
      if (/^<br\s*\/?>$/i.test(token.text)) return <br />;
      return token.block ? <p className="plain">{token.text.trimEnd()}</p> : token.text;
    case "text":
      return token.tokens ? draw(token.tokens) : decode(token.text);
    case "escape":
      return token.text;
  }
}

function drawTable({ header, rows }: Tokens.Table): ReactNode {
  const drawRow = (cells: Tokens.TableCell[], key: number): ReactNode => (
    <tr key={key}>
      {cells.map((cell, i) =>
        createElement(cell.header ? "th" : "td", { key: i, style: { textAlign: cell.align } }, draw(cell.tokens)),
      )}
    </tr>
  );
  return (
    <div className="table" tabIndex={0}>
      <table>
        <thead>{drawRow(header, 0)}</thead>
        <tbody>{rows.map(drawRow)}</tbody>
      </table>
    </div>
  );
}

const Block = memo(function Block(props: { source: string; plain: boolean; definitions: string }): ReactNode {
  const { source, plain, definitions } = props;
  if (plain) return <p className="plain">{source.trimEnd()}</p>;
  return draw(new Lexer({ ...getDefaults(), breaks: true }).lex(definitions + source));
});

/** While a message streams, only its last block is parsed and drawn again. */
export function Markdown({ text }: { text: string }): ReactNode {
  const [shown, more] = useShortened(text, shownChars);
  const blocks = useRef<Blocks>(noBlocks);
  blocks.current = blocksOf(shown, blocks.current);
  const { list, definitions } = blocks.current;
  return (
    <div className="markdown">
      {list.map(({ start, source, plain }) => (
        <Block key={start} source={source} plain={plain} definitions={source.includes("]") ? definitions : ""} />
      ))}
      {more}
    </div>
  );
}
