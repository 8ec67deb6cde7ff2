// Takes one host through setup, a fix, a restart and a new conversation, and checks what its model is sent.
import assert from "node:assert/strict";
import path from "node:path";

import { Site } from "./site.mjs";

const [name, ...places] = process.argv.slice(2);
const host = await import(`./${name}.mjs`);
const site = new Site(...places);

const GOAL = "Coupons should work in any letter case";
const BEFORE = "rate = RATES.get(code, 0)";
const AFTER = "rate = RATES.get(code.upper(), 0)";
const FAILING = "ls no-such-file";

async function turn(prompt, isContinued, steps) {
  site.steps = steps;
  site.requests = [];
  await host.talk(site, prompt, isContinued);
  assert.deepEqual(site.steps, [], "the host stopped early");
}

/** Checks that the latest text with `mark` has all the `parts`, and returns it. */
function sent(what, mark, parts) {
  const text = site.texts().findLast((one) => one.includes(mark));
  const latest = site.texts().slice(-40).map((one) => one.slice(0, 400));
  assert.ok(text, `${what} never reached the model, which got:\n${latest.join("\n")}`);
  for (const part of parts) assert.ok(text.includes(part), `${what} lacks \`${part}\`:\n${text}`);
  console.log(`${name}: ${what}`);
  return text;
}

site.write(path.join(site.project, "cart.py"), `RATES = {"SAVE": 10}\ncode = "save"\n${BEFORE}\nprint(rate)\n`);
await site.run("git", "init", "--quiet");
await site.run("casebook", "setup", name);
await host.prepare(site);

await turn(GOAL, false, [
  { tool: "probe", input: { program: "cart.py", at: ["cart.py:4"], expect: "rate == 10" } },
  { command: FAILING },
  { file: "cart.py", before: BEFORE, after: AFTER },
]);
const [, session] = sent("the probe's result", " · session ", ["failed", "e1"]).match(/ · session ([\w-]+)/);

const work = [`Session ${session},`, `first prompt) ${GOAL}\n`, "e1 probe failed, now stale", "Files changed:\n- cart.py"];
await turn("Go on", true, [{ tool: "probe", input: { recheck: "e1" } }, ...host.compaction]);
const briefing = sent("the briefing after a restart", "the work so far", [...work, `\`${FAILING}\` ${host.failure}`]);
assert.equal(briefing.match(/compactions: (\d+)/)?.[1], host.compaction.length ? "1" : undefined, briefing);
if (host.compaction.length) sent("the briefing after a compaction", "compactions: 1", [...work, "e2 probe passed"]);
sent("the recheck", ` · session ${session}`, ["passed", "e2"]);

await turn("Where were we?", false, [{ tool: "resume", input: {} }]);
sent("the offer to a new conversation", "may be another agent's", work);
const resumed = sent("a bare `resume`", "last written", [...work, "e2 probe passed"]);
assert.ok(!resumed.includes("may be another agent's"), "`resume` gave no briefing");

const { sessions } = JSON.parse(await site.run("casebook", "--json", "sessions"));
const open = sessions.filter((one) => one.state === "active").map((one) => one.name);
assert.deepEqual(open, [session]);
console.log(`${name}: one session holds it all`);
