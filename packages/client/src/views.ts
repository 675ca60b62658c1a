import type { Cancel, Page } from "#core";
import type { Catalog } from "./catalog.ts";
import type { Chat } from "./chat.ts";
import { ChatView, type View } from "./view.ts";

/** The open views of a mux, by address. A session is followed for as long as it has one. */
export class Views {
  readonly #mux: Catalog;
  readonly #open = new Map<string, Map<ChatView, Cancel | undefined>>();

  constructor(mux: Catalog) {
    this.#mux = mux;
  }

  open(address: string): View {
    const view: ChatView = new ChatView(this.#mux, address, () => this.#remove(view));
    this.#add(view);
    return view;
  }

  has(address: string): boolean {
    return this.#open.has(address);
  }

  addresses(): string[] {
    return [...this.#open.keys()];
  }

  page(address: string, chat: Chat, page: Page): void {
    for (const view of this.#at(address)) view.page(chat, page);
  }

  changed(address: string): void {
    if (this.#open.has(address)) for (const view of this.#at(address)) view.changed();
  }

  allChanged(): void {
    for (const address of this.#open.keys()) this.changed(address);
  }

  move(from: string, to: string): void {
    for (const view of this.#at(from)) {
      this.#remove(view);
      view.address = to;
      this.#add(view);
    }
  }

  /** Takes the views whose session has gone to where its generation has turned up. */
  follow(generation: string, to: string): void {
    for (const address of this.addresses()) {
      const shown = this.#at(address).some((view) => view.generation === generation);
      if (shown && !this.#mux.session(address)) this.move(address, to);
    }
  }

  close(): void {
    for (const address of this.addresses()) for (const view of this.#at(address)) view.close();
  }

  #at(address: string): ChatView[] {
    return [...(this.#open.get(address)?.keys() ?? [])];
  }

  #add(view: ChatView): void {
    const { address } = view;
    const views = this.#open.get(address) ?? new Map();
    this.#open.set(address, views.set(view, this.#mux.find(address).peer?.redialer.look()));
    this.#mux.session(address)?.reweigh();
    view.changed();
  }

  #remove(view: ChatView): void {
    const views = this.#open.get(view.address);
    views?.get(view)?.();
    views?.delete(view);
    if (views?.size === 0) this.#open.delete(view.address);
    this.#mux.session(view.address)?.reweigh();
  }
}
