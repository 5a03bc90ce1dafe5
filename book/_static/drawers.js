// On a narrow screen the theme opens each sidebar as a drawer, and leaves it open after a link to the same page.

document.addEventListener("click", (event) => {
  event.target.closest("a[href]")?.closest("dialog")?.close();
});
