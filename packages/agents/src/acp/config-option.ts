import * as v from "valibot";

const Configured = v.object({
  configOptions: v.array(v.looseObject({ id: v.string(), category: v.nullish(v.string()) })),
});

/** The option for that purpose, if `said` lists a session's configuration. A category is optional, so an id will do. */
export function configOption(said: unknown, purpose: "mode" | "model"): Record<string, unknown> | undefined {
  return v.is(Configured, said)
    ? said.configOptions.find(({ id, category }) => (category ?? id) === purpose)
    : undefined;
}
