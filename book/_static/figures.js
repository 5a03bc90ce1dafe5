// A tap or Enter opens a figure at its full size, to be scrolled. Another tap, Escape or Back closes it.

document.addEventListener("DOMContentLoaded", () => {
  const dialog = document.body.appendChild(document.createElement("dialog"));
  dialog.className = "enlarged";
  dialog.setAttribute("aria-label", "The figure at full size");
  dialog.addEventListener("click", () => dialog.close());
  // Sphinx takes Escape for itself, and the dialog would stay open.
  dialog.addEventListener("keydown", (event) => event.stopPropagation());
  // An open figure has an entry in the history, which closing it takes away.
  dialog.addEventListener("close", () => history.state?.figure !== undefined && history.back());
  const images = document.querySelectorAll(".bd-article figure > img");

  function enlarge(image) {
    const close = Object.assign(document.createElement("button"), { textContent: "Close" });
    const frame = Object.assign(document.createElement("div"), { tabIndex: 0, autofocus: true });
    frame.append(Object.assign(new Image(), { src: image.src, alt: image.alt }));
    dialog.replaceChildren(frame, close);
    dialog.showModal();
  }

  function followHistory() {
    const image = images[history.state?.figure];
    if (image) enlarge(image);
    else dialog.close();
  }

  for (const [figure, image] of images.entries()) {
    const button = Object.assign(document.createElement("button"), { className: "enlarge", title: "Enlarge" });
    image.replaceWith(button);
    button.append(image);
    button.addEventListener("click", () => {
      history.pushState({ figure }, "");
      enlarge(image);
    });
  }
  addEventListener("popstate", followHistory);
  followHistory();
});
