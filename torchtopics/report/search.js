// From typed words to the model's terms. A word matches only a form that the texts really have.
const WORD = /([\p{L}\p{N}][\p{L}\p{M}\p{N}\u200c\u200d]*)/u;
const UNSPACED = /^[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\u30fc\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}\p{M}]+$/u;
const LONGEST_PHRASE = 6;

// One spelling for a word's letter cases and Unicode forms, as the tokenizer gives.
function fold(text) {
  let word = text.normalize("NFKC").replaceAll("İ", "i");
  if (data.language === "turkish") word = word.replaceAll("I", "ı");
  if (data.language === "arabic") word = word.replace(/[\u0622\u0623\u0625]/g, "\u0627");
  return word.toLowerCase().replaceAll("ß", "ss").replaceAll("ς", "σ").replace(/[\u064b-\u065f\u0670\u0640]/g, "");
}
const asKey = (text) => fold(text).replace(/\s+/g, "_");

// A form's entry of the index: its term as it is shown, then [topic, percentage] pairs. Commoner terms win.
const entries = new Map([
  ...data.forms.map(([form, place]) => [asKey(form), data.index[place]]),
  ...data.index.map((entry) => [asKey(entry[0]), entry]).reverse(),
]);
const stopWords = new Set(data.stopWords.map(fold));

function wordsOf(piece) {
  if (entries.has(piece) || stopWords.has(piece)) return [piece];
  return piece.split(WORD).filter((_, place) => place % 2).flatMap((word) => {
    if (entries.has(word) || !UNSPACED.test(word)) return [word];
    const letters = [...new Intl.Segmenter().segment(word)].map(({ segment }) => segment);
    return letters.length < 2 ? [word] : letters.slice(1).map((letter, place) => letters[place] + letter);
  });
}

// The query's terms, taking the longest phrase that the model knows, and its other words.
function readQuery(text) {
  const words = fold(text).split(/\s+/).flatMap(wordsOf);
  const found = new Set(), stopped = [], unknown = [];
  for (let first = 0; first < words.length;) {
    let size = Math.min(LONGEST_PHRASE, words.length - first);
    const entry = () => entries.get(words.slice(first, first + size).join("_"));
    while (size > 1 && !entry()) size--;
    if (size === 1 && stopWords.has(words[first])) stopped.push(words[first]);
    else if (entry()) found.add(entry());
    else unknown.push(words[first]);
    first += size;
  }
  return { found: [...found], stopped, unknown };
}

// Each topic's mean part of these terms, from 0 to 1, largest first.
function topicsOf(found) {
  const parts = new Map();
  for (const [topic, part] of found.flatMap((entry) => entry.slice(1))) {
    parts.set(topic, (parts.get(topic) ?? 0) + part / 100 / found.length);
  }
  return new Map([...parts].sort((a, b) => b[1] - a[1]));
}

function describeQuery({ found, stopped, unknown }) {
  const quote = (words) => words.map((word) => `“${word}”`).join(", ");
  const part = data.signed ? "positive weight" : "occurrences";
  const among = data.allSearchable ? "words" : `${data.index.length.toLocaleString("en")} commonest words`;
  return [
    found.length && `The percentage is each topic's part of the ${part} of ${quote(found.map(([term]) => term))}.`,
    stopped.length && `${quote(stopped)}: a stop word, too common to be counted.`,
    unknown.length && `${quote(unknown)}: not among the model's ${among}.`,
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
