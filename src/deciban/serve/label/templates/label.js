// The page shows what the server last said. It confirms a label only once that is on disk.

const $ = (id) => document.getElementById(id);
const number = (n) => n.toLocaleString("en");
const counted = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
const whole = (share) => `${Math.round(100 * share)}%`;
const hasKeyboard = matchMedia("(hover: hover)").matches;
const POLL_MILLISECONDS = 700;
const WHY = {
  chosen: "Chosen among the rows that the model is least sure of.",
  random: "Drawn at random, to measure accuracy.",
  suspects: "A model of the other rows doubts this label. Keep it, or correct it.",
  skipped: "You skipped this row before.",
};
const EMPTY = {
  unlabelled: "Every row is labelled or skipped.",
  suspects: "No label is in doubt. Labels are checked once two classes have five rows each.",
  skipped: "No skipped row is waiting.",
};

let state = null, row = null, queue = "unlabelled", options = [], picked = -1;
let refusal = "", isUnreachable = false, isMoving = false, nChanges = 0, lastChange = Promise.resolve();

async function post(path, body) {
  let response;
  try {
    response = await fetch(new URL(path, location.origin), { method: "POST", body: JSON.stringify({ queue, ...body }) });
  } finally {
    isUnreachable = !response;
  }
  const answer = await response.json();
  if (!response.ok) throw Object.assign(new Error(answer.error), { status: response.status });
  return answer;
}

// Changes go one at a time, in order. It gives the new state, or null once it has said why not.
function change(path, body) {
  nChanges += 1;
  lastChange = lastChange.then(async () => {
    try {
      state = await post(path, body);
      refusal = "";
      return state;
    } catch (error) {
      refusal = isUnreachable ? "That was not saved." : error.message;
      if (error.status === 409) state = await post("state", {}).catch(() => state);
      return null;
    } finally {
      nChanges += 1;
      showProgress();
    }
  });
  return lastChange;
}

// Go to another row: at once if it is known, and back again if the change is refused.
// An answer given meanwhile is dropped, as nobody can have read the row.
async function move(path, body, said = [], next = null) {
  if (isMoving) return;
  isMoving = true;
  const [before, step] = [row, state?.step];
  const go = (to) => {
    $("find").value = "";
    showRow(to);
    if ($("heading").getBoundingClientRect().top < 0) $("row").scrollIntoView();
    if (hasKeyboard) $("find").focus({ preventScroll: true });
  };
  if (next) go(next);
  const isDone = await change(path, body);
  if (isDone) $("said").replaceChildren(...said);
  if (isDone ? !next : state?.step !== step) go(state.row);
  else if (!isDone && next) go(before);
  isMoving = false;
}

function give(option) {
  if (!row) return;
  const said = option ? [`Row ${number(row.number)} is `, userText(option.name), "."] : [`Skipped row ${number(row.number)}.`];
  const isNew = Boolean(option?.isNew), next = isNew || queue !== "unlabelled" || state.row?.key !== row.key ? null : state.next;
  move("label", { step: state.step, row: row.key, label: option?.name ?? null, new: isNew, then: next?.key }, said, next);
}

const undo = () => state?.step && move("undo", { step: state.step }, ["Undone. This is that row again."]);

function showRow(next) {
  row = next;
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
  $("cells").scrollTop = 0;
  $("reasons").hidden = !row?.explanation;
  $("evidence").replaceChildren(row?.explanation ? explanationView(row.explanation, { most: 5 }) : "");
  $("choosing").hidden = $("skip").disabled = !row;
  showOptions();
}

function showOptions() {
  ({ options, picked } = row ? offer(state.classes, row, $("find").value) : { options: [], picked: -1 });
  $("options").replaceChildren(...options.map((option, i) => {
    const { name, description, probability, key, isNew } = option;
    const title = isNew ? ["Add the class “", userText(name), "”"] : [userText(name)];
    if (name === row.label) title.push(" ", element("span", { className: "chip" }, "its label now"));
    const made = element("div", { id: `option-${i}`, role: "option", onclick: () => give(option) },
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
  let hint = [keys(enter, ` takes the marked class${options[0]?.key ? ", and a digit takes its own" : ""}. `)];
  if (options[i]?.isNew) hint = [keys(enter, " adds it, and gives it to this row.")];
  else if (isTyping && i < 0) hint = ["No class matches. ", keys("To add it, press ", enter, " twice.")];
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
  const lost = isUnreachable && "deciban label does not answer. Run the command again, and open the address that it gives. Earlier labels are safe.";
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
  update($("progress"), element("b", {}, number(state.labelled)), " labelled · ",
    ...(found ? [element("b", {}, whole(found.share)), " accurate ", element("span", { className: "muted" }, `(${range})`)] : ["accuracy not known yet"]));
  update($("accuracy"), found
    ? `With ${counted(found.n_labels, "label")}, the model was right on ${whole(found.share)} of ${counted(found.n_rows, "random row")}. The 95% interval is ${range}. The estimate tends to be a few points low.`
    : `The estimate appears once ${state.fewest_measured} random rows are labelled.`);
  $("undo").disabled = !state.step;
  showClasses();
}

function showClasses() {
  $("listing").hidden = !state.classes.length;
  const shown = JSON.stringify(state.classes), isEditing = $("classes").contains(document.activeElement);
  if (!$("listing").open || isEditing || $("classes").dataset.shown === shown) return;
  $("classes").dataset.shown = shown;
  $("classes").replaceChildren(...state.classes.map(({ name, description, rows, removable }, i) => {
    const input = element("input", { id: `class-${i}`, value: description, placeholder: "What belongs in it", dir: "auto" });
    input.onchange = () => changeClass("describe", { name, description: input.value });
    const remove = element("button", { ariaLabel: `Remove ${name}` }, "Remove");
    remove.onclick = () => { $("listing").firstChild.focus(); changeClass("remove", { name }); };
    const label = element("label", { htmlFor: input.id }, userText(name), ` · ${counted(rows, "row")}`);
    return element("div", {}, element("div", { className: "field" }, label, input), removable ? remove : "");
  }));
}

async function changeClass(path, body) {
  const found = await change(path, { ...body, row: row?.key });
  if (found) showOptions();
  return found;
}

// The row and its suggestions never change under the user's fingers, unless there were none.
async function poll() {
  const before = nChanges, isBare = row && !row.suggestions.length && !row.label;
  await lastChange;
  const found = await post("state", { row: row?.key }).catch(() => null);
  if (found && before === nChanges && !isMoving) {
    const isFirst = !state, isBehind = found.step !== state?.step;
    // After steps in another tab, the next answer from this one must be refused.
    state = isBehind && !isFirst ? { ...found, step: state.step } : found;
    if (!row) showRow((state = found).row);
    else if (isBare && found.row?.suggestions.length && !$("find").value && picked < 0) showRow({ ...found.row, why: row.why });
    if (isFirst && hasKeyboard) $("find").focus({ preventScroll: true });
  }
  showProgress();
  setTimeout(poll, POLL_MILLISECONDS);
}

document.addEventListener("keydown", (event) => {
  const { key, target } = event, inFind = target === $("find");
  if (!state || event.isComposing || event.altKey || (!inFind && target.matches("input"))) return;
  const isEmpty = !$("find").value, isFree = inFind || target === document.body;
  const numbered = isEmpty && options.find((option) => option.key === key);
  const step = (by) => options.length && pick((Math.max(picked, by < 0 ? 0 : -1) + by + options.length) % options.length);
  let action;
  if (event.ctrlKey || event.metaKey) action = key === "z" && isEmpty && undo;
  else if (numbered) action = () => give(numbered);
  else if (key === "ArrowLeft" && isEmpty && target !== $("cells")) action = undo;
  else if (key === "ArrowRight" && isEmpty && target !== $("cells")) action = () => give(null);
  else if (key === "Enter" && isFree) action = () => (picked >= 0 ? give(options[picked]) : isEmpty || step(1));
  else if ((key === "ArrowDown" || key === "ArrowUp") && inFind) action = () => step(key === "ArrowUp" ? -1 : 1);
  else if (key === "Escape" && inFind) action = () => { $("find").value = ""; showOptions(); };
  else if (key.length === 1 && key !== " " && row) $("find").focus();
  if (!action) return;
  event.preventDefault();
  // A key that is held down would label rows that nobody read.
  if (!event.repeat || key === "ArrowDown" || key === "ArrowUp") action();
});

$("find").oninput = showOptions;
$("skip").onclick = () => give(null);
$("undo").onclick = undo;
$("listing").ontoggle = showClasses;
for (const button of $("queues").children) {
  button.onclick = () => { if (!isMoving) { queue = button.dataset.queue; move("state", {}); } };
}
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
