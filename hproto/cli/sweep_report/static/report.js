// A tap or Enter enlarges a figure where it stands, to be scrolled sideways. Another puts it back.

document.addEventListener("DOMContentLoaded", () => {
  for (const image of document.querySelectorAll(".bd-article figure > img")) {
    const frame = Object.assign(document.createElement("div"), { className: "enlarge" });
    const button = document.createElement("button");
    button.setAttribute("aria-pressed", "false");
    image.replaceWith(frame);
    frame.append(button);
    button.append(image);
    button.addEventListener("click", () => {
      button.setAttribute("aria-pressed", button.getAttribute("aria-pressed") === "false");
    });
  }
});
