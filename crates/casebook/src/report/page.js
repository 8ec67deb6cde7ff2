// The top of the page, the notes, and moving about.

const MEANINGS = {
  checked: "casebook ran a command or the program, and the result was the one claimed. It does not judge the prose.",
  approved: "A person decided these at the command line.",
  form: "A sum or a rule about the output's form held. Nothing else in these was checked.",
  word: "Nothing checked these.",
  overridden: "These failed a check, and the agent kept them.",
  skipped: "These gates were left out, or given no verdict.",
  stale: "The source has changed since the evidence was taken. A fix does that to the evidence of its bug.",
  failed: "These failed a check, and nothing has made up for that.",
};

function overview() {
  const { conclusion, cautions } = story;
  const title = story.goal ?? story.session;
  const cited = conclusion?.details.evidence?.map(({ id }) => link(id));
  return el(
    "header",
    el("h1", title.length > 160 ? `${title.slice(0, 160).toWellFormed()}…` : title),
    title.length > 160 && printed("The whole goal", title),
    el(
      "p.meta",
      [story.project, `session ${story.session}`, `started ${moment(story.started)} UTC`].map((text) =>
        el("span", text),
      ),
    ),
    conclusion
      ? el(
          `div.card.conclusion.${lookOf(conclusion.ground)[0]}`,
          el("div.head", el("span.kind", "Conclusion"), groundBadge(conclusion.ground), link(conclusion.id), cited),
          prose(conclusion.text, 1200),
          conclusion.ground === "checked" &&
            el("p.note", "Its evidence had the result claimed. Its words are the agent's."),
        )
      : el("div.card.conclusion.plain", el("p.note", "No conclusion was recorded.")),
    tally(),
    cautions.length > 0 && el("div.card.cautions", el("h3", "Before you trust it"), claimList(cautions, 6)),
    story.leftOut.length > 0 && el("p.notice.warn", `Left out of this report: ${story.leftOut.join("; ")}.`),
  );
}

function claimList(claims, size) {
  const list = el("ul.claims");
  return [list, batches(list, claims, size, ([id, text]) => el("li", link(id), " ", ticked(text)))];
}

function tally() {
  const panel = el("div.card", { id: "claims", hidden: "" });
  const tiles = story.tally.map(({ key, sign, label, claims }) => {
    const count = el("b", el("span", { "aria-hidden": "true" }, sign), number(claims.length));
    const attributes = { type: "button", "aria-expanded": "false", "aria-controls": "claims", "data-ground": key };
    const tile = el(`button.tile.${lookOf(key)[0]}`, attributes, count, el("span", label));
    tile.disabled = claims.length === 0;
    tile.addEventListener("click", () => {
      panel.hidden = tile.ariaExpanded === "true";
      for (const one of tiles) one.ariaExpanded = String(one === tile && !panel.hidden);
      panel.replaceChildren(el("p.note", MEANINGS[key]), ...claimList(claims, 20));
    });
    return tile;
  });
  return [el("div.tally", { role: "group", "aria-label": "What the thoughts and gates rest on" }, tiles), panel];
}

function notesSection() {
  const { plan, notes, files } = story;
  const card = (title, items, row) =>
    items.length > 0 && el("div.card", el("h3", title), el("ul.claims", items.map(row)));
  const note = ({ id, kind, text }) =>
    anchor(el("li", el("div.head", link(id), el("span.kind", kind)), prose(text, 300)), id);
  const cards = [
    card("Plan", plan, ({ text, done }) =>
      el("li", done ? badge("done", "said to be done") : badge("open"), " ", text),
    ),
    card("Noted", notes, note),
    card("Files written", files, ({ file, writes }) =>
      el("li", el("code", file), " ", el("span.note", counted(writes, "write"))),
    ),
  ];
  return cards.some(Boolean) && section("notes", "Notes", "in the agent's words", el("div.notes", cards));
}

function navigation(sections) {
  const theme = el("button", { type: "button", "aria-label": "Switch between light and dark" }, "◐");
  theme.addEventListener("click", () => {
    const { dataset } = document.documentElement;
    const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    dataset.theme = isDark ? "light" : "dark";
  });
  const links = sections.map((one) => el("a", { href: `#${one.id}` }, one.ariaLabel));
  return el("nav", el("div", el("a.brand", { href: "#top" }, "casebook"), el("span.links", links), theme));
}

/** Unfolds whatever hides the target of the address, and moves the keyboard there. */
function reveal() {
  const id = [...TARGETS].find((one) => location.hash === `#${encodeURIComponent(one)}`);
  const target = id && document.getElementById(id);
  if (!target) return;
  for (let node = target; node; node = node.parentElement) node.unfold?.();
  target.scrollIntoView();
  target.focus({ preventScroll: true });
}

function start() {
  const parts = [chainsSection(), reasoningSection(), evidenceSection(), notesSection(), timelineSection()];
  const [chains, reasoning, evidence, notes, timeline] = parts;
  const footer = el("footer.note", `Verdicts are as they stood at ${moment(story.told)} UTC.`);
  const main = el("main", overview(), chains, el("div.columns", reasoning, evidence), notes, timeline, footer);
  add(document.body, navigation(parts.filter(Boolean)), main);
  document.title = `${story.session} · casebook report`;

  addEventListener("hashchange", reveal);
  // A link to where the address already points changes no hash.
  addEventListener("click", ({ target }) => target.closest("a")?.hash === location.hash && reveal());
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target.matches("input")) return;
    event.preventDefault();
    document.getElementById("filter").focus();
  });
  reveal();
}

start();
