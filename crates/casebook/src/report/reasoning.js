// The reasoning as a tree: a rail for each branch, which leaves its parent at the step that it follows.

/** In a longer log the resolved branches start folded, and so does the middle of a longer branch. */
const LONG_REASONING = 12;
const [FIRST_STEPS, LAST_STEPS] = [2, 5];

function reasoningSection() {
  if (story.steps.length === 0) return null;
  const stepsOf = Map.groupBy(story.steps, (step) => step.branch);
  // A branch with no step to hang from, such as the first, is a root.
  const forks = Map.groupBy(story.branches, (branch) => (TARGETS.has(branch.origin) ? branch.origin : null));

  const rail = (branch) => {
    const steps = stepsOf.get(branch.name) ?? [];
    const rows = steps.map((step, index) => [
      thought(step, steps[index - 1]?.id ?? branch.origin),
      forks.get(step.id)?.map(fork),
    ]);
    if (rows.length <= LONG_REASONING) return rows;
    const middle = rows.slice(FIRST_STEPS, -LAST_STEPS);
    const hidden = steps.slice(FIRST_STEPS, -LAST_STEPS).flatMap((step) => forks.get(step.id) ?? []).length;
    const title = counted(middle.length, "more thought") + (hidden > 0 ? `, with ${counted(hidden, "fork")}` : "");
    const folded = builtFold("details.aside", title, () => el("ol.rail", middle), false);
    return [rows.slice(0, FIRST_STEPS), el("li", folded), rows.slice(-LAST_STEPS)];
  };
  const fork = (branch) => {
    const end = branch.resolution;
    // The outcome is the agent's choice, so it looks checked only if the step that gives it is.
    const isChecked = stepsOf.get(branch.name).some((step) => step.id === end?.step && step.ground === "checked");
    const state = end?.outcome === "confirmed" && !isChecked ? "asserted" : (end?.outcome ?? "open");
    const kind = el("span.kind", branch.hypothesis ? "hypothesis" : "branch");
    const head = [
      el(
        "span.head",
        kind,
        badge(state, end?.outcome),
        end && el("span.note", `${isChecked ? "on evidence" : "says the agent"}, in ${end.step}`),
      ),
      el("span.gist", branch.hypothesis ?? branch.name),
    ];
    const body = () => [
      branch.criteria && el("p.note", `Confirmed if: ${branch.criteria}`),
      el("ol.rail", rail(branch)),
    ];
    const isOpen = !end || story.steps.length <= LONG_REASONING;
    return el(`li.fork.${lookOf(state)[0]}`, builtFold("details", head, body, isOpen));
  };
  const roots = forks.get(null)?.map((branch) => (branch.parent === null ? rail(branch) : fork(branch)));
  return section("reasoning", "Reasoning", "and what each thought rests on", el("div.card.tree", el("ol.rail", roots)));
}

function thought(step, above) {
  const { details, standing } = step;
  const [tone, sign] = lookOf(step.ground);
  const isWithdrawn = standing === "revised" || standing === "set_aside";
  const relation = (label, ids) =>
    ids?.length > 0 &&
    el(
      "span.note",
      `${label} `,
      ids.map((id) => [link(id), " "]),
    );
  const node = el(
    isWithdrawn ? "li.thought.withdrawn" : "li.thought",
    el(`span.dot.${tone}`, { "aria-hidden": "true" }, sign),
    el(
      "div.head",
      link(step.id),
      step.id === story.conclusion?.id && el("span.kind", "conclusion"),
      groundBadge(step.ground),
      standing !== "current" && !step.revised_by && el("span.kind", words(standing)),
      relation("revised by", step.revised_by),
      relation("revises", step.revises && [step.revises]),
      relation("follows", step.parent && step.parent !== above && !step.revises && [step.parent]),
      relation("depends on", details.depends_on),
    ),
    prose(step.text),
    details.reason && el("p.note", `Revised because: ${details.reason}`),
    step.overridden && el("p.notice.warn", `Kept although it failed: ${step.overridden}`),
    step.flags.map((flag) => el("p.notice.warn", `It ${flag}`)),
    findings(step),
    printed("Context", details.context),
  );
  return anchor(node, step.id);
}

function findings(step) {
  const row = ({ domain, claim, verdict, detail }) => {
    const [tone, sign] = lookOf(verdict);
    const id = domain === "evidence" && claim.split(":")[0];
    const said = id && detail.startsWith(`${id} `) ? detail.slice(id.length) : `: ${detail}`;
    return el(
      "li",
      el(`b.${tone}`, { role: "img", "aria-label": verdict }, sign),
      el("span", id ? link(id) : el("code", claim), ticked(said)),
    );
  };
  return step.findings && el("ul.findings", step.findings.map(row));
}
