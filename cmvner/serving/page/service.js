// Talking to the server.

const PROGRESS_MILLISECONDS = 500;
const HEALTH_MILLISECONDS = 3000;
const PATIENCE_MILLISECONDS = 15000;

export class NoAnswer extends Error {}

const pause = (milliseconds) => new Promise((resume) => setTimeout(resume, milliseconds));

// A route's JSON, or null if there is none to be had.
async function look(route) {
  try {
    const response = await fetch(route, { signal: AbortSignal.timeout(PATIENCE_MILLISECONDS) });
    return response.ok ? await response.json() : null;
  } catch {
    return null;
  }
}

export const requestBody = (text, method) =>
  new Blob([JSON.stringify({ documents: [text], method, words: true })], {
    type: "application/json",
  });

// The server words its refusals for programs, which may send many documents.
const forReaders = (message) =>
  message.replace(/^documents\[0\]:(\d+): /, "in line $1, ").replaceAll("`", "");

// The words and entities of a text. Aborting `signal` hangs up, which stops the server's work.
export async function tag(text, method, signal, onProgress) {
  const name = crypto.getRandomValues(new Uint32Array(4)).join("-");
  let pending = true;
  (async () => {
    for (await pause(PROGRESS_MILLISECONDS); pending; await pause(PROGRESS_MILLISECONDS)) {
      const progress = await look(`progress/${name}`);
      if (progress && pending) onProgress(progress);
    }
  })();

  let answer;
  try {
    const request = { method: "POST", headers: { "X-Job": name }, body: requestBody(text, method) };
    const response = await fetch("tag", { ...request, signal });
    // A proxy's refusal is no JSON.
    const isOurs = response.headers.get("Content-Type") === "application/json";
    // A proxy answers 502 or 503 for a server that is gone. Our own 503 means a full queue.
    if (response.status === 502 || (response.status === 503 && !isOurs)) throw new NoAnswer();
    answer = isOurs ? await response.json() : { error: `the server answered ${response.status}` };
  } catch {
    throw new NoAnswer("the server did not answer");
  } finally {
    pending = false;
  }
  if (answer.error) throw new Error(forReaders(answer.error));
  return answer.documents[0];
}

// Reports /health, or null while the server is away, for as long as the page is in view.
export async function watchHealth(report) {
  for (;;) {
    await pause(HEALTH_MILLISECONDS);
    if (!document.hidden) report(await look("health"));
  }
}
