// The page shows what the server last said. It confirms a label only once that is on disk.

const $ = (id) => document.getElementById(id);
const number = (n) => n.toLocaleString("en");
const counted = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
const whole = (share) => `${Math.round(100 * share)}%`;
const hasKeyboard = matchMedia("(hover: hover)").matches;
const POLL_MILLISECONDS = 700;
// Nobody reads a row sooner. An earlier answer is the second half of a double press or tap.
const READING_MILLISECONDS = 500;
const WHY = {
  chosen: "Chosen among the rows that the model is least sure of.",
  random: "Drawn at random, to measure accuracy.",
  suspects: "A model of the other rows doubts this label. Keep it, or correct it.",
  skipped: "You skipped this row before.",
  found: "You chose this row among the labelled ones.",
};
const EMPTY = {
  unlabelled: "Every row is labelled or skipped.",
  suspects: "No label is in doubt. Labels are checked once two classes have five rows each.",
  skipped: "No skipped row is waiting.",
};

let state = null, row = null, queue = "unlabelled", options = [], picked = -1, shownAt = 0, offeredAt = 0, foundFrom = 0;
let refusal = "", isUnreachable = false, nWaiting = 0, nChanges = 0, nRefusals = 0, lastChange = Promise.resolve();
const tab = Math.random().toString(36).slice(2);

async function post(path, body) {
  let response, answer;
  try {
    response = await fetch(new URL(path, location.origin), { method: "POST", body: JSON.stringify({ queue, ...body }) });
    answer = await response.json().catch((error) => { if (response.ok) throw error; return { error: response.statusText }; });
  } finally {
    isUnreachable = !answer;
  }
  if (!response.ok) throw Object.assign(new Error(answer.error), { status: response.status });
  return answer;
}

// Without a reply, a change may or may not be on disk. It is sent again, and is made only once.
async function delivered(path, body) {
  for (;;) {
    try {
      return await post(path, body);
    } catch (error) {
      if (error.status) throw error;
      showProgress();
      await new Promise((resume) => setTimeout(resume, POLL_MILLISECONDS));
    }
  }
}

// Changes go one at a time, in order, and those behind a refused one are dropped with it.
// It gives whether the change was made. `body` is asked for when its turn has come.
function change(path, body) {
  const [id, refusedBefore] = [`${tab}-${++nChanges}`, nRefusals];
  nWaiting += 1;
  lastChange = lastChange.then(async () => {
    try {
      if (nRefusals !== refusedBefore) return false;
      state = await delivered(path, { id, ...body() });
      refusal = "";
      return true;
    } catch (error) {
      [refusal, nRefusals] = [error.message, nRefusals + 1];
      if (error.status === 409) state = await post("state", {}).catch(() => state);
      return false;
    } finally {
      nWaiting -= 1;
      showProgress();
      showFound();
    }
  });
  return lastChange;
}

// Go to another row: at once if it is known, and back again if the change is refused.
// While the page waits for a row it takes no answer, which could only land on the wrong one.
async function move(path, body, said = [], next = undefined) {
  const typed = $("find").value;
  $("find").value = "";
  showRow(next);
  const isDone = await change(path, body);
  $("said").replaceChildren(...(isDone ? said : []));
  if (nWaiting || (isDone && next)) return;
  if (!isDone) $("find").value = state.row?.key === body().row ? typed : "";
  showRow(state.row);
  if ($("heading").getBoundingClientRect().top < 0) $("row").scrollIntoView();
}

// The event's own time counts, since a busy page may come to it late.
function give(option, { timeStamp }) {
  if (row === null) return;
  // A typed class does not depend on the suggestions, which may have come later than the row.
  const isTyped = ![option?.key, ""].includes($("find").value.trim());
  if (!row || timeStamp - (isTyped ? shownAt : offeredAt) < READING_MILLISECONDS) {
    $("hint").replaceChildren("That came before the row could be read, so it was not taken.");
    return;
  }
  const said = option ? [`Row ${number(row.number)} is `, userText(option.name), "."] : [`Skipped row ${number(row.number)}.`];
  const { key } = row, isNew = Boolean(option?.isNew);
  const next = (!isNew && !nWaiting && queue === "unlabelled" && state.row?.key === key && state.next) || undefined;
  move("label", () => ({ step: state.step, row: key, label: option?.name ?? null, new: isNew, then: next?.key }), said, next);
  if ($("heading").getBoundingClientRect().top < 0) $("row").scrollIntoView();
  if (hasKeyboard) $("find").focus({ preventScroll: true });
}

const undo = () => (state.step || nWaiting) && move("undo", () => ({ step: state.step }), ["Undone."]);
const redo = () => (state.can_redo || nWaiting) && move("redo", () => ({ step: state.step }), ["Done again."]);

// `next` is null if the queue is empty, and undefined while its row is on the way.
function showRow(next, since = performance.now()) {
  [row, shownAt, offeredAt] = [next, since, since];
  $("row").ariaBusy = String(row === undefined);
  $("choosing").classList.toggle("waiting", row === undefined);
  if (row === undefined) return;
  $("heading").textContent = row ? `Row ${number(row.number)}` : "Nothing to do here";
  const isLooking = queue === "suspects" && state.measuring;
  $("why").textContent = row ? WHY[row.why] ?? "" : isLooking ? "Still checking the latest labels…" : EMPTY[queue];
  const cells = row?.cells ?? [];
  const line = ({ column, text }) => element("tr", {}, element("th", { scope: "row" }, userText(column)),
    element("td", {}, text?.trim() ? userText(text) : element("span", { className: "muted" }, "empty")));
  const isText = (cell) => cell.is_text && cell.text;
  $("cells").replaceChildren(
    ...cells.filter(isText).map(({ column, text, pieces }) => shadedText(column, pieces ?? [[text, 0]])),
    element("table", {}, ...cells.filter((cell) => !isText(cell)).map(line)));
  $("reasons").hidden = !row?.explanation;
  $("evidence").replaceChildren(row?.explanation ? explanationView(row.explanation, { most: 5 }) : "");
  $("choosing").hidden = $("skip").disabled = !row;
  showOptions();
}

function showOptions() {
  if (row === undefined) return;
  ({ options, picked } = row ? offer(state.classes, row, $("find").value) : { options: [], picked: -1 });
  $("options").replaceChildren(...options.map((option, i) => {
    const { name, description, probability, key, isNew } = option;
    const title = isNew ? ["Add the class “", userText(name), "”"] : [userText(name)];
    if (name === row.label) title.push(" ", element("span", { className: "chip" }, "its label now"));
    const made = element("div", { id: `option-${i}`, role: "option", onclick: (event) => give(option, event) },
      key ? element("kbd", {}, key) : "",
      element("span", { className: "name" }, ...title, description ? element("small", {}, userText(description)) : ""),
      element("span", { className: "number" }, probability === undefined ? "" : percent(probability)));
    made.style.setProperty("--share", `${100 * (probability ?? 0)}%`);
    return made;
  }));
  $("options").hidden = !options.length;
  $("find").ariaExpanded = String(options.length > 0);
  pick(picked);
}

function pick(i) {
  picked = i;
  [...$("options").children].forEach((node, at) => { node.ariaSelected = String(at === i); });
  if (i < 0) $("find").removeAttribute("aria-activedescendant");
  else $("find").setAttribute("aria-activedescendant", `option-${i}`);
  const [nClasses, isTyping] = [state.classes.length, $("find").value.trim()];
  const keys = (...parts) => element("span", { className: "keys" }, ...parts);
  const enter = element("kbd", {}, "Enter");
  let hint = [keys(enter, ` takes the marked class${options[0]?.key ? ", and a digit marks its own" : ""}. `)];
  if (options[i]?.isNew) hint = [keys(enter, " adds it, and gives it to this row.")];
  else if (isTyping && i < 0) hint = ["No class has this name. ", keys("To add it, press ", enter, " twice.")];
  else if (!nClasses) hint = ["There are no classes yet. Type the name of this row's class."];
  else if (i < 0) hint = [nClasses < 2 ? "Suggestions start once there are two classes. " : "The model has no suggestion yet. "];
  if (!isTyping && nClasses > options.length) hint.push(`Type to find the other ${number(nClasses - options.length)}.`);
  $("hint").replaceChildren(...hint);
}

// Leaves alone what has not changed, so that a screen reader does not repeat it.
function update(node, ...children) {
  const next = element("div", {}, ...children);
  if (next.textContent !== node.textContent) node.replaceChildren(...next.childNodes);
}

function showProgress() {
  const lost = isUnreachable && `deciban label does not answer. ${nWaiting ? "Your last answer may not be saved yet, and is being sent again" : "Your labels are safe"}. If the command has stopped, run it again and open the address that it gives.`;
  const problems = [refusal, lost, ...(state?.problems ?? [])].filter(Boolean);
  update($("problems"), ...problems.map((text) => element("p", { className: "warning" }, text)));
  if (!state) return;
  for (const button of $("queues").children) {
    const isOn = button.dataset.queue === queue;
    Object.assign(button, { ariaPressed: String(isOn), className: isOn ? "primary" : "" });
    const n = state.queues[button.dataset.queue], isUnknown = button.dataset.queue === "suspects" && state.measuring && !n;
    update(button.lastChild, isUnknown ? "…" : number(n));
  }
  const found = state.accuracy, range = found && `${whole(found.low)} to ${whole(found.high)}`;
  const age = found && !state.is_current ? `, at ${counted(found.n_labels, "label")}; updating` : "";
  update($("progress"), element("b", {}, number(state.labelled)), " labelled · ",
    ...(found ? [element("b", {}, whole(found.share)), " accurate ", element("span", { className: "muted" }, `(${range}${age})`)] : ["accuracy not known yet"]));
  update($("accuracy"), found
    ? `With ${counted(found.n_labels, "label")}, the model should be right on ${whole(found.share)} of the unlabelled rows. The 95% interval is ${range}, from ${counted(found.n_rows, "random row")}.`
    : `The estimate appears once ${state.fewest_measured} random rows are labelled.`);
  // The server drew it, from numbers alone.
  if ($("curve").drawn !== state.curve) $("curve").innerHTML = $("curve").drawn = state.curve;
  $("undo").disabled = !state.step;
  $("redo").disabled = !state.can_redo;
  showClasses();
}

function showClasses() {
  const shown = JSON.stringify(state.classes), names = state.classes.map(({ name }) => name);
  $("editing").hidden = !names.length;
  if ($("editing").shown === shown) return;
  $("editing").shown = shown;
  for (const [select, first] of [[$("edited"), []], [$("labelled-as"), [new Option("Any class", "")]]]) {
    const { value } = select;
    select.replaceChildren(...first, ...state.classes.map(({ name, rows }) => new Option(`${name} (${number(rows)})`, name)));
    if (names.includes(value)) select.value = value;
  }
  $("names").replaceChildren(...names.map((name) => new Option(name)));
  showEdited();
}

function showEdited() {
  const edited = state.classes.find(({ name }) => name === $("edited").value);
  if (document.activeElement !== $("described")) $("described").value = edited?.description ?? "";
  $("remove").disabled = !edited || edited.rows > 0;
  const isTaken = state.classes.some(({ name }) => name !== edited?.name && name.toLowerCase() === $("renamed").value.trim().toLowerCase());
  $("rename").textContent = isTaken ? "Merge" : "Rename";
}

async function changeClass(path, body) {
  const isDone = await change(path, () => ({ ...body, row: row?.key }));
  if (isDone) showOptions();
  return isDone;
}

async function showFound() {
  const asked = () => ({ words: $("words").value, label: $("labelled-as").value || null, start: foundFrom });
  if (!$("labelled").open) return;
  const body = asked(), found = await post("find", body).catch(() => null);
  if (!found || JSON.stringify(body) !== JSON.stringify(asked())) return;
  const end = body.start + found.rows.length;
  $("n-found").textContent = found.rows.length ? `${number(body.start + 1)} to ${number(end)} of ${counted(found.total, "row")}, latest first. Choose one to change its label.` : "No labelled row matches.";
  $("found").replaceChildren(...found.rows.map(({ key, number: n, label, text }) => element("button", { onclick: () => open(key) },
    element("span", { className: "muted" }, `Row ${number(n)} `), element("span", { className: "chip" }, userText(label)), " ", userText(text))));
  for (const [button, start] of [[$("later"), body.start - found.at_once], [$("earlier"), end]]) {
    button.disabled = start < 0 || start >= found.total;
    button.onclick = () => { foundFrom = start; showFound(); };
  }
}

async function open(key) {
  await move("state", () => ({ row: key }));
  if (row?.key === key) $("why").textContent = WHY.found;
  if (hasKeyboard) $("find").focus({ preventScroll: true });
}

// The row and its suggestions never change under the user's fingers, unless there were none.
async function poll() {
  const before = nChanges, isBare = row && !row.suggestions.length && !row.label;
  const found = nWaiting ? null : await post("state", { row: row?.key }).catch(() => null);
  if (found && before === nChanges) {
    const isFirst = !state, isBehind = found.step !== state?.step;
    // After steps in another tab, the next answer from this one must be refused.
    state = isBehind && !isFirst ? { ...found, step: state.step } : found;
    if (!row) showRow((state = found).row);
    else if (isBare && found.row?.suggestions.length && !$("find").value && picked < 0) {
      // A few classes keep their places, so what was read of the row still counts.
      showRow({ ...found.row, why: row.why }, shownAt);
      if (state.classes.length > MOST_KEYS) offeredAt = performance.now();
    }
    if (isFirst && hasKeyboard) $("find").focus({ preventScroll: true });
  }
  showProgress();
  setTimeout(poll, POLL_MILLISECONDS);
}

document.addEventListener("keydown", (event) => {
  const { key, target } = event, inFind = target === $("find");
  if (!state || event.isComposing || event.altKey || (!inFind && target.matches("input, select"))) return;
  const isEmpty = !$("find").value, isFree = inFind || target === document.body;
  const step = (by) => options.length && pick((Math.max(picked, by < 0 ? 0 : -1) + by + options.length) % options.length);
  const letter = key.toLowerCase(), isRedo = letter === "y" || (letter === "z" && event.shiftKey);
  let action;
  if (event.ctrlKey || event.metaKey) action = isEmpty && (isRedo ? redo : letter === "z" && undo);
  else if (key === "ArrowLeft" && isEmpty) action = undo;
  else if (key === "ArrowRight" && isEmpty) action = () => give(null, event);
  else if (key === "Enter" && isFree) action = () => (picked >= 0 || !row ? give(options[picked], event) : isEmpty || pick(options.length - 1));
  else if ((key === "ArrowDown" || key === "ArrowUp") && inFind) action = () => step(key === "ArrowUp" ? -1 : 1);
  else if (key === "Escape" && inFind) action = () => { $("find").value = ""; showOptions(); };
  else if (key.length === 1 && key !== " " && row !== null) $("find").focus();
  if (!action) return;
  event.preventDefault();
  // A key that is held down would label rows that nobody read.
  if (!event.repeat || key === "ArrowDown" || key === "ArrowUp") action();
});

$("find").oninput = showOptions;
$("skip").onclick = (event) => give(null, event);
$("undo").onclick = undo;
$("redo").onclick = redo;
for (const button of $("queues").children) {
  button.onclick = () => { queue = button.dataset.queue; move("state", () => ({})); };
}
$("labelled").ontoggle = $("words").oninput = $("labelled-as").onchange = () => { foundFrom = 0; showFound(); };
$("edited").onchange = $("renamed").oninput = showEdited;
$("described").onchange = () => changeClass("describe", { name: $("edited").value, description: $("described").value });
$("remove").onclick = () => changeClass("remove", { name: $("edited").value });
$("renaming").onsubmit = async (event) => {
  event.preventDefault();
  const [name, to, key] = [$("edited").value, $("renamed").value, row?.key];
  const said = [userText(name), " is now ", userText(to), ". Undo takes that back."];
  await move("rename", () => ({ step: state.step, name, to, row: key }), said);
  if (!refusal) $("renaming").reset();
  showEdited();
};
$("add").onsubmit = async (event) => {
  event.preventDefault();
  if (!(await changeClass("add", { name: $("name").value, description: $("description").value }))) return;
  $("add").reset();
  $("name").focus();
};
$("save").onclick = async () => {
  $("saved").textContent = "Training on every label…";
  $("saved").textContent = await post("save", {}).then(({ saved }) => saved, (error) => `Not written. ${error.message}`);
};
poll();
