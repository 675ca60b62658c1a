import { once } from "node:events";
import { createServer } from "node:net";
import { expect, test } from "vitest";
import WebSocket, { WebSocketServer } from "ws";
import { connect } from "#client";
import { limits, linkPath } from "#core";
import { openJournal } from "#journal";
import { serve } from "#server";
import { closing, scratch } from "../support/scratch.ts";

const linkTo = async (server) => {
  await once(closing(server), "listening");
  return `http://127.0.0.1:${server.address().port}/#token=any`;
};

test("a host's oversized message is an error, and no uncaught exception", async () => {
  const server = new WebSocketServer({ host: "127.0.0.1", port: 0 });
  server.on("connection", (socket) => {
    socket.on("error", () => {}).once("message", () => socket.send(Buffer.alloc(limits.messageBytes + 1)));
  });
  await expect(connect(await linkTo(server))).rejects.toThrow("Max payload size exceeded");
});

test("a host that never finishes the handshake is given up", async () => {
  const server = createServer((socket) => socket.on("error", () => {}).resume()).listen(0, "127.0.0.1");
  await expect(connect({ link: await linkTo(server), dialTimeoutMs: 50 })).rejects.toThrow("did not answer");
});

test("a server drops its links when it closes, and waits for no goodbye", async () => {
  const server = await serve({ source: closing(await openJournal({ path: scratch() })) });
  const socket = new WebSocket(server.url.replace("http", "ws") + linkPath);
  await once(socket, "open");
  socket.pause();
  await server.close();
  socket.resume();
  expect((await once(socket, "close"))[0]).toBe(1006);
});
