import { addressOf, answering, calls, newestFirst, type RowsUpdate, RowTable, type Source, splitAddress } from "#core";

/** Joins a host's own sessions (`ID`) and its peers' (`PEER/ID`) into one Source. */
export function route(own: Source, mux: Source): Source {
  const at = (address: string): Source => (splitAddress(address).peer === undefined ? own : mux);
  return {
    attach: (request, wake) => at(request.address).attach(request, wake),
    page: (request) => at(request.address).page(request),
    append: (request) => at(request.address).append(request),
    call: answering(
      {
        async verify(input) {
          const [journal, copies] = [await own.call("verify", input), await mux.call("verify", input)];
          return { ...journal, damage: [...journal.damage, ...copies.damage] };
        },
        list: async (input) =>
          (await Promise.all([own.call("list", input), mux.call("list", input)]))
            .flat()
            .filter(({ requests }) => !input.waiting || requests.length > 0)
            .sort(newestFirst),
      },
      (name, input) => {
        const { route } = calls[name];
        return (route === "address" ? at(addressOf(input) ?? "") : route === "mux" ? mux : own).call(name, input);
      },
    ),
    watch(listener, hints) {
      const sides = [own, mux].map((source) => ({ source, table: new RowTable(), listed: false }));
      const receive = (side: (typeof sides)[number], update: RowsUpdate): void => {
        if (update.kind === "failed") {
          cancel();
          listener(update);
          return;
        }
        side.table.apply(update);
        side.listed = true;
        // A list says that nothing else exists, so none goes out until both sides have given theirs.
        if (!sides.every(({ listed }) => listed)) return;
        listener(
          update.kind === "list"
            ? { kind: "list", rows: sides.flatMap(({ table }) => [...table.rows.values()]) }
            : update,
        );
      };
      const cancels = sides.map((side) =>
        side.source.watch((update) => receive(side, update), { prefix: hints?.prefix }),
      );
      const cancel = (): void => {
        for (const each of cancels) each();
      };
      return cancel;
    },
  };
}
