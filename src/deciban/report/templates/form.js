// The report's "try it" form, which scores in the browser with scoring.js.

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

// The form that scores a column's single words, if it has one.
const wordForm = (model, name) => model.parts.flatMap(({ groups }) => groups).flatMap(({ forms }) => forms)
  .find((form) => form.column === name && form.byWord && form.order === 1);

// Notes the words and levels that the page does not know, and gives the fields that tell it something.
function knownFields(model, entries, note) {
  const rare = model.isWhole ? "" : " They may be rare ones, which it leaves out, and the model itself may then answer otherwise.";
  return model.fields.filter(({ name, levels }) => {
    const { cell } = entries.get(name);
    if (typeof cell !== "string") return cell !== null;
    if (levels) {
      if (!levels.includes(cell)) note(name, `This page knows no other levels.${rare}`);
      return levels.includes(cell);
    }
    const single = wordForm(model, name);
    if (!single) return true;
    const words = new Set(wordsOf(cell, single).map(({ word }) => word));
    const lacking = [...words].filter((word) => !(single.ids ??= indexed(single.tokens)).has(word));
    if (lacking.length === words.size) note(name, `This page knows none of these words.${rare}`);
    else if (lacking.length && rare) note(name, `Words that this page lacks: ${lacking.slice(0, 5).join(", ")}${lacking[5] ? "…" : "."}${rare}`);
    return lacking.length < words.size;
  });
}

function show(model, entries, note) {
  const row = new Map(Array.from(entries, ([name, { cell }]) => [name, cell]));
  const { answer, why } = weigh(model, row);
  const isBlank = !knownFields(model, entries, note).length;
  const texts = model.fields.flatMap(({ name }) => (row.get(name) && wordForm(model, name)) || []);
  const explanation = {
    ...why,
    evidence: why.evidence.map(({ columns, word, decibans }) => (
      { column: columns.join(" × "), value: word ?? columns.map((name) => entries.get(name).text), decibans })),
    texts: Object.fromEntries(texts.map((form) => [form.column, piecesOf(form, row.get(form.column), why.evidence)])),
  };
  const named = (label, at = model.labels.indexOf(label)) => ({ name: model.names[at] ?? label, colour: model.colours[at] });
  const { verdict, view } = answerView(answer, explanation, named);
  document.getElementById("answer").replaceChildren(...view);

  const noted = document.querySelectorAll("#row .noted").length;
  const remarks = [
    isBlank && "Nothing known: fill in a field to move the answer.",
    !isBlank && noted && `See the note${noted > 1 ? `s beside ${noted} fields` : " beside one field"}.`,
    ...answer.notes,
  ];
  const isNamed = !model.target || (model.names && model.names[0] !== model.labels[0]);
  const line = document.getElementById("verdict");
  line.dataset.answer = JSON.stringify(answer);
  line.replaceChildren(...(isNamed ? [] : [userText(model.target), ": "]), ...verdict,
    ...remarks.filter(Boolean).map((remark) => element("small", {}, remark)));
}

unpack(document.getElementById("model").textContent).then((model) => {
  schemaForm(document.getElementById("row"), model.fields, (entries, note) => show(model, entries, note));
});
