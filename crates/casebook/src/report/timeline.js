// The journal. Filtering works on the data, and only a batch of rows is ever drawn at once.

const EVENT_BATCH = 100;

function timelineSection() {
  const events = story.events.map(([at, kind, id, verdict, text, facts]) => {
    const searched = [kind, id, verdict, text, facts].join(" ").toLowerCase();
    return { at, kind, id, verdict, text, facts, searched, family: kind.split(".")[0] };
  });
  const families = [...new Set(events.map((event) => event.family))].sort();
  const query = el("input", {
    id: "filter",
    type: "search",
    placeholder: "Filter (press /)",
    "aria-label": "Filter the events",
  });
  const options = families.map((family) => el("option", family));
  const family = el("select", { "aria-label": "Kind of event" }, el("option", { value: "" }, "all kinds"), options);
  const order = el("select", { "aria-label": "Order" }, el("option", "oldest first"), el("option", "latest first"));
  const [count, rows] = [el("output.note"), el("div")];

  const draw = () => {
    const terms = query.value.toLowerCase().split(/\s+/);
    const isOfFamily = (event) => !family.value || event.family === family.value;
    const found = events.filter((event) => isOfFamily(event) && terms.every((term) => event.searched.includes(term)));
    if (order.selectedIndex === 1) found.reverse();
    const list = el("ol.events");
    rows.replaceChildren(list, batches(list, found, EVENT_BATCH, eventRow));
    count.textContent = `${number(found.length)} of ${counted(events.length, "event")}`;
  };
  for (const control of [query, family, order]) control.addEventListener("input", draw);
  draw();
  const controls = el("div.controls", { role: "search" }, query, family, order, count);
  return section("timeline", "Timeline", "times in UTC", el("div.card", controls, rows));
}

function eventRow({ at, kind, id, verdict, text, facts }) {
  return el(
    "li",
    el("time.note", { title: moment(at) }, moment(at).slice(11)),
    el("span.what", kind),
    el(
      "span.said",
      link(id),
      verdict && badge(verdict),
      text && el("span", ticked(text)),
      facts && el("span.note", facts),
    ),
  );
}
