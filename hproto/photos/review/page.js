// Showing one screen at a time, and what the keys and buttons do to it.

const GUESSES = 3;
const EMPTY = {
  doubtful: "There is no label left to check.",
  sort: "There is no photo to sort. To add some, give their folder to hproto review after the model's.",
  new: "No set of photos looks like a new class.",
};
const NOT_KEPT = "This browser cannot keep your decisions. Save before you close or reload the page.";

const decisions = new Decisions(`hproto review ${data.id}`);
const view = { part: "doubtful", place: 0, cursor: 0, selected: new Set() };

const screens = () => data.parts[view.part];
const shown = () => screens()[view.place];
const decisionOn = (photo) => decisions.labels.get(data.photos[photo].file);
const undecided = (screen) => screen.photos.filter((photo) => decisionOn(photo) === undefined);
const percent = (probability) => `${Math.min(99, Math.round(100 * probability))}%`;
const bdi = (text) => element("bdi", {}, text);

/** The photos that a move applies to: the selected ones, or else the one under the cursor. */
const toMove = () => (view.selected.size ? [...view.selected] : [shown().photos[view.cursor]]);

/** The photos that accepting applies to. Selected photos are the exceptions. */
function toAccept() {
  if (view.part === "doubtful") return shown().photos;
  return undecided(shown()).filter((photo) => !view.selected.has(photo));
}

/** The model's other guesses for the photos to move, as pairs of a label and its probability. */
function nextGuesses() {
  const { guesses } = data.photos[toMove().at(-1)];
  return guesses.filter(([label]) => label !== shown().label).slice(0, GUESSES);
}

function titleOf(screen, place) {
  if (screen.label === null) return `Perhaps a new class (${place + 1})`;
  return screen.label === NONE ? "Unlike every class" : lastName(screen.label);
}

function adviceOn(screen) {
  if (view.part === "doubtful") {
    const { stray, guesses } = data.photos[screen.photos[0]];
    const [label, probability] = guesses[0] ?? [];
    if (stray) return "This photo is unlike every class. If it does not belong here, choose None.";
    if (!probability) return "The model agrees with this label. It is among those that it is least sure of.";
    return `The model takes this for ${lastName(label)}, and is ${percent(probability)} sure.`;
  }
  if (screen.label === null) {
    return "These look alike and fit no class well. Select any that differ, and name the rest.";
  }
  const group = data.groups.includes(screen.label) ? "The model is sure only of the group. " : "";
  return `${group}Select any that do not belong and move them. Then accept the rest.`;
}

function examplesOf(label, caption, screen) {
  const own = screen.photos.map((photo) => data.photos[photo].file);
  const photos = (Object.hasOwn(data.examples, label) ? data.examples[label] : [])
    .map((photo) => data.photos[photo])
    .filter(({ file }) => !own.includes(file));
  if (!photos.length) return "";
  const images = photos.map(({ picture, file }) => element("img", { src: picture, alt: file, title: file }));
  const name = element("b", {}, bdi(lastName(label)));
  return element("figure", {}, element("figcaption", {}, `${caption} `, name), ...images);
}

function tile(photo, place) {
  const { picture, file } = data.photos[photo];
  const onclick = () => {
    view.cursor = place;
    if (view.part === "doubtful") return enlarge();
    if (!view.selected.delete(photo)) view.selected.add(photo);
    update();
  };
  const image = element("img", { src: picture, alt: file });
  return element("button", { className: "photo", title: file, onclick }, image, element("span", {}));
}

function captionOf(photo) {
  const { file, guesses } = data.photos[photo];
  const label = decisionOn(photo);
  if (label !== undefined) return `✓ ${lastName(label)}`;
  if (view.part === "doubtful") return file;
  const [guess, probability] = guesses[0];
  return guess === shown().label ? percent(probability) : `${lastName(guess)}? ${percent(probability)}`;
}

function acceptText(screen) {
  const photos = counted(toAccept().length, "photo");
  if (view.part === "doubtful") return `Keep ${lastName(screen.label)}`;
  if (screen.label === null) return `Name ${photos}…`;
  return screen.label === NONE ? `Mark ${photos} as none` : `Accept ${photos} as ${lastName(screen.label)}`;
}

function guessButton([label], place) {
  const properties = { title: label, onclick: () => decide(toMove(), label) };
  return element("button", properties, element("kbd", {}, `${place + 1}`), " ", bdi(lastName(label)));
}

/** Redraw what a decision or a selection changes. */
function update() {
  for (const tab of document.querySelectorAll("[data-part]")) {
    const left = data.parts[tab.dataset.part].reduce((sum, screen) => sum + undecided(screen).length, 0);
    tab.querySelector("small").textContent = `${left.toLocaleString("en")} left`;
    tab.setAttribute("aria-current", tab.dataset.part === view.part);
  }
  const notes = data.notes.map((note) => `Note: ${note}.`).concat(decisions.isKept ? [] : [NOT_KEPT]);
  byId("notes").replaceChildren(...notes.map((note) => element("p", {}, note)));
  byId("undo").disabled = !decisions.steps.length;
  const screen = shown();
  if (!screen) return;
  const options = screens().map((one, place) => {
    const done = undecided(one).length ? "" : "✓ ";
    return new Option(`${done}${place + 1}/${screens().length} ${titleOf(one, place)}`);
  });
  byId("jump").replaceChildren(...options);
  byId("jump").selectedIndex = view.place;
  screen.photos.forEach((photo, place) => {
    const button = byId("photos").children[place];
    button.classList.toggle("decided", decisionOn(photo) !== undefined);
    button.classList.toggle("current", place === view.cursor);
    button.setAttribute("aria-pressed", view.selected.has(photo));
    button.tabIndex = place === view.cursor ? 0 : -1;
    button.lastChild.textContent = captionOf(photo);
  });
  byId("accept").lastChild.textContent = acceptText(screen);
  byId("accept").disabled = !toAccept().length;
  byId("actions").classList.toggle("idle", view.part !== "doubtful" && !view.selected.size);
  const moving = view.selected.size ? `${view.selected.size} selected` : "the outlined photo";
  byId("moving").textContent = view.part === "doubtful" ? "Change to:" : `Move ${moving} to:`;
  byId("guesses").replaceChildren(...nextGuesses().map(guessButton));
}

function focusCursor(preventScroll) {
  byId("photos").children[view.cursor]?.focus({ preventScroll });
}

/** Go to a screen. Without a place, it is the part's first that has undecided photos. */
function show(part, place) {
  place ??= Math.max(0, data.parts[part].findIndex((screen) => undecided(screen).length));
  Object.assign(view, { part, place, cursor: 0, selected: new Set() });
  const screen = shown();
  byId("screen").hidden = byId("actions").hidden = !screen;
  byId("empty").hidden = Boolean(screen);
  byId("empty").textContent = EMPTY[part];
  if (screen) {
    const isSingle = part === "doubtful";
    const above = screen.label === null ? screen.group : groupsAbove(screen.label).at(-1);
    const within = element("small", {}, ...(above ? [" in ", bdi(above)] : []));
    byId("heading").replaceChildren(isSingle ? "Labelled " : "", bdi(titleOf(screen, place)), within);
    byId("advice").textContent = adviceOn(screen);
    const guess = data.photos[screen.photos[0]].guesses[0]?.[0];
    byId("examples").replaceChildren(
      screen.label ? examplesOf(screen.label, isSingle ? "Its label:" : "Your photos of", screen) : "",
      part === "sort" ? "" : examplesOf(guess, isSingle ? "The suggestion:" : "The nearest class:", screen),
    );
    byId("stage").classList.toggle("single", isSingle);
    byId("photos").replaceChildren(...screen.photos.map(tile));
    byId("previous").disabled = place === 0;
    byId("next").disabled = place === screens().length - 1;
  }
  update();
  scrollTo(0, 0);
  focusCursor(true);
}

function decide(photos, label) {
  decisions.add(photos.map((photo) => data.photos[photo].file), label);
  const left = undecided(shown());
  const next = screens().findIndex((screen, place) => place > view.place && undecided(screen).length);
  const isLast = !left.length && next < 0;
  const advice = isLast ? " This was the last screen of this part. Go on to another, or save." : "";
  byId("status").textContent = `${counted(photos.length, "photo")}: ${label || "none"}.${advice}`;
  if (!left.length && !isLast) return show(view.part, next);
  for (const photo of photos) view.selected.delete(photo);
  const places = left.map((photo) => shown().photos.indexOf(photo));
  view.cursor = places.find((place) => place >= view.cursor) ?? places[0] ?? view.cursor;
  update();
  focusCursor(true);
}

function ask(photos, naming) {
  pick({
    title: `${naming ? "Name" : "Move"} ${counted(photos.length, "photo")}`,
    nodes: decisions.nodes(),
    group: shown().group,
    likely: data.photos[photos[0]].guesses.map(([label]) => label),
    naming,
    chosen: (label) => decide(photos, label),
  });
}

function accept() {
  if (shown().label === null) ask(toAccept(), true);
  else decide(toAccept(), shown().label);
}

function undo() {
  const { files, label } = decisions.undo();
  const hasIt = (screen) => screen.photos.some((photo) => data.photos[photo].file === files[0]);
  const part = Object.keys(data.parts).find((name) => data.parts[name].some(hasIt));
  if (part) show(part, data.parts[part].findIndex(hasIt));
  else update();
  byId("status").textContent = `Undone: ${counted(files.length, "photo")} as ${label || "none"}.`;
}

/** Show the thumbnail, and then the photo's own file if this computer has it. */
function enlarge() {
  const { picture, original, file } = data.photos[shown().photos[view.cursor]];
  const image = byId("large").querySelector("img");
  const full = element("img", { src: original });
  full.onload = () => {
    if (image.src === picture) image.src = original;
  };
  image.src = picture;
  byId("large").querySelector("p").textContent = file;
  byId("large").showModal();
}

function moveCursor(key) {
  const columns = getComputedStyle(byId("photos")).gridTemplateColumns.split(" ").length;
  const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[key];
  view.cursor = Math.max(0, Math.min(shown().photos.length - 1, view.cursor + step));
  update();
  focusCursor(false);
}

const BUTTONS = {
  accept: ["a", accept],
  other: ["m", () => ask(toMove(), false)],
  none: ["x", () => decide(toMove(), NONE)],
  enlarge: ["e", enlarge],
  previous: ["p", () => show(view.part, view.place - 1)],
  next: ["n", () => show(view.part, view.place + 1)],
  undo: ["z", undo],
  save: ["s", () => save(decisions)],
};

function onKey(event) {
  const key = event.key.toLowerCase();
  const isShortcut = event.altKey || ((event.ctrlKey || event.metaKey) && !["z", "s"].includes(key));
  if (isShortcut || document.querySelector("dialog[open]") || event.target.matches("select")) return;
  const id = Object.keys(BUTTONS).find((name) => BUTTONS[name][0] === key);
  const button = id ? byId(id) : /^[1-9]$/.test(key) && byId("guesses").children[key - 1];
  if (button) {
    event.preventDefault();
    // A key that is held down would confirm photos that nobody has seen.
    if (!event.repeat && !button.closest("[hidden]")) button.click();
  } else if (event.key.startsWith("Arrow") && shown()) {
    event.preventDefault();
    moveCursor(event.key);
  }
}

for (const [id, [, action]] of Object.entries(BUTTONS)) byId(id).onclick = action;
for (const tab of document.querySelectorAll("[data-part]")) tab.onclick = () => show(tab.dataset.part);
for (const button of document.querySelectorAll(".close")) {
  button.onclick = () => button.closest("dialog").close();
}
// The second click of a double click would land on the next screen.
byId("actions").addEventListener("click", (event) => event.detail > 1 && event.stopPropagation(), true);
byId("jump").onchange = (event) => show(view.part, event.target.selectedIndex);
addEventListener("keydown", onKey);
addEventListener("beforeunload", (event) => {
  if (!decisions.isKept && decisions.steps.length) event.preventDefault();
});
addEventListener("storage", () => {
  decisions.load(); // The page is open in another tab too.
  update();
});

byId("title").textContent = data.title;
byId("status").textContent = "Only what you confirm becomes a label. No photo is moved or changed.";
const hasWork = (part) => data.parts[part].some((screen) => undecided(screen).length);
show(Object.keys(data.parts).find(hasWork) ?? "doubtful");
