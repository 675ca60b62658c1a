import { Level } from "level";
import type { Location } from "./level-store.ts";

/** An IndexedDB database. */
export async function locate(path: string): Promise<Location> {
  return { db: new Level(path), name: path };
}
