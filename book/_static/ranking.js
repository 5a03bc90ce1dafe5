// Finds the sections that answer a query. Sphinx ranks whole pages, and only by whether they hold each word.
// SECTIONS comes from book/extensions/search.py: for each page, a list of {anchor, title, passages}.

const rankSections = (() => {
  const WORD = /[\p{Letter}\p{Number}_]+(?:\.\p{Number}+)*/gu;
  // Words that a reader may type, where the book has another. Each stands for the others in its list.
  const SYNONYMS = [
    ["excel", "spreadsheet", "workbook", "xlsx"],
    ["resume", "continue", "restart", "interrupted", "unfinished"],
    ["photo", "picture", "image"],
    ["gpu", "cuda"],
  ];
  // Sphinx's own list lacks the words with which a question starts.
  const IGNORED = [...stopwords, "an", "can", "do", "does", "how", "i", "my", "what", "why"];
  // What a match is worth: the word in any form, a synonym, or a part of a word, as in "read_taxonomy".
  const WEIGHTS = { word: 1, synonym: 0.6, part: 0.4 };
  // How much more a match counts in a section's title, and in its page's title, than in a passage.
  const IN_TITLE = 3;
  const IN_PAGE_TITLE = 1;
  // A match in code or in a table explains less than one in a paragraph.
  const OUTSIDE_PROSE = 0.8;
  // Each further section of a page counts for less, so that one page does not crowd out the others.
  const SAME_PAGE = 0.85;

  const stemmer = new Stemmer();
  const stems = new Map();
  const sum = (values) => values.reduce((total, value) => total + value, 0);
  const bestFirst = (one, other) => other.terms - one.terms || other.score - one.score;

  function stem(word) {
    if (!stems.has(word)) stems.set(word, stemmer.stemWord(word));
    return stems.get(word);
  }

  // For each word of the query, a function from a word of the book to what that match is worth.
  function termsOf(query) {
    const words = [...new Set(query.toLowerCase().match(WORD))];
    const telling = words.filter((word) => !IGNORED.includes(word));
    return (telling.length ? telling : words).map((typed) => {
      const synonyms = SYNONYMS.map((list) => list.map(stem)).find((list) => list.includes(stem(typed)));
      return (word) => {
        if (stem(word) === stem(typed)) return WEIGHTS.word;
        if (synonyms?.includes(stem(word))) return WEIGHTS.synonym;
        return typed.length > 2 && word.includes(typed) ? WEIGHTS.part : 0;
      };
    });
  }

  // A text with the words in it that match, and the worth of the best match for each term.
  function matched(text, terms) {
    const hits = [...text.matchAll(WORD)]
      .map(({ 0: word, index }) => ({ word, index, weights: terms.map((term) => term(word.toLowerCase())) }))
      .filter((hit) => hit.weights.some(Boolean));
    return { text, hits, weights: terms.map((_, term) => Math.max(0, ...hits.map((hit) => hit.weights[term]))) };
  }

  function judge(section, pageTitle, terms) {
    const title = matched(section.title, terms);
    const passages = section.passages.map(([text, prose]) => ({
      ...matched(text, terms),
      worth: prose ? 1 : OUTSIDE_PROSE,
    }));
    const merit = (passage) => passage.worth * sum(passage.weights);
    const [quote] = [...passages].sort((one, other) => merit(other) - merit(one));
    const weights = terms.map((_, term) => {
      const inPassages = passages.map((passage) => passage.worth * passage.weights[term]);
      // Repeating a word helps less and less, and never as much as having it in the title.
      const inText = Math.max(0, ...inPassages) * (2 - 1 / Math.max(1, inPassages.filter(Boolean).length));
      return inText + IN_TITLE * title.weights[term] + IN_PAGE_TITLE * pageTitle.weights[term];
    });
    const relevant = title.hits.length > 0 || quote?.hits.length > 0;
    // With the square root, a section that is about every term beats one that is all about one of them.
    const score = sum(weights.map(Math.sqrt));
    return { anchor: section.anchor, title, quote, weights, score, relevant, terms: weights.filter(Boolean).length };
  }

  // Of a page that holds every term, the sections that hold the most of them.
  function resultsOf(page, sections, terms) {
    if (!sections.length) return [];
    const pageTitle = matched(sections[0].title, terms);
    const judged = sections.map((section) => judge(section, pageTitle, terms)).filter((one) => one.relevant);
    if (!terms.every((_, term) => judged.some((section) => section.weights[term]))) return [];
    const most = Math.max(...judged.map((section) => section.terms));
    return judged
      .filter((section) => section.terms === most)
      .sort(bestFirst)
      .map((section, place) => ({ ...section, page, pageTitle, score: section.score * SAME_PAGE ** place }));
  }

  return (query) => {
    const terms = termsOf(query);
    return Object.entries(SECTIONS)
      .flatMap(([page, sections]) => resultsOf(page, sections, terms))
      .sort(bestFirst);
  };
})();
