// The text box. It keeps its text through a reload, and loses none to the example.

const EXAMPLE =
  "Maren Jordan signed for Chester on Monday after two seasons in Finland. The Norwegian " +
  "striker scored 31 goals for Turku United.\n\n" +
  "Jordan said that she was glad to come. Her coach, Aitor Lindqvist, told reporters in " +
  "London that Jordan would start against Lincoln in the Northern Cup.";

const box = document.getElementById("text");
const restoreButton = document.getElementById("restore");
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

function withStorage(use) {
  try {
    use(sessionStorage);
  } catch {
    // It is full or forbidden, and the page works without it.
  }
}

function remember() {
  replaced = replaced.filter((text) => text !== box.value);
  restoreButton.hidden = !replaced.length;
  withStorage((storage) => storage.setItem("draft", JSON.stringify([box.value, replaced])));
}

withStorage((storage) => {
  const [text, earlier] = JSON.parse(storage.getItem("draft")) ?? ["", []];
  box.value ||= text;
  replaced = earlier;
});
box.addEventListener("input", remember);
remember();
