// Codex, and its model's side of the Responses API.
import { spawn } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import readline from "node:readline";

const COMPACT_AT = 100_000;

/** How a briefing tells of a command that failed. */
export const failure = "ran, outcome unknown";
/** Steps that make the host compact its context. */
export const compaction = [{ command: "true", tokens: COMPACT_AT + 1 }];

export async function prepare(site) {
  const url = await site.listen((_, body) => answer(site, body));
  const settings = path.join(site.home, ".codex/config.toml");
  site.env.MOCK_KEY = "made-up";
  site.write(
    settings,
    `model = "gpt-5.5"
model_provider = "mock"
model_auto_compact_token_limit = ${COMPACT_AT}
check_for_update_on_startup = false
analytics.enabled = false
[model_providers.mock]
name = "mock"
base_url = "${url}/v1"
env_key = "MOCK_KEY"
wire_api = "responses"
[projects.${JSON.stringify(site.project)}]
trust_level = "trusted"
`,
  );
  // What `setup` leaves to the user: approving the tools that run programs, and trusting the hooks.
  const own = path.join(site.project, ".codex/config.toml");
  const table = "[mcp_servers.casebook]\n";
  site.write(own, fs.readFileSync(own, "utf8").replace(table, `${table}default_tools_approval_mode = "approve"\n`));
  for (const { key, currentHash } of await listHooks(site)) {
    fs.appendFileSync(settings, `[hooks.state.${JSON.stringify(key)}]\ntrusted_hash = "${currentHash}"\n`);
  }
}

export function talk(site, prompt, isContinued) {
  return site.run("codex", "exec", "--sandbox", "workspace-write", ...(isContinued ? ["resume", "--last"] : []), prompt);
}

async function listHooks(site) {
  const options = { cwd: site.project, env: site.env, stdio: ["pipe", "pipe", "ignore"], timeout: 60_000 };
  const server = spawn("codex", ["app-server"], options);
  const send = (message) => server.stdin.write(`${JSON.stringify(message)}\n`);
  send({ id: 1, method: "initialize", params: { clientInfo: { name: "xtask", version: "1" } } });
  for await (const line of readline.createInterface({ input: server.stdout })) {
    const { id, result } = JSON.parse(line);
    if (id === 1) {
      send({ method: "initialized" });
      send({ id: 2, method: "hooks/list", params: { cwds: [site.project] } });
    } else if (id === 2) {
      server.stdin.end();
      return result.data.flatMap((one) => one.hooks);
    }
  }
  throw new Error("`codex app-server` did not list its hooks");
}

let calls = 0;

function answer(site, body) {
  const id = `call-${++calls}`;
  const isLoaded = body.input?.some((one) => one.type === "tool_search_output");
  // A request for a summary offers no tools.
  const next = body.tools?.length ? site.steps[0] : undefined;
  let item = { type: "message", role: "assistant", content: [{ type: "output_text", text: "Done." }] };
  if (next?.tool && !isLoaded) {
    item = { type: "tool_search_call", call_id: id, execution: "client", arguments: { query: `casebook ${next.tool}` } };
  } else if (next) {
    item = { call_id: id, ...callFor(site.steps.shift()) };
  }
  const tokens = next?.tokens ?? 10;
  const usage = { input_tokens: tokens, output_tokens: 0, total_tokens: tokens };
  return [
    { type: "response.created", response: { id } },
    { type: "response.output_item.done", item },
    { type: "response.completed", response: { id, usage } },
  ];
}

function callFor({ tool, input, command, file, before, after }) {
  if (tool) return { type: "function_call", namespace: "mcp__casebook", name: tool, arguments: JSON.stringify(input) };
  if (command) return { type: "function_call", name: "exec_command", arguments: JSON.stringify({ cmd: command }) };
  const patch = `*** Begin Patch\n*** Update File: ${file}\n@@\n-${before}\n+${after}\n*** End Patch\n`;
  return { type: "custom_tool_call", name: "apply_patch", input: patch };
}
