// The page's data, and the user's decisions as a list of steps that the browser keeps.

const data = JSON.parse(document.getElementById("data").textContent);
const SEPARATOR = " > ";
const NONE = ""; // The label of a photo that belongs to no class or group.

const byId = (id) => document.getElementById(id);
const namesOf = (label) => (label ? label.split(SEPARATOR) : []);
const lastName = (label) => namesOf(label).at(-1) ?? "none";
const counted = (count, word) => `${count.toLocaleString("en")} ${word}${count === 1 ? "" : "s"}`;

/** A new element. Strings among the children become text, never markup. */
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** The groups above a label, from the top down. */
function groupsAbove(label) {
  const names = namesOf(label);
  return names.slice(1).map((_, end) => names.slice(0, end + 1).join(SEPARATOR));
}

class Decisions {
  constructor(key) {
    this.key = key;
    this.steps = []; // Each gives one label to some files.
    this.labels = new Map(); // The latest label of each file.
    this.isKept = true;
    this.load();
  }

  load() {
    try {
      this.steps = JSON.parse(localStorage.getItem(this.key)) ?? [];
    } catch {
      this.isKept = false;
    }
    this.replay();
  }

  replay() {
    this.labels = new Map(this.steps.flatMap((step) => step.files.map((file) => [file, step.label])));
  }

  store() {
    this.replay();
    try {
      localStorage.setItem(this.key, JSON.stringify(this.steps));
      this.isKept = true;
    } catch {
      this.isKept = false;
    }
  }

  add(files, label) {
    this.steps.push({ files, label });
    this.store();
  }

  /** Take back the last step, and return it. */
  undo() {
    const step = this.steps.pop();
    this.store();
    return step;
  }

  /** The classes and groups to choose from, with those that the user has named. */
  nodes() {
    const groups = new Set(data.groups);
    const named = [...new Set(this.labels.values())].filter((label) => label !== NONE);
    for (const group of named.flatMap(groupsAbove)) groups.add(group);
    const classes = new Set([...data.classes, ...named].filter((label) => !groups.has(label)));
    return { classes, groups };
  }
}
