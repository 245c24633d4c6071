// The tagged text, and one word's votes. The user's text enters only as text nodes, never as markup.

export const BASELINE = "Single";
const HUES = { PER: 212, ORG: 28, LOC: 145, MISC: 285 };
// A browser is slow at one long block of words, and skips short ones that are out of view. So a
// block ends at the first line break past this many words, or else at four times as many.
const BLOCK_WORDS = 500;
const STEPS = { ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity };

export const byId = (id) => document.getElementById(id);
export const percent = (fraction) => `${Math.round(100 * fraction)}%`;
export const counted = (n, one, many) => `${n.toLocaleString("en")} ${n === 1 ? one : many}`;
export const listed = (items) => new Intl.ListFormat("en-GB").format(items);

let job = null;
let method = null;
let drawn; // the answer that `wordElements` show
let wordElements = [];
let changed = []; // the numbers of the words whose tags differ from the baseline's
let selected = null;

// Shows what `job` has so far by `method`. Returns the number of words that context changed, or
// null if there is nothing to compare.
export function showResult(shownJob, shownMethod) {
  if (shownJob !== job) selected = null;
  [job, method] = [shownJob, shownMethod];
  const answer = job.answers.get(method);
  const baseline = method === BASELINE ? undefined : job.answers.get(BASELINE);
  // Drawing anew would take the keyboard's focus off its word.
  if (answer !== drawn) drawText(answer ? job.text : "", answer ?? {});
  drawn = answer;
  markChanges(answer?.words ?? [], baseline?.words);
  showLegend(answer ?? {});
  showSelection();
  return answer && baseline ? changed.length : null;
}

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
const votesOn = (word) => Object.entries(word.votes).filter(([, n]) => n);
const isDisputed = (word) => votesOn(word).length > 1;

// The text

function drawText(text, { words = [], entities = [] }) {
  // The server counts characters, but a JavaScript string counts an emoji as two.
  const characters = Array.from(text);
  const entityAt = new Map(entities.map((entity) => [entity.start, entity]));
  const blocks = [element("div")];
  let parent = null;
  let blockStart = 0;
  let position = 0;
  let entityEnd = 0;
  wordElements = words.map((word, index) => {
    const inEntity = word.start < entityEnd;
    const gap = characters.slice(position, word.start).join("");
    if (!inEntity) parent = blocks.at(-1);
    parent.append(gap);
    if (!inEntity && index - blockStart >= BLOCK_WORDS * (gap.includes("\n") ? 1 : 4)) {
      blocks.push((parent = element("div", "later")));
      blockStart = index;
    }
    const entity = entityAt.get(word.start);
    if (entity) {
      parent = parent.appendChild(coloured(element("mark"), entity.type));
      parent.dataset.type = entity.type;
      entityEnd = entity.end;
    }
    const made = element("span", isDisputed(word) ? "word disputed" : "word", word.text);
    made.dataset.index = index;
    made.tabIndex = -1;
    position = word.end;
    return parent.appendChild(made);
  });
  blocks.at(-1).append(characters.slice(position).join(""));
  byId("result").replaceChildren(...blocks);
}

function markChanges(words, alone = words) {
  changed = [...words.keys()].filter((index) => words[index].tag !== alone[index].tag);
  for (const index of changed) {
    wordElements[index].classList.add("changed");
    // A screen reader says the title in place of the word.
    const { text, tag } = words[index];
    wordElements[index].title = `${text}: context changed ${alone[index].tag} to ${tag}`;
  }
  byId("next").hidden = !changed.length;
}

function showLegend({ words = [], entities = [] }) {
  const counts = new Map();
  for (const { type } of entities) counts.set(type, (counts.get(type) ?? 0) + 1);
  const items = [...counts].sort().map(([type, n]) => element("li", "", chip(type), ` ${n}`));
  const key = (look, name, meaning) => element("li", "", element("span", look, name), meaning);
  if (changed.length) items.push(key("changed", "Boxed", `: differs from ${BASELINE}`));
  if (words.some(isDisputed)) items.push(key("disputed", "Dotted", ": the windows disagreed"));
  byId("legend").replaceChildren(...items);
}

// One word's votes

function showSelection() {
  // Tab stops at one word only, so that a long text is no trap for the keyboard.
  const stop = wordElements[selected ?? 0];
  stop?.setAttribute("tabindex", "0");
  for (const other of byId("result").querySelectorAll('[tabindex="0"]')) {
    if (other !== stop) other.tabIndex = -1;
    other.classList.toggle("selected", other === wordElements[selected]);
  }

  const wordBy = (name) => job.answers.get(name)?.words[selected];
  const word = wordBy(method);
  byId("hint").hidden = Boolean(word);
  byId("details").hidden = !word;
  if (!word) return;

  const votes = votesOn(word).sort((a, b) => b[1] - a[1]);
  const total = votes.reduce((sum, [, n]) => sum + n, 0);
  byId("word").textContent = word.text;
  byId("verdict").textContent = verdictOn(word, total);
  byId("votes").replaceChildren(
    ...votes.map(([tag, n]) => {
      const bar = coloured(element("div", "bar"), tag);
      bar.style.width = percent(n / total);
      return row(chip(tag), bar, String(n));
    }),
  );
  byId("comparison").replaceChildren(
    ...job.methods.map((name) => {
      const other = wordBy(name);
      if (!other) return row(name, "", job.running ? "…" : "not tagged");
      return row(name, chip(other.tag), `${percent(other.confidence)} sure`);
    }),
  );
}

function verdictOn(word, total) {
  const own = word.votes[word.tag] ?? 0;
  const count = `${word.tag} got ${own} of ${counted(total, "vote", "votes")}`;
  const rivals = votesOn(word).filter(([tag, n]) => tag !== word.tag && n >= own);
  if (!rivals.length) return `${count}.`;
  if (method === "CMVP") return `${count}, but has the highest summed probability, which decides.`;
  if (method !== "CMV") return `${count}, but belongs to the sentence's best valid tags.`;
  return (
    `${count}, a tie with ${listed(rivals.map(([tag]) => tag))}. ` +
    "A tie goes to the tag that comes first in the model's list of labels."
  );
}

// Choosing a word

function select(index) {
  selected = index;
  showSelection();
}

// On a phone the votes lie over the foot of the text, so the word may have to move up.
function reveal(word) {
  for (const each of [byId("panel"), word]) each.scrollIntoView({ block: "nearest" });
}

function moveTo(word) {
  word.focus({ preventScroll: true });
  select(Number(word.dataset.index));
  reveal(word);
}

function closeVotes() {
  wordElements[selected]?.focus({ preventScroll: true });
  select(null);
}

byId("result").addEventListener("click", ({ target }) => {
  if (target.dataset.index) moveTo(target);
});
byId("result").addEventListener("keyup", ({ key, target }) => {
  if (key === "Tab") moveTo(target);
});
byId("result").addEventListener("keydown", (event) => {
  if (event.key === "Escape") closeVotes();
  if (!(event.key in STEPS) || event.altKey) return;
  event.preventDefault();
  const wanted = Number(event.target.dataset.index) + STEPS[event.key];
  moveTo(wordElements[Math.max(0, Math.min(wanted, wordElements.length - 1))]);
});
// The button keeps the focus, so that it can be pressed again.
byId("next").addEventListener("click", () => {
  select(changed.find((index) => index > (selected ?? -1)) ?? changed[0]);
  reveal(wordElements[selected]);
});
byId("close").addEventListener("click", closeVotes);
