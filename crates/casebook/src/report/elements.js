// Building elements. Recorded text only ever becomes a text node, and the policy forbids the rest.
"use strict";

const story = JSON.parse(document.getElementById("story").textContent);

/** `el("a.link", {href}, "text", child)`. Attributes are optional; empty children are dropped. */
function el(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElement(tag), classes, rest);
}

function svg(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, rest);
}

function fill(node, classes, rest) {
  node.classList.add(...classes);
  if (rest[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(rest.shift())) node.setAttribute(name, value);
  }
  return add(node, rest);
}

function add(node, ...children) {
  for (const child of children.flat(Infinity)) if (child) node.append(child);
  return node;
}

/** A disclosure whose body is built when it is first opened, which keeps a large page quick. */
function fold(selector, summary, build, isOpen = false) {
  const details = el(selector, el("summary", summary));
  let isBuilt = false;
  const ensure = () => {
    if (!isBuilt) add(details, el("div.body", build()));
    isBuilt = true;
  };
  details.unfold = () => {
    ensure();
    details.open = true;
  };
  details.addEventListener("toggle", ensure);
  if (isOpen) details.unfold();
  return details;
}

/** Fills `list` with a batch of `items`, and returns a button that adds the next. */
function batches(list, items, size, build) {
  const button = el("button.more", { type: "button" });
  let shown = 0;
  const next = () => {
    add(
      list,
      items.slice(shown, shown + size).map((item, index) => build(item, shown + index)),
    );
    shown += size;
    button.hidden = shown >= items.length;
    button.textContent = `Show more (${number(Math.max(0, items.length - shown))} left)`;
  };
  button.addEventListener("click", () => {
    // The reader goes on from the first new item, and not from where the button has moved to.
    const [count, top] = [list.children.length, scrollY];
    next();
    focusOn(list.children[count]);
    scrollTo(scrollX, top);
  });
  next();
  return button;
}

const number = (count) => count.toLocaleString("en");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const words = (name) => name.replaceAll("_", " ");
const place = (file, line) => (file ? `${file}:${line}` : "no source");

function moment(millis) {
  const date = new Date(millis);
  return isNaN(date) ? "" : date.toISOString().slice(0, 19).replace("T", " ");
}

/** Each state has a sign and a word, so that its colour is never needed. */
const STATES = new Map([
  ...["passed", "checked", "completed", "confirmed"].map((name) => [name, ["good", "✓"]]),
  ...["failed", "blocked", "pending", "aborted"].map((name) => [name, ["bad", "✗"]]),
  ["approved", ["good", "★"]],
  ["stale", ["aged", "↻"]],
  ["overridden", ["warn", "!"]],
  ["interrupted", ["warn", "!"]],
  ["skipped", ["warn", "»"]],
  ["refuted", ["plain", "✗"]],
  ["form", ["plain", "="]],
  ["asserted", ["plain", "✓"]],
  ["active", ["aged", "▸"]],
]);
const lookOf = (state) => STATES.get(state) ?? ["plain", "○"];

function badge(state, label = words(state)) {
  const [tone, sign] = lookOf(state);
  return el(`span.badge.${tone}`, el("span", { "aria-hidden": "true" }, sign), label);
}

const groundBadge = (key) => badge(key, story.tally.find((column) => column.key === key).brief);

/** What is between backticks is set as code. No other markup is read. */
const ticked = (text) => text.split(/`([^`\n]+)`/).map((part, index) => (index % 2 ? el("code", part) : part));

const TARGETS = new Set([
  ...[story.steps, story.evidence, story.notes, story.chains].flat().map((one) => one.id),
  ...story.chains.flatMap((chain) => chain.steps.map((_, index) => `${chain.id}/${index + 1}`)),
]);

/** A link to a thought, evidence, a note or a chain's step, if the page has it. */
function link(id, label = id) {
  if (!TARGETS.has(id)) return id && el("span.id", label);
  return el("a.id", { href: `#${encodeURIComponent(id)}` }, label);
}

function anchor(node, id) {
  node.id = id;
  return node;
}

/** A disclosure takes the keyboard at its summary. With a `tabindex` of -1, Tab would skip all that it holds. */
function focusOn(node) {
  const target = node?.matches("details") ? node.firstElementChild : node;
  if (target && target.tabIndex < 0) target.tabIndex = -1;
  target?.focus({ preventScroll: true });
}

/** Text of any length; a long one starts cut. */
function prose(text, limit = 700) {
  if (text.length <= limit) return el("p.prose", ticked(text));
  const button = el("button.more", { type: "button" }, "Show all");
  const paragraph = el("p.prose", `${text.slice(0, limit).toWellFormed()}… `, button);
  button.addEventListener("click", () => {
    paragraph.replaceChildren(...ticked(text));
    focusOn(paragraph);
  });
  return paragraph;
}

/** A disclosure that is built at once, so that a link can reach into it. */
function builtFold(selector, summary, build, isOpen) {
  const details = fold(selector, summary, build, true);
  details.open = isOpen;
  return details;
}

const printed = (title, text) => text && fold("details.aside", title, () => scroller(el("pre", text)));
const scroller = (content) => el("div.scroll", { tabindex: 0 }, content);

function section(id, title, note, ...content) {
  const heading = el("h2", title, note && el("span.note", note));
  return anchor(el("section", { "aria-label": title }, heading, content), id);
}
