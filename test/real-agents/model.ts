// A model on loopback that speaks the three APIs that the agents use. It answers by what it is asked, never by order,
// since agents also call it for titles.

import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

/** Each of the story's prompts has one of these words. A command goes after `RUN` in square brackets. */
const cue = /RUN \[(.+?)\]|SAY (\w+)/g;

/** What to do next, from the conversation as text. */
function decide(conversation: unknown[], hasTools: boolean) {
  if (!hasTools) return { text: "A title" };
  const text = JSON.stringify(conversation);
  const last = [...text.matchAll(cue)].at(-1);
  if (!last) return { text: "A title" };
  if (last[2]) return { text: `The word is ${last[2].toLowerCase()}.`, cue: last[2] };
  const ran = /"role":"tool"|"tool_result"|"function_call_output"/.test(text.slice(last.index));
  return ran ? { text: "The command ran." } : { command: last[1] };
}

function chatCompletions({ model, messages, tools }, tokens, id) {
  const step = decide(messages, tools?.length > 0);
  const call = { name: "bash", arguments: JSON.stringify({ command: step.command, description: "Runs it" }) };
  const delta = step.command
    ? { tool_calls: [{ index: 0, id, type: "function", function: call }] }
    : { content: step.text };
  const chunk = (choice, more = {}) => ({
    id,
    object: "chat.completion.chunk",
    model,
    choices: [{ index: 0, ...choice }],
    ...more,
  });
  const usage = {
    prompt_tokens: tokens.input,
    completion_tokens: tokens.output,
    total_tokens: tokens.input + tokens.output,
  };
  const finish_reason = step.command ? "tool_calls" : "stop";
  return {
    step,
    events: [chunk({ delta: { role: "assistant", ...delta } }), chunk({ delta: {}, finish_reason }, { usage })],
  };
}

function anthropicMessages({ model, messages, tools }, tokens, id) {
  const step = decide(messages, tools?.length > 0);
  const usage = { input_tokens: tokens.input, output_tokens: tokens.output };
  const [content_block, delta] = step.command
    ? [
        { type: "tool_use", id, name: "Bash", input: {} },
        { type: "input_json_delta", partial_json: JSON.stringify({ command: step.command }) },
      ]
    : [
        { type: "text", text: "" },
        { type: "text_delta", text: step.text },
      ];
  const events = [
    { type: "message_start", message: { id, type: "message", role: "assistant", model, content: [], usage } },
    { type: "content_block_start", index: 0, content_block },
    { type: "content_block_delta", index: 0, delta },
    { type: "content_block_stop", index: 0 },
    { type: "message_delta", delta: { stop_reason: step.command ? "tool_use" : "end_turn" }, usage },
    { type: "message_stop" },
  ];
  return { step, events };
}

function responses({ input, tools }, tokens, id) {
  const step = decide(input, tools?.length > 0);
  const call = { cmd: step.command, sandbox_permissions: "require_escalated", justification: "Runs it" };
  const item = step.command
    ? { type: "function_call", id, call_id: id, name: "exec_command", arguments: JSON.stringify(call) }
    : { type: "message", id, role: "assistant", content: [{ type: "output_text", text: step.text }] };
  const usage = {
    input_tokens: tokens.input,
    output_tokens: tokens.output,
    total_tokens: tokens.input + tokens.output,
  };
  const streamed = [
    { type: "response.output_item.added", output_index: 0, item: { ...item, content: [] } },
    { type: "response.output_text.delta", item_id: id, output_index: 0, content_index: 0, delta: step.text },
  ];
  const events = [
    { type: "response.created", response: { id } },
    ...(step.command ? [] : streamed),
    { type: "response.output_item.done", output_index: 0, item },
    { type: "response.completed", response: { id, usage } },
  ];
  return { step, events };
}

const apis = { "/v1/chat/completions": chatCompletions, "/v1/messages": anthropicMessages, "/v1/responses": responses };

/** `calls` has what it was sent, for each `SAY` that it answered. */
export async function startModel() {
  const calls: { cue: string; body: string; tokens: { input: number; output: number } }[] = [];
  let count = 0;
  const server = createServer(async (request, response) => {
    const api = request.method === "POST" && apis[request.url.split("?")[0]];
    if (!api) return response.writeHead(404).end();
    const body = await json(request);
    count += 1;
    const tokens = { input: 1000 + count * 7, output: 10 + count };
    const { step, events } = api(body, tokens, `call_${count}`);
    if (step.cue) calls.push({ cue: step.cue, body: JSON.stringify(body), tokens });
    response.writeHead(200, { "content-type": "text/event-stream" });
    for (const event of events)
      response.write(`${event.type ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`);
    response.end(api === chatCompletions ? "data: [DONE]\n\n" : "");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const close = () => {
    server.close();
    server.closeAllConnections();
  };
  return { url: `http://127.0.0.1:${server.address().port}`, calls, close };
}
