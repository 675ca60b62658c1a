// Keeps the shell, so that the pane opens with no daemon. It never sees a token or a chat: those travel on the link.

/** Put in front of this file by the build. */
declare const shell: { version: string; files: string[] };

// The compiler's types for workers and for pages exclude each other, so this names the little that is used.
interface Lasting {
  waitUntil(work: Promise<unknown>): void;
}
interface WorkerEvents {
  install: Lasting;
  activate: Lasting;
  fetch: { request: Request; respondWith(response: Promise<Response>): void };
  notificationclick: Lasting & { notification: Notification };
}
declare const self: {
  registration: ServiceWorkerRegistration;
  skipWaiting(): Promise<void>;
  addEventListener<K extends keyof WorkerEvents>(type: K, listener: (event: WorkerEvents[K]) => void): void;
  clients: {
    claim(): Promise<void>;
    matchAll(): Promise<{ focus(): Promise<unknown>; navigate(url: string): Promise<unknown> }[]>;
    openWindow(url: string): Promise<unknown>;
  };
};

const prefix = "afterseq-shell-";
const cacheName = prefix + shell.version;
const urls = shell.files.map((file) => new URL(file, self.registration.scope).href);

async function install(): Promise<void> {
  const cache = await caches.open(cacheName);
  await cache.addAll(urls.map((url) => new Request(url, { cache: "no-cache" })));
  await self.skipWaiting();
}

async function activate(): Promise<void> {
  for (const name of await caches.keys()) if (name.startsWith(prefix) && name !== cacheName) await caches.delete(name);
  await self.clients.claim();
}

async function serve(url: string): Promise<Response> {
  const kept = await caches.match(url, { cacheName }).catch(() => undefined);
  if (kept) return kept;
  // The browser has cleared the cache and kept the worker.
  install().catch(() => {});
  return fetch(url);
}

async function show(url: string): Promise<void> {
  const [tab] = await self.clients.matchAll();
  await (tab ? tab.focus().then(() => tab.navigate(url)) : self.clients.openWindow(url));
}

self.addEventListener("install", (event) => event.waitUntil(install()));
self.addEventListener("activate", (event) => event.waitUntil(activate()));
self.addEventListener("fetch", (event) => {
  const url = event.request.url.replace(/[?#].*/, "");
  if (event.request.method === "GET" && urls.includes(url)) event.respondWith(serve(url));
});
self.addEventListener("notificationclick", (event) => {
  event.notification.close();
  event.waitUntil(show(event.notification.data));
});

export {};
