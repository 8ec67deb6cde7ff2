// The top of the page, the notes, and moving about.

const MEANINGS = {
  checked: "casebook ran a command or the program, and the result was the one claimed. It does not judge the prose.",
  approved: "A person decided these at the command line.",
  form: "A sum or a rule about the output's form held. Nothing else in these was checked.",
  word: "Nothing checked these. To cite the failure shows that there is one, and not what causes it or that it is gone.",
  overridden: "These failed a check, and the agent kept them.",
  skipped: "These gates were left out, or given no verdict.",
  stale: "The source has changed since the evidence was taken, and no fix that has passed accounts for that.",
  failed: "These failed a check, and nothing has made up for that.",
};

function overview() {
  const { title, cautions, corrections } = story;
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
    cautions.length > 0 && el("div.card.cautions", el("h3", "Before you trust it"), claimList(cautions, 6)),
    corrections.length > 0 &&
      el(
        "div.card.corrections",
        el("div.head", el("h3", "The user's corrections"), el("span.note", "as the agent noted them")),
        claimList(corrections.toReversed(), 3),
      ),
    story.fixes.map((fix, index) => fixCard(fix, index === 0)),
    conclusionCard(),
    tally(),
    story.leftOut.length > 0 && el("p.notice.warn", `Left out of this report: ${story.leftOut.join("; ")}.`),
  );
}

function conclusionCard() {
  const { conclusion, hasOutcome } = story;
  if (!conclusion) return !hasOutcome && el("div.card.conclusion.plain", el("p.note", "No conclusion was recorded."));
  const cited = conclusion.details.evidence?.map(({ id }) => link(id));
  return el(
    `div.card.conclusion.${lookOf(conclusion.ground)[0]}`,
    el("div.head", el("span.kind", "Conclusion"), groundBadge(conclusion.ground), link(conclusion.id), cited),
    prose(conclusion.text, 1200),
    conclusion.ground === "checked" && el("p.note", "Its evidence had the result claimed. Its words are the agent's."),
  );
}

function claimList(claims, size) {
  const list = el("ul.claims");
  return [list, batches(list, claims, size, ([id, text]) => el("li", link(id), " ", prose(text, 400)))];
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
      if (!panel.hidden) panel.scrollIntoView({ block: "nearest" });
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
    anchor(el("li", el("div.head", link(id), el("span.kind", kind === "correction" ? "the user's correction" : kind)), prose(text, 300)), id);
  const cards = [
    card("Plan", plan, ({ text, done }) =>
      el("li", done ? badge("done", "said to be done") : badge("open"), " ", text),
    ),
    card("Noted", notes, note),
    card("Files written", files, ({ file, writes }) =>
      el("li", el("code", file), " ", el("span.note", counted(writes, "write"))),
    ),
  ];
  return cards.some(Boolean) && section("notes", "Notes", "as the agent wrote them down", el("div.notes", cards));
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
  focusOn(target);
}

/** The links that were followed, each with where it was on the screen. History holds their indexes. */
const departures = [];

function depart(anchor) {
  // A link to where the address already points changes no hash.
  if (anchor.hash === location.hash) return reveal();
  departures.push({ anchor, top: anchor.getBoundingClientRect().top });
  history.replaceState({ departure: departures.length - 1, load: performance.timeOrigin }, "");
}

/** Back returns to the link, even if what has unfolded since has moved it. */
function arrive() {
  const left = history.state?.load === performance.timeOrigin && departures[history.state.departure];
  if (!left) return reveal();
  scrollBy(0, left.anchor.getBoundingClientRect().top - left.top);
  focusOn(left.anchor);
}

function start() {
  const parts = [chainsSection(), reasoningSection(), evidenceSection(), notesSection(), timelineSection()];
  const [chains, reasoning, evidence, notes, timeline] = parts;
  const footer = el("footer.note", `Verdicts are as they stood at ${moment(story.told)} UTC.`);
  const main = el("main", overview(), chains, el("div.columns", reasoning, evidence), notes, timeline, footer);
  add(document.body, navigation(parts.filter(Boolean)), main);
  document.title = `${story.session} · casebook report`;

  addEventListener("hashchange", arrive);
  addEventListener("click", ({ target }) => target.closest("a") && depart(target.closest("a")));
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target.matches("input")) return;
    event.preventDefault();
    document.getElementById("filter").focus();
  });
  reveal();
}

start();
