// Shows the sections that ranking.js finds, each with the text around the words, in place of Sphinx's results.
// A link names the words that it quotes, and landing.js marks them on the page.

(() => {
  const BEFORE = 90;
  const LENGTH = 240;
  const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
  const total = (passage) => passage?.weights.reduce((sum, weight) => sum + weight) ?? 0;

  function snippet({ text, hits }) {
    const first = hits[0]?.index ?? 0;
    const start = first > BEFORE ? text.lastIndexOf(" ", first - BEFORE) + 1 : 0;
    const space = text.indexOf(" ", Math.max(first, start + LENGTH));
    const end = space < 0 ? text.length : space;
    const paragraph = element("p", { className: "context", textContent: start ? "… " : "" });
    let done = start;
    for (const { word, index } of hits.filter((hit) => hit.index < end)) {
      paragraph.append(text.slice(done, index), element("span", { className: "highlighted", textContent: word }));
      done = index + word.length;
    }
    paragraph.append(text.slice(done, end), end < text.length ? " …" : "");
    return paragraph;
  }

  function item({ page, pageTitle, anchor, title, quote }) {
    const { hits } = total(quote) > total(title) ? quote : title;
    const words = [...new Set(hits.map((hit) => hit.word.toLowerCase()))].join(" ");
    const href = `${page}?${new URLSearchParams({ words })}#${anchor}`;
    const textContent = [...new Set([pageTitle.text, title.text])].join(" › ");
    const result = element("li");
    result.append(element("a", { href, textContent }), quote ? snippet(quote) : "");
    return result;
  }

  Search.query = (query) => {
    const results = rankSections(query);
    Search.stopPulse();
    Search.title.textContent = "Search results";
    Search.output.append(...results.map(item));
    Search.status.textContent = results.length
      ? `Search finished, with ${results.length} ${results.length > 1 ? "results" : "result"}.`
      : "Search finished, and no page has all of these words. Check their spelling, or try fewer.";
  };
})();
