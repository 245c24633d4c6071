// The form: it starts, follows and stops the work on a text, and says how that stands.

import { isSaved, useExample } from "./draft.js";
import { BASELINE, byId, counted, listed, percent, showResult } from "./result.js";
import { NoAnswer, requestBody, tag, watchHealth } from "./service.js";

const METHOD_NOTES = {
  Single: "Each sentence is read alone, without context.",
  First: "Each sentence is read once, at the start of a window that its document fills.",
  CMV: "Contextual Majority Voting: the windows that hold a sentence each cast a vote.",
  CMVP: "The windows that hold a sentence add up their probabilities.",
  CMVV: "The windows add up their probabilities, and each sentence takes its best valid tags.",
};
const LONG_TEXT_CHARACTERS = 10_000;
const MAX_BYTES = Number(byId("form").dataset.maxBytes);
const NO_TEXT = "there is no text; type or paste one, or use the example";
const TOO_LARGE =
  `the text is larger than the limit of ${counted(MAX_BYTES, "byte", "bytes")}; ` +
  "send it in parts, or use the command ner.py predict";

const box = byId("text");
const radios = [...byId("methods").querySelectorAll("input")];
const methods = radios.map((radio) => radio.value);
const chosenMethod = () => radios.find((radio) => radio.checked).value;
const isTooLarge = (text) => methods.some((method) => requestBody(text, method).size > MAX_BYTES);

class Job {
  methods = methods;
  answers = new Map(); // by method
  running = null; // an AbortController, while the server is being asked
  failure = null; // an Error, which says why answers are missing
  resumed = false;

  constructor(text) {
    this.text = text;
  }

  // In the order of asking: what is shown, what it is compared with, and what may be shown next.
  get missing() {
    const wanted = new Set([chosenMethod(), BASELINE, ...methods]);
    return [...wanted].filter((method) => methods.includes(method) && !this.answers.has(method));
  }

  stop(failure = null) {
    this.running?.abort();
    [this.running, this.failure] = [null, failure];
  }
}

let job = new Job(null);

// The work

function submit() {
  if (box.value !== job.text || !job.missing.length) {
    job.stop();
    job = new Job(box.value);
  }
  run(job);
}

// Asks for the missing answers, with never more than one request under way.
async function run(own) {
  if (own.running) return;
  const { signal } = (own.running = new AbortController());
  own.failure = null;
  try {
    if (!own.text.trim()) throw new Error(NO_TEXT);
    if (isTooLarge(own.text)) throw new Error(TOO_LARGE);
    for (let method; (method = own.missing[0]); ) {
      show();
      showProgress(method, { done: 0 });
      const answer = await tag(own.text, method, signal, (state) => showProgress(method, state));
      if (signal.aborted) return;
      byId("offline").hidden = true;
      if (!answer.words.length) throw new Error(NO_TEXT);
      own.answers.set(method, answer);
    }
    own.stop();
  } catch (failure) {
    if (signal.aborted) return;
    if (failure instanceof NoAnswer) byId("offline").hidden = false;
    own.stop(failure);
  }
  show();
}

function onHealth(health) {
  byId("offline").hidden = Boolean(health);
  if (!health) return;
  // Another model has other methods and answers, but only a saved text survives the reload.
  const isOtherModel = health.model !== byId("model").textContent;
  if (isOtherModel && isSaved()) return location.reload();
  byId("other-model").hidden = !isOtherModel;
  if (isOtherModel) return;
  if (!(job.failure instanceof NoAnswer)) return;
  // Only once, since this very text may be what brings the server down.
  if (job.resumed) job.stop(new Error("the server stopped twice on this text, and is back"));
  else run(job);
  job.resumed = true;
  show();
}

// Saying how it stands

// A screen reader would repeat a text that is set again.
function say(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

function show() {
  const changes = showResult(job, chosenMethod());
  say("method-note", METHOD_NOTES[chosenMethod()] ?? "");
  say("status", statusOf(changes));
  byId("status").classList.toggle("error", Boolean(job.failure));
  byId("result").ariaBusy = Boolean(job.running) && !job.answers.has(chosenMethod());
  if (!job.running && document.activeElement === byId("cancel")) byId("submit").focus();
  byId("work").hidden = !job.running;
  showNotesOnText();
}

function statusOf(changes) {
  const answer = job.answers.get(chosenMethod());
  if (!answer && job.failure) return `Not tagged: ${job.failure.message}.`;
  if (!answer) return job.running ? "Tagging…" : "";
  const words = (n) => counted(n, "word", "words");
  const entities = counted(answer.entities.length, "entity", "entities");
  const sentences = [`${entities} in ${words(answer.words.length)}.`];
  if (changes !== null) sentences.push(`Context changed ${changes ? words(changes) : "nothing"}.`);
  if (job.failure) sentences.push(`No result for ${listed(job.missing)}: ${job.failure.message}.`);
  return sentences.join(" ");
}

function showProgress(method, { waiting, done }) {
  const step = methods.length > 1 ? ` (${job.answers.size + 1} of ${methods.length})` : "";
  byId("progress").value = (job.answers.size + done) / methods.length;
  say("step", waiting ? "Waiting for other requests" : `${method}${step}: ${percent(done)}`);
}

function showNotesOnText() {
  const outdated = job.answers.has(chosenMethod()) && box.value !== job.text;
  byId("result").classList.toggle("outdated", outdated);
  say("outdated", outdated ? "Outdated: the text has changed. Find entities again." : "");
  say("length", warningOn(box.value));
}

function warningOn(text) {
  if (text.length < LONG_TEXT_CHARACTERS) return "";
  if (isTooLarge(text)) return "This text is too long to be tagged here.";
  return "This text is long, and may take minutes. You can cancel at any time.";
}

// The controls

byId("form").addEventListener("submit", (event) => {
  event.preventDefault();
  submit();
  if (!box.value.trim()) box.focus();
});
box.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) submit();
});
box.addEventListener("input", () => {
  // A failure says nothing of another text.
  if (job.failure && !job.answers.size) {
    job = new Job(null);
    show();
  }
  showNotesOnText();
});
byId("example").addEventListener("click", () => {
  useExample();
  submit();
});
byId("cancel").addEventListener("click", () => {
  job.stop(new Error("you cancelled"));
  show();
});
byId("methods").addEventListener("change", () => {
  if (job.failure && !job.answers.has(chosenMethod())) run(job);
  show();
});
show();
watchHealth(onHealth);
