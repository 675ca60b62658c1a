// A worker, because a grammar can take long to compile, and longer on text that was made to be slow.

import hljs from "highlight.js/lib/common";

export interface HighlightRequest {
  id: number;
  code: string;
  /** A language, or a file's extension. */
  language: string;
}
/** A run of text, and its classes. */
export type Span = readonly [text: string, classes: string];

const entities = new Map(Object.entries({ amp: "&", lt: "<", gt: ">", quot: '"', "#x27": "'" }));

/** highlight.js gives HTML. The page gets text only. */
function spansOf(html: string): Span[] {
  const open: string[] = [];
  const spans: Span[] = [];
  for (const [, classes, text] of html.matchAll(/<span class="([^"]*)">|<\/span>|([^<]+)/g)) {
    if (classes !== undefined) open.push(classes);
    else if (text === undefined) open.pop();
    else spans.push([text.replace(/&([#\w]+);/g, (whole, name) => entities.get(name) ?? whole), open.at(-1) ?? ""]);
  }
  return spans;
}

addEventListener("message", ({ data: { id, code, language } }: MessageEvent<HighlightRequest>) => {
  const known = hljs.getLanguage(language) !== undefined;
  postMessage({ id, spans: known ? spansOf(hljs.highlight(code, { language }).value) : [] });
});
