// The text box. It keeps its text through a reload, and loses none to the example.

const EXAMPLE =
  "Maren Jordan signed for Chester on Monday after two seasons in Finland. The Norwegian " +
  "striker scored 31 goals for Turku United.\n\n" +
  "Jordan said that she was glad to come. Her coach, Aitor Lindqvist, told reporters in " +
  "London that Jordan would start against Lincoln in the Northern Cup.\n\n" +
  "Lincoln have not lost at home since March, when Derby beat them with a late penalty. " +
  "Their captain, Nia Washington, grew up in Chester and played there until last summer. " +
  "Washington expects a close game.\n\n" +
  "The winner meets Victoria or Richmond in the final, which Sheffield will host in May. " +
  "Tickets go on sale on Friday, and the Evening Courier will show the match live.";
const TEXT_NOT_SAVED =
  "This text is not saved, because the browser's storage is full or turned off. " +
  "Copy it before you reload the page.";
const REPLACED_NOT_SAVED =
  "An earlier text is not saved, because the browser's storage is full or turned off. " +
  "Restore and copy it before you reload the page.";

const box = document.getElementById("text");
const restoreButton = document.getElementById("restore");
const warning = document.getElementById("unsaved");
// The user's own texts that were replaced, the latest last.
let replaced = [];

const ownText = () => (box.value.trim() && box.value !== EXAMPLE ? [box.value] : []);
const isFromExample = (text) =>
  text.includes(EXAMPLE.slice(0, 40)) || text.includes(EXAMPLE.slice(-40));

export function useExample() {
  const focused = document.activeElement;
  // An edited example is kept too, but comes back only after the texts that were typed.
  if (isFromExample(box.value)) replaced.unshift(...ownText());
  else replaced.push(...ownText());
  box.focus({ preventScroll: true });
  box.select();
  // Unlike setting the value, this leaves a step for Ctrl-Z to undo.
  document.execCommand("insertText", false, EXAMPLE);
  box.blur();
  focused.focus();
}

restoreButton.addEventListener("click", () => {
  replaced.unshift(...ownText());
  box.value = replaced.pop();
  box.dispatchEvent(new Event("input"));
  box.focus();
});

// Whether it worked. The storage may be full or forbidden.
function withStorage(use) {
  try {
    use(sessionStorage);
    return true;
  } catch {
    return false;
  }
}

const store = (text, earlier) =>
  withStorage((storage) => storage.setItem("draft", JSON.stringify([text, earlier])));

// Stores all that fits, the current text first, and returns a warning of what does not.
function save() {
  if (store(box.value, replaced)) return "";
  // A failed write leaves the former draft, which would come back in place of this one.
  withStorage((storage) => storage.removeItem("draft"));
  const text = store(box.value, []) ? box.value : "";
  const kept = [];
  for (const earlier of [...replaced].reverse()) {
    if (store(text, [earlier, ...kept])) kept.unshift(earlier);
  }
  if (text !== box.value) return TEXT_NOT_SAVED;
  return kept.length < replaced.length ? REPLACED_NOT_SAVED : "";
}

export const isSaved = () => !warning.textContent;

function remember() {
  replaced = replaced.filter((text) => text !== box.value);
  restoreButton.hidden = !replaced.length;
  const problem = save();
  // A screen reader would repeat a text that is set again.
  if (warning.textContent !== problem) warning.textContent = problem;
}

withStorage((storage) => {
  const [text, earlier] = JSON.parse(storage.getItem("draft")) ?? ["", []];
  box.value ||= text;
  replaced = earlier;
});
box.addEventListener("input", remember);
remember();
