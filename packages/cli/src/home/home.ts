import { chmodSync, mkdirSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import envPaths from "env-paths";
import type * as v from "valibot";
import { AfterseqError, messageOf } from "#core";
import { Settings } from "./settings.ts";

const platformFolder = (): string => envPaths("afterseq", { suffix: "" }).data;

/** The folder that holds one daemon's journal, copies and settings. */
export class Home {
  /** An absolute path. */
  readonly folder: string;

  /** By default, `AFTERSEQ_HOME`, or else the platform's data folder. */
  constructor(folder?: string) {
    if (folder === "") throw new AfterseqError("invalid", "The home cannot be empty. Name a folder.");
    this.folder = resolve(folder ?? (process.env.AFTERSEQ_HOME || platformFolder()));
  }

  get isDefault(): boolean {
    return this.folder === platformFolder();
  }

  path(name: string): string {
    return join(this.folder, name);
  }

  /** Reads `NAME.json`. Only the daemon updates one. */
  settings<S extends v.GenericSchema>(name: string, schema: S, initial: v.InferOutput<S>): Settings<v.InferOutput<S>> {
    return new Settings(this.path(`${name}.json`), schema, initial);
  }

  /** Creates the folder if need be, and makes it private to its user. */
  prepare(): void {
    try {
      mkdirSync(this.folder, { recursive: true, mode: 0o700 });
      const { mode } = statSync(this.folder);
      if (mode & 0o1000) throw new Error("it is shared between users. Name a folder inside it");
      if (mode & 0o077) chmodSync(this.folder, 0o700);
    } catch (cause) {
      throw new AfterseqError("storage", `Cannot use ${this.folder} as a home: ${messageOf(cause)}.`, { cause });
    }
  }
}
