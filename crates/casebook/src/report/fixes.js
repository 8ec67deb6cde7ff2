// Each fix: what was wrong, the tests that show it, and the diff.

const OPEN_FILES = 3;
const DIFF_BATCH = 40;

function fixCard(fix, isLatest) {
  const fact = ({ label, text, id, ground, basis }) =>
    el("div.fact", el("div.head", el("h4", label), link(id), ground && badge(ground, basis)), prose(text, 360));
  const fixed = el("ul.values");
  const test = (name) => el("li", el("b.bad", "✗"), " → ", el("b.good", "✓"), " ", name);
  const tests = [
    fix.fixed.length > 0 && [el("h4", "From red to green"), fixed, batches(fixed, fix.fixed, 5, test)],
    fix.others && el("p.others", fix.others),
  ];
  const files = el("div.files");
  const file = (change, index) => fileDiff(change, isLatest && index < OPEN_FILES);
  return el(
    `article.card.fix.${lookOf(fix.ground)[0]}`,
    el("div.head", el("h3", fix.title), groundBadge(fix.ground)),
    el(
      "div.sides",
      el("div.facts", fix.facts.map(fact), el("div.fact", tests)),
      el("div", files, batches(files, fix.changes, 8, file), fix.gap && el("p.note", fix.gap)),
    ),
  );
}

function fileDiff({ file, kind, added, removed, lines, missing }, isOpen) {
  const title = [
    el("code", file),
    kind !== "edited" && el("span.kind", kind),
    added > 0 && el("b.good", `+${number(added)}`),
    removed > 0 && el("b.bad", `−${number(removed)}`),
  ];
  const body = () => {
    const rows = el("div.lines");
    return [
      lines.length > 0 && [scroller(rows), batches(rows, numbered(lines), DIFF_BATCH, diffLine)],
      missing && el("p.note", missing),
    ];
  };
  return fold("details.source.diff", title, body, isOpen);
}

/** A removed line has its old number, and any other its new one. */
function numbered(lines) {
  let [before, after] = [0, 0];
  return lines.map((text) => {
    const hunk = /^@@ -(\d+)\S* \+(\d+)/.exec(text);
    if (hunk) [before, after] = [Number(hunk[1]), Number(hunk[2])];
    if (text[0] === " ") before += 1;
    return { text, line: text[0] === "-" ? before++ : "+ ".includes(text[0]) ? after++ : "" };
  });
}

function diffLine({ text, line }) {
  const selector = { "+": "ins.line.good", "-": "del.line.bad", " ": "div.line" }[text[0]] ?? "div.line.hunk";
  return el(selector, el("span.gutter", String(line)), el("code", text));
}
