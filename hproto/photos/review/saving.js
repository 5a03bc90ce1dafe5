// Writing the decisions into the table that `hproto fit --labels` reads.

// The same rule as in hproto/_support/spreadsheets.py, whose reader takes the apostrophe off again.
const FORMULA = /^'*(?![+-]?\d+(\.\d+)?$)[=+\-@\t\r]/;

function csvCell(text) {
  const safe = FORMULA.test(text) ? `'${text}` : text;
  return /[",;|\t\r\n]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}

/** The rows with the decisions in them, and the files whose labels `fit` could not use. */
function decidedRows(decisions) {
  const { rows, files, heldOut, labelColumn, markColumn } = data.table;
  const decided = rows.map((row, place) => {
    const label = decisions.labels.get(files[place]);
    if (label === undefined) return [...row];
    return row.with(labelColumn, label).with(markColumn, label === NONE ? "none" : "confirmed");
  });
  // A test photo needs a training photo of its class, and a group needs a class, or it would become one.
  const { groups } = decisions.nodes();
  const training = decided.filter((_, place) => files[place] && !heldOut[place]);
  const classes = [...new Set(training.map((row) => row[labelColumn]))].filter((label) => !groups.has(label));
  const usable = new Set([NONE, ...classes, ...classes.flatMap(groupsAbove)]);
  const unusable = [];
  decided.forEach((row, place) => {
    if (!files[place] || usable.has(row[labelColumn])) return;
    unusable.push(files[place]);
    row[markColumn] = `no training photo of ${row[labelColumn]}`;
    row[labelColumn] = NONE;
  });
  return { decided, unusable };
}

/** Each save has its own name. A browser would rename a second file, and the command would read the first. */
function savedName() {
  const now = new Date();
  const local = new Date(now - 60000 * now.getTimezoneOffset()).toISOString();
  return `labels-${local.slice(0, 10)}-${local.slice(11, 19).replaceAll(":", "")}.csv`;
}

function save(decisions) {
  const { decided, unusable } = decidedRows(decisions);
  const lines = [data.table.header, ...decided].map((row) => `${row.map(csvCell).join(",")}\n`);
  const href = URL.createObjectURL(new Blob(["\ufeff", ...lines], { type: "text/csv" }));
  const name = savedName();
  element("a", { href, download: name }).click();
  const count = new Set(data.table.files.filter((file) => decisions.labels.has(file))).size;
  byId("saved-what").textContent =
    `${name} has your decisions on ${counted(count, "photo")}. All other labels are as they were.`;
  byId("saved-warning").textContent = unusable.length
    ? `No training photo has the class or group of ${counted(unusable.length, "photo")}, such as ` +
      `${unusable[0]}. The table notes that label in another column, and leaves the label blank.`
    : "";
  byId("command").textContent = data.command.join(` ${name} `);
  byId("saved").showModal();
}
