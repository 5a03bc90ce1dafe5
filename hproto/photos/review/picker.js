// Choosing a class or group by typing, or naming a new class.

const MOST_CHOICES = 8;
// Names that a table of labels reads as a blank, a group, a comment or a slip.
const RESERVED = [
  /^(NA|N\/A|n\/a|NULL|[-–—?]+|ditto|[〃"']+|label)$/,
  /^(no[ _-]?label|unlabell?ed)$/i,
  /(^|[ _])(gen\.? )?(spp?|indet)\.?$/i,
  /^(#|```|[[{]["'{])/,
];

/** A name without the differences that typing it twice may bring. */
function loose(name) {
  const words = name.normalize("NFKC").toLowerCase().replaceAll("_", " ").trim().split(/\s+/);
  return words.join(" ").replace(/\.+$/, "");
}

/** The label for a new class with these names, in which known groups keep their spelling, or why not. */
function newClass(names, { classes, groups }) {
  const known = new Map([...classes, ...groups].map((label) => [namesOf(label).map(loose).join(">"), label]));
  let label = NONE;
  for (const [depth, name] of names.entries()) {
    if (classes.has(label)) return { refusal: `${label} is a class, so no class can go under it.` };
    const existing = known.get(names.slice(0, depth + 1).map(loose).join(">"));
    if (!existing && RESERVED.some((pattern) => pattern.test(name))) {
      return { refusal: `A table would not read “${name}” as a name. Choose another.` };
    }
    label = existing ?? [...namesOf(label), name].join(SEPARATOR);
  }
  // A table reads a name with no group as the group of that name, if there is one.
  const isGroup = names.length === 1 && [...groups].some((group) => lastName(group) === label);
  return classes.has(label) || groups.has(label) || isGroup ? {} : { label };
}

/** What the typed text could mean. A new name with no group goes under `group`, or else at the top. */
function choicesFor(typed, nodes, group, likely) {
  const cleaned = typed.normalize("NFC").replace(/[\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff]/g, "");
  const names = cleaned.split(">").map((name) => name.trim().replace(/\s+/g, " ")).filter(Boolean);
  const words = loose(names.join(" ")).split(" ");
  const wanted = loose(names.at(-1) ?? "");
  const rank = (label) => {
    const name = loose(lastName(label));
    return name === wanted ? 0 : name.includes(wanted) ? 1 : 2;
  };
  const known = [...new Set([...likely, ...nodes.classes, ...nodes.groups])]
    .filter((label) => words.every((word) => loose(label).includes(word)))
    .sort((one, other) => rank(one) - rank(other))
    .slice(0, MOST_CHOICES)
    .map((label) => ({ label, kind: nodes.groups.has(label) ? "Group" : "Class" }));
  const places = names.length === 1 && group ? [[...namesOf(group), ...names], names] : [names];
  const proposals = names.length ? places.map((place) => newClass(place, nodes)) : [];
  const fresh = proposals.filter(({ label }) => label).map(({ label }) => ({ label, kind: "New class" }));
  return { known, fresh, refusal: proposals.find(({ refusal }) => refusal)?.refusal ?? "" };
}

/** Ask for a label, and pass it to `chosen`. When `naming`, a new class goes before a partial match. */
function pick({ title, nodes, group, likely, naming, chosen }) {
  const dialog = byId("picker");
  const typed = byId("typed");
  const list = byId("choices");
  const button = ({ label, kind }) => {
    const onclick = () => {
      dialog.close();
      chosen(label);
    };
    return element("button", { onclick }, element("small", {}, `${kind}: `), element("bdi", {}, label));
  };
  typed.oninput = () => {
    const { known, fresh, refusal } = choicesFor(typed.value, nodes, group, likely);
    const isKnown = known.some(({ label }) => loose(lastName(label)) === loose(typed.value));
    list.replaceChildren(...(naming && !isKnown ? [...fresh, ...known] : [...known, ...fresh]).map(button));
    byId("refusal").textContent = refusal;
  };
  dialog.onkeydown = (event) => {
    if (event.isComposing) return;
    const stops = [typed, ...list.children];
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) {
      stops[stops.indexOf(event.target) + step]?.focus();
      event.preventDefault();
    } else if (event.key === "Enter" && event.target === typed) {
      event.preventDefault();
      if (typed.value.trim()) list.firstChild?.click();
    }
  };
  byId("picker-title").textContent = title;
  typed.value = "";
  typed.oninput();
  dialog.showModal();
}
