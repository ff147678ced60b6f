// A form from the fields of `deciban.report.fields`. It needs parts.js.

const FIELDS_SHOWN = 12;
const ANOTHER = "(another)";

// A control is an input with functions that set it, and that read { cell, text, note } from it.
// The cell is typed for scoring, the text is as it would stand in a file, and both may be null.
function choice(cells, names) {
  const input = element("select", {}, ...["(missing)", ...names].map((name) => element("option", {}, name)));
  return {
    input,
    read: () => ({ cell: cells[input.selectedIndex - 1] ?? null, text: names[input.selectedIndex - 1] ?? null }),
    set: (value) => (input.selectedIndex = cells.findIndex((cell) => String(cell) === value) + 1),
  };
}

function box(tag, properties, typed) {
  const input = element(tag, properties);
  const blank = () => ({ cell: null, text: null, note: input.validity.badInput ? "Not complete, so it is left out." : "" });
  return {
    input,
    read: () => (input.value === "" ? blank() : { text: input.value, ...typed(input) }),
    set: (value) => (input.value = value),
  };
}

// A number field takes any text, because a browser would hide from us what it cannot read.
function readNumber(text, { range }) {
  const typed = text.trim().replace("−", "-");
  const unread = (note) => ({ cell: null, text: null, note });
  if (/^[-+]?[\d.]*,[\d.,]*$/.test(typed)) {
    return unread("A comma is ambiguous, so this is left out. Write 54.65, or 1250.");
  }
  if (!/^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i.test(typed) || !Number.isFinite(Number(typed))) {
    return unread(typed && "Not a number, so it is left out. Write digits only.");
  }
  const cell = Number(typed);
  const isOutside = range && (cell < range[0] || cell > range[1]);
  const ends = range?.map((end) => end.toLocaleString("en", { maximumSignificantDigits: 15 }));
  return { cell, note: isOutside ? `Unlike training, where nearly all values lay from ${ends[0]} to ${ends[1]}.` : "" };
}

const KINDS = {
  number: (field) => box("input", { type: "text", inputMode: field.range?.[0] >= 0 ? "decimal" : "text" }, (input) => readNumber(input.value, field)),
  boolean: () => choice([0, 1], ["no", "yes"]),
  date: () => box("input", { type: "datetime-local", step: "any" }, (input) => ({ cell: input.valueAsNumber / 1000 })),
  time: () => box("input", { type: "time", step: "any" }, (input) => ({ cell: input.valueAsNumber / 1000 })),
  address: () => box("input", { placeholder: "A URL, path or mail address" },
    (input) => ({ cell: input.value.replace(/[0-9]+/g, " $& ").replaceAll("_", " ").normalize("NFC") })),
  category: ({ levels }) => choice([...levels, Symbol(ANOTHER)], [...levels, ANOTHER]),
  text: () => box("textarea", { rows: 3, placeholder: "Type or paste a text" }, (input) => ({ cell: input.value })),
};

// Fills `form` with the fields, and calls changed(entries, note) now and after every change.
// `entries` maps each name to { cell, text, note }, and note(name, text) writes beside a field.
function schemaForm(form, fields, changed) {
  const controls = new Map(fields.map((field, i) => {
    const control = (KINDS[field.kind] ?? KINDS.text)(field);
    const remark = element("p", { className: "note", id: `${form.id}-note-${i}` });
    Object.assign(control.input, { id: `${form.id}-${i}` }).setAttribute("aria-describedby", remark.id);
    const label = element("label", { htmlFor: control.input.id }, userText(field.name), field.kind === "date" ? " (UTC)" : "");
    const isLong = control.input.matches("textarea, [type=datetime-local]");
    return [field.name, { ...control, remark, node: element("div", { className: `field${isLong ? " long" : ""}` }, label, control.input, remark) }];
  }));
  const note = (name, text = "") => {
    const { remark, node } = controls.get(name);
    remark.textContent = text;
    node.classList.toggle("noted", Boolean(text));
  };
  const update = () => {
    const entries = new Map(Array.from(controls, ([name, { read }]) => [name, read()]));
    entries.forEach((entry, name) => note(name, entry.note));
    changed(entries, note);
  };
  const fill = (isTypical) => {
    fields.forEach(({ name, start }) => controls.get(name).set(isTypical ? (start ?? "") : ""));
    update();
  };
  const nodes = Array.from(controls.values(), ({ node }) => node);
  const grid = (some) => element("div", { className: "fields" }, ...some);
  form.append(grid(nodes.slice(0, FIELDS_SHOWN)));
  if (nodes.length > FIELDS_SHOWN) {
    const summary = element("summary", {}, `${(nodes.length - FIELDS_SHOWN).toLocaleString("en")} more, which count too`);
    form.append(element("details", {}, summary, grid(nodes.slice(FIELDS_SHOWN))));
  }
  const button = (name, isTypical) => element("button", { type: "button", onclick: () => fill(isTypical) }, name);
  const typical = fields.some(({ start }) => start) ? [button("Typical values", true)] : [];
  form.append(element("div", { className: "buttons" }, ...typical, button("Clear", false)));
  form.addEventListener("input", update);
  form.addEventListener("submit", (event) => event.preventDefault());
  // Beside a text, values that the reader never chose would seem to be what the text says.
  fill(!fields.some(({ kind }) => kind === "text"));
}
