import { type ContentBlock, isObject } from "afterseq/client";
import { type ReactNode, useState } from "react";
import { Dialog } from "../controls/dialog.tsx";
import { Icon } from "../controls/icon.tsx";
import { Json } from "./code.tsx";

/** Only images that travel in the chat are shown. One that is fetched would tell its server that the chat was read. */
export const isInlineImage = (url: string): boolean => /^data:image\/(png|jpeg|gif|webp|avif);base64,/.test(url);

/** A link to the web or to mail. Anything else, such as a path on the agent's machine, stays text. */
export function Link({ href, children }: { href: string; children: ReactNode }): ReactNode {
  if (!/^(https?:\/\/|mailto:)/i.test(href)) return <span title={href}>{children}</span>;
  return (
    <a href={href} title={href} target="_blank" rel="noopener noreferrer">
      {children}
    </a>
  );
}

function Picture({ url }: { url: string }): ReactNode {
  const [large, setLarge] = useState(false);
  return (
    <>
      <button type="button" className="picture" onClick={() => setLarge(true)}>
        <img src={url} alt="Attachment; press to enlarge" />
      </button>
      {large && (
        <Dialog title="Image" wide onClose={() => setLarge(false)}>
          <img src={url} alt="Attachment" />
        </Dialog>
      )}
    </>
  );
}

/** A content block that is not text. */
export function Media({ block }: { block: ContentBlock }): ReactNode {
  const url = block.type === "image" ? `data:${block.mimeType};base64,${block.data}` : "";
  if (isInlineImage(url) && block.data) return <Picture url={url} />;
  const resource = isObject(block.resource) ? block.resource : block;
  const name = [resource.name, resource.uri, resource.mimeType].find((each) => typeof each === "string") ?? block.type;
  if (typeof resource.text === "string") return <Json value={resource.text} label={name} />;
  return (
    <span className="chip">
      <Icon name="file" />
      {typeof resource.uri === "string" ? <Link href={resource.uri}>{name}</Link> : name}
    </span>
  );
}
