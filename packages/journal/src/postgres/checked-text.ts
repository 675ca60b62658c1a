import { crc32 } from "#zlib";

/** A checksum, then the text as UTF-8. */
export function packText(text: string): Uint8Array {
  const bytes = Buffer.from(`    ${text}`);
  bytes.writeUInt32BE(crc32(bytes.subarray(4)));
  return bytes;
}

/** Undefined if it fails its checksum. */
export function unpackText(bytes: Buffer): string | undefined {
  return bytes.length > 4 && bytes.readUInt32BE() === crc32(bytes.subarray(4)) ? bytes.toString("utf8", 4) : undefined;
}
