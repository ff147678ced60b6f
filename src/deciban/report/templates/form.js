// The "try a row" form. Users' text reaches the page only as text nodes.

const FIELDS_SHOWN = 12;
const ITEMS_SHOWN = 8;
const CLASSES_SHOWN = 5;
const ANOTHER = Symbol("a level that the model does not know");

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const shortened = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

function signed(decibans) {
  if (Math.abs(decibans) < 0.05) return "0.0";
  const size = Math.abs(decibans);
  return (decibans > 0 ? "+" : "-") + (size < 1e5 ? size.toFixed(1) : size.toPrecision(2));
}

function percent(probability) {
  if (probability > 0 && probability < 0.0005) return "<0.1%";
  return probability >= 0.9995 ? ">99.9%" : `${(100 * probability).toFixed(1)}%`;
}

// A control has functions that read its typed cell, set it and spell it.
function choice(cells, names) {
  const input = element("select", {}, ...["(missing)", ...names].map((name) => element("option", {}, name)));
  return {
    input,
    read: () => cells[input.selectedIndex - 1] ?? null,
    set: (value) => (input.selectedIndex = cells.findIndex((cell) => String(cell) === value) + 1),
    spell: () => names[input.selectedIndex - 1] ?? "missing",
  };
}

function box(tag, properties, typed) {
  const input = element(tag, properties);
  return {
    input,
    read: () => (input.value === "" ? null : typed(input)),
    set: (value) => (input.value = value),
    spell: () => input.value.replace("T", " ") || "missing",
  };
}

const KINDS = {
  number: () => box("input", { type: "number", step: "any" }, (input) => input.valueAsNumber),
  boolean: () => choice([0, 1], ["no", "yes"]),
  date: () => box("input", { type: "datetime-local", step: "any" }, (input) => input.valueAsNumber / 1000),
  time: () => box("input", { type: "time", step: "any" }, (input) => input.valueAsNumber / 1000),
  address: () => box("input", { placeholder: "A URL, path or mail address" },
    (input) => input.value.replace(/[0-9]+/g, " $& ").replaceAll("_", " ").normalize("NFC")),
  category: ({ levels }) => choice([...levels, ANOTHER], [...levels, "(another)"]),
  text: () => box("textarea", { rows: 2, placeholder: "Type or paste a text" }, (input) => input.value),
};

function barRow(cells, figure, start, length, colour) {
  const bar = element("div", {});
  Object.assign(bar.style, { marginLeft: `${start}%`, width: `${length}%`, background: `var(--${colour})` });
  return element("tr", {},
    ...cells.map((cell) => element("td", {}, element("bdi", {}, shortened(cell, 48)))),
    element("td", { className: "number" }, figure),
    element("td", { className: "track" }, bar));
}

const longest = (items) => items.reduce((most, { decibans }) => (Number.isFinite(decibans) ? Math.max(most, Math.abs(decibans)) : most), 1);

function evidenceTable(found, controls) {
  const lines = found.evidence.slice(0, ITEMS_SHOWN).map(({ columns, word, decibans }) => ({
    column: columns.join(" × "),
    value: word ?? columns.map((name) => controls.get(name).spell()).join(", "),
    decibans,
  }));
  const rest = found.evidence.slice(ITEMS_SHOWN);
  const others = rest.reduce((sum, { decibans }) => sum + decibans, 0);
  lines.unshift({ column: "(prior)", value: "", decibans: found.prior });
  if (rest.length) lines.push({ column: "(others)", value: `${rest.length.toLocaleString("en")} more`, decibans: others });
  const rows = lines.map(({ column, value, decibans }) => {
    const length = 50 * Math.min(Math.abs(decibans) / longest(lines), 1);
    const colour = ["(prior)", "(adjustment)"].includes(column) ? "neutral" : decibans > 0 ? "for" : "against";
    const row = barRow([column, value], signed(decibans), decibans < 0 ? 50 - length : 50, length, colour);
    row.dataset.decibans = decibans;
    return row;
  });
  const total = element("tr", {}, element("th", { colSpan: 2 }, "total"), element("th", { className: "number" }, signed(found.total)));
  return element("table", { id: "evidence" }, ...rows, total);
}

function shadedText(form, typed, evidence) {
  const text = normalised(typed, form);
  const own = evidence.filter(({ columns }) => columns[0] === form.column);
  const [byWord, reach] = [new Map(own.map(({ word, decibans }) => [word, decibans])), longest(own)];
  const shown = element("p", { className: "text" }, element("small", {}, form.column), element("br", {}));
  let done = 0;
  for (const { word, start, end } of wordsOf(typed, form)) {
    const decibans = byWord.get(word) ?? 0;
    const span = element("span", { title: byWord.has(word) ? signed(decibans) : "unknown" }, text.slice(start, end));
    const tint = 47 * Math.min(Math.abs(decibans) / reach, 1);
    span.style.background = `color-mix(in srgb, var(--${decibans > 0 ? "for" : "against"}) ${tint}%, transparent)`;
    shown.append(text.slice(done, start), span);
    done = end;
  }
  shown.append(text.slice(done));
  return shown;
}

function show(model, controls) {
  const row = new Map(Array.from(controls, ([name, { read }]) => [name, read()]));
  const found = weigh(model, row);
  const [label, against] = [model.classes[found.label], model.classes[found.against]];
  const classes = found.ranked.slice(0, CLASSES_SHOWN).map((c) => {
    const p = found.probabilities[c];
    const line = barRow([model.classes[c]], percent(p), 0, 100 * p, c === found.label ? "for" : "neutral");
    Object.assign(line.dataset, { label: model.classes[c], probability: p });
    return line;
  });
  const texts = model.groups
    .map(({ forms }) => forms[0])
    .filter((form) => form.byWord && row.get(form.column))
    .map((form) => shadedText(form, row.get(form.column), found.evidence));
  document.getElementById("answer").replaceChildren(
    element("h3", {}, element("bdi", {}, label)),
    element("table", { id: "probabilities" }, ...classes),
    element("p", { className: "muted" }, "Decibans for ", element("span", { className: "for" }, label), " against ", element("span", { className: "against" }, against)),
    element("div", { className: "explanation" }, ...texts, evidenceTable(found, controls)));
}

function start(model) {
  const form = document.getElementById("row");
  const controls = new Map(model.fields.map((field) => [field.name, KINDS[field.kind](field)]));
  const labels = model.fields.map(({ name, kind }) =>
    element("label", { className: `for-${kind}` }, name + (kind === "date" ? " (UTC)" : ""), controls.get(name).input));
  const fill = (valueOf) => {
    model.fields.forEach((field) => controls.get(field.name).set(valueOf(field)));
    show(model, controls);
  };
  const [first, rest] = [labels.slice(0, FIELDS_SHOWN), labels.slice(FIELDS_SHOWN)];
  form.append(element("div", { className: "fields" }, ...first));
  if (rest.length) {
    const summary = element("summary", {}, `${rest.length.toLocaleString("en")} more, which count too`);
    form.append(element("details", {}, summary, element("div", { className: "fields" }, ...rest)));
  }
  form.append(
    element("button", { type: "button", onclick: () => fill((field) => field.start) }, "Typical values"),
    element("button", { type: "button", onclick: () => fill(() => "") }, "Clear"));
  form.addEventListener("input", () => show(model, controls));
  form.addEventListener("submit", (event) => event.preventDefault());
  fill((field) => field.start);
}

unpack(document.getElementById("model").textContent).then(start);
