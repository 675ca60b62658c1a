const prefix = "afterseq.";

/** Web storage that may be full or forbidden. The pane then works on, and remembers less. */
class Shelf {
  readonly #area: () => Storage;

  constructor(area: () => Storage) {
    this.#area = area;
  }

  get(key: string): string | null {
    return this.#try((area) => area.getItem(prefix + key));
  }

  set(key: string, value: string | null): void {
    this.#try((area) => (value === null ? area.removeItem(prefix + key) : area.setItem(prefix + key, value)));
  }

  clear(): void {
    this.#try((area) => {
      for (const key of Object.keys(area)) if (key.startsWith(prefix)) area.removeItem(key);
    });
  }

  /** Reports what other tabs write under `key`. */
  watch(key: string, listener: (value: string | null) => void): void {
    addEventListener("storage", (event) => {
      if (event.key === prefix + key) listener(event.newValue);
    });
  }

  #try<T>(use: (area: Storage) => T): T | null {
    try {
      return use(this.#area());
    } catch {
      return null;
    }
  }
}

export const browserStorage = new Shelf(() => localStorage);
export const tabStorage = new Shelf(() => sessionStorage);
