// Evidence as a debugger would show it.

const PLOTS = 2;
const COLUMNS = 8;
const DEEPEST_CALL = 30;

function evidenceSection() {
  const isFew = story.evidence.length <= 3;
  const concluded = new Set(story.conclusion?.details.evidence?.map((cited) => cited.id));
  const explainsFix = (one) => one.kind === "why" && one.id === story.fixes[0]?.facts[0]?.id;
  const cards = story.evidence.map((one) => exhibit(one, isFew || concluded.has(one.id) || explainsFix(one)));
  return cards.length > 0 && section("evidence", "Evidence", "what the debugger saw", cards);
}

function exhibit(one, isOpen) {
  const isStale = one.changed.length > 0;
  const head = el(
    "span.head",
    link(one.id),
    el("span.kind", one.kind),
    one.verdict && badge(one.verdict),
    isStale && (one.isHistory ? el("span.note", "before the fix") : badge("stale")),
  );
  const body = () => {
    const citing = citers(one.id).map((id) => [link(id), " "]);
    // The scope gives the places of an expectation as lines.
    const expected = one.seen.probe?.probe.expect ? `\`${one.seen.probe.probe.expect}\`` : one.expectation;
    const changed = one.changed.join(", ");
    return [
      el(
        "p.meta",
        el("span", "ran ", el("code", one.subject)),
        expected && el("span", "expected: ", ticked(expected)),
        citing.length > 0 && el("span", "cited by ", citing),
      ),
      one.isHistory && el("p.note", `The fix has since changed ${changed}.`),
      isStale && !one.isHistory && el("p.notice.aged", `Changed since: ${changed}. This is how it was then.`),
      observation(one.kind, one.seen[one.kind]),
      printed("Program output", one.output),
    ];
  };
  const gist = el("span.gist", ticked(one.summary), one.scope && el("span.note", " ", ticked(one.scope)));
  return anchor(fold("details.card.exhibit", [head, gist], body, isOpen), one.id);
}

/** The steps of chains, and the thoughts, that cite the evidence `id`. */
function citers(id) {
  const cites = (step) => step.attempts.some((attempt) => attempt.evidence.includes(id));
  const gates = story.chains.flatMap((chain) =>
    chain.steps.flatMap((step, index) => (cites(step) ? [`${chain.id}/${index + 1}`] : [])),
  );
  const thoughts = story.steps.filter((step) => step.details.evidence?.some((cited) => cited.id === id));
  return [...gates, ...thoughts.map((step) => step.id)];
}

function observation(kind, seen) {
  if (!seen) return undefined;
  return { stop, exit: ending, look, probe, trace, why }[kind]?.(seen);
}

function stop(seen, values = []) {
  const { exception, source, stack } = seen;
  const locals = seen.locals.children ?? [];
  const extra = [...values, ...seen.watches].filter(({ name }) => !locals.some((one) => one.name === name));
  return [
    exception && el("p.notice.bad", el("code", `${exception.type_name}: ${exception.message}`)),
    source && excerpt(source),
    el(
      "div.panes",
      extra.length + locals.length > 0 && el("div", el("h4", "Values"), variables([...extra, ...locals])),
      stack.frames.length > 0 && el("div", el("h4", "Stack"), frames(stack)),
    ),
  ];
}

function excerpt({ file, first, lines, current }) {
  const rows = lines.map((text, index) => codeLine(first + index, text, first + index === current));
  return listing(place(file, current), el("div.lines", rows));
}

const listing = (title, lines) => el("figure.source", el("figcaption", title), scroller(lines));

function codeLine(line, text, isMarked, remark) {
  const gutter = el("span.gutter", `${isMarked ? "▶ " : ""}${line}`);
  return el(isMarked ? "mark.line" : "div.line", gutter, el("code", text), remark && el("span.remark", remark));
}

function variables(list) {
  const row = (one) => {
    const was = one.change?.from !== undefined && el("span.note", ` was ${one.change.from}`);
    const line = [el("span.name", one.name), one.failed ? " raised " : " = ", one.value, was];
    return el("li", one.children ? fold("details", line, () => variables(one.children)) : line);
  };
  return el("ul.values", list.map(row));
}

function frames(stack) {
  const row = (frame) =>
    el("li", el("span.name", frame.function), " ", el("span.note.place", place(frame.file, frame.line)));
  const others = stack.total - stack.frames.length;
  return el("ol.values", stack.frames.map(row), others > 0 && el("li.note", counted(others, "other frame")));
}

function ending(end) {
  if (end.cause === "timed_out") {
    return [el("p.notice.bad", `The program did not end within ${end.detail}`), end.look && look(end.look)];
  }
  const how = end.exit_code === null ? `ended (${words(end.cause)})` : `exited with code ${end.exit_code}`;
  const who = end.is_driven ? "The line that drove the server" : "The program";
  return el("p.note", [`${who} ${how}`, end.tests?.summary, end.detail].filter(Boolean).join(" · "));
}

function look({ cpu_percent: cpu, groups, other_threads: others }) {
  return [
    el("p.note", "Still running", cpu !== null && `, at ${cpu}% of a core`, others > 0 && `; ${others} more threads`),
    groups.map((group) => [el("h4", group.threads.map((thread) => thread.name).join(", ")), stop(group.stop)]),
  ];
}

function course(seen, isBeside) {
  const crash = () => stop(seen.crash);
  return [
    seen.crash && (isBeside ? fold("details.aside", "Where the run failed", crash) : crash()),
    seen.look && look(seen.look),
    seen.cut && el("p.notice.warn", `Cut short: ${words(seen.cut)}`),
    seen.gaps?.map((gap) => el("p.notice.warn", `Not seen: ${gap}`)),
    seen.notes.map((note) => el("p.note", note)),
    seen.end && ending(seen.end),
  ];
}

function probe(seen) {
  const [hit, stopped] = seen.counter_example ?? [];
  const error = seen.first_error;
  const failure = ([text, count]) => el("li", el("span.name", `${number(count)} ×`), " ", el("span.note", text));
  return [
    seen.repeats?.failures.length > 0 && [el("h4", "Distinct failures"), el("ol.values", seen.repeats.failures.map(failure))],
    plots(seen),
    stopped
      ? [el("h4", `First counter-example: hit ${number(hit.number)}`), stop(stopped, hit.values)]
      : seen.anchors?.map((source) => source && excerpt(source)),
    error && el("p.notice.warn", `Hit ${error.number} raised ${error.error}`),
    seen.hits.length > 0 && fold("details.aside", hitsTitle(seen), () => hitsTable(seen), !stopped && seen.total <= 8),
    course(seen.course, seen.places.length > 0),
  ];
}

const stored = (count, total) => (count < total ? `, of which ${number(count)} are stored` : "");
const hitsTitle = ({ hits, total }) => counted(total, "hit") + stored(hits.length, total);
const namesIn = (hits) => [...new Set(hits.flatMap((hit) => hit.values.map((value) => value.name)))];
const valueAt = (hit, name) => hit.values.find((value) => value.name === name)?.value;

function hitsTable({ hits, places }) {
  const names = namesIn(hits);
  const [columns, rest] = [names.slice(0, COLUMNS), names.slice(COLUMNS)];
  const [hasPlaces, isJudged] = [places.length > 1, hits.some((hit) => hit.holds !== null || hit.error)];
  const titles = ["Hit", hasPlaces && "At", isJudged && "Expected", ...columns, rest.length > 0 && "Others"];
  const others = (hit) =>
    hit.values
      .filter(({ name }) => rest.includes(name))
      .map(pair)
      .join(", ");
  const row = (hit) =>
    el(
      "tr",
      el("td", String(hit.number)),
      hasPlaces && el("td", place(hit.frame.file, hit.frame.line)),
      isJudged &&
        el("td", hit.holds === null ? hit.error : hit.holds ? badge("passed", "held") : badge("failed", "false")),
      columns.map((name) => el("td", valueAt(hit, name))),
      rest.length > 0 && el("td", others(hit)),
    );
  const body = el("tbody");
  const head = el(
    "thead",
    el(
      "tr",
      titles.map((title) => title && el("th", title)),
    ),
  );
  return [scroller(el("table", head, body)), batches(body, hits, 50, row)];
}

/** Plots of values that are numbers and vary, those of the expectation first. */
function plots({ hits, probe: { expect } }) {
  const isExpected = (name) => expect?.split(/\W+/).includes(name) ?? false;
  const names = namesIn(hits).sort((one, other) => isExpected(other) - isExpected(one));
  const seriesOf = (name) => {
    const points = hits.map((hit, index) => ({ hit, index, text: valueAt(hit, name) }));
    const isNumber = ({ text }) => /^-?\d+(\.\d+)?(e[-+]?\d+)?$/i.test(text) && isFinite(text);
    return { name, points: points.filter(isNumber).map((point) => ({ ...point, value: Number(point.text) })) };
  };
  const varies = ({ points }) => points.length >= 3 && points.some(({ value }) => value !== points[0].value);
  return el("div.plots", names.map(seriesOf).filter(varies).slice(0, PLOTS).map(plot));
}

function plot({ name, points }) {
  const [width, height, pad] = [320, 84, 8];
  const low = points.reduce((kept, point) => (point.value < kept.value ? point : kept));
  const high = points.reduce((kept, point) => (point.value > kept.value ? point : kept));
  const [first, last] = [points[0], points.at(-1)];
  const x = ({ index }) => pad + ((index - first.index) / (last.index - first.index)) * (width - 2 * pad);
  // Halved, so that the widest range of floats does not overflow.
  const share = ({ value }) => (value / 2 - low.value / 2) / (high.value / 2 - low.value / 2) || 0;
  const y = (point) => height - pad - share(point) * (height - 2 * pad);
  // The line breaks where hits were not stored.
  const follows = (point, index) =>
    index > 0 && point.hit.number - points[index - 1].hit.number === point.index - points[index - 1].index;
  const path = points.map((point, index) => `${follows(point, index) ? "L" : "M"}${x(point)} ${y(point)}`).join("");
  const mark = (point) => {
    const title = svg("title", `hit ${point.hit.number}: ${point.text}`);
    if (point.hit.holds === false)
      return svg("path.miss", { d: `M${x(point) - 3.5} ${y(point) - 3.5}l7 7m0 -7l-7 7` }, title);
    return points.length <= 60 && svg("circle", { cx: x(point), cy: y(point), r: 2.5 }, title);
  };
  const range = [low, high]
    .map(({ text, value }) => (text.length > 9 ? `≈${value.toPrecision(5)}` : text))
    .join(" to ");
  const gap = points.find((point, index) => index > 0 && !follows(point, index));
  const legend = [points.some(({ hit }) => hit.holds === false) && "✗ expectation false", gap && "┆ hits not stored"];
  const label = { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": `${name} ranges from ${range}` };
  return el(
    "figure.plot",
    el("figcaption", el("code.name", name), el("span", range)),
    svg(
      "svg",
      label,
      svg("path.curve", { d: path }),
      gap && svg("path.gap", { d: `M${x(gap)} 0V${height}` }),
      points.map(mark),
    ),
    el(
      "div.axis",
      el("span", `hits ${number(first.hit.number)} to ${number(last.hit.number)}`),
      legend.map((text) => text && el("span", text)),
    ),
  );
}

const pair = ({ name, value }) => `${name} = ${value}`;

function trace(seen) {
  const lines = el("div.lines");
  const row = (line, index) => {
    const skipped = line.step - (seen.lines[index - 1]?.step ?? 0) - 1;
    return [
      skipped > 0 && codeLine("…", `${counted(skipped, "line")} not stored`),
      codeLine(line.line, line.text, index === seen.lines.length - 1, line.changes.map(pair).join(", ")),
    ];
  };
  return [
    el("h4", counted(seen.total, "call") + stored(seen.calls.length, seen.total)),
    callList(callTree(seen.calls, seen.trace.function === ""), seen.shown, seen.calls.length <= 40),
    seen.lines.length > 0 && [
      listing(`call ${seen.shown}, line by line in ${seen.file}`, lines),
      batches(lines, seen.lines, 60, row),
    ],
    course(seen.course, true),
  ];
}

function why(seen) {
  const row = (line) => codeLine(line.line, line.text, line.is_only_failing, line.changes.map(pair).join(", "));
  const suspect = (one, index) => {
    const title = [el("span.name", one.function), " ", el("span.note", [place(one.file, one.line), ...one.reasons].join(" · "))];
    const lines = () => listing("The lines that ran", el("div.lines", one.source.filter((line) => line.has_run).map(row)));
    return el("li", one.source.length > 0 ? fold("details", title, lines, index === 0) : title);
  };
  const write = (one) => {
    const title = [el("span.name", place(one.file, one.line)), " ", el("span.note", `${one.function} · ${one.value.value} ${one.how}`)];
    const lines = one.source.length > 0 ? one.source.map(row) : codeLine(one.line, one.text, false, one.operands.map(pair).join(", "));
    return el("li", title, el("div.source", scroller(el("div.lines", lines))));
  };
  const aside = (one) => el("li", el("span.name", place(one.file, one.line)), " ", el("span.note", one.count > 1 ? `${one.text} (the last of ${one.count})` : one.text));
  const section = (title, items, view) => items.length > 0 && [el("h4", title), el("ol.values", items.map(view))];
  const hunk = (one) => {
    const notes = [one.commit?.slice(0, 10), one.is_support && "needed only for the others to run"].filter(Boolean);
    const lines = one.diff.map((text) => codeLine("", text, text.startsWith("+")));
    return el("li", el("span.name", place(one.file, one.line)), " ", el("span.note", notes.join(" · ")), el("div.source", scroller(el("div.lines", lines))));
  };
  const plain = (text) => el("li", el("span.name", text));
  const { regression, pollution, variation } = seen;
  return [
    regression && section("The changes that make it fail", regression.changes, hunk),
    regression?.commit && el("p.note", `First bad commit: ${regression.commit.id.slice(0, 10)} ${regression.commit.subject}`),
    pollution && [
      section("It fails after", pollution.polluters, plain),
      section("State that was left changed", pollution.left, plain),
      pollution.command && section("The shortest command that fails", [pollution.command], plain),
    ],
    variation && [
      el("p.note", `With nothing set, ${number(variation.runs.failed)} of ${counted(variation.runs.failed + variation.runs.passed, "run")} failed.`),
      section("Ruled out", variation.ruled_out, plain),
    ],
    section("Suspects: a ranking, not a finding", seen.suspects, suspect),
    section("Where the value came from", seen.origin, write),
    seen.origin_gap && el("p.note", seen.origin_gap),
    section("Exceptions that were swallowed", seen.swallowed, aside),
    section("Logged on the way", seen.logs, aside),
    course(seen.course, false),
  ];
}

/** After calls that were not stored, the caller is unknown, so the tree starts again.
 * A whole tree leaves out no caller. */
function callTree(calls, isWhole) {
  const roots = [];
  let open = [];
  calls.forEach((call, index) => {
    const skipped = call.number - (calls[index - 1]?.number ?? 0) - 1;
    if (skipped > 0 && !isWhole) {
      roots.push({ skipped });
      open = [];
    }
    while (open.length > 0 && open.at(-1).depth >= call.depth) open.pop();
    const node = { ...call, level: open.length, inner: [] };
    (open.at(-1)?.inner ?? roots).push(node);
    if (open.length < DEEPEST_CALL) open.push(node);
  });
  return roots;
}

function callList(nodes, shown, isOpen) {
  const row = (call) => {
    if (call.skipped) return el("li.note", `… ${counted(call.skipped, "call")} not stored`);
    const { raised, returned } = call.end;
    const end = call.end === "unfinished" ? "did not end" : `→ ${returned ?? "returned"}`;
    const line = [
      el(call.number === shown ? "mark" : "span.note", `#${call.number}`),
      " ",
      el("span.name", call.function),
      `(${call.arguments.map(({ name, value }) => `${name}=${value}`).join(", ")}) `,
      raised === undefined ? el("b", end) : el("b.bad", `✗ raised ${raised}`),
      call.depth !== call.level && el("span.note", ` at depth ${call.depth}`),
    ];
    const inner = () => callList(call.inner, shown, isOpen);
    return el("li", call.inner.length > 0 ? fold("details", line, inner, isOpen) : line);
  };
  const list = el("ul.values.calls");
  return [list, batches(list, nodes, 25, row)];
}
