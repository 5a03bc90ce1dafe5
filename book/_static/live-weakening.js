// The path from full to uniform prototypes, beside the accuracy and cost that were measured along it.

Live.figures.weakening = ({ names, costs, weakenings, cosines, measured, colours, shades, start }) => {
  const { html, svg, panel, figure } = Live;
  const PIXELS_A_DEGREE = 1.15;
  const slider = Live.slider(
    "Weakening",
    { min: 0, max: weakenings.length - 1, step: 1, value: 0 },
    (step) => ({ 0: "0, full", 1: "1, uniform" })[weakenings[step]] ?? weakenings[step].toFixed(2),
    draw,
  );
  const trained = Object.values(Object.values(measured)[0])[0].map(([weakening]) => weakenings.indexOf(weakening));
  const ticks = html("datalist", { id: "live-trained" }, ...trained.map((step) => new Option(step)));
  slider.input.setAttribute("list", ticks.id);
  const centre = Live.menu("Seen from", names, start, draw);
  // The data hold the lower triangle, in hundredths.
  const cosine = (step, k, l) => (k === l ? 1 : cosines[step][Math.max(k, l)][Math.min(k, l)] / 100);
  const degrees = (value) => (Math.acos(value) * 180) / Math.PI;

  const dots = names.map((name) => svg("circle", { class: "dot" }, svg("title", {}, name)));
  const rings = [30, 60, 90].flatMap((angle) => [
    svg("circle", { r: angle * PIXELS_A_DEGREE, class: "guide" }),
    svg("text", { y: 11 - angle * PIXELS_A_DEGREE, class: "muted" }, `${angle}°`),
  ]);
  const centreName = svg("text", { y: 19 });
  const map = svg(
    "svg",
    { viewBox: "-140 -140 280 280", role: "img", "aria-label": "The angle from one prototype to each other" },
    ...rings,
    ...dots,
    centreName,
  );
  const swatch = (colour, words) => html("span", {}, html("i", { style: `background: ${colour}` }), words);
  const distances = Object.entries(colours).map(([edges, colour]) => swatch(colour, edges));

  const size = { width: names.length, height: names.length };
  const matrix = html("canvas", { ...size, role: "img", "aria-label": "The cosine between every two prototypes" });
  const shade = (value) => shades[Math.max(0, Math.round(((value + 0.4) / 1.4) * (shades.length - 1)))];
  const scale = [-0.25, 0, 0.25, 0.5, 0.75].map((value) => swatch(shade(value), String(value).replace("-", "−")));

  const across = (weakening) => 42 + 222 * weakening;
  const charts = Object.entries(measured).map(([title, curves]) => {
    const values = Object.values(curves).flatMap((points) => points.map(([, value]) => value));
    const [low, high] = [Math.min(...values), Math.max(...values)];
    const up = (value) => 100 - (88 * (value - low)) / (high - low);
    const cursor = svg("line", { y1: 4, y2: 108, class: "cursor" });
    const lines = Object.values(curves).map((points, index) => {
      const places = points.map(([weakening, value]) => [across(weakening), up(value)]);
      const marks = places.map(([cx, cy]) => svg("circle", { cx, cy, r: 3 }));
      return svg("g", { class: `curve-${index}` }, svg("polyline", { points: places.join(" ") }), ...marks);
    });
    const labels = [
      ...[low, high].map((value) => svg("text", { x: 18, y: up(value) + 4, class: "muted" }, value.toFixed(1))),
      ...Object.values(curves)[0].map(([at]) => svg("text", { x: across(at), y: 124, class: "muted" }, at)),
      svg("text", { x: across(0.5), y: 141, class: "muted" }, "weakening"),
    ];
    const chart = svg("svg", { viewBox: "0 0 280 145", role: "img", "aria-label": title }, cursor, ...lines, ...labels);
    const key = html("div", { class: "key" });
    return { curves, cursor, key, title, element: panel(title, chart, key) };
  });
  const summary = html("p", { "aria-live": "polite" });

  function draw() {
    const step = slider.input.valueAsNumber;
    const own = centre.input.selectedIndex;
    dots.forEach((dot, k) => {
      const radius = degrees(cosine(step, own, k)) * PIXELS_A_DEGREE;
      // The golden angle deals each group round the circle, so that its dots do not hide each other.
      const direction = k * Math.PI * (3 - Math.sqrt(5));
      dot.style.translate = `${radius * Math.cos(direction)}px ${radius * Math.sin(direction)}px`;
      Live.filled(dot, { r: costs[own][k] > 2 ? 3.5 : 5.5, fill: colours[costs[own][k]] ?? "currentColor" }, []);
    });
    centreName.textContent = names[own];

    const pen = matrix.getContext("2d");
    for (const k of names.keys()) {
      for (const l of names.keys()) {
        pen.fillStyle = shade(cosine(step, k, l));
        pen.fillRect(l, k, 1, 1);
      }
    }

    for (const { curves, cursor, key, title } of charts) {
      Live.filled(cursor, { x1: across(weakenings[step]), x2: across(weakenings[step]) }, []);
      const entries = Object.entries(curves).map(([name, points], index) => {
        const point = points.find(([weakening]) => weakening === weakenings[step]);
        const value = figure(`${title}, ${name}`, point ? point[1].toFixed(2) : "not run");
        return html("span", { class: `curve-${index}` }, html("i"), `${name}: `, value);
      });
      key.replaceChildren(...entries);
    }

    const meanAngle = (edges) => {
      const chosen = [...names.keys()].filter((k) => costs[own][k] === edges);
      return (chosen.reduce((sum, k) => sum + degrees(cosine(step, own, k)), 0) / chosen.length).toFixed(0);
    };
    summary.replaceChildren(
      `From the ${names[own]}, its siblings are `,
      figure("siblings", meanAngle(2)),
      "° away on average, and the farthest classes in the tree ",
      figure("farthest", meanAngle(Math.max(...costs[own]))),
      "°.",
    );
  }

  draw();
  const note = html("div", { class: "note" }, "Only the distance from the centre has a meaning.");
  const panels = [
    panel("Angles to the other prototypes", map, html("div", { class: "key" }, "edges:", ...distances), note),
    panel("Cosines, with classes in tree order", matrix, html("div", { class: "key" }, ...scale)),
    ...charts.map((chart) => chart.element),
  ];
  return [
    html("div", { class: "controls pinned" }, slider.element, centre.element, ticks),
    summary,
    html("div", { class: "panels" }, ...panels),
  ];
};
