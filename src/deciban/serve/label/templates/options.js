// Which classes to offer for a row, given what was typed.

const MOST_KEYS = 9, MOST_SUGGESTED = 6;

const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().replace(/[\s_-]+/g, " ").trim();

// Lower is better. Enter takes a class up to SURE: its whole name, or the start of a word of it.
// Whole words that are only a part of a name may well be a new class, as "spam" is beside "not spam".
const SURE = 3;

function matchRank(typed, { name, description }) {
  const [wanted, own] = [folded(typed), folded(name)], [asked, words] = [wanted.split(" "), own.split(" ")];
  const areWhole = asked.every((word) => words.includes(word));
  const areStarts = !areWhole && asked.every((start) => words.some((word) => word.startsWith(start)));
  const holds = (text) => asked.every((word) => text.includes(word));
  return [name === typed.trim(), areWhole && words.every((word) => asked.includes(word)),
    areStarts && own.startsWith(wanted), areStarts, holds(own), holds(`${own} ${folded(description)}`)].indexOf(true);
}

// { options: [{ name, description, probability, key, isNew }], picked }, where Enter takes the picked one.
function offer(classes, row, typed) {
  const probabilities = new Map(row.suggestions);
  const all = classes.map((one) => ({ ...one, probability: probabilities.get(one.name) }));
  const likeliest = (a, b) => (b.probability ?? -1) - (a.probability ?? -1);
  // A few classes keep their places and keys. Of many, the likeliest are shown.
  const isLabel = ({ name }) => Number(name === row.label);
  const usual = all.length <= MOST_KEYS ? all : all.sort((a, b) => isLabel(b) - isLabel(a) || likeliest(a, b)).slice(0, MOST_SUGGESTED);
  // Where a name starts with a digit, digits are needed to type it.
  const keyed = all.some(({ name }) => /^\d/.test(name)) ? usual : usual.map((one, i) => ({ ...one, key: String(i + 1) }));
  const first = row.label ?? row.suggestions[0]?.[0], added = { name: typed.trim(), isNew: true };
  if (!added.name) return { options: keyed, picked: keyed.findIndex(({ name }) => name === first) };
  // A digit only marks its class, since it may be the start of a name such as "2fa problem".
  const numbered = keyed.findIndex(({ key }) => key === added.name);
  if (numbered >= 0) return { options: [...keyed, added], picked: numbered };
  const found = all.map((one) => ({ ...one, rank: matchRank(typed, one) })).filter(({ rank }) => rank >= 0);
  const options = found.sort((a, b) => a.rank - b.rank || likeliest(a, b)).slice(0, MOST_KEYS);
  // A new class is never picked unasked, or a slip of typing would make one.
  const picked = options[0]?.rank <= SURE ? 0 : -1;
  return { options: options.some(({ name }) => folded(name) === folded(typed)) ? options : [...options, added], picked };
}
