// Each chain run as a row of steps, with every attempt at their gates.

const DECIDERS = {
  agent: "the agent's word",
  rule: "by a rule of form",
  command: "by a command",
  evidence: "by evidence",
  person: "by a person",
};

function chainsSection() {
  return (
    story.chains.length > 0 && section("chains", "Chains", "every attempt at every gate", story.chains.map(chainRun))
  );
}

function chainRun(chain) {
  const head = el(
    "div.head",
    el("h3", chain.id),
    badge(chain.state),
    chain.replacesBuiltIn && badge("overridden", "not the built-in chain"),
    chain.awaits && el("span.note", `awaiting ${chain.awaits}`),
    chain.args.map(([name, value]) => el("span.note", `${name}: ${value}`)),
  );
  const steps = chain.steps.map((step, index) => chainStep(step, index + 1, chain));
  return anchor(el("article.card.chain", head, el("ol.stages", steps)), chain.id);
}

function chainStep(step, position, chain) {
  const state = { completed: "completed", pending: "not reached" }[step.state] ?? chain.state;
  const [tone, sign] = lookOf(state);
  // The step's output stands above its attempts, so a lone one need not repeat it.
  const isRepeat = (attempt) => step.attempts.length === 1 && attempt.submitted === step.output;
  const isWord = step.grounds.includes("word") && !step.grounds.includes("checked");
  const shown = (attempt) => gateAttempt(attempt, !isRepeat(attempt), isWord);
  const gate = (demand, index) => {
    const attempts = step.attempts.filter((attempt) => attempt.gate === index + 1);
    return [el("p.note.demand", "Gate: ", ticked(demand)), el("ol.attempts", attempts.map(shown))];
  };
  const node = el(
    "li.stage",
    el(
      "div.title",
      el(`span.dot.${tone}`, { role: "img", "aria-label": state, title: state }, sign),
      el("b", `${position}. ${step.name}`),
    ),
    step.output && prose(step.output, 240),
    step.gates.length > 0 ? step.gates.map(gate) : el("p.note", "No gate"),
    printed("Prompt", step.prompt),
  );
  return anchor(node, `${chain.id}/${position}`);
}

function gateAttempt(attempt, showsSubmitted, isWord) {
  const decider = isWord && attempt.by === "evidence" && attempt.outcome === "passed" ? "agent" : attempt.by;
  return el(
    "li",
    el(
      "div.head",
      badge(attempt.outcome),
      el("span.note", DECIDERS[decider]),
      attempt.evidence.map((id) => link(id)),
    ),
    showsSubmitted && attempt.submitted && el("div.submitted", el("h4", "Submitted"), prose(attempt.submitted, 240)),
    prose(attempt.reason, 240),
    attempt.warning && el("p.notice.warn", attempt.warning),
    printed("Command output", attempt.output),
  );
}
