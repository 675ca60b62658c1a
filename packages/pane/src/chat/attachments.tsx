import { type ContentBlock, limits } from "afterseq/client";
import { type ReactNode, useRef } from "react";
import { IconButton } from "../controls/icon.tsx";
import { isInlineImage } from "../text/media.tsx";

export interface Attachment {
  name: string;
  url: string;
}

/** A prompt is one event, and base64 makes an image a third bigger. */
const maxBytes = limits.eventBytes / 2;

export async function readAttachment(file: File): Promise<Attachment> {
  if (file.size > maxBytes) throw new Error(`${file.name} is bigger than ${maxBytes / 2 ** 20} MiB.`);
  const url = await new Promise<string>((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result));
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });
  if (!isInlineImage(url)) throw new Error(`${file.name} is not a PNG, JPEG, GIF, WebP or AVIF image.`);
  return { name: file.name, url };
}

export function blockOf({ url }: Attachment): ContentBlock {
  const [mimeType, data] = url.slice("data:".length).split(";base64,");
  return { type: "image", mimeType, data };
}

export function AttachButton({ onFiles }: { onFiles: (files: File[]) => void }): ReactNode {
  const input = useRef<HTMLInputElement>(null);
  return (
    <>
      <IconButton icon="image" label="Attach an image" onClick={() => input.current?.click()} />
      <input
        ref={input}
        type="file"
        accept="image/*"
        multiple
        hidden
        onChange={({ target }) => {
          onFiles([...(target.files ?? [])]);
          // Or the same file could not be chosen again.
          target.value = "";
        }}
      />
    </>
  );
}

export function Attachments(props: { list: Attachment[]; onRemove: (attachment: Attachment) => void }): ReactNode {
  return (
    props.list.length > 0 && (
      <ul className="attachments">
        {props.list.map((attachment, i) => (
          <li key={i}>
            <img src={attachment.url} alt={attachment.name} />
            <IconButton icon="close" label={`Remove ${attachment.name}`} onClick={() => props.onRemove(attachment)} />
          </li>
        ))}
      </ul>
    )
  );
}
