// ACP's requests to the user, as ours. What the agent sent is read leniently, and journaled whole as the detail.

import * as v from "valibot";
import { agentLimits, type RequestOption } from "#core";
import type { Answer, Request } from "../runner/agent.ts";

type Ask = (request: Request) => Promise<Answer | undefined>;

const text = v.fallback(v.optional(v.string()), undefined);

const Choice = v.object({
  title: text,
  message: text,
  toolCall: v.fallback(v.object({ title: text, toolCallId: text }), {}),
  options: v.pipe(v.array(v.object({ optionId: v.string(), name: text, kind: text })), v.nonEmpty()),
});

const Titled = v.array(v.object({ const: v.string(), title: text }));
const choices = { enum: v.nullish(v.array(v.string())), oneOf: v.nullish(Titled), anyOf: v.nullish(Titled) };
const Field = v.object({ type: text, title: text, description: text, ...choices, items: v.nullish(v.object(choices)) });
type Field = v.InferOutput<typeof Field>;

const Form = v.object({
  message: v.string(),
  requestedSchema: v.object({
    properties: v.nullish(v.record(v.string(), Field), {}),
    required: v.nullish(v.array(v.string()), []),
  }),
});

const skip: RequestOption = { optionId: "_skip", name: "Skip", kind: "skip" };
const decline: RequestOption = { optionId: "_decline", name: "Decline", kind: "reject_once" };
const accept: RequestOption = { optionId: "_accept", name: "Accept", kind: "allow_once" };

/** The response to a request of the agent's, or undefined if it is none that a user could answer. */
export async function respond(
  method: string,
  params: unknown,
  ask: Ask,
  toolTitles: Map<string, string>,
): Promise<unknown> {
  if (method === "elicitation/create") return fillForm(params, ask);
  const parsed = v.safeParse(Choice, params);
  const isPermission = method === "session/request_permission";
  if (!parsed.success) return isPermission ? { outcome: { outcome: "cancelled" } } : undefined;
  const { title, message, toolCall, options } = parsed.output;
  const answer = await ask({
    kind: isPermission ? "permission" : method,
    title: toolCall.title ?? toolTitles.get(toolCall.toolCallId ?? "") ?? title ?? message ?? "The agent asks to go on",
    options: options.map(({ optionId, name = optionId, kind = "other" }) => ({ optionId, name, kind })),
    detail: params,
  });
  return { outcome: answer ? { outcome: "selected", ...answer } : { outcome: "cancelled" } };
}

/** Asks for a form's fields one at a time, and again while an answer is not of its field's type. */
async function fillForm(params: unknown, ask: Ask): Promise<unknown> {
  const parsed = v.safeParse(Form, params);
  if (!parsed.success) return { action: "decline" };
  const { message, requestedSchema: form } = parsed.output;
  const fields = Object.entries(form.properties);
  if (fields.length > agentLimits.formFields) return { action: "decline" };
  const question = { kind: "question", detail: params };
  if (fields.length === 0) {
    const answer = await ask({ ...question, title: message, options: [accept, decline] });
    return { action: !answer ? "cancel" : answer.optionId === accept.optionId ? "accept" : "decline" };
  }
  const content = new Map<string, unknown>();
  for (const [name, field] of fields) {
    const label = field.description ?? field.title ?? (fields.length > 1 ? name : undefined);
    const options = optionsOf(field);
    const ways = form.required.includes(name) || fields.length === 1 ? [decline] : [skip, decline];
    for (let hint = ""; !content.has(name); hint = `That is not ${expected(field, options)}. `) {
      const title = hint + [...new Set([message, label ?? message])].join("\n");
      const answer = await ask({ ...question, title, options: [...options, ...ways] });
      if (!answer) return { action: "cancel" };
      if (answer.optionId === decline.optionId) return { action: "decline" };
      if (answer.optionId === skip.optionId) break;
      const value = fieldValue(field, options, answer.optionId ?? answer.text ?? "");
      if (value !== undefined) content.set(name, value);
    }
  }
  return { action: "accept", content: Object.fromEntries(content) };
}

function optionsOf(field: Field): RequestOption[] {
  const option = (optionId: string, name = optionId): RequestOption => ({ optionId, name, kind: "choice" });
  if (field.type === "boolean") return [option("true", "Yes"), option("false", "No")];
  const { oneOf, anyOf, enum: plain } = field.items ?? field;
  return (oneOf ?? anyOf)?.map((each) => option(each.const, each.title)) ?? plain?.map((each) => option(each)) ?? [];
}

function expected({ type }: Field, options: RequestOption[]): string {
  if (options.length > 0) return type === "array" ? "a list of the options, with commas" : "one of the options";
  return type === "integer" ? "a whole number" : "a number";
}

function fieldValue({ type }: Field, options: RequestOption[], given: string): unknown {
  const choose = (word: string): string | undefined =>
    options.length === 0
      ? word
      : (
          options.find(({ optionId }) => optionId === word) ??
          options.find(({ name }) => name.toLowerCase() === word.trim().toLowerCase())
        )?.optionId;
  if (type === "array") {
    const chosen = (options.length > 0 && choose(given) ? [given] : given.split(/\s*,\s*/)).map(choose);
    return chosen.includes(undefined) ? undefined : chosen;
  }
  const word = choose(given);
  if (word !== undefined && type === "boolean") return word === "true";
  if (type !== "number" && type !== "integer") return word;
  const number = word?.trim() ? Number(word) : Number.NaN;
  return (type === "integer" ? Number.isSafeInteger(number) : Number.isFinite(number)) ? number : undefined;
}
