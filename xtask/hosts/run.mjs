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

/** Checks that the first text of this turn that matches `mark` has all the `parts`, and returns it. */
function sent(what, mark, parts) {
  const text = site.texts().find((one) => mark.test(one));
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
const [, session] = sent("the probe's result", / · session /, ["e1 probe failed"]).match(/ · session ([\w-]+)/);

const work = [`Session ${session},`, `first prompt) ${GOAL}\n`, "e1 probe failed, now stale", "Files changed:\n- cart.py"];
await turn("Go on", true, [{ tool: "probe", input: { recheck: "e1" } }, ...host.compaction]);
const briefing = sent("the briefing after a restart", /the work so far/, [...work, `\`${FAILING}\` ${host.failure}`]);
assert.doesNotMatch(briefing, /compactions/);
if (host.compaction.length) sent("the briefing after a compaction", /compactions: 1\n/, [...work, "e2 probe passed"]);
sent("the recheck", /e2.* · session /, ["passed", ` · session ${session}`]);

await turn("Where were we?", false, [{ tool: "resume", input: {} }]);
sent("the offer to a new conversation", /may be another agent's/, work);
// A hook's briefing has an opening line, and that of `resume` has none.
sent("a bare `resume`", /^(?![^]*casebook holds)[^]*last written/, [...work, "e2 probe passed"]);

const { sessions } = JSON.parse(await site.run("casebook", "--json", "sessions"));
const open = sessions.filter((one) => one.state === "active").map((one) => one.name);
assert.deepEqual(open, [session]);
console.log(`${name}: one session holds it all`);
