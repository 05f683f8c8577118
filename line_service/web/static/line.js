// Keeps the state banner, and on the live page the latest sheet, up to date.
const part = (id) => document.getElementById(id);
const follows = part("sheet")?.hasAttribute("data-follows") ?? false;
const shown = {};

// The sheet must not change under a hand that is about to flag it.
let heldUntil = 0;
for (const kind of ["pointerdown", "pointermove"]) {
  document.addEventListener(kind, (event) => {
    if (event.target.closest?.(".flags")) heldUntil = Date.now() + 4000;
  });
}

async function refresh() {
  let answered = true;
  try {
    const response = await fetch(`${location.origin}/now?sheet=${follows}`, { signal: AbortSignal.timeout(3000) });
    if (!response.ok) throw new Error(response.statusText);
    for (const [id, html] of Object.entries(await response.json())) {
      if (html && html !== shown[id] && !(id === "sheet" && Date.now() < heldUntil)) {
        await preload(html);
        part(id).innerHTML = shown[id] = html;
      }
    }
  } catch {
    answered = false;
  }
  part("offline").hidden = answered;
  part("status").hidden = !answered;
  setTimeout(refresh, 1000);
}

// Without this, each new sheet would flash empty first.
async function preload(html) {
  const picture = new Image();
  picture.src = html.match(/\/pictures\/[\w/-]+\/sheet\.jpg/)?.[0] ?? "";
  await Promise.race([picture.decode().catch(() => {}), new Promise((done) => setTimeout(done, 500))]);
}

document.addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

refresh();
