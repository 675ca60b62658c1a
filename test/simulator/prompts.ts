import { ok as assert } from "node:assert";
import { readAll } from "../support/records.ts";
import type { Simulation } from "./simulation.ts";

/** The id of each host's session that has an agent. */
export const agentChat = "p";

interface Sent {
  host: string;
  /** The process that sent it. */
  sender: object;
  /** The generation and the last record that its author saw. Unset once the user has released it from the outbox. */
  saw?: { generation: string; last };
  /** Whether its sender was told `queued` or `accepted`. */
  acknowledged?: boolean;
  /** Whether a host has ever taken it, or the user has dropped it. */
  settled?: boolean;
  runs: number;
}

/** People who prompt and answer, the agent that they talk to, and the rules for all that. */
export class Prompts {
  readonly #sim: Simulation;
  readonly #sent = new Map<string, Sent>();
  /** Whether a clock has moved so far that prompts may be held for their age. */
  aged = false;

  constructor(sim: Simulation) {
    this.#sim = sim;
  }

  agentOn(host) {
    const { world, checker } = this.#sim;
    const { process } = host;
    return async (turn) => {
      const sent = this.#sent.get(turn.promptId);
      assert(sent.host === host.name || checker.isDisturbed(host.name), `${turn.promptId} runs on ${host.name}`);
      // A clone goes on with the prompts that were waiting in its image.
      if (sent.host === host.name) sent.runs += 1;
      world.count("turn ran", `${host.name} ${turn.promptId}`);
      await turn.say("working");
      await new Promise((resolve) => process.after(world.dice.pick([1, 50, 600]), resolve));
      if (world.dice.chance(0.6)) return;
      const title = process.newId();
      const answer = await turn.ask({ title });
      world.spawn(async () =>
        assert(!answer || answer.text === title, `the answer to ${answer?.text} landed on ${title}`),
      );
      if (answer) world.count("request answered");
    };
  }

  /** Notes which prompts a host has taken, since a restore may later erase the evidence. */
  observe(source) {
    const call = async (name, input) => {
      const output = await source.call(name, input);
      if (name === "prompt") this.#sent.get(input.promptId).settled = true;
      return output;
    };
    return { ...source, call };
  }

  send(client, host) {
    const { world } = this.#sim;
    const { mux, process } = client;
    const promptId = `prompt${this.#sent.size + 1}`;
    const sent: Sent = { host: host.name, sender: process, runs: 0 };
    this.#sent.set(promptId, sent);
    // One at a time, as a person would.
    process.prompting = (process.prompting ?? Promise.resolve()).then(async () => {
      try {
        const { row, cursor, generation, records } = await mux.snapshot(`${host.name}/${agentChat}`);
        sent.saw = { generation, last: records.at(-1) };
        const { state } = await mux.handle(row).send("go", { promptId, cursor });
        sent.acknowledged = true;
        world.count(`prompt ${state}`, `${client.name} ${promptId}`);
      } catch (error) {
        if (!error.code || error.code === "internal") throw error;
        world.count("prompt refused", `${client.name} ${promptId} ${error.code}`);
      }
    });
    world.spawn(() => process.prompting);
  }

  /** Answers the first request that `host` lists, however stale the list. */
  answer(host, rows) {
    const row = rows.find(({ requests }) => requests.length > 0);
    if (!row) return false;
    const [{ requestId, title }] = row.requests;
    const answering = host.handle(row).answer(requestId, { text: title });
    this.#sim.world.spawn(() =>
      answering.catch((error) =>
        error.code && error.code !== "internal" ? this.#sim.world.count("answer refused") : Promise.reject(error),
      ),
    );
  }

  /** Sends or drops a held prompt. */
  review({ mux }) {
    const { world } = this.#sim;
    const item = mux
      .rows()
      .getSnapshot()
      .flatMap(({ outbox }) => outbox)
      .find(({ state }) => state === "held");
    if (!item) return false;
    const sent = this.#sent.get(item.id);
    const drops = world.dice.chance(0.3);
    sent.settled ||= drops;
    sent.saw = undefined;
    world.spawn(() =>
      mux
        .call(drops ? "outbox.drop" : "outbox.send", { id: item.id })
        .catch((error) => error.code || Promise.reject(error)),
    );
    return true;
  }

  /** Answers what is open, and says what is still under way. */
  async lagging() {
    for (const { journal } of this.#sim.hosts) {
      const row = await journal.call("row", { address: agentChat }).catch(() => undefined);
      if (row) this.answer(journal, [row]);
      if (row?.promptId !== null || row.queuedCount > 0) return `a turn is under way: ${JSON.stringify(row)}`;
    }
    const items = await this.#outboxes();
    return items.some(({ state }) => state === "queued") ? `still queued: ${JSON.stringify(items)}` : undefined;
  }

  async audit() {
    const { hosts, checker, world } = this.#sim;
    const held = new Set((await this.#outboxes()).map(({ id }) => id));
    if (held.size > 0) world.count("prompt held");
    for (const host of hosts) {
      const session = await host.journal.session(agentChat);
      const records = await readAll(session);
      const submitted = this.#auditTurns(records, session.generation);
      const whole = !checker.isDisturbed(`${host.name}/${agentChat}`);
      for (const [promptId, sent] of this.#sent) {
        if (sent.host !== host.name) continue;
        assert(!sent.acknowledged || sent.settled || held.has(promptId), `${promptId} was dropped`);
        if (!whole || this.aged) continue;
        assert(sent.runs <= 1, `${promptId} ran ${sent.runs} times`);
        assert(!sent.acknowledged || submitted.includes(promptId), `${promptId} never ran`);
      }
      if (!whole || this.aged) continue;
      const lastBySender = new Map();
      for (const promptId of submitted.filter((id) => this.#sent.get(id).acknowledged)) {
        const [{ sender }, number] = [this.#sent.get(promptId), Number(promptId.slice("prompt".length))];
        assert(!(lastBySender.get(sender) > number), `${promptId} ran out of order`);
        lastBySender.set(sender, number);
      }
    }
  }

  /** Each turn opens once and closes once, with its requests, on the history that its author saw. */
  #auditTurns(records, generation: string) {
    const submitted = [];
    const requests = new Set();
    let open;
    for (const { event } of records) {
      if (event.type === "prompt.submitted") {
        const { saw } = this.#sent.get(event.promptId);
        assert(!open && !submitted.includes(event.promptId), `${event.promptId} opens twice, or inside ${open}`);
        const sameLast =
          !saw?.last ||
          saw.last.event.type === "afterseq.stub" ||
          JSON.stringify(records[saw.last.seq - 1]) === JSON.stringify(saw.last);
        assert(!saw || (saw.generation === generation && sameLast), `${event.promptId} was sent to another history`);
        open = event.promptId;
        submitted.push(open);
      } else if (event.type === "prompt.completed") {
        assert(open === event.promptId && requests.size === 0, `${event.promptId} closes out of turn`);
        if (event.reason === "interrupted") this.#sim.world.count("turn interrupted");
        open = undefined;
      } else if (event.type === "request.opened") {
        requests.add(event.requestId);
      } else if (event.type === "request.closed") {
        assert(requests.delete(event.requestId), `${event.requestId} closes twice`);
      }
    }
    return submitted;
  }

  async #outboxes() {
    return (await Promise.all(this.#sim.clients.map(({ mux }) => mux.call("outbox", {})))).flat();
  }
}
