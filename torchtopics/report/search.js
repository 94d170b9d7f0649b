// From typed words to the model's terms, and to the topics that have those terms or are named by the words.
const WORD = /([\p{L}\p{N}][\p{L}\p{M}\p{N}\u200c\u200d]*)/u;
const UNSPACED = /^[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\u30fc\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}\p{M}]+$/u;
const POSSESSIVE = /['’]s$/;
const LONGEST_PHRASE = 6, LEAST_PART = 0.03;

// One spelling for a word's letter cases and Unicode forms, as the tokenizer gives.
function fold(text) {
  let word = text.normalize("NFKC").replaceAll("İ", "i");
  if (data.language === "turkish") word = word.replaceAll("I", "ı");
  if (data.language === "arabic") word = word.replace(/[\u0622\u0623\u0625]/g, "\u0627");
  return word.toLowerCase().replaceAll("ß", "ss").replaceAll("ς", "σ").replace(/[\u064b-\u065f\u0670\u0640]/g, "");
}
const asKey = (text) => fold(text).replace(/\s+/g, "_");

// A form's entry of the index: its term as it is shown, its weight, then [topic, percentage] pairs. Commoner terms win.
const entries = new Map([
  ...data.forms.map(([form, place]) => [asKey(form), data.index[place]]),
  ...data.index.map((entry) => [asKey(entry[0]), entry]).reverse(),
]);
// A stem's family: the entries that have it, and a bit for each of `data.endings` with which the stemmer gives it too.
const families = new Map(data.stems.map(([stem, endings, ...places]) => [asKey(stem), { endings, members: places.map((place) => data.index[place]) }]));
const familyOf = new Map([...families.values()].flatMap(({ members }) => members.map((entry) => [entry, members])));
const stopWords = new Set(data.stopWords.map(fold));

// A run without spaces, divided into the longest words that the model knows. The rest stays in one piece each.
function longestKnown(run) {
  const words = [""];
  for (let start = 0; start < run.length;) {
    let end = run.length;
    while (end > start && !entries.has(run.slice(start, end)) && !stopWords.has(run.slice(start, end))) end--;
    if (end > start) words.push(run.slice(start, end), "");
    else words[words.length - 1] += run[end++];
    start = end;
  }
  return words.filter(Boolean);
}

function wordsOf(piece) {
  if (entries.has(piece) || stopWords.has(piece)) return [piece];
  return piece.replace(POSSESSIVE, "").split(WORD).filter((_, place) => place % 2).flatMap((word) => {
    if (entries.has(word) || !UNSPACED.test(word)) return [word];
    if (!data.hasPairs) return longestKnown(word);
    const letters = [...new Intl.Segmenter().segment(word)].map(({ segment }) => segment);
    return letters.length < 2 ? [word] : letters.slice(1).map((letter, place) => letters[place] + letter);
  });
}

// The entries that share their stem with a word that the model lacks.
function relativesOf(word) {
  for (const [bit, [ofWord, ofStem]] of data.endings.entries()) {
    const family = word.endsWith(ofWord) && families.get(word.slice(0, word.length - ofWord.length) + ofStem);
    if (family && (family.endings >> bit) & 1) return family.members;
  }
  return null;
}

// The query's terms, taking the longest phrase that the model knows, and its other words. A known word finds only itself.
function readQuery(text) {
  const words = fold(text).split(/\s+/).flatMap(wordsOf);
  const found = new Map(), stopped = [], unknown = [];
  for (let first = 0; first < words.length;) {
    let size = Math.min(LONGEST_PHRASE, words.length - first);
    const entry = () => entries.get(words.slice(first, first + size).join("_"));
    while (size > 1 && !entry()) size--;
    const known = entry() ? [entry()] : relativesOf(words[first]);
    if (!entry() && stopWords.has(words[first])) stopped.push(words[first]);
    else if (known) found.set(known[0], known);
    else unknown.push(words[first]);
    first += size;
  }
  const terms = [...found.values()].flat(), relatives = terms.flatMap((entry) => familyOf.get(entry) ?? []);
  const otherForms = [...new Set(relatives)].filter((entry) => !terms.includes(entry)).map(([term]) => term).slice(0, 5);
  return { words, found: [...found.values()], otherForms, stopped, unknown };
}

const isNamedBy = (name, words) => words.every((word) => fold(name).split(WORD).some((own) => own.startsWith(word)));

// An automatic name is a list of the topic's words, so it is searched only for what is no word, such as "educ".
function namedBy({ words, found, unknown }) {
  const isSearched = (topic) => hasGivenName(topic) || (unknown.length > 0 && !found.length);
  return data.topics.filter((topic) => isSearched(topic) && isNamedBy(topic.name, words)).map(({ number }) => number);
}

// Each topic's mean part of the query's terms, from 0 to 1. Those that it names come first, and then the largest.
function topicsOf(query) {
  const named = namedBy(query), parts = new Map(named.map((topic) => [topic, 0]));
  for (const family of query.found) {
    const whole = family.reduce((sum, [, weight]) => sum + weight, 0) * 100 * query.found.length;
    for (const [, weight, ...pairs] of family) {
      for (const [topic, part] of pairs) parts.set(topic, (parts.get(topic) ?? 0) + (weight * part) / whole);
    }
  }
  const terms = query.found.flat().map(([term]) => term), largest = Math.max(...parts.values());
  const reasonFor = (topic) => (named.includes(topic) ? "name" : topWords(data.topics[topic]).slice(0, 10).some((word) => terms.includes(word)) && "word");
  return new Map([...parts].sort((a, b) => named.includes(b[0]) - named.includes(a[0]) || b[1] - a[1])
    .map(([topic, part]) => [topic, { part, reason: part >= Math.min(LEAST_PART, largest) && part > 0 ? percent(part) : reasonFor(topic) }])
    .filter(([, { reason }]) => reason));
}

function describeQuery(query) {
  const { words, found, stopped, unknown } = query, nNamed = namedBy(query).length;
  if (!words.length) return "Type letters or digits to search.";
  const quote = (each) => each.map((word) => `“${word}”`).join(", ");
  const part = data.signed ? "positive weight" : "occurrences";
  const among = data.allSearchable ? "words" : `${data.index.length.toLocaleString("en")} commonest words`;
  return [
    nNamed && (nNamed > 1 ? `The names of the first ${nNamed} topics match.` : "The name of the first topic matches."),
    found.length && `The percentage is each topic's part of the ${part} of ${quote(found.flat().map(([term]) => term))}.`,
    found.length && "One with under 3% is listed only if it has the most, or if this is among its ten top words, which “word” marks.",
    stopped.length && `${quote(stopped)}: a stop word, too common to be counted.`,
    unknown.length && !nNamed && `${quote(unknown)}: not among the model's ${among}.`,
  ].filter(Boolean).join(" ");
}

const completions = (start) => data.index.map(([term]) => term).filter((term) => asKey(term).startsWith(start)).slice(0, 5);

function highlighted(text, terms) {
  const wanted = new Set(terms), pieces = text.split(WORD), marked = new Set();
  for (let first = 1; first < pieces.length; first += 2) {
    let key = "";
    for (let last = first; last < Math.min(first + 2 * LONGEST_PHRASE, pieces.length); last += 2) {
      key += (key && "_") + fold(pieces[last]);
      if (wanted.has(entries.get(key)?.[0])) for (let place = first; place <= last; place += 2) marked.add(place);
    }
  }
  return pieces.map((piece, place) => (marked.has(place) ? make("mark", {}, piece) : piece));
}
