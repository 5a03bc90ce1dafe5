// A hedged answer, which climbs the tree as the reader asks for more confidence.

Live.figures.answers = ({ nodes, confidences, images, shares }) => {
  const { html, svg, panel, figure } = Live;
  const COLUMNS = [[2, 40], [54, 90], [156, 122], [290, 56]]; // The left edge and width of each level's boxes.
  const ROW = 27;
  const slider = Live.slider(
    "Confidence",
    { min: 0, max: confidences.length - 1, step: 1, value: 0 },
    (step) => confidences[step].toFixed(2),
    draw,
  );

  const choices = images.map(({ pixels, truth }, index) => {
    const name = `A handwritten ${truth.at(-1)}`;
    const input = html("input", { type: "radio", name: "live-image", "aria-label": name });
    const picture = html("canvas", { width: pixels.length, height: pixels.length });
    const pen = picture.getContext("2d");
    pixels.forEach((line, y) =>
      line.forEach((grey, x) => {
        pen.fillStyle = `rgb(${grey} ${grey} ${grey})`;
        pen.fillRect(x, y, 1, 1);
      }),
    );
    input.checked = index === 0;
    input.addEventListener("change", draw);
    return { input, element: html("label", { title: name }, input, picture) };
  });

  // A node is the path of names that leads to it, and the root is the empty one.
  const under = (path, node) => node.every((name, level) => path[level] === name);
  const leaves = nodes.filter((node) => node.length === COLUMNS.length - 1);
  function height(node) {
    const lines = [...leaves.keys()].filter((line) => under(leaves[line], node));
    return (ROW * (lines[0] + lines.at(-1) + 1)) / 2;
  }
  const words = (node) => node.join(" > ").replaceAll("_", " ");
  const branches = nodes.slice(1).map((node) => {
    const [left, width] = COLUMNS[node.length - 1];
    const d = `M${left + width},${height(node.slice(0, -1))} h6 V${height(node)} h6`;
    return svg("path", { d, class: "guide" });
  });
  const boxes = svg("g");
  const tree = svg(
    "svg",
    { viewBox: `0 0 348 ${ROW * leaves.length}`, role: "img", "aria-label": "The tree, with each node's probability" },
    ...branches,
    boxes,
  );
  const summary = html("p", { "aria-live": "polite" });
  const overall = html("p");

  function draw() {
    const step = slider.input.valueAsNumber;
    const { probabilities, answers, truth } = images[choices.findIndex(({ input }) => input.checked)];
    const answer = nodes[answers[step]];
    boxes.replaceChildren(
      ...nodes.map((node, index) => {
        const [x, width] = COLUMNS[node.length];
        const frame = { x, y: height(node) - 11, width, height: 22, rx: 4 };
        const text = node.length ? `${words(node.slice(-1))}: ${Math.floor(100 * probabilities[index])}%` : "root";
        return svg(
          "g",
          { class: node === answer ? "node answer" : under(answer, node) ? "node above" : "node" },
          svg("rect", { ...frame, width: width * probabilities[index], class: "share" }),
          svg("rect", frame),
          svg("text", { x: x + width / 2, y: height(node) + 4 }, text),
        );
      }),
    );
    const outcome = !answer.length ? "says nothing" : under(truth, answer) ? "is right" : "is wrong";
    summary.replaceChildren(
      `This is a handwritten ${truth.at(-1)}. The answer, `,
      figure("answer", words(answer) || "none"),
      `, ${outcome}.`,
    );
    const percent = (name) => figure(name, shares[step][name].toFixed(1));
    overall.replaceChildren(
      ...["Over all the images that we judge, ", percent("right"), "% of the answers are not wrong, "],
      ...[percent("exact"), "% name a digit, and ", percent("empty"), "% are empty."],
    );
  }

  draw();
  const pictures = html(
    "div",
    { class: "pictures", role: "radiogroup", "aria-label": "The image" },
    ...choices.map((choice) => choice.element),
  );
  return [
    html("div", { class: "controls" }, slider.element, pictures),
    summary,
    html("div", { class: "panels single" }, panel("The probability of each node", tree)),
    overall,
  ];
};
