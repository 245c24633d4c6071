"use strict";

// Only part of the list and of a document is drawn at once, so a file's size does not slow the page.
const ROWS_AT_ONCE = 100;
const WORDS_AT_ONCE = 600;
const CONTEXT_WORDS = 5;

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const { words, sentenceStarts, documentStarts } = data;
const hasOther = data.files.length > 1;
const LAYERS = ["gold", "this", "other"].slice(0, data.layers.length);

const spaced = (name) => name.replaceAll("_", " ");
const typeName = (type) => type || "untyped";
const textOf = (start, stop) => words.slice(start, stop).join(" ");

// Strings become text nodes, so nothing in a corpus is ever read as markup.
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

// The sentence or document that holds a word.
function partAround(starts, word) {
  const index = starts.findLastIndex((start) => start <= word);
  return { number: index + 1, start: starts[index], stop: starts[index + 1] ?? words.length };
}

// For each layer, the span that covers each word.
const spanAt = data.layers.map((spans) => {
  const covering = new Array(words.length);
  for (const [type, start, stop] of spans) covering.fill({ type, start, stop }, start, stop);
  return covering;
});

// A side has no kind if only the other system made the entity up.
const entities = data.entities.map(({ verdicts, ...entity }) => {
  const sides = verdicts.map(([kind, predicted]) => ({ kind, predicted }));
  return {
    ...entity,
    sides,
    kind: sides[0].kind,
    isGold: sides.every((side) => side.kind !== "spurious"),
    name: textOf(entity.start, entity.stop),
  };
});

let matches = [];
let position = 0;
let drawn = { start: 0, stop: 0 };

// Filters

// They count as the tables do. An entity has one type: the gold one, or its own if it is spurious.
// What only the other system made up is left out, unless its change is chosen. "" stands for any.
const FILTERS = {
  // Every change is an error of one of the two systems, so "all errors" hides none.
  kind: (entity, { kind, change }) =>
    kind === "errors" ? change || entity.kind !== "correct" : !kind || entity.kind === kind,
  type: (entity, { type }) => !type || typeName(entity.type) === type,
  change: (entity, { change }) => (change ? entity.change === change : entity.kind),
  name: (entity, { name }) => entity.name.toLowerCase().includes(name.trim().toLowerCase()),
};

function filtered(chosen) {
  const tests = Object.values(FILTERS);
  return entities.filter((entity) => tests.every((passes) => passes(entity, chosen)));
}

// A reload keeps the history's state. The file may have been written anew, with other options.
function restoreFilters() {
  for (const [id, value] of Object.entries(history.state ?? {})) {
    const { options, parentElement } = byId(id);
    const isOffered = !options || [...options].some((option) => option.value === value);
    if (isOffered && !parentElement.hidden) byId(id).value = value;
  }
}

function addOptions(id, values, nameOf) {
  for (const value of ["", ...values]) {
    const option = new Option("", value);
    option.dataset.name = value ? nameOf(value) : "any";
    byId(id).add(option);
  }
}

function applyFilters() {
  const chosen = Object.fromEntries(Object.keys(FILTERS).map((id) => [id, byId(id).value]));
  history.replaceState(chosen, "");
  for (const { id, options } of document.querySelectorAll("select")) {
    for (const option of options) {
      const left = filtered({ ...chosen, [id]: option.value });
      option.text = `${option.dataset.name} (${left.length})`;
    }
  }
  matches = filtered(chosen);
  byId("count").textContent = `${matches.length} ${matches.length === 1 ? "entity" : "entities"}`;
  byId("list").replaceChildren();
  byId("list").parentElement.scrollTop = 0;
  addRows();
  select(0);
}

// The list

function describe(entity, side) {
  const parts = side.predicted.map(([type, start, stop]) => {
    const hasItsSpan = start === entity.start && stop === entity.stop;
    return typeName(type) + (hasItsSpan ? "" : ` [${textOf(start, stop)}]`);
  });
  return parts.join(", ") || "none";
}

function row(entity, index) {
  const sentence = partAround(sentenceStarts, entity.start);
  const before = textOf(Math.max(sentence.start, entity.start - CONTEXT_WORDS), entity.start);
  const after = textOf(entity.stop, Math.min(sentence.stop, entity.stop + CONTEXT_WORDS));
  const context = element("span", "context", `${before} `, element("b", "", entity.name), ` ${after}`);
  context.dir = "auto";
  const badges = [entity.kind, entity.change]
    .filter(Boolean)
    .map((name) => element("span", `badge ${name}`, spaced(name)));
  const tags = [
    entity.isGold ? typeName(entity.type) : "none",
    ...entity.sides.map((side) => describe(entity, side)),
  ].map((text, layer) => element("span", `tag ${LAYERS[layer]}`, `${LAYERS[layer]}: ${text}`));
  const button = element("button", "", context, element("span", "facts", ...badges, ...tags));
  button.onclick = () => {
    select(index);
    byId("reader").scrollIntoView({ block: "nearest" });
  };
  return element("li", "", button);
}

function addRows() {
  const list = byId("list");
  const done = list.children.length;
  list.append(...matches.slice(done, done + ROWS_AT_ONCE).map((entity, i) => row(entity, done + i)));
  byId("more").hidden = list.children.length === matches.length;
}

// Unlike scrollIntoView, this leaves the page itself where it is.
function reveal(node, always) {
  const scroller = node.closest(".scroller");
  const inner = node.getBoundingClientRect();
  const outer = scroller.getBoundingClientRect();
  if (always || inner.top < outer.top || inner.bottom > outer.bottom) {
    scroller.scrollTop += inner.top - outer.top - (outer.height - inner.height) / 2;
  }
}

function select(index) {
  position = index;
  byId("previous").disabled = index === 0;
  byId("next").disabled = index >= matches.length - 1;
  if (!matches.length) {
    byId("place").textContent = "";
    byId("earlier").hidden = byId("later").hidden = true;
    byId("text").replaceChildren(element("p", "faint", "No entity matches these filters."));
    return;
  }
  const list = byId("list");
  if (index === list.children.length) addRows();
  list.querySelector("[aria-current]")?.removeAttribute("aria-current");
  list.children[index].setAttribute("aria-current", "true");
  reveal(list.children[index]);
  showDocument(matches[index]);
}

// The document

// A bar for each layer under a word, or one for all where they agree.
function annotated(word) {
  const spans = spanAt.map((covering) => covering[word]);
  if (!spans.some(Boolean)) return words[word];
  const isAgreed = spans.every((span) => JSON.stringify(span) === JSON.stringify(spans[0]));
  const bars = (isAgreed ? spans.slice(0, 1) : spans).map((span, layer) => {
    const bar = element("span", `bar ${!span ? "none" : isAgreed ? "agreed" : LAYERS[layer]}`);
    if (span?.start === word) bar.dataset.label = typeName(span.type);
    bar.classList.toggle("continues", word + 1 < span?.stop);
    return bar;
  });
  const { start, stop } = matches[position];
  const tag = start <= word && word < stop ? "mark" : "span";
  return element("span", "word", element(tag, "", words[word]), ...bars);
}

function paragraphs(start, stop) {
  const sentences = [];
  for (let word = start; word < stop; ) {
    const sentence = element("p");
    sentence.dir = "auto";
    const end = Math.min(stop, partAround(sentenceStarts, word).stop);
    for (; word < end; word++) sentence.append(annotated(word), " ");
    sentences.push(sentence);
  }
  return sentences;
}

// Draws more of the document on one side, up to a sentence break if one is near.
function extend(direction) {
  const whole = partAround(documentStarts, matches[position].start);
  const edge = direction < 0 ? "start" : "stop";
  const wanted = drawn[edge] + direction * WORDS_AT_ONCE;
  const inside = Math.max(whole.start, Math.min(whole.stop - 1, wanted));
  const atBreak = partAround(sentenceStarts, inside)[edge];
  const reached = Math.abs(atBreak - inside) < WORDS_AT_ONCE ? atBreak : inside;
  if (direction < 0) byId("text").prepend(...paragraphs(reached, drawn.start));
  else byId("text").append(...paragraphs(drawn.stop, reached));
  drawn[edge] = reached;
  byId(direction < 0 ? "earlier" : "later").hidden = reached === whole[edge];
}

function showDocument(entity) {
  const { number } = partAround(documentStarts, entity.start);
  byId("place").textContent =
    documentStarts.length > 1
      ? `Document ${number} of ${documentStarts.length}, line ${entity.line}`
      : `Line ${entity.line}`;
  // A file without sentence breaks is one sentence.
  const sentence = partAround(sentenceStarts, entity.start);
  drawn = {
    start: Math.max(sentence.start, entity.start - WORDS_AT_ONCE),
    stop: Math.min(sentence.stop, entity.start + WORDS_AT_ONCE),
  };
  byId("text").replaceChildren(...paragraphs(drawn.start, drawn.stop));
  extend(-1);
  extend(+1);
  reveal(byId("text").querySelector("mark"), true);
}

// The start

function table({ title, rows: [header, ...body] }) {
  const cells = (tag, texts) => element("tr", "", ...texts.map((text) => element(tag, "", text)));
  const rows = element("table", "", cells("th", header), ...body.map((texts) => cells("td", texts)));
  return element("section", "", element("h2", "", title), element("div", "sideways", rows));
}

document.title += `: ${data.files[0]}`;
data.files.forEach((name, i) => {
  byId("files").append(element("span", `tag ${LAYERS[i + 1]}`, `${LAYERS[i + 1]}: ${name}`));
});
byId("tables").append(...data.tables.map(table));
for (const name of [...LAYERS, "agreed"]) byId("legend").append(element("span", `bar ${name}`, name));

const types = new Set(entities.map(({ type }) => typeName(type)));
addOptions("kind", ["errors", ...data.kinds], (kind) => (kind === "errors" ? "all errors" : spaced(kind)));
addOptions("type", [...types].sort(), String);
addOptions("change", data.changes, spaced);
byId("kind").value = "errors";
byId("change").parentElement.hidden = !hasOther;
restoreFilters();

byId("filters").onsubmit = (event) => event.preventDefault();
byId("filters").oninput = applyFilters;
byId("more").onclick = addRows;
byId("previous").onclick = () => select(position - 1);
byId("next").onclick = () => select(position + 1);
byId("later").onclick = () => extend(+1);
byId("earlier").onclick = () => {
  const pane = byId("pane");
  const fromEnd = pane.scrollHeight - pane.scrollTop;
  extend(-1);
  pane.scrollTop = pane.scrollHeight - fromEnd;
};
applyFilters();
