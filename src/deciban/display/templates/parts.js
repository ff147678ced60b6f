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

const longest = (amounts) => amounts.reduce((most, x) => (Number.isFinite(x) ? Math.max(most, Math.abs(x)) : most), 1);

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

// An explanation: { label, against, prior, evidence: [{ column, value, decibans, note }], total },
// as `explain --json` gives it, and optionally texts: { column: pieces }.
// `colours` are those of the two classes, and `most` is the number of items before the rest is summed.
function explanationView(found, { colours = [], most = 8 } = {}) {
  const amount = (decibans) => Number(String(decibans).replace("inf", "Infinity"));
  const isConstant = ({ column }) => column === "(adjustment)";
  const items = found.evidence.filter((item) => !isConstant(item)).map((item) => ({ ...item, decibans: amount(item.decibans) }));
  const sum = (some) => some.reduce((total, { decibans }) => total + amount(decibans), 0);
  const [shown, rest] = [items.slice(0, most), items.slice(most)];
  const lines = [
    { heading: ["Starting point"], decibans: amount(found.prior) + sum(found.evidence.filter(isConstant)), colour: "var(--neutral)" },
    ...shown.map((item) => ({ heading: finding(item), decibans: item.decibans })),
    ...(rest.length ? [{ heading: [`${rest.length.toLocaleString("en")} more`], decibans: sum(rest) }] : []),
  ];
  const reach = longest(lines.map(({ decibans }) => decibans));
  const rows = lines.map(({ heading, decibans, colour }) => {
    const length = 50 * Math.min(Math.abs(decibans) / reach, 1);
    const paint = colour ?? `var(--${decibans > 0 ? "for" : "against"})`;
    const row = barRow(heading, signed(decibans), decibans < 0 ? 50 - length : 50, length, paint, "track signed");
    row.dataset.decibans = decibans;
    return row;
  });
  const total = element("tr", { className: "total" },
    element("th", { scope: "row" }, "Total"), element("td", { className: "number" }, signed(amount(found.total))), element("td", {}));
  const view = element("div", { className: "explanation" },
    element("p", { className: "muted" }, "Evidence in decibans: plus for ", className(String(found.label), "var(--for)"),
      ", minus for ", className(String(found.against), "var(--against)")),
    ...Object.entries(found.texts ?? {}).map(([column, pieces]) => shadedText(column, pieces)),
    element("table", { className: "evidence" }, ...rows, total));
  ["--for", "--against"].forEach((name, i) => colours[i] && view.style.setProperty(name, colours[i]));
  return view;
}
