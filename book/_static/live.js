// Figures that the reader can move. A chapter draws a still figure, and its next cell writes that figure's data
// into the page with hproto.course.drawing.live. The still one is kept for print, and for readers without scripts.

const Live = {
  // By name, a function from a figure's data to its elements. Each live-*.js adds one.
  figures: {},

  html(tag, attributes = {}, ...children) {
    return Live.filled(document.createElement(tag), attributes, children);
  },

  svg(tag, attributes = {}, ...children) {
    return Live.filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
  },

  filled(element, attributes, children) {
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    element.append(...children);
    return element;
  },

  panel(title, ...content) {
    return Live.html("div", { class: "panel" }, Live.html("div", { class: "title" }, title), ...content);
  },

  // A labelled slider. `words` turns its value into the text beside it.
  slider(name, range, words, changed) {
    const input = Live.html("input", { type: "range", "aria-label": name, ...range });
    const text = Live.html("span", { class: "value" });
    function set(value) {
      input.value = value;
      text.textContent = words(input.valueAsNumber);
      input.setAttribute("aria-valuetext", text.textContent);
    }
    input.addEventListener("input", () => (set(input.value), changed()));
    set(range.value);
    return { element: Live.html("label", {}, Live.html("span", {}, name), input, text), input, set };
  },

  menu(name, choices, chosen, changed) {
    const options = choices.map((choice, index) => new Option(choice, index, false, index === chosen));
    const input = Live.html("select", { "aria-label": name }, ...options);
    input.addEventListener("change", changed);
    return { element: Live.html("label", {}, Live.html("span", {}, name), input), input };
  },

  // A named number in a sentence.
  figure(name, text) {
    return Live.html("b", { "data-value": name }, text);
  },
};

document.addEventListener("DOMContentLoaded", () => {
  for (const script of document.querySelectorAll("script[data-live]")) {
    const still = script.closest(".cell").previousElementSibling.querySelector("figure");
    const parts = Live.figures[script.dataset.live](JSON.parse(script.textContent));
    still.prepend(Live.html("div", { class: "live", id: `live-${script.dataset.live}` }, ...parts));
    script.closest(".cell").remove();
  }
});
