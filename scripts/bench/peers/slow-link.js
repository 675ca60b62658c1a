// slow-link.js PORT TARGET: a loopback proxy with 20 Mbit/s each way and round trips of 50 ms.

import { connect, createServer } from "node:net";

const [port, target] = process.argv.slice(2).map(Number);
const bytesPerMs = 20e6 / 8 / 1000;
const oneWayMs = 25;
const packetBytes = 16 * 1024;

function carry(from, to) {
  const flying = [];
  let freeAt = 0;
  const land = () => {
    while (flying[0]?.at <= performance.now()) to.write(flying.shift().bytes);
    if (flying.length > 0) setTimeout(land, 1);
  };
  from.setNoDelay();
  from.on("data", (data) => {
    if (flying.length === 0) setTimeout(land, oneWayMs);
    for (let offset = 0; offset < data.length; offset += packetBytes) {
      const bytes = data.subarray(offset, offset + packetBytes);
      freeAt = Math.max(freeAt, performance.now()) + bytes.length / bytesPerMs;
      flying.push({ at: freeAt + oneWayMs, bytes });
    }
  });
  from.on("error", () => {}).on("close", () => to.destroy());
}

createServer((client) => {
  const server = connect(target, "127.0.0.1");
  carry(client, server);
  carry(server, client);
}).listen(port, "127.0.0.1");
