import { hasCode, splitAddress, thisMachine } from "#core";
import { moveSession } from "#journal";
import type { OpenFeature } from "./feature.ts";

export const openMoves: OpenFeature = ({ host, journal, mux }) => ({
  calls: {
    async move({ address, peer, cancel }) {
      const here = peer === thisMachine;
      const row = await moveSession({ from: host, address, to: host, peer: here ? undefined : peer, cancel });
      // The mux hands a copy on to another peer, but this machine is not one of its peers.
      if (here && !cancel) {
        await mux.call("copy.drop", { address }).catch((error) => hasCode(error, "not_found") || Promise.reject(error));
      }
      return row;
    },
    async "move.find"({ from, hostId }) {
      const { id } = splitAddress(from);
      if ((await journal.call("meta", {})).hostId === hostId) return id;
      const peers = (await mux.call("peers", {})).filter((peer) => peer.hostId === hostId);
      const peer = peers.find(({ state }) => state === "connected") ?? peers[0];
      return peer ? `${peer.name}/${id}` : null;
    },
  },
});
