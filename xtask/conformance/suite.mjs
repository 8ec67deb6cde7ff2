// Runs the official suite's scenarios that need no `test_*` fixtures and no protocol session: node suite.mjs URL
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync, rmSync } from "node:fs";
import http from "node:http";

const EITHER = ["tools-list", "prompts-list", "resources-list", "dns-rebinding-protection"];
const SCENARIOS = {
  "2025-11-25": ["server-initialize", "ping", ...EITHER],
  "2026-07-28": ["server-stateless", "caching", "http-header-validation", "sep-2164-resource-not-found", ...EITHER],
};

// Some checks inside those scenarios need a fixture too, and fail with these words.
const NEEDS_FIXTURE = /^Not testable: server does not list the diagnostic tool 'test_/;

// The suite cannot send a token. This adds it, and passes on the rest, Host and Origin included.
const proxy = http.createServer((request, response) => {
  const headers = [...request.rawHeaders, "Authorization", `Bearer ${process.env.CASEBOOK_TOKEN}`];
  const onward = http.request(process.argv[2], { method: request.method, headers }, (answer) => {
    response.writeHead(answer.statusCode, answer.rawHeaders).flushHeaders();
    answer.pipe(response);
  });
  onward.on("error", () => response.destroy());
  response.on("close", () => response.writableFinished || onward.destroy());
  request.pipe(onward);
});
await once(proxy.listen(0, "127.0.0.1"), "listening");
const url = `http://127.0.0.1:${proxy.address().port}/mcp`;

async function checksOf(revision, scenario) {
  const folder = `results/${revision}/${scenario}`;
  const args = ["server", "--url", url, "--scenario", scenario, "--spec-version", revision, "-o", folder];
  const options = { stdio: ["ignore", "ignore", "inherit"], timeout: 120_000 };
  await once(spawn("node_modules/.bin/conformance", args, options), "exit");
  return JSON.parse(readFileSync(`${folder}/${readdirSync(folder)[0]}/checks.json`, "utf8"));
}

rmSync("results", { recursive: true, force: true });
let failures = 0;
for (const [revision, scenarios] of Object.entries(SCENARIOS)) {
  for (const scenario of scenarios) {
    const checks = await checksOf(revision, scenario);
    const passed = checks.filter((check) => check.status === "SUCCESS").length;
    console.log(`${revision} ${scenario}: ${passed} passed`);
    failures += passed === 0;
    for (const { id, status, errorMessage, description } of checks) {
      if (status === "SUCCESS" || status === "INFO") continue;
      const isSkipped = status === "SKIPPED" || NEEDS_FIXTURE.test(errorMessage);
      console.log(isSkipped ? `  does not apply: ${id}` : `  ${status} ${id}: ${errorMessage ?? description}`);
      failures += !isSkipped;
    }
  }
}
process.exit(failures ? 1 : 0);
