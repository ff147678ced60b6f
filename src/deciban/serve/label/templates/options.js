// Which classes to offer for a row, given what was typed.

const MOST_KEYS = 9, MOST_SUGGESTED = 6;

const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().replace(/[\s_-]+/g, " ").trim();

// Lower is better: the whole name, its start, words of it, words of the description.
function matchRank(typed, { name, description }) {
  const [wanted, own] = [folded(typed), folded(name)];
  const holds = (text) => wanted.split(" ").every((word) => text.includes(word));
  return [name === typed.trim(), own === wanted, own.startsWith(wanted), holds(own), holds(`${own} ${folded(description)}`)].indexOf(true);
}

// { options: [{ name, description, probability, key, isNew }], picked }, where Enter takes the picked one.
function offer(classes, row, typed) {
  const probabilities = new Map(row.suggestions);
  const all = classes.map((one) => ({ ...one, probability: probabilities.get(one.name) }));
  const likeliest = (a, b) => (b.probability ?? -1) - (a.probability ?? -1);
  if (typed.trim()) {
    const found = all.map((one) => ({ ...one, rank: matchRank(typed, one) })).filter(({ rank }) => rank >= 0);
    const options = found.sort((a, b) => a.rank - b.rank || likeliest(a, b)).slice(0, MOST_KEYS);
    // A new class is never picked unasked, or a slip of typing would make one.
    const picked = options.length ? 0 : -1;
    if (!(options[0]?.rank <= 1)) options.push({ name: typed.trim(), isNew: true });
    return { options, picked };
  }
  // A few classes keep their places and keys. Of many, the likeliest are shown.
  const isLabel = ({ name }) => Number(name === row.label);
  const options = all.length <= MOST_KEYS ? all : all.sort((a, b) => isLabel(b) - isLabel(a) || likeliest(a, b)).slice(0, MOST_SUGGESTED);
  // Where a name starts with a digit, digits are needed to type it.
  if (!all.some(({ name }) => /^\d/.test(name))) options.forEach((one, i) => { one.key = String(i + 1); });
  const first = row.label ?? row.suggestions[0]?.[0];
  return { options, picked: options.findIndex(({ name }) => name === first) };
}
