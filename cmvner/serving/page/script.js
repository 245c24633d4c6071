// The user's text enters the page only as text nodes, never as markup.

const METHOD_NOTES = {
  Single: "Each sentence is read alone, without context.",
  First: "Each sentence is read once, at the start of a window that its document fills.",
  CMV: "Contextual Majority Voting: the windows that hold a sentence each cast a vote.",
  CMVP: "The windows that hold a sentence add up their probabilities.",
};
const EXAMPLE =
  "Maren Jordan signed for Chester on Monday after two seasons in Finland. The Norwegian " +
  "striker scored 31 goals for Turku United.\n\n" +
  "Jordan said that she was glad to come. Her coach, Aitor Lindqvist, told reporters in " +
  "London that Jordan would start against Lincoln in the Northern Cup.";
const HUES = { PER: 212, ORG: 28, LOC: 145, MISC: 285 };
const STEPS = { ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity };

const byId = (id) => document.getElementById(id);
const radios = [...byId("methods").querySelectorAll("input")];
const chosenMethod = () => radios.find((radio) => radio.checked).value;
const percent = (fraction) => `${Math.round(100 * fraction)}%`;
const counted = (n, one, many) => `${n.toLocaleString("en")} ${n === 1 ? one : many}`;

// The text that was last sent, each method's answer to it, and the number of the selected word.
let current = null;
let wordElements = [];

// Asking the server

async function submit() {
  const job = (current = { text: byId("text").value, answers: new Map(), selected: null });
  const missing = () =>
    [chosenMethod(), ...radios.map((radio) => radio.value)].find((m) => !job.answers.has(m));
  show();
  // The chosen method comes first. The others follow, so that switching needs no wait.
  for (let method = missing(); method && job === current; method = missing()) {
    job.answers.set(method, await ask(job.text, method));
    if (job !== current) return;
    if (method === chosenMethod()) show();
    else showVotes();
  }
}

async function ask(text, method) {
  try {
    const response = await fetch("tag", {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ documents: [text], method, words: true }),
    });
    const answer = await response.json();
    return response.ok ? answer.documents[0] : answer;
  } catch {
    return { error: "the server did not answer; check that it is still running" };
  }
}

// Showing its answer

function element(name, className, ...children) {
  const made = document.createElement(name);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

function coloured(target, tagOrType) {
  if (tagOrType === "O") return target;
  const type = tagOrType.replace(/^[BIESLU]-/, "");
  const hashed = [...type].reduce((hash, letter) => (hash * 47 + letter.codePointAt(0)) % 360, 0);
  target.style.setProperty("--hue", HUES[type] ?? hashed);
  target.classList.add("typed");
  return target;
}

const chip = (tag) => coloured(element("span", "chip", tag), tag);
const row = (...cells) => element("tr", "", ...cells.map((cell) => element("td", "", cell)));

function show() {
  byId("method-note").textContent = METHOD_NOTES[chosenMethod()] ?? "";
  if (!current) return;
  const answer = current.answers.get(chosenMethod());
  byId("result").setAttribute("aria-busy", !answer);
  byId("status").classList.toggle("error", Boolean(answer?.error));
  byId("status").textContent = statusOf(answer);
  if (answer) {
    showText(answer.error ? "" : current.text, answer);
    showLegend(answer);
  }
  showVotes();
}

function statusOf(answer) {
  if (!answer) return "Tagging…";
  if (answer.error) return `Not tagged: ${answer.error}.`;
  const entities = counted(answer.entities.length, "entity", "entities");
  return `${entities} in ${counted(answer.words.length, "word", "words")}`;
}

function showText(text, { words = [], entities = [] }) {
  // The server counts characters, but a JavaScript string counts an emoji as two.
  const characters = Array.from(text);
  const entityAt = new Map(entities.map((entity) => [entity.start, entity]));
  const page = document.createDocumentFragment();
  let parent = page;
  let position = 0;
  let entityEnd = 0;
  wordElements = words.map((word, index) => {
    if (word.start >= entityEnd) parent = page;
    parent.append(characters.slice(position, word.start).join(""));
    const entity = entityAt.get(word.start);
    if (entity) {
      parent = page.appendChild(coloured(element("mark"), entity.type));
      parent.dataset.type = entity.type;
      entityEnd = entity.end;
    }
    const made = element("span", isDisputed(word) ? "word disputed" : "word", word.text);
    made.dataset.index = index;
    made.tabIndex = -1;
    position = word.end;
    return parent.appendChild(made);
  });
  page.append(characters.slice(position).join(""));
  byId("result").replaceChildren(page);
  markSelection();
}

function isDisputed(word) {
  return Object.values(word.votes).filter(Boolean).length > 1;
}

function showLegend({ words = [], entities = [] }) {
  const counts = new Map();
  for (const { type } of entities) counts.set(type, (counts.get(type) ?? 0) + 1);
  const items = [...counts].sort().map(([type, n]) => element("li", "", chip(type), ` ${n}`));
  if (words.some(isDisputed)) items.push(element("li", "", "Dotted: the windows disagreed"));
  byId("legend").replaceChildren(...items);
}

function showVotes() {
  const wordBy = (method) => current.answers.get(method)?.words?.[current.selected];
  const word = wordBy(chosenMethod());
  byId("hint").hidden = Boolean(word);
  byId("details").hidden = !word;
  if (!word) return;

  const votes = Object.entries(word.votes).filter(([, n]) => n).sort((a, b) => b[1] - a[1]);
  const total = votes.reduce((sum, [, n]) => sum + n, 0);
  byId("word").textContent = word.text;
  byId("verdict").textContent =
    `${word.tag} got ${word.votes[word.tag] ?? 0} of ${counted(total, "vote", "votes")}.`;
  byId("votes").replaceChildren(
    ...votes.map(([tag, n]) => {
      const bar = coloured(element("div", "bar"), tag);
      bar.style.width = percent(n / total);
      return row(chip(tag), bar, String(n));
    }),
  );
  byId("comparison").replaceChildren(
    ...radios.map(({ value: method }) => {
      const other = wordBy(method);
      if (!other) return row(method, "", "…");
      return row(method, chip(other.tag), `${percent(other.confidence)} sure`);
    }),
  );
}

// Choosing a word

// Tab stops at one word only, so that a long text is no trap for the keyboard.
function markSelection() {
  for (const old of byId("result").querySelectorAll('[tabindex="0"]')) {
    old.tabIndex = -1;
    old.classList.remove("selected");
  }
  wordElements[current.selected ?? 0]?.setAttribute("tabindex", "0");
  wordElements[current.selected]?.classList.add("selected");
}

byId("result").addEventListener("focusin", ({ target }) => {
  if (!target.dataset.index || !current.answers.size) return;
  current.selected = Number(target.dataset.index);
  markSelection();
  showVotes();
});

byId("result").addEventListener("keydown", (event) => {
  if (!(event.key in STEPS) || event.altKey) return;
  event.preventDefault();
  const wanted = Number(event.target.dataset.index) + STEPS[event.key];
  wordElements[Math.max(0, Math.min(wanted, wordElements.length - 1))]?.focus();
});

// The form

byId("form").addEventListener("submit", (event) => {
  event.preventDefault();
  submit();
});
byId("text").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) submit();
});
byId("example").addEventListener("click", () => {
  byId("text").value = EXAMPLE;
  submit();
});
byId("methods").addEventListener("change", show);
show();
