// A form from the fields of `deciban.report.scoring`. It needs parts.js.

const FIELDS_SHOWN = 12;
const ANOTHER = "(another)";
const EMPTY = { cell: null, text: null };

// The twin of `parse_number` in deciban.tables.kinds.number.
const CURRENCY = String.raw`(?:(?:US|[ACRS]|AU|CA|HK|NZ)?\$|[¢£¥\u20a0-\u20bf]|(?:USD|EUR|GBP|CHF|JPY|INR) |(?<=[\d ])(?:USD|EUR|GBP|CHF|JPY|INR|kr\.?|zł|Kč))`;
const DRESSED = new RegExp(String.raw`^(?<sign>[-+]?) ?${CURRENCY}? ?(?<open>\(?)${CURRENCY}?(?<inner>[-+]?)`
  + String.raw`(?<digits>[.,]?\d(?:[\d.,'’ ]*\d)?\.?(?:[eE][-+]?\d+)?)`
  + String.raw` ?(?<percent>%?)${CURRENCY}?(?<close>\)?)(?<after>-?)(?: ?${CURRENCY})?(?: ?(?:(?<debit>D[Rr])|C[Rr])\.?)?$`);
const DIGITS = [[",", "."], [".", ","]].map(([group, mark]) => {
  const thousands = String.raw`[1-9]\d{0,2}(?<group>[${group} '’])\d{3}(?:\k<group>\d{3})*`;
  const lakhs = group === "," ? String.raw`[1-9]\d?(?:,\d\d)+,\d{3}` : "(?!)";
  return new RegExp(String.raw`^(?=[${mark}]?\d)(?<whole>\d*|${thousands}|${lakhs})(?:[${mark}](?<fraction>\d*))?(?:[eE](?<power>[-+]?\d{1,4}))?$`);
});

// A text's value if the decimal mark is a point, and if it is a comma. NaN where it has none.
function parseNumber(text) {
  const plain = text.trim().replace(/[\uff01-\uff5e\xa0\u202f\u2009￥]/g, (x) => x.normalize("NFKC")).replace(/[−–]/g, "-");
  const found = DRESSED.exec(plain)?.groups;
  const signs = found && found.sign + found.open + found.inner + found.after + (found.debit ? "-" : "");
  if (!found || !found.open !== !found.close || signs.length > 1) return [NaN, NaN];
  return DIGITS.map((pattern) => {
    const { whole, fraction, power } = pattern.exec(found.digits)?.groups ?? {};
    const exponent = Number(power ?? 0) - (found.percent ? 2 : 0);
    const value = Number(`${"+".includes(signs) ? "" : "-"}${whole?.replace(/\D/g, "")}.${fraction || 0}e${exponent}`);
    return Number.isFinite(value) ? value : NaN;
  });
}

// A text with two readings takes that of training, and the note says which it was.
function readNumber(text, { range, decimal }) {
  const [point, comma] = parseNumber(text);
  const spelled = (x) => x.toLocaleString("en", { maximumSignificantDigits: 15, useGrouping: false });
  const isUsual = (x) => !range || (x >= range[0] && x <= range[1]);
  let cell = Number.isNaN(point) ? comma : point;
  if (Number.isNaN(cell)) return { ...EMPTY, note: "Not a number, so it is left out." };
  const isAmbiguous = point !== comma && !Number.isNaN(point + comma);
  if (isAmbiguous && !decimal && text.includes(",")) {
    return { ...EMPTY, note: `Left out, as it may be ${spelled(point)} or ${spelled(comma)}. Write it without the comma.` };
  }
  // Who types 2.499 where training lay between 1 and 3 did not mean thousands.
  if (isAmbiguous && decimal === "comma" && (isUsual(comma) || !isUsual(point) || text.includes(","))) cell = comma;
  const notes = [
    isAmbiguous && (decimal === "comma" || text.includes(",")) && `Read as ${spelled(cell)}.`,
    !isUsual(cell) && `Unlike training, where nearly all values lay from ${spelled(range[0])} to ${spelled(range[1])}.`,
  ];
  return { cell, value: cell, note: notes.filter(Boolean).join(" ") };
}

// A control has its inputs, and functions that set it and that read { cell, text, value, note }.
// The cell is typed for scoring, the text is to be shown, and the value is to be sent as JSON.
function box(tag, properties, typed) {
  const input = element(tag, properties);
  const blank = () => ({ ...EMPTY, note: input.validity.badInput ? "Not complete, so it is left out." : "" });
  return {
    inputs: [input],
    read: () => (input.value === "" ? blank() : { text: input.value, value: input.value, ...typed(input) }),
    set: (value) => (input.value = value),
  };
}

function choice(cells, names, values = names) {
  const input = element("select", {}, ...["", ...names].map((name) => element("option", {}, name)));
  const read = (at = input.selectedIndex - 1) => (at < 0 ? EMPTY : { cell: cells[at], text: names[at], value: values[at] });
  return { inputs: [input], read, set: (value) => (input.selectedIndex = cells.findIndex((cell) => String(cell) === value) + 1) };
}

// A level that is not listed, perhaps because it is rare, is typed.
function levelChoice({ name, levels }) {
  const list = choice([...levels, ANOTHER], [...levels, ANOTHER]);
  const other = box("input", { ariaLabel: `Another ${name}`, hidden: true }, (input) => ({ cell: input.value.trim() }));
  const read = () => {
    other.inputs[0].hidden = list.inputs[0].selectedIndex <= levels.length;
    return other.inputs[0].hidden || !other.read().cell ? list.read() : other.read();
  };
  return { inputs: [...list.inputs, ...other.inputs], read, set: list.set };
}

// A day without a time is its midnight.
function moment({ name }) {
  const seconds = (input) => ({ cell: input.valueAsNumber / 1000 });
  const day = box("input", { type: "date" }, seconds);
  const time = box("input", { type: "time", ariaLabel: `The time of ${name}, if it has one` }, seconds);
  const read = () => {
    const [first, second] = [day.read(), time.read()];
    if (first.cell === null) return { ...first, note: first.note || (second.cell === null ? "" : "It has no day, so it is left out.") };
    const text = second.cell === null ? first.text : `${first.text} ${second.text}`;
    return { cell: first.cell + second.cell, text, value: text, note: second.note && "The time is not complete, so only the day counts." };
  };
  return { inputs: [...day.inputs, ...time.inputs], read, set: (value) => [day.set(value), time.set("")] };
}

const KINDS = {
  // It takes any text, because a browser would hide from us what it cannot read as a number.
  number: (field) => box("input", { inputMode: field.range?.[0] >= 0 ? "decimal" : "text" }, (input) => ({ value: undefined, ...readNumber(input.value, field) })),
  boolean: () => choice([0, 1], ["no", "yes"], [false, true]),
  date: moment,
  time: () => box("input", { type: "time", step: "any" }, (input) => ({ cell: input.valueAsNumber / 1000 })),
  address: () => box("input", { placeholder: "A URL, path or mail address" },
    (input) => ({ cell: input.value.replace(/[0-9]+/g, " $& ").replaceAll("_", " ").normalize("NFC") })),
  category: levelChoice,
  text: () => box("textarea", { rows: 3, placeholder: "Type or paste a text" }, (input) => ({ cell: input.value })),
};

// Fills `form` with the fields, and calls changed(entries, note) now and after every change.
// `entries` maps each name to what its control read, and note(name, text) writes beside a field.
function schemaForm(form, fields, changed) {
  const controls = new Map(fields.map((field, i) => {
    const control = (KINDS[field.kind] ?? KINDS.text)(field);
    const [input] = control.inputs;
    const remark = element("p", { className: "note", id: `${form.id}-note-${i}` });
    Object.assign(input, { id: `${form.id}-${i}` }).setAttribute("aria-describedby", remark.id);
    const label = element("label", { htmlFor: input.id }, userText(field.name), field.kind === "date" ? " (UTC)" : "");
    const className = `field ${input.matches("textarea") ? "long" : input.matches("[type=date]") ? "long moment" : ""}`;
    return [field.name, { ...control, remark, node: element("div", { className }, label, ...control.inputs, remark) }];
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
  // A field without a typical value, such as a text, keeps what was typed.
  const fill = (isTypical) => {
    fields.filter(({ start }) => start || !isTypical).forEach(({ name, start }) => controls.get(name).set(isTypical ? start : ""));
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
