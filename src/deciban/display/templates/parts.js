// What every page with a script shares. Users' text reaches the page only as text nodes.

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Users' text, isolated from the writing direction around it. What has no glyph is named.
function userText(text) {
  const isBlank = /^[\p{M}\p{Cf}\p{Cc}\p{Z}]+$/u.test(text);
  const code = (point) => `U+${point.codePointAt(0).toString(16).toUpperCase().padStart(4, "0")}`;
  return element("bdi", {}, isBlank ? `(invisible ${Array.from(text, code).join(" ")})` : text);
}

function signed(decibans) {
  if (Math.abs(decibans) < 0.05) return "0.0";
  const size = Math.abs(decibans);
  return (decibans > 0 ? "+" : "-") + (size < 1e5 ? size.toFixed(1) : size.toPrecision(2));
}

function percent(probability) {
  if (probability > 0 && probability < 0.0005) return "<0.1%";
  return probability >= 0.9995 ? ">99.9%" : `${(100 * probability).toFixed(1)}%`;
}

function painted(node, colour) {
  if (colour) node.style.setProperty("--colour", colour);
  return node;
}

// A class's name, after a swatch of its colour if it has one.
function className(name, colour) {
  const swatch = colour ? [painted(element("span", { className: "swatch" }), colour)] : [];
  return element("span", {}, ...swatch, userText(name));
}

function barRow(heading, figure, start, length, colour, track = "track") {
  const bar = painted(element("div", { className: "fill" }), colour);
  Object.assign(bar.style, { marginLeft: `${start}%`, width: `${length}%` });
  return element("tr", {},
    element("th", { scope: "row" }, ...heading),
    element("td", { className: "number" }, figure),
    element("td", { className: track }, bar));
}

// A table of bars for [{ name, probability, colour }], in that order.
function probabilityBars(classes) {
  return element("table", { className: "probabilities" }, ...classes.map(({ name, probability, colour, label = name }) => {
    const row = barRow([userText(name)], percent(probability), 0, 100 * probability, colour);
    Object.assign(row.dataset, { label, probability });
    return row;
  }));
}

const longest = (amounts, least = 1) => amounts.reduce((most, x) => (Number.isFinite(x) ? Math.max(most, Math.abs(x)) : most), least);

// A text in pieces, [[piece, decibans], ...], each tinted by its evidence.
function shadedText(column, pieces) {
  const reach = longest(pieces.map(([, decibans]) => Number(decibans)));
  const shaded = pieces.map(([piece, amount]) => {
    const decibans = Number(amount);
    if (!decibans) return piece;
    const [span, tint] = [element("span", { title: signed(decibans) }, piece), 45 * Math.min(Math.abs(decibans) / reach, 1)];
    span.style.background = `color-mix(in srgb, var(--${decibans > 0 ? "for" : "against"}) ${tint}%, transparent)`;
    // The underline says what the colour does, for those who cannot see it.
    if (decibans < 0 && tint > 5) span.style.textDecoration = "underline dotted";
    return span;
  });
  return element("p", { className: "text" }, element("small", {}, column), element("br", {}), element("bdi", {}, ...shaded));
}

// What an item of evidence is about. Each column of a pair stands beside its own value.
function finding({ column, value, note }) {
  const cells = Array.isArray(value) ? value : [value ?? (note || null)];
  const names = column.split(" × ").length === cells.length ? column.split(" × ") : [column];
  return cells.flatMap((cell, i) => [
    i ? ", " : "",
    names[i] === undefined ? "" : element("bdi", { className: "muted" }, `${names[i]}: `),
    userText(String(cell ?? "missing")),
  ]);
}

const figure = (value, signDisplay) => value.toLocaleString("en", { maximumSignificantDigits: 4, signDisplay });

// An explanation: { label, against, prior, evidence: [{ column, value, decibans, note }], total },
// as `explain --json` gives it, and optionally texts: { column: pieces }. That of an amount has no
// label, and an `effect` in place of `decibans`.
// `colours` are those of the two classes, and `most` is the number of items before the rest is summed.
function explanationView(found, { colours = [], most = 8 } = {}) {
  const isAmount = !("label" in found);
  const written = isAmount ? (x) => figure(x, "exceptZero") : signed;
  const amount = (x) => Number(String(x).replace("inf", "Infinity"));
  const all = found.evidence.map((item) => ({ ...item, size: amount(item.decibans ?? item.effect) }));
  const isConstant = ({ column }) => column === "(adjustment)";
  const items = all.filter((item) => item.size && !isConstant(item));
  const sum = (some) => some.reduce((total, { size }) => total + size, 0);
  const [shown, rest] = [items.slice(0, most), items.slice(most)];
  const start = amount(found.prior) + sum(all.filter(isConstant));
  const lines = [
    { heading: ["Starting point"], size: start, drawn: isAmount ? 0 : start, text: isAmount && figure(start), colour: "var(--neutral)" },
    ...shown.map((item) => ({ heading: finding(item), size: item.size })),
    ...(rest.length ? [{ heading: [`${rest.length.toLocaleString("en")} more`], size: sum(rest) }] : []),
  ];
  const reach = longest(lines.map(({ size, drawn = size }) => drawn), isAmount ? 1e-12 : 1);
  const rows = lines.map(({ heading, size, drawn = size, text, colour }) => {
    const length = 50 * Math.min(Math.abs(drawn) / reach, 1);
    const paint = colour ?? `var(--${size > 0 ? "for" : "against"})`;
    const row = barRow(heading, text || written(size), drawn < 0 ? 50 - length : 50, length, paint, "track signed");
    row.dataset.decibans = size;
    return row;
  });
  const total = element("tr", { className: "total" }, element("th", { scope: "row" }, "Total"),
    element("td", { className: "number" }, (isAmount ? figure : signed)(amount(found.total))), element("td", {}));
  const legend = isAmount ? ["What moves the answer up or down"] : [
    "Evidence in decibans: plus for ", className(String(found.label), "var(--for)"),
    ", minus for ", className(String(found.against), "var(--against)")];
  const view = element("div", { className: "explanation" },
    element("p", { className: "muted" }, ...legend),
    ...Object.entries(found.texts ?? {}).map(([column, pieces]) => shadedText(column, pieces)),
    element("table", { className: "evidence" }, ...rows, total));
  ["--for", "--against"].forEach((name, i) => colours[i] && view.style.setProperty(name, colours[i]));
  return view;
}

// An answer as the server gives it, and its explanation: a `verdict` of one line, and a `view`.
// `named(label)` gives the name and the colour of a class or a tag.
function answerView(answer, why, named = (label) => ({ name: label })) {
  const { prediction, probabilities = {}, q10, q90 } = answer;
  const bold = (...parts) => element("b", {}, ...parts);
  const shown = (label) => className(named(String(label)).name, named(String(label)).colour);
  const end = (x) => userText(typeof x === "number" ? figure(x) : x);
  let verdict = ["No answer"];
  if (Array.isArray(prediction)) verdict = [bold(...(prediction.length ? prediction.flatMap((tag, i) => [i ? ", " : "", shown(tag)]) : ["No tag"]))];
  else if (prediction !== null && "q10" in answer) verdict = [bold(figure(prediction)), ", and 8 times in 10 from ", end(q10), " to ", end(q90)];
  else if (prediction !== null) verdict = [bold(shown(prediction)), ` ${percent(probabilities[prediction] ?? why.probability)}`];
  const ranked = Object.entries(probabilities).map(([label, probability]) => ({ ...named(label), label, probability }));
  const bars = ranked.length ? [probabilityBars(ranked.sort((a, b) => b.probability - a.probability).slice(0, 6))] : [];
  if (!why) return { verdict, view: bars };
  const sides = "label" in why ? [why.label, why.against].map((label) => named(String(label))) : [];
  const renamed = sides.length ? { label: sides[0].name, against: sides[1].name } : {};
  const colours = sides.every(({ colour }) => colour) ? sides.map(({ colour }) => colour) : [];
  return { verdict, view: [...bars, explanationView({ ...why, ...renamed }, { colours })] };
}
