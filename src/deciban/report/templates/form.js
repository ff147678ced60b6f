// The report's "try it" form, which scores in the browser with scoring.js.

const CLASSES_SHOWN = 5;

// A text in pieces, each word with its evidence.
function piecesOf(form, typed, evidence) {
  const text = normalised(typed, form);
  const own = evidence.filter(({ columns }) => columns[0] === form.column);
  const byWord = new Map(own.map(({ word, decibans }) => [word, decibans]));
  const pieces = [];
  let done = 0;
  for (const { word, start, end } of wordsOf(typed, form)) {
    pieces.push([text.slice(done, start), 0], [text.slice(start, end), byWord.get(word) ?? 0]);
    done = end;
  }
  return [...pieces, [text.slice(done), 0]];
}

// Notes the texts and levels that the model does not know, and gives the fields that it does.
function knownFields(model, entries, found, note) {
  return model.fields.filter(({ name, levels }) => {
    const { cell } = entries.get(name);
    if (cell === null) return false;
    const own = found.evidence.filter(({ columns }) => columns.length === 1 && columns[0] === name);
    const isText = typeof cell === "string" && !levels;
    if (isText && !found.isImpossible && !own.some(({ word }) => word !== "(baseline)")) {
      note(name, "The model knows none of these words.");
      return false;
    }
    return typeof cell !== "symbol";
  });
}

function show(model, page, entries, note) {
  const row = new Map(Array.from(entries, ([name, { cell }]) => [name, cell]));
  let found = weigh(model, row);
  const isBlank = !knownFields(model, entries, found, note).length;
  if (isBlank) found = weigh({ ...model, groups: [], offsets: model.offsets.map(() => 0) }, row);
  const { names, colours } = page;
  const bars = probabilityBars(found.ranked.slice(0, CLASSES_SHOWN).map((c) => (
    { name: names[c], label: model.classes[c], probability: found.probabilities[c], colour: colours[c] })));
  const spelled = (name) => entries.get(name).text?.replace(/(?<=^\d{4}-\d\d-\d\d)T/, " ") ?? null;
  const texts = model.groups.map(({ forms }) => forms[0]).filter((form) => form.byWord && row.get(form.column));
  const explanation = {
    ...found,
    label: names[found.label],
    against: names[found.against],
    evidence: found.evidence
      .filter(({ decibans }) => decibans)
      .map(({ columns, word, decibans }) => ({ column: columns.join(" × "), value: word ?? columns.map(spelled), decibans })),
    texts: Object.fromEntries(texts.map((form) => [form.column, piecesOf(form, row.get(form.column), found.evidence)])),
  };
  const view = isBlank
    ? element("p", { className: "muted" }, "These are the shares of the classes before any evidence. Fill in a field to move them.")
    : explanationView(explanation, { colours: [colours[found.label], colours[found.against]] });
  document.getElementById("answer").replaceChildren(bars, view);

  const noted = document.querySelectorAll("#row .noted").length;
  const remarks = [
    isBlank && "Nothing known: this is only the prior, how common the class is.",
    !isBlank && noted && `Check the note${noted > 1 ? "s" : ""} beside ${noted > 1 ? `${noted} fields` : "one field"} before you trust this.`,
    found.label !== found.ranked[0] && "It is not the likeliest class, but the one of least expected cost.",
  ];
  const isNamed = !page.target || names[found.label] !== model.classes[found.label];
  const verdict = document.getElementById("verdict");
  verdict.dataset.label = model.classes[found.label];
  verdict.replaceChildren(
    element("b", {}, className((isNamed ? "" : `${page.target}: `) + names[found.label], colours[found.label])),
    ` ${percent(found.probabilities[found.label])}`,
    ...remarks.filter(Boolean).map((remark) => element("small", {}, remark)));
}

unpack(document.getElementById("model").textContent).then((model) => {
  const { target, names, colours } = document.getElementById("answer").dataset;
  const page = { target, names: JSON.parse(names), colours: JSON.parse(colours) };
  schemaForm(document.getElementById("row"), model.fields, (entries, note) => show(model, page, entries, note));
});
