import { splitAddress, thisMachine } from "#core";
import { moveSession } from "#journal";
import type { OpenFeature } from "./feature.ts";

export const openMoves: OpenFeature = ({ host, journal, mux }) => ({
  start: async () => mux.setOwnHost((await journal.call("meta", {})).hostId),
  calls: {
    move: ({ address, peer, cancel }) =>
      moveSession({ from: host, address, to: host, peer: peer === thisMachine ? undefined : peer, cancel }),
    async "move.find"({ from, hostId }) {
      const { id } = splitAddress(from);
      if ((await journal.call("meta", {})).hostId === hostId) return id;
      const peers = (await mux.call("peers", {})).filter((peer) => peer.hostId === hostId);
      const peer = peers.find(({ state }) => state === "connected") ?? peers[0];
      return peer ? `${peer.name}/${id}` : null;
    },
  },
});
