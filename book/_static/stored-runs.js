// Shows the runs that the page's address names, as ?runs=study/id,study/id or as ?study=name.

document.addEventListener("DOMContentLoaded", () => {
  const asked = new URLSearchParams(location.search);
  const ofStudy = Object.keys(STORED_RUNS).filter((key) => key.startsWith(`${asked.get("study")}/`));
  const keys = asked.get("runs")?.split(",") ?? ofStudy;
  const found = keys.filter((key) => Object.hasOwn(STORED_RUNS, key));
  const place = document.getElementById("chosen-runs");
  const add = (parent, tag, text = "") =>
    Object.assign(parent.appendChild(document.createElement(tag)), { textContent: text });

  if (found.length < keys.length) {
    add(place, "p", `This edition lacks ${keys.length - found.length} of the runs that the link names.`);
  }
  const rows = new Map();
  for (const key of found) {
    const title = `${STORED_RUNS[key].row}, ${STORED_RUNS[key].shots} per class`;
    rows.set(title, [...(rows.get(title) ?? []), key]);
  }
  for (const [title, members] of rows) {
    add(add(place, "p"), "strong", title);
    const list = add(place, "ul");
    for (const key of members.sort((one, other) => STORED_RUNS[one].seed - STORED_RUNS[other].seed)) {
      const run = STORED_RUNS[key], [accuracy, cost, severity] = run.measures, study = key.split("/")[0];
      const item = add(list, "li");
      add(item, "div", `Seed ${run.seed}: accuracy ${accuracy}%, cost ${cost}, mistake severity ${severity}`);
      const facts = add(item, "small", `Run ${run.run_id} of `);
      add(facts, "a", study).href = `#${study}`;
      const versions = `${run.hproto ? `hproto ${run.hproto}, ` : ""}torch ${run.torch}`;
      facts.append(` · ${run.hardware}, ${run.precision} · ${versions}`);
      add(item, "pre", run.command);
    }
  }
});
