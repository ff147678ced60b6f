"use strict";
// The forms of deciban.forms, for one row. A cell is a number, a string or null.

const DECIBANS = 10 / Math.LN10;
const DAY = 86400;
const PATH_POINTS = 1000;
const TRANSFORMS = { x: (x) => x, log: Math.log, log1m: (x) => Math.log1p(-x) };
const PARTS = {
  hour: (seconds) => modulo(Math.floor(seconds / 3600), 24),
  weekday: (seconds) => modulo(Math.floor(seconds / DAY) + 3, 7),
  month: (seconds) => new Date(Math.floor(seconds / DAY) * DAY * 1000).getUTCMonth() + 1,
};

const modulo = (a, b) => ((a % b) + b) % b;
const indexed = (items) => new Map(items.map((item, i) => [item, i]));
const tableRow = (table, i, width) => table.slice(i * width, (i + 1) * width).map(Number);

async function unpack(base64) {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Response(stream).json();
}

// One code point at a time, as Arrow does it, so that every character keeps its place.
function lowerCase(text) {
  return Array.from(text, (point) => (point === "\u0130" ? "i" : point.toLowerCase())).join("");
}

function normalised(text, form) {
  const plain = text.replace(new RegExp(form.compatible, "gu"), (point) => point.normalize("NFKC"));
  return plain.replace(new RegExp(form.invisible, "gu"), "").normalize("NFC");
}

// The words, with their places in the normalised text.
function wordsOf(text, form) {
  const found = Array.from(lowerCase(normalised(text, form)).matchAll(new RegExp(form.token, "gu")), (match) => ({
    word: match[0].replace(/\p{White_Space}+/u, " "),
    start: match.index,
    end: match.index + match[0].length,
  }));
  return found.filter(({ word }) => !form.stopWords.includes(word));
}

function slotOf(axis, cell) {
  if (cell === null) return axis.size - 1;
  if (axis.levels) return (axis.slots ??= indexed(axis.levels)).get(cell) ?? axis.size - 2;
  const value = axis.part ? PARTS[axis.part](cell) : cell;
  return axis.edges.filter((edge) => edge < value).length;
}

function lookUp(form, row, width) {
  const cell = form.axes.reduce((at, axis) => at * axis.size + slotOf(axis, row.get(axis.column)), 0);
  return tableRow(form.table, cell, width);
}

function curve(form, row, width) {
  const scores = Array(width).fill(0);
  const [low, high] = form.support.map(Number);
  let x = row.get(form.column);
  if (x === null || (form.whole && !Number.isInteger(x))) return scores;
  if (form.open ? x <= low || x >= high : x < low || x > high) return scores;
  if (form.clip) x = Math.min(Math.max(x, Number(form.clip[0])), Number(form.clip[1]));
  for (const { transform, shape } of form.pieces) {
    shape.forEach(([centre, constant, slope, scale], c) => {
      const d = TRANSFORMS[transform](x) - centre;
      scores[c] += constant + slope * d - (scale * d) ** 2;
    });
  }
  const isOutside = (c) => form.bounds && (x < Number(form.bounds[c][0]) || x > Number(form.bounds[c][1]));
  return scores.map((score, c) => (isOutside(c) ? -Infinity : score));
}

// For each character, the word that it lies in, or null for a space.
function holdersOf(characters, words) {
  const holders = words.flatMap(({ word }) => Array(word.length).fill(word));
  let done = 0;
  return characters.map((character) => (character === " " ? null : holders[(done += character.length) - 1]));
}

// A run of words shares its score among them.
function tokenSum(form, text, width, add) {
  const ids = (form.ids ??= indexed(form.tokens));
  const words = wordsOf(text, form).map(({ word }) => word);
  // Runs of characters lay their evidence on the words that hold those characters.
  const holders = form.within && holdersOf(words, wordsOf(text, form.within));
  const found = new Map();
  for (let first = 0; first + form.order <= words.length; first++) {
    const run = words.slice(first, first + form.order);
    const id = ids.get(run.join(form.joiner));
    const amount = form.once ? 1 : (found.get(id)?.amount ?? 0) + 1;
    if (id === undefined) continue;
    const places = found.get(id)?.places ?? [];
    if (holders) places.push(holders.slice(first, first + form.order).filter(Boolean));
    found.set(id, { run, amount, places });
  }
  const length = Array.from(found.values()).reduce((sum, { amount }) => sum + amount, 0);
  for (const [id, { run, amount, places }] of found) {
    const values = holders ? places.flat() : form.byWord ? run : [form.tokens[id]];
    const share = amount / Math.max(length, 1) ** form.power / values.length;
    const scores = tableRow(form.table, id, width).map((score) => score * share);
    for (const value of values) add(scores, value);
  }
  if (form.constant) {
    const lacks = (c) => form.required?.[c].some((id) => !found.has(id));
    add(form.constant.map((score, c) => (lacks(c) ? -Infinity : Number(score))), "(baseline)");
  }
}

// Each calls add(scores) for a cell, or add(scores, word) for each share of a text's score.
const FORMS = {
  curve: (form, row, width, add) => add(curve(form, row, width)),
  lookup: (form, row, width, add) => add(lookUp(form, row, width)),
  tokens: (form, row, width, add) => row.get(form.column) && tokenSum(form, row.get(form.column), width, add),
};

// The twin of `Gaps.shares`: a row's shares of the three sets of weights.
function sharesOf(gaps, row) {
  if (!gaps) return [1, 0, 0];
  const missing = gaps.columns.map((name) => Number((row.get(name) ?? null) === null));
  const ramp = (start, i) => Math.min(Math.max(start + dot(missing, gaps.costs.map((costs) => costs[i])), 0), 1);
  const [important, unusual, littleKnown] = gaps.starts.map(ramp);
  const moved = Math.min(important + unusual, 1);
  return [1 - moved, moved * (1 - littleKnown), moved * littleKnown];
}

// A row's scores before any evidence, and every other term of them: { columns, word, scores }.
function termsOf(model, row) {
  const [shares, terms] = [sharesOf(model.gaps, row), new Map()];
  let start = model.prior.map(Number);
  for (const { factors, offsets, groups } of model.parts) {
    const factor = dot(shares, factors);
    if (!factor) continue;
    const plus = (sums, scores) => scores.map((score, c) => (sums?.[c] ?? 0) + factor * Number(score));
    start = plus(start, offsets);
    for (const { columns, forms } of groups) {
      const add = (scores, word) => {
        const key = JSON.stringify([columns, word]);
        terms.set(key, { columns, word, scores: plus(terms.get(key)?.scores, scores) });
      };
      forms.forEach((form) => FORMS[form.type](form, row, start.length, add));
    }
  }
  return { start, terms: [...terms.values()] };
}

const total = (values) => values.reduce((a, b) => a + b, 0);
const dot = (a, b) => total(a.map((x, i) => x * b[i]));
const best = (values, but) => values.reduce((top, x, i) => (i !== but && (top < 0 || x > values[top]) ? i : top), -1);
const byLabel = (labels, values) => Object.fromEntries(labels.map((label, i) => [label, values[i]]));

function softmax(scores) {
  const top = Math.max(...scores);
  const odds = scores.map((score) => Math.exp(score - top));
  const sum = total(odds);
  return odds.map((share) => share / sum);
}

// The twin of `Steps.quantiles`.
function quantile({ spans, shares }, p, share) {
  let [step, below] = [0, 0];
  while (step < p.length - 1 && below + p[step] < share) below += p[step++];
  const within = Math.min(Math.max((share - below) / (p[step] || 1), 0), 1);
  const at = Math.max(shares.findIndex((x) => x >= within), 1);
  const [low, high] = spans[step].slice(at - 1, at + 1);
  return low + (high - low) * (within - shares[at - 1]) / (shares[at] - shares[at - 1]);
}

// Each gives the `answer` as the server would, what its explanation is `about`, and `weighed`,
// which turns a term's scores into its evidence. `start` has the scores before any evidence.
const ANSWERS = {
  classes({ labels, costs }, scores, start) {
    const p = softmax(scores);
    const label = best(costs ? p.map((_, c) => -dot(p, costs.map((row) => row[c]))) : p);
    const against = best(scores, label);
    const weighed = (values) => DECIBANS * (values[label] - values[against]);
    const notes = label === best(p) ? [] : ["It is not the likeliest class, but the one of least expected cost."];
    const about = { label: labels[label], against: labels[against], prior: weighed(start), total: weighed(scores) };
    return { answer: { prediction: labels[label], probabilities: byLabel(labels, p), notes }, about, weighed };
  },
  tags({ labels, positions, every, thresholds }, scores, start) {
    const p = positions.map((c) => 1 / (1 + Math.exp(scores[every] - scores[c])));
    const label = best(p);
    const weighed = (values) => DECIBANS * (values[positions[label]] - values[every]);
    const about = { label: labels[label], against: `not ${labels[label]}`, prior: weighed(start), total: weighed(scores) };
    const prediction = labels.filter((_, i) => p[i] >= thresholds[i]);
    return { answer: { prediction, probabilities: byLabel(labels, p), notes: [] }, about, weighed };
  },
  // Integrated gradients, as in `AmountExplainer`.
  amount(model, scores, start, row) {
    const { means, grades } = model;
    const [p, before] = [softmax(scores), dot(softmax(start), means)];
    const moves = scores.map((score, c) => score - start[c] || 0);
    const slopes = means.map(() => 0);
    for (let i = 0.5; i < PATH_POINTS; i++) {
      const q = softmax(start.map((score, c) => score + moves[c] * i / PATH_POINTS));
      const mean = dot(q, means);
      q.forEach((share, c) => (slopes[c] += share * (means[c] - mean) / PATH_POINTS));
    }
    const nearest = (x) => (grades.length ? grades[best(means.map((mean) => -Math.abs(mean - x)))] : x);
    const beyond = model.trends.map(({ column, low, high, slope }) => {
      const x = row.get(column) ?? NaN;
      return { columns: [column], decibans: slope * (x - Math.min(Math.max(x, low), high)) || 0 };
    });
    const shift = total(beyond.map(({ decibans }) => decibans));
    const [q10, q90] = model.interval.map((share, i) => nearest(quantile(model, p, share) + shift + model.doubts[i] * Math.abs(shift)));
    const answer = { prediction: dot(p, means) + shift, q10, q90, notes: [] };
    return { answer, beyond, about: { prior: before, total: answer.prediction }, weighed: (values) => dot(values, slopes) };
  },
};

// A row's answer and its explanation, whose items have their `columns` and any `word`.
function weigh(model, row) {
  const prior = model.prior.map(Number);
  let { start, terms } = termsOf(model, row);
  let scores = start.map((score, c) => terms.reduce((sum, term) => sum + term.scores[c], score));
  // Where every class is impossible, the prior answers.
  if (!Number.isFinite(Math.max(...scores))) [scores, start, terms] = [prior, prior, []];
  const { answer, about, weighed, beyond = [] } = ANSWERS[model.kind](model, scores, start, row);
  const evidence = terms.map((term) => ({ ...term, decibans: weighed(term.scores) })).concat(beyond);
  evidence.sort((a, b) => Math.abs(b.decibans) - Math.abs(a.decibans));
  return { answer, why: { ...about, evidence } };
}
