// Puts the text around the word under each search result, and points the result at that section.
// Sphinx's own summaries look for the stem ("taxonomi"), which the page need not hold, and need a server.
// PASSAGES comes from book/extensions/search.py: for each page, a list of [section, text, is prose].

(() => {
  const WORD = /[\p{Letter}\p{Number}_]+/gu;
  const BEFORE = 90;
  const LENGTH = 240;
  const stemmer = new Stemmer();
  const stem = (word) => stemmer.stemWord(word.toLowerCase());
  const query = new URLSearchParams(location.search).get("q") ?? "";
  const words = (query.toLowerCase().match(WORD) ?? []).filter((word) => !stopwords.includes(word));
  const stems = words.map(stem);

  // The words of a text that match the query. A part of a word, as in "read_taxonomy", counts for less.
  function hits(text) {
    return [...text.matchAll(WORD)].flatMap(({ 0: word, index }) => {
      const whole = stems.indexOf(stem(word));
      const term = whole >= 0 ? whole : words.findIndex((part) => word.toLowerCase().includes(part));
      return term < 0 ? [] : [{ start: index, end: index + word.length, term, weight: whole >= 0 ? 4 : 2 }];
    });
  }

  function bestPassage(passages) {
    const scored = passages.map(([section, text, prose]) => {
      const matches = hits(text);
      const weights = words.map((_, term) => matches.filter((hit) => hit.term === term).map((hit) => hit.weight));
      const score = weights.reduce((sum, some) => sum + Math.max(0, ...some), prose ? 1 : 0);
      return { section, text, matches, score };
    });
    return scored.reduce((best, other) => (other.score > best.score ? other : best));
  }

  function snippet({ text, matches }) {
    const first = matches[0]?.start ?? 0;
    const start = first > BEFORE ? text.lastIndexOf(" ", first - BEFORE) + 1 : 0;
    const space = text.indexOf(" ", Math.max(first, start + LENGTH));
    const end = space < 0 ? text.length : space;
    const paragraph = Object.assign(document.createElement("p"), { className: "context" });
    paragraph.append(start ? "… " : "");
    let done = start;
    for (const hit of matches.filter((hit) => hit.end <= end)) {
      const mark = Object.assign(document.createElement("span"), { className: "highlighted" });
      mark.append(text.slice(hit.start, hit.end));
      paragraph.append(text.slice(done, hit.start), mark);
      done = hit.end;
    }
    paragraph.append(text.slice(done, end), end < text.length ? " …" : "");
    return paragraph;
  }

  function describe(result) {
    const link = result.querySelector("a");
    const [page, anchor] = link.getAttribute("href").split("#");
    const passages = (PASSAGES[page] ?? []).filter(([section]) => !anchor || section === anchor);
    if (!passages.length) return;
    const best = bestPassage(passages);
    if (best.matches.length) link.href = `${page}#${best.section}`;
    result.append(snippet(best));
  }

  new MutationObserver((changes) => {
    for (const change of changes) {
      [...change.addedNodes].filter((node) => node.matches?.("ul.search > li")).forEach(describe);
    }
  }).observe(document.getElementById("search-results"), { childList: true, subtree: true });
})();
