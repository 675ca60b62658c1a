import { truncate } from "#core";
import { safe, safeJson, safeLine } from "./text.ts";

/** Work that ends sooner than this shows no progress. */
const quietMs = 300;
const redrawMs = 100;
const spinner = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";

/** Results to stdout; notes, questions and progress to stderr. */
export class Output {
  /** Whether `--json` was given. */
  json = false;
  #progress: { text: string; timer: NodeJS.Timeout } | undefined;
  #drawn = false;

  /** Prints a line to stdout as it is. Text from chats and peers goes through `safe` first. */
  print(text: string): void {
    this.write(`${text}\n`);
  }

  /** `print`, with no newline added. */
  write(text: string): void {
    this.#erase();
    process.stdout.write(text);
  }

  /** Prints `value` as one line of JSON under `--json`, and otherwise what `text` gives, if anything. */
  result(value: unknown, text: () => string | undefined): void {
    const shown = this.json ? safeJson(value) : text();
    if (shown) this.print(shown);
  }

  /** Resolves once stdout takes more. Await it between the parts of a long output. */
  async drained(): Promise<void> {
    if (process.stdout.writableNeedDrain) await new Promise((resolve) => process.stdout.once("drain", resolve));
  }

  /** Says something on stderr, made safe. */
  note(text: string): void {
    this.#erase();
    process.stderr.write(`${safe(text)}\n`);
  }

  /** Sets the line that shows, on a terminal only, while work goes on. With no text, removes it. */
  progress(text?: string): void {
    if (text === undefined) {
      clearInterval(this.#progress?.timer);
      this.#progress = undefined;
      this.#erase();
    } else if (this.#progress) {
      this.#progress.text = text;
    } else if (process.stderr.isTTY && process.env.TERM !== "dumb") {
      const since = performance.now();
      this.#progress = { text, timer: setInterval(() => this.#draw(performance.now() - since), redrawMs).unref() };
    }
  }

  /** Whether there is someone to `ask`. */
  get interactive(): boolean {
    return process.stdin.isTTY === true && process.stderr.isTTY === true;
  }

  /** Asks at the terminal. The answer is empty if input ends instead. */
  async ask(question: string): Promise<string> {
    this.progress();
    const { createInterface } = await import("node:readline");
    const lines = createInterface({ input: process.stdin, output: process.stderr });
    return new Promise<string>((resolve) => {
      lines.on("close", () => resolve("")).question(`${safe(question)} `, resolve);
    }).finally(() => lines.close());
  }

  #draw(elapsedMs: number): void {
    if (elapsedMs < quietMs || !this.#progress) return;
    const text = truncate(safeLine(this.#progress.text), (process.stderr.columns || 80) - 3);
    process.stderr.write(`\r${spinner[Math.floor(elapsedMs / redrawMs) % spinner.length]} ${text}\x1b[K`);
    this.#drawn = true;
  }

  #erase(): void {
    if (this.#drawn) process.stderr.write("\r\x1b[K");
    this.#drawn = false;
  }
}
