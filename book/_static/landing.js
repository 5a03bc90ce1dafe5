// Shows what a link points at. It unfolds the target, marks the words that a search result names in "?words=",
// and scrolls again once the formulas and figures above the target have taken their room.

(() => {
  const WORD = /([\p{Letter}\p{Number}_]+(?:\.\p{Number}+)*)/u;
  const words = new URLSearchParams(location.search).get("words")?.split(" ") ?? [];
  const target = () => document.querySelector(".bd-article :target");

  // Sphinx's own marking would split the TeX of a formula, which MathJax could then not read.
  function markWords(article) {
    const elements = [...article.querySelectorAll(":not(script, style, .math, .math *, .live *)")];
    const texts = elements.flatMap((one) => [...one.childNodes]).filter((node) => node instanceof Text);
    for (const text of texts) {
      const parts = text.data.split(WORD).map((part) => {
        if (!words.includes(part.toLowerCase())) return part;
        return Object.assign(document.createElement("span"), { className: "highlighted", textContent: part });
      });
      if (parts.some((part) => part instanceof Element)) text.replaceWith(...parts);
    }
  }

  // The block that the search result quoted: the first with all the words, and if possible one of prose.
  function quoted(place) {
    const home = (element) => element.closest("dl.py, .exercise, .solution, section:not(.admonition > *)");
    const blocks = [...home(place).querySelectorAll(":is(h1, h2, h3, h4, p, tr, dt, pre):not(tr *, .live *)")];
    const candidates = blocks.filter((block) => {
      const marks = [...block.querySelectorAll(".highlighted")].map((mark) => mark.textContent.toLowerCase());
      return home(block) === home(place) && words.every((word) => marks.includes(word));
    });
    const block = candidates.find((one) => !one.matches("tr, pre")) ?? candidates[0];
    return block?.querySelector(".highlighted");
  }

  function unfold(element) {
    element.closest(".toggle-hidden")?.querySelector(".admonition-title").click();
    element.closest("details")?.setAttribute("open", "");
  }

  function land() {
    const place = target();
    if (!place) return;
    const mark = words.length ? quoted(place) : undefined;
    unfold(mark ?? place);
    place.scrollIntoView({ behavior: "instant" });
    if (mark?.getBoundingClientRect().bottom > 0.9 * innerHeight) {
      mark.scrollIntoView({ behavior: "instant", block: "center" });
    }
  }

  // A reader who has begun to scroll, or who comes back to the page, keeps their place.
  let settled = performance.getEntriesByType("navigation")[0]?.type !== "navigate";
  for (const event of ["wheel", "pointerdown", "keydown"]) {
    addEventListener(event, () => (settled = true), { once: true, passive: true });
  }

  addEventListener("hashchange", () => target() && unfold(target()));
  addEventListener("load", async () => {
    if (words.length) markWords(document.querySelector(".bd-article"));
    await window.MathJax?.startup?.promise;
    await document.fonts.ready;
    if (!settled) land();
    else if (target()) unfold(target());
  });
})();
