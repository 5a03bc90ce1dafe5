// Eq. 3 on a circle: which prototypes survive the threshold, and how hard each one pushes.

Live.figures.pruning = ({ names, prototypes, label, angle }) => {
  const { html, svg, panel, figure } = Live;
  const RADIUS = 100;
  const chance = 1 / names.length;
  const direction = Live.slider("Embedding", { min: 0, max: 359, step: 1, value: angle }, (at) => `${at}°`, draw);
  const threshold = Live.slider(
    "Threshold γ",
    { min: 0, max: 3, step: 0.1, value: 1 },
    (multiple) => (multiple ? `${multiple}/K` : "0"),
    draw,
  );
  const temperature = Live.slider("Temperature", { min: 0.1, max: 2, step: 0.1, value: 1 }, String, draw);
  const truth = Live.menu("True class", names, label, draw);

  const places = prototypes.map(([x, y]) => [RADIUS * x, -RADIUS * y]);
  const forces = svg("g");
  const marks = places.map(([cx, cy], k) =>
    svg("g", {}, svg("circle", { cx, cy, r: 6 }), svg("text", { x: 1.3 * cx, y: 1.2 * cy + 4 }, names[k])),
  );
  const arrow = svg("line", { class: "arrow" });
  const handle = svg("circle", { r: 11, class: "handle" });
  const circle = svg(
    "svg",
    { viewBox: "-155 -135 310 270", class: "draggable", role: "img", "aria-label": "Prototypes and one embedding" },
    svg("circle", { r: RADIUS, class: "guide" }),
    forces,
    ...marks,
    arrow,
    handle,
  );
  function follow(event) {
    const point = new DOMPoint(event.clientX, event.clientY).matrixTransform(circle.getScreenCTM().inverse());
    direction.set(Math.round((Math.atan2(-point.y, point.x) * 180) / Math.PI + 360) % 360);
    draw();
  }
  circle.addEventListener("pointerdown", (event) => (circle.setPointerCapture(event.pointerId), follow(event)));
  circle.addEventListener("pointermove", (event) => circle.hasPointerCapture(event.pointerId) && follow(event));

  const rows = html("tbody");
  const heading = html("tr", {}, ...["", "Probability", "Force"].map((text) => html("th", { scope: "col" }, text)));
  const summary = html("p", { "aria-live": "polite" });
  const shares = (values) => values.map((value) => value / values.reduce((sum, other) => sum + other));
  const bar = (share, ...children) =>
    html("div", { class: "bar" }, html("div", { style: `width: ${100 * share}%` }), ...children);

  function draw() {
    const radians = (direction.input.valueAsNumber * Math.PI) / 180;
    const [x, y] = [Math.cos(radians), Math.sin(radians)];
    const own = truth.input.selectedIndex;
    const gamma = threshold.input.valueAsNumber * chance;
    const weights = prototypes.map(([a, b]) => Math.exp((a * x + b * y) / temperature.input.valueAsNumber));
    const p = shares(weights);
    const kept = p.map((probability, k) => k === own || probability > gamma);
    const q = shares(weights.map((weight, k) => weight * kept[k]));
    const force = q.map((share, k) => (k === own ? 1 - share : share));
    const role = kept.map((stays, k) => (k === own ? "pulls" : stays ? "pushes" : "pruned"));

    const [tipX, tipY] = [0.62 * RADIUS * x, -0.62 * RADIUS * y];
    Live.filled(arrow, { x2: tipX, y2: tipY }, []);
    Live.filled(handle, { cx: tipX, cy: tipY }, []);
    marks.forEach((mark, k) => mark.setAttribute("class", role[k]));
    forces.replaceChildren(
      ...places.map(([x1, y1], k) =>
        svg("line", { x1, y1, x2: tipX, y2: tipY, class: role[k], "stroke-width": 14 * force[k] }),
      ),
    );
    rows.replaceChildren(
      ...names.map((name, k) => {
        const line = html("span", { style: `left: ${100 * gamma}%` });
        const words = kept[k] ? [`${role[k]} `, figure(`force ${k}`, force[k].toFixed(2))] : [role[k]];
        return html(
          "tr",
          { class: role[k] },
          html("th", { scope: "row" }, name),
          html("td", {}, figure(`probability ${k}`, p[k].toFixed(2)), bar(p[k], line)),
          html("td", {}, ...words, bar(force[k])),
        );
      }),
    );
    const rivals = role.filter((one) => one === "pushes").length;
    summary.replaceChildren(
      "Wrong classes kept: ",
      figure("rivals", rivals),
      `. The prediction is ${names[p.indexOf(Math.max(...p))]}, and the loss is `,
      figure("loss", Math.abs(Math.log(q[own])).toFixed(3)),
      rivals ? "." : ": with no rival left, nothing is learned from this image.",
    );
  }

  draw();
  const table = html("table", {}, html("thead", {}, heading), rows);
  return [
    html("div", { class: "controls pinned" }, threshold.element, temperature.element),
    html("div", { class: "panels" }, panel("Drag the embedding", circle), panel("The upright line is γ", table)),
    summary,
    html("div", { class: "controls" }, direction.element, truth.element),
  ];
};
