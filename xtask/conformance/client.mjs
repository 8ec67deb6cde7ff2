// Uses the server through both generations of the official TypeScript client: node client.mjs URL
import assert from "node:assert/strict";

import * as second from "@modelcontextprotocol/client";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const requestInit = { headers: { Authorization: `Bearer ${process.env.CASEBOOK_TOKEN}` } };

async function exercise(session, sdk, options) {
  const client = new sdk.Client({ name: session, version: "1" }, options);
  const transport = new sdk.StreamableHTTPClientTransport(new URL(process.argv[2]), { requestInit });
  await client.connect(transport);
  const call = (name, given) => client.callTool({ name, arguments: { session, ...given } });

  assert((await client.listTools()).tools.some((tool) => tool.name === "think"));
  assert(!(await call("think", { text: "The cart holds 6 * 7 = 42 items" })).isError);
  assert.match((await call("recall", { id: "t1" })).content[0].text, /42 items/);
  assert((await call("recall", { id: "t9" })).isError);
  assert((await client.listPrompts()).prompts.some((prompt) => prompt.name === "fix-bug"));
  const prompt = await client.getPrompt({ name: "fix-bug", arguments: { bug: "a wrong total" } });
  assert.match(prompt.messages[0].content.text, /a wrong total/);
  console.log(`${session}: passed on ${transport.protocolVersion}`);
  await client.close();
}

await exercise("typescript-1", { Client, StreamableHTTPClientTransport });
await exercise("typescript-2", second);
await exercise("typescript-2-stateless", second, { versionNegotiation: { mode: { pin: "2026-07-28" } } });
