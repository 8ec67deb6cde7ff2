// opencode, and its model's side of the Chat Completions API.
import path from "node:path";

/** How a briefing tells of a command that failed. */
export const failure = "failed";
const CONTEXT = 100_000;
/** Steps that make the host compact its context. */
export const compaction = [{ command: "true", tokens: CONTEXT + 1 }];

export async function prepare(site) {
  const options = { baseURL: `${await site.listen((_, body) => answer(site, body))}/v1`, apiKey: "made-up" };
  const models = { scripted: { limit: { context: CONTEXT, output: 1000 } } };
  const settings = { model: "mock/scripted", provider: { mock: { npm: "@ai-sdk/openai-compatible", options, models } } };
  site.write(path.join(site.home, ".config/opencode/opencode.json"), JSON.stringify(settings));
  Object.assign(site.env, {
    OPENCODE_DISABLE_MODELS_FETCH: "1",
    OPENCODE_DISABLE_AUTOUPDATE: "1",
    // Before it loads a plug-in it tries to install its own types, and would wait for the registry.
    npm_config_offline: "true",
  });
}

export function talk(site, prompt, isContinued) {
  // The command in `.bin` is put in place by an install script, and none is run.
  const program = path.join(site.modules, `opencode-linux-${process.arch}/bin/opencode`);
  // It puts quotes around an argument that has spaces.
  return site.run(program, "run", ...(isContinued ? ["--continue"] : []), ...prompt.split(" "));
}

let calls = 0;

function answer(site, body) {
  // A request for a title or a summary offers no tools.
  const step = body.tools?.length ? site.steps.shift() : undefined;
  const call = step && { index: 0, id: `call-${++calls}`, type: "function", function: callFor(step) };
  const delta = { role: "assistant", ...(call ? { tool_calls: [call] } : { content: "Done." }) };
  const tokens = step?.tokens ?? 10;
  const usage = { prompt_tokens: tokens, completion_tokens: 0, total_tokens: tokens };
  return [
    { choices: [{ index: 0, delta }] },
    { choices: [{ index: 0, delta: {}, finish_reason: call ? "tool_calls" : "stop" }], usage },
  ];
}

function callFor({ tool, input, command, file, before, after }) {
  if (tool) return { name: `casebook_${tool}`, arguments: JSON.stringify(input) };
  if (command) return { name: "bash", arguments: JSON.stringify({ command, description: "Run it" }) };
  return { name: "edit", arguments: JSON.stringify({ filePath: file, oldString: before, newString: after }) };
}
